"""Rows of a user's file, below whatever title or header stands above them."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from mpiemu.errors import InputError
from mpiemu.network.text_files import FilePath, numbered_lines

Row = TypeVar("Row")


def read_rows(
    path: FilePath, parse: Callable[[str], Row], is_heading: Callable[[str], bool]
) -> Iterator[Row]:
    """Parse each line, and add the file and line to any complaint.

    Until the first row has been read, a line that does not parse is skipped if `is_heading` accepts it.
    """
    started, first_complaint = False, None
    for number, line in numbered_lines(path):
        try:
            row = parse(line)
        except InputError as error:
            complaint = InputError(f"{path}, line {number}: {error}")
            if started or not is_heading(line):
                raise complaint from None
            first_complaint = first_complaint or complaint
        else:
            started = True
            yield row
    if not started and first_complaint:
        raise first_complaint


def is_prose(line: str) -> bool:
    """Whether a line starts with a word, as titles and headers do, and mistyped addresses don't."""
    start = line.lstrip("\"' \t,;|")[:3]
    return len(start) > 1 and start[:2].isalpha() and not start[2:].isdigit()
