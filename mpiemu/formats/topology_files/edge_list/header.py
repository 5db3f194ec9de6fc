"""What the header of an edge list says of its columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from mpiemu.errors import InputError
from mpiemu.formats.tables import DESTINATION, SOURCE
from mpiemu.formats.text_files import Line, filled_lines, is_comment, separator_of
from mpiemu.formats.topology_files.edge_list.rows import NUMBER, Row, columns

MAX_HEADING_ROWS = 10

_END = re.compile(rf"{SOURCE.heading}|{DESTINATION.heading}|(node|end|switch)[ _]?[ab]", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W_]")
# The words that headings are made of, as in "Remote Port", "side_a_device" and "end1".
_SIDE_WORDS = {
    "source", "src", "from", "origin", "sender", "start", "tail", "local", "destination", "dest", "dst", "to",
    "target", "receiver", "end", "head", "remote", "peer", "neighbor", "neighbour",
}  # fmt: skip
_SIDES = _SIDE_WORDS | set("abzuvij012")
_DEVICES = {
    "node", "vertex", "device", "dev", "host", "hostname", "server", "system", "switch", "router", "leaf",
    "spine", "endpoint",
}  # fmt: skip
_NAMING = {"id", "name", "address", "label", "side"}
_PORTS = {"port", "interface", "intf", "iface", "if", "ifname", "termination"}
_SPEEDS = {"speed", "gbps"}
_OTHERS = _SPEEDS | {
    "id", "index", "idx", "no", "nr", "number", "row", "link", "edge", "cable", "weight", "cost", "length",
    "m", "km", "distance", "bandwidth", "capacity", "latency", "delay", "ms", "us", "ns", "time", "timestamp",
    "date", "type", "kind", "color", "colour", "status", "lat", "lon", "latitude", "longitude", "count",
}  # fmt: skip


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]  # with an empty one above row numbers that have no heading
    ends: Sequence[int] = ()  # the columns of the devices, if it names them
    ports: Sequence[int] = ()  # of their ports, in the same order

    @property
    def speed(self) -> int | None:
        return next((place for place, cell in enumerate(self.cells) if _SPEEDS & set(_words(cell))), None)

    @property
    def unused(self) -> list[str]:
        used = {*(self.ends or (0, 1)), *self.ports, self.speed if self.ports else None}
        return [cell for place, cell in enumerate(self.cells) if cell and place not in used]

    def describes_links(self) -> bool:
        return any(map(_is_other, self.cells[2:]))

    def denies_first_columns(self) -> bool:
        """Whether it calls one of the first two columns something that is no end of a link."""
        return not self.ends and any(not cell or _is_other(cell) or _is_port(cell) for cell in self.cells[:2])


def find_header(text: str, lines: Sequence[Line], rows: Sequence[Row], usual: str | None) -> Header | None:
    """The first of the top rows that names columns, or else the comment just above them."""
    for place, (number, line) in enumerate(lines[:MAX_HEADING_ROWS]):
        cells, below = (
            _cells(line, usual),
            [row for row in rows[place + 1 :] if row.cells not in ([], rows[place].cells)],
        )
        if _has_row_numbers(line, cells, below):
            cells = ["", *cells]
        header = _header(number, cells)
        if header and _is_no_link(header, rows[:place], below, bool(separator_of(line))):
            return header
    for number, line in _last_comment(text):
        cells = _cells(line.lstrip("\"' ").lstrip("#"), usual)
        is_known = all(_is_end(cell) or _is_port(cell) or _is_other(cell) for cell in cells)
        header = _header(number, cells) if rows and len(cells) == len(rows[0].cells) > 2 else None
        if header and header.ends and (is_known or separator_of(line)):
            return header
    return None


def _cells(line: str, usual: str | None) -> list[str]:
    with suppress(InputError):
        return [word for cell in columns(line, usual) for word in re.split(r"\s*(?:--|->)\s*", cell)]
    return []


def _last_comment(text: str) -> Iterator[Line]:
    yield from list(takewhile(lambda line: is_comment(line[1]), filled_lines(text)))[-1:]


def _has_row_numbers(line: str, cells: list[str], below: Sequence[Row]) -> bool:
    """R writes them without a heading, and so does pandas when it prints."""
    top = below[:MAX_HEADING_ROWS]
    if line[0] not in '" ' or not top or any(len(row.cells) != len(cells) + 1 for row in top):
        return False
    firsts = [row.cells[0] for row in top]
    return any(firsts == [str(start + count) for count in range(len(top))] for start in (0, 1))


def _header(number: int, cells: list[str]) -> Header | None:
    if len(cells) < 2 or any(map(NUMBER.fullmatch, cells)):
        return None
    ends = _pair([place for place, cell in enumerate(cells) if _is_end(cell)], cells)
    ports = [place for place, cell in enumerate(cells) if _is_port(cell)]
    if not ends or len(ports) != 2:
        return Header(number, cells, ends)
    first, second = (_sides(cells[end]) for end in ends)
    is_crossed = first != second and _sides(cells[ports[0]]) == second
    return Header(number, cells, ends, ports[::-1] if is_crossed else ports)


def _pair(places: list[int], cells: list[str]) -> list[int]:
    """Of the columns that may be ends, the two that plainly are."""
    if places[:2] == [0, 1] and _apart_from_side(cells[0]) == _apart_from_side(cells[1]):
        return [0, 1]
    choices = (
        places,
        [place for place in places if _END.fullmatch(cells[place])],
        [place for place in places if _DEVICES & set(_words(cells[place]))],
        [place for place in places if _sides(cells[place])],
    )
    return next((choice for choice in choices if len(choice) == 2), [])


def _is_no_link(header: Header, above: Sequence[Row], below: Sequence[Row], has_separators: bool) -> bool:
    """Nodes may be called node1 and node2, so such words need more support than source and target do."""
    ends = header.ends or (0, 1)
    names = [header.cells[end] for end in ends]
    fits = 2 < len(header.cells) >= len(below[0].cells if below else ())
    is_known = bool(header.ports) or any(map(_is_other, header.cells))
    is_above_numbers = fits and bool(below) and all(NUMBER.fullmatch(row.cells[-1]) for row in below)
    if (
        is_known
        and is_above_numbers
        and not any(NUMBER.fullmatch(cell) for r in above for cell in r.cells[2:])
    ):
        return True
    if any(name in row.cells[: ends[1] + 1] for row in below for name in names):
        return False
    if header.ends and all(map(_is_no_name, names)):
        return has_separators or fits or tuple(ends) == (0, 1)  # else a sentence, as is "Links from A to B"
    is_first = all(len(row.cells) != len(header.cells) for row in above)
    return is_first and fits and (is_known or (is_above_numbers and (has_separators or bool(header.ends))))


def _is_no_name(heading: str) -> bool:
    words = set(_words(heading))
    return bool(_END.fullmatch(heading) or (words & {*_SIDE_WORDS, "device"} and words.isdisjoint("012")))


def _words(cell: str) -> list[str]:
    """Without a unit in brackets."""
    return [word.lower() for word in _WORD.findall(re.sub(r"\s[(\[].*", "", cell))]


def _sides(cell: str) -> set[str]:
    return set(_words(cell)) & _SIDES


def _apart_from_side(cell: str) -> set[str]:
    return set(_words(cell)) - _SIDES


def _is_end(cell: str) -> bool:
    words = set(_words(cell))
    is_a_device = words <= _SIDES | _DEVICES | _NAMING and bool(words - _NAMING) and not cell.isdecimal()
    return is_a_device or bool(_END.fullmatch(cell))


def _is_port(cell: str) -> bool:
    words = _apart_from_side(cell)
    return bool(words & _PORTS) and words <= _PORTS | _DEVICES | _NAMING | {"number", "num", "no"}


def _is_other(cell: str) -> bool:
    words = set(_words(cell))
    return bool(words) and words <= _OTHERS
