"""The header of an edge list, if it has one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from mpiemu.errors import InputError
from mpiemu.formats.text_files import Line, filled_lines, is_comment, separator_of
from mpiemu.formats.topology_files.edge_list import headings
from mpiemu.formats.topology_files.edge_list.rows import NUMBER, Row, columns

MAX_HEADING_ROWS = 10

_UNIT = re.compile(r"([kmgt])b(?:it)?(?:ps|/s)", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]  # with an empty one above row numbers that have no heading
    ends: Sequence[int] = ()  # the columns of the devices, if it names them
    ports: Sequence[int] = ()  # of their ports, in the same order

    @classmethod
    def of(cls, line: int, cells: list[str]) -> "Header":
        ends = headings.end_columns(cells)
        return cls(line, cells, ends, headings.port_columns(cells, ends))

    @cached_property
    def speed(self) -> int | None:
        """Only a cable list has speeds."""
        speeds = (place for place, cell in enumerate(self.cells) if self.ports and headings.is_speed(cell))
        return next(speeds, None)

    @property
    def unused(self) -> list[str]:
        used = {*(self.ends or (0, 1)), *self.ports, self.speed}
        return [cell for place, cell in enumerate(self.cells) if cell and place not in used]

    def with_unit(self, speed: str) -> str:
        """A bare number has the unit of its heading, as in "Speed (Mbps)"."""
        unit = _UNIT.search("" if self.speed is None else self.cells[self.speed])
        return f"{speed} {unit[1]}bps" if unit and NUMBER.fullmatch(speed) else speed

    def describes_links(self) -> bool:
        return any(map(headings.is_attribute, self.cells[2:]))

    def denies_first_columns(self) -> bool:
        """Whether it calls one of the first two columns something that is no end of a link."""
        return any(not cell or headings.is_attribute(cell) for cell in self.cells[:2])


def find_header(text: str, lines: Sequence[Line], rows: Sequence[Row], usual: str | None) -> Header | None:
    """The first of the top rows that names columns, or else the comment just above them."""
    for place, (number, line) in enumerate(lines[:MAX_HEADING_ROWS]):
        cells, own = _cells(line, usual), rows[place].cells
        below = [row for row in rows[place + 1 :] if row.cells and row.cells != own]
        if _has_row_numbers(own, below):
            cells = ["", *cells] if line[0] in '" ' and cells[:1] != [""] else cells
            counted = [str(count) for count in range(len(own))]  # as pandas heads columns that have no names
            if cells[:1] == [""] and [*filter(None, cells)] == counted:
                return Header(number, cells, [cells.index("0"), cells.index("1")])
        if len(cells) > 1 and not any(map(NUMBER.fullmatch, cells)):
            header = Header.of(number, cells)
            if _is_no_link(header, rows[:place], below, bool(separator_of(line))):
                return header
    for number, line in list(takewhile(lambda line: is_comment(line[1]), filled_lines(text)))[-1:]:
        header = Header.of(number, _cells(line.lstrip("\"' ").lstrip("#"), usual))
        fits = bool(rows) and len(header.cells) == len(rows[0].cells) > 2
        if fits and header.ends and all(map(headings.is_known, header.cells[: header.ends[1]])):
            return header
    return None


def _cells(line: str, usual: str | None) -> list[str]:
    """Between separators, a # is part of a heading, as in "Port #"."""
    if separator_of(line):
        line = re.sub(r"\s#\s.*", "", line).replace("#", "")
    with suppress(InputError):
        return [word for cell in columns(line, usual) for word in re.split(r"\s*(?:--|->)\s*", cell)]
    return []


def _has_row_numbers(headed: Sequence[str], below: Sequence[Row]) -> bool:
    """In a column that has no heading, as R and pandas write them."""
    top = below[:MAX_HEADING_ROWS]
    if len(headed) < 2 or not top or any(len(row.cells) != len(headed) + 1 for row in top):
        return False
    firsts = [row.cells[0] for row in top]
    return any(firsts == [str(start + count) for count in range(len(top))] for start in (0, 1))


def _is_no_link(header: Header, above: Sequence[Row], below: Sequence[Row], has_separators: bool) -> bool:
    """Whether a row of words is the header that it may be, and not a link between nodes of such names."""
    cells, ends = header.cells, header.ends or (0, 1)
    names = [cells[end] for end in ends]
    fits = len(cells) >= len(below[0].cells if below else ())
    has_more = fits and len(cells) > 2 and bool(below)
    is_above_numbers = has_more and all(NUMBER.fullmatch(row.cells[-1]) for row in below)
    has_attribute = any(headings.is_attribute(cell) for cell in cells if not cell[-1:].isdigit())
    if has_attribute and is_above_numbers:  # a word such as weight, where every link has a number
        return not any(NUMBER.fullmatch(cell) for row in above for cell in row.cells[2:])
    if _are_like_nodes(names, below, ends[1] + 1):
        return False
    if header.ends and all(map(headings.is_no_name, names)):
        return has_separators or fits or list(ends) == [0, 1]  # else a sentence, as is "Links from A to B"
    if not fits or any(len(row.cells) == len(cells) for row in above):  # a link stands above it
        return False
    if header.ends or all(map(headings.is_known, cells)):
        return bool(below) or has_attribute
    return (has_attribute and len(cells) > 2) or (is_above_numbers and has_separators)


def _are_like_nodes(names: Sequence[str], rows: Sequence[Row], width: int) -> bool:
    """node1 is like node7, and a is like c."""

    def pattern(name: str) -> str:
        return "a" if len(name) == 1 and name.isalpha() else re.sub("[0-9]+", "0", name)

    patterns = set(map(pattern, names))
    return any(pattern(cell) in patterns for row in rows for cell in row.cells[:width])
