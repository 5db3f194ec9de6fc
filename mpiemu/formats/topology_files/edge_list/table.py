"""An edge list as a table: where its links start, and which columns hold them."""

from collections.abc import Iterator, Sequence

from mpiemu.errors import InputError
from mpiemu.formats.text_files import Line, content_lines, usual_separator
from mpiemu.formats.topology_files.builder import GraphBuilder
from mpiemu.formats.topology_files.edge_list import cables
from mpiemu.formats.topology_files.edge_list.cables import Link
from mpiemu.formats.topology_files.edge_list.doubts import has_text_columns, refuse_other_tables
from mpiemu.formats.topology_files.edge_list.header import MAX_HEADING_ROWS, Header, find_header
from mpiemu.formats.topology_files.edge_list.rows import (
    ONE_END,
    Row,
    columns,
    cuts_a_word,
    parse_row,
    without_remarks,
)

EXPORT_MARK = "# mpiemu edge list"  # below it, no row is a title, whatever the nodes are called

_CABLE_COLUMNS = Header(0, [], ends=(0, 2), ports=(1, 3))


class Table:
    """The rows below any title and header."""

    def __init__(self, text: str, builder: GraphBuilder, told: str) -> None:
        self.builder, self.told, self.is_our_export = builder, told, text.startswith(EXPORT_MARK)
        lines = list(without_remarks(content_lines(text)))
        self.separator = usual_separator(line for _, line in lines)
        rows = [parse_row(*line, self.separator) for line in lines]
        self.header = None if self.is_our_export else find_header(text, lines, rows, self.separator)
        last = self.header.line if self.header else 0 if self.is_our_export else self._end_of_title(rows)
        heading = [row.cells for row in rows if row.line == last]
        if heading:
            builder.notes.append(f"Everything up to line {last} is taken as a title or header.")
        again = heading if self.header else []  # as in files that were joined
        kept = [place for place, row in enumerate(rows) if row.line > last and row.cells not in again]
        self.lines, self.rows = [lines[place] for place in kept], [rows[place] for place in kept]

    def links(self) -> list[Link]:
        header = self.header
        if header and header.ends and self._needs_columns(header):
            links = [self._by_columns(line, header) for line in self.lines]
        elif not (links := self._cables()):
            if not self.told:
                refuse_other_tables(self.rows, header)
            links = list(self._by_first_cells())
        if header and header.unused:
            self.builder.notes.append(f"Columns that are ignored: {', '.join(header.unused)[:200]}.")
        for number in [number for number, line in self.lines if "#" in line and cuts_a_word(line)][:1]:
            self.builder.notes.append(f"On line {number}, # cuts a name short. Put a name with # in quotes.")
        return links

    def _needs_columns(self, header: Header) -> bool:
        """Not if the first two cells are the ends in every row, which may then be written more freely."""
        has_gaps = any(line.startswith(self.separator or "\n") for _, line in self.lines)
        return bool(header.ports) or list(header.ends) != [0, 1] or has_gaps

    def _cables(self) -> list[Link]:
        """Where no header says which columns are ports."""
        if self.told == "cables":
            joined = cables.from_joined_cells(self.rows, is_told=True)
            return joined or [self._by_columns(line, _CABLE_COLUMNS) for line in self.lines]
        if self.told:
            return []
        links = cables.from_joined_cells(self.rows, is_told=False)
        if not links and not self.header:
            links = cables.from_four_cells(self.rows)
        if links:
            self.builder.notes.append(
                "Each row is read as a device and its port, twice. --format edges reads two names instead."
            )
        return links

    def _by_columns(self, line: Line, header: Header) -> Link:
        self.builder.line = line[0]
        cells = columns(line[1], self.separator)
        if self.separator is None and len(cells) != len(header.cells or cells):
            raise InputError("This row and the header differ in their columns. Put commas between the cells.")

        def cell(place: int | None) -> str:
            return cells[place] if place is not None and place < len(cells) else ""

        if not all(ends := [cell(place) for place in header.ends]):
            raise InputError(ONE_END)
        ports = [cell(place) for place in header.ports]
        return Link(line[0], ends, ports, header.with_unit(cell(header.speed)))

    def _by_first_cells(self) -> Iterator[Link]:
        rows, width = self.rows, len(self.header.cells) if self.header else 0
        linked = {name for row in rows if len(row.cells) > 1 for name in row.cells[:2]}
        words_are_columns = any(row.has_words for row in rows) and (self.told or has_text_columns(rows))
        for row in rows:
            self.builder.line = row.line
            if row.complaint and not (row.has_words and (words_are_columns or len(row.cells) == width)):
                raise InputError(row.complaint)
            if len(row.cells) == 1 and (row.cells[0] in linked or not (linked or self.is_our_export)):
                raise InputError(
                    f"{row.cells[0][:60]!r} has no other end. Write two names on a line, like a b."
                )
            yield Link(row.line, row.cells[:2])
        if not (self.header and self.header.unused) and any(len(row.cells) > 2 for row in rows):
            self.builder.notes.append("Columns after the second are ignored.")

    def _end_of_title(self, rows: Sequence[Row]) -> int:
        """The last line of words above numbers, of counts, or of a sentence that names no node."""
        top = rows[:MAX_HEADING_ROWS]
        words = next((i for i, row in enumerate(top) if row.cells and row.cells[0].isdecimal()), 0)
        numbers = {name for row in rows[words:] for name in row.cells[:2]}
        if all(map(str.isdecimal, numbers)) and not any(set(r.cells[:2]) & numbers for r in top[:words]):
            words += self._starts_with_counts(rows[words:])
            return rows[words - 1].line if words else 0
        if len(rows) < 2 or len(rows[0].cells) < 2:
            return 0
        first, second = rows[:2]
        is_unlike = not second.complaint or len(second.cells) != len(first.cells)
        is_title = first.cells[0].endswith(":") or (first.has_words and is_unlike)
        return first.line if is_title and all(first.cells[0] not in row.cells[:2] for row in rows[1:]) else 0

    def _starts_with_counts(self, rows: Sequence[Row]) -> bool:
        """Of the nodes and of the links. Where that row could be a link as well, it stays one."""
        if len(rows) < 3 or rows[0].cells[1:] != [str(len(rows) - 1)]:
            return False
        names = {name for row in rows[1:] for name in row.cells[:2]}
        nodes, links = rows[0].cells
        if len(nodes) > 9 or int(nodes) < len(names):
            return False
        if int(nodes) > len(names) or links in names:
            self.builder.notes.append(f"If line {rows[0].line} counts the nodes and links, remove it.")
            return False
        return True
