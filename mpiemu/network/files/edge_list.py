"""An edge list: two names on each line, or one for a node without links."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from mpiemu.errors import InputError
from mpiemu.network.files.draft import Draft
from mpiemu.network.graph import Cable, Device
from mpiemu.network.text_files import content_lines, split_items, unquote

EXPORT_MARK = "# mpiemu edge list"  # below it, no row is a title, whatever the nodes are called
SIGN = re.compile(rf"\A{EXPORT_MARK}")

_MAX_HEADING_ROWS = 10
_PLAIN = re.compile(r"([\w.]+)[ \t,;]+([\w.]+)")
_CELL = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^()]*\)|[^\t,;|"'()#])+|#.*""")
_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?")
_NETWORKX_DATA = re.compile(r"""\s\{(?:\}|['"].*\})$""")
_ARROW = re.compile(r"""("[^"]*"|'[^']*')|<->|--|->""")
_COLUMN_NAME = re.compile(
    r"(source|src|from|start|tail|target|dst|dest|destination|to|end|head)[ _]?(node)?[ _]?(id)?"
    r"|(node|end|switch)[ _]?[ab]",
    re.IGNORECASE,
)
_PASTED_MARKUP = re.compile(r"^```\w*$|\x1b\[[0-9;]*m", re.MULTILINE)  # code fences and terminal colours


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]
    complaint: str = ""  # held back, since the row may prove to be a title


def read(text: str, draft: Draft) -> None:
    text = unicodedata.normalize("NFC", _PASTED_MARKUP.sub("", text))
    rows = [_row(number, line) for number, line in content_lines(text)]
    if headings := 0 if SIGN.match(text) else _count_headings(rows):
        draft.notes.append(f"Everything up to line {rows[headings - 1].line} is taken as a title or header.")
    rows = rows[headings:]
    linked = {name for row in rows if len(row.cells) > 1 for name in row.cells[:2]}
    for row in rows:
        draft.line = row.line
        if row.complaint:
            raise InputError(row.complaint)
        if len(row.cells) == 1 and (row.cells[0] in linked or not (linked or SIGN.match(text))):
            raise InputError(f"{row.cells[0][:60]!r} has no other end. Write two names on a line, like a b.")
    names = list(dict.fromkeys(name for row in rows for name in row.cells[:2]))
    if all(name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    for name in names:
        draft.mention(Device(name))
    for row in rows:
        if len(row.cells) > 1:
            draft.connect(Cable(draft.places[row.cells[0]], draft.places[row.cells[1]]))
    draft.notes += _doubts(rows, names)


def _row(number: int, line: str) -> _Row:
    if plain := _PLAIN.fullmatch(line):
        return _Row(number, [plain[1], plain[2]])
    line = _ARROW.sub(lambda match: match[1] or "\t", _NETWORKX_DATA.sub("", line.strip()))
    try:
        words = [word for item in split_items(line) if (word := unquote(item))]
    except InputError as error:
        return _Row(number, [], str(error))
    # Between commas, semicolons or tabs, a name may hold spaces.
    cells = [cell for raw in _CELL.findall(line) if raw[0] != "#" and (cell := unquote(raw.strip()))]
    words_fit = bool(words) and all(map(_NUMBER.fullmatch, words[2:]))
    if len(cells) > 1 and (not words_fit or cells[:2] == words[:2]):
        return _Row(number, cells)
    if len(cells) > 1:
        return _Row(number, [], "Spaces and separators are mixed. Use one kind, or put the names in quotes.")
    if words_fit:
        return _Row(number, words)
    return _Row(
        number,
        words,
        f"{line[:60]!r} is no link, and the file is in none of the other known formats. Write two names"
        " on a line, in quotes if they hold spaces, and put # before a remark.",
    )


def _count_headings(rows: list[_Row]) -> int:
    """A header is known by its words, or as words above numbers. A title is no link, and names no node."""
    uses = Counter(name for row in rows for name in row.cells[:2])
    top = rows[:_MAX_HEADING_ROWS]
    for count, row in enumerate(top, 1):
        if len(row.cells) > 1 and all(
            _COLUMN_NAME.fullmatch(name) and uses[name] == 1 for name in row.cells[:2]
        ):
            return count
    words = next((i for i, row in enumerate(top) if row.cells and row.cells[0].isdecimal()), 0)
    numbers = {name for row in rows[words:] for name in row.cells[:2]}
    if (
        words
        and all(map(str.isdecimal, numbers))
        and not any(set(r.cells[:2]) & numbers for r in top[:words])
    ):
        return words
    first = rows[0].cells if len(rows) > 1 else []
    return int(len(first) > 2 and bool(rows[0].complaint) and not rows[1].complaint and uses[first[0]] == 1)


def _doubts(rows: list[_Row], names: list[str]) -> list[str]:
    """Whatever may have been meant otherwise than it was read."""
    notes = []
    if alone := [row.line for row in rows if len(row.cells) == 1]:
        notes.append(f"A name that stands alone, as on line {alone[0]}, is read as a node without links.")
    later = {name for row in rows[1:] for name in row.cells[:2]}
    if later and len(rows[0].cells) > 1 and later.isdisjoint(rows[0].cells[:2]):
        notes.append(
            f"Line {rows[0].line} links two nodes that no other line names. If it is a title, remove it."
        )
    if any(len(row.cells) > 2 for row in rows):
        notes.append("Columns after the second are ignored.")
    arcs = {(row.cells[0], row.cells[1]) for row in rows if len(set(row.cells[:2])) == 2}
    if arcs and all((b, a) in arcs for a, b in arcs):
        notes.append("Every link is listed in both directions, and is read as two parallel links.")
    spellings: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).lower().lstrip("0").rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name:
            notes.append(f"{other!r} and {name!r} are read as two nodes. If they are one, spell them alike.")
            break
    return notes
