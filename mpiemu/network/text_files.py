"""The one reader for the text files that users type or export: any common encoding and separator."""

import codecs
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from mpiemu.errors import InputError

FilePath = str | PathLike[str]

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^()]*\)|[^\s,;|"'()#])+""")
_SPREADSHEET_ERROR = re.compile(r"#(REF!|N/A|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)")
_GAP = re.compile(r"[\s,;|]*")


def read_text(path: FilePath) -> str:
    """A file's text, with plain line ends."""
    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        text = raw.decode(_encoding(raw))
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV or plain text.")
    return re.sub("\r+\n|\r", "\n", text.replace("\ufeff", "").rstrip("\x1a"))


def _encoding(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    if b"\0" in raw[:2]:  # UTF-16 without its mark
        return "utf-16-le" if raw[0] else "utf-16-be"
    return "utf-8"


def split_items(line: str) -> list[str]:
    """Split at commas, semicolons, bars and white space, except inside parentheses or quotes.

    A # starts a comment. Items keep their quotes, which `unquote` removes.
    """
    if error := _SPREADSHEET_ERROR.search(line):
        raise InputError(f"{error[0]} is a spreadsheet's error, not a value. Mend the cell.")
    items: list[str] = []
    position = 0
    while (position := _GAP.match(line, position).end()) < len(line) and line[position] != "#":  # type: ignore[union-attr]
        item = _ITEM.match(line, position)
        if item is None:
            raise InputError(
                f"The {line[position]} in {line.strip()[:60]!r} has no partner. Add or remove one."
            )
        items.append(item.group())
        position = item.end()
    return items


def unquote(item: str) -> str:
    quoted = len(item) > 1 and item[0] in "\"'" and item.find(item[0], 1) == len(item) - 1
    return item[1:-1].strip() if quoted else item


def numbered_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    return content_lines(read_text(path))


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    for number, line in enumerate(text.split("\n"), 1):
        content = line.strip().strip(",;|\t\"' ")
        if (
            content
            and (not content.startswith("#") or _SPREADSHEET_ERROR.match(content))
            and not re.fullmatch("sep=.?", content, re.IGNORECASE)
        ):
            yield number, line
