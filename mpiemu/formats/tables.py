"""The rows of a user's file, below any title, with columns in a fixed order or in that of a header."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from mpiemu.errors import InputError
from mpiemu.formats.text_files import (
    FilePath,
    Line,
    content_lines,
    filled_lines,
    is_comment,
    read_text,
    separator_of,
    split_cells,
    usual_separator,
    without_comment,
)
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Topology

MAX_HEADING_LINES = 100
_WIDEST_HEADER, _WIDEST_PLAIN_ROW = 1 << 14, 50  # cells; a spreadsheet has no more than the former

_HEADING_WORD = re.compile(
    r"\b(faults?|dead|nodes?|links?|switch(es)?|names?|traffic|source|src|from)\b", re.IGNORECASE
)
Row = TypeVar("Row")


def read_rows(
    path: FilePath, lines: Iterable[Line], parse: Callable[[str], Row], is_heading: Callable[[str], bool]
) -> Iterator[Row]:
    """Parse each line, and add the file and line to any complaint.

    Until the first row has been read, a line that does not parse is skipped if `is_heading` accepts it.
    """
    started, first_complaint = False, None
    for number, line in lines:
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


def is_prose(line: str, shape: Topology) -> bool:
    """Whether a line starts with a word and names no processor, as titles and headers do."""
    start = line.lstrip("\"' \t,;|")[:3]
    if len(start) < 2 or not start[:2].isalpha() or start[2:].isdigit():
        return False
    if isinstance(shape, Graph) and not _HEADING_WORD.search(line):  # more likely a misspelt name
        return False
    return not any(map(shape.has_address, re.findall(r"\([^()]*\)|[\w.*]+", line)))


class Column(NamedTuple):
    name: str
    heading: str  # a pattern for what headers call it
    default: str | None = None  # for a column that may be left out
    fallbacks: Sequence[str] = ()  # further patterns, each for a header in which none before it matches
    misfit: str = "(?!)"  # a pattern for headings that give it in a unit that cannot be used
    fix: str = ""  # for those

    def is_called(self, cell: str) -> bool:
        return _matches(self.heading, cell)

    def is_misfit(self, cell: str) -> bool:
        return _matches(self.misfit, cell)

    def knows(self, cell: str) -> bool:
        return any(_matches(pattern, cell) for pattern in (self.heading, *self.fallbacks, self.misfit))

    def places(self, cells: Sequence[str], taken: Sequence[int]) -> list[int]:
        """In a header, by the first of its patterns that matches."""
        free = [i for i, cell in enumerate(cells) if i not in taken and not self.is_misfit(cell)]
        found = ([i for i in free if _matches(each, cells[i])] for each in (self.heading, *self.fallbacks))
        return next(filter(None, found), [])


def _matches(pattern: str, cell: str) -> bool:
    """A unit may follow, as in "duration (ticks)"."""
    return len(cell) < 100 and bool(re.fullmatch(rf"(?:{pattern})\s*(\(.*\)|\[.*\])?", cell, re.IGNORECASE))


_OF_A_NODE = r"[ _]?(node)?[ _]?(id|address)?"
SOURCE = Column("source", rf"(source|src|from|sender|start|tail){_OF_A_NODE}")
DESTINATION = Column("destination", rf"(destination|dest|dst|to|target|receiver|end|head){_OF_A_NODE}")


class _Layout(NamedTuple):
    places: Sequence[int | None]  # of each column
    width: int
    margin: int = 0  # a sheet's first columns may be empty
    header_line: int = 0
    header: Sequence[str] = ()  # its cells


@dataclass(frozen=True)
class Table(Generic[Row]):
    """A kind of file."""

    columns: Sequence[Column]
    parse: Callable[..., Row]  # takes a cell of each column, and of each extra
    is_title: Callable[[str], bool]
    advice: str  # how to write a row
    extras: Sequence[Column] = ()  # that only a header can bring

    @cached_property
    def all_columns(self) -> Sequence[Column]:
        return *self.columns, *self.extras

    @cached_property
    def _defaults(self) -> list[str | None]:
        return [column.default for column in self.all_columns]

    def open(self, path: FilePath) -> "Sheet[Row]":
        text = read_text(path)
        try:
            return Sheet(self, path, text, self._find_layout(text))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def row(self, cells: list[str], layout: _Layout) -> Row:
        width = len(cells)
        wanted = [
            (place is not None and place < width and cells[place]) or default
            for default, place in zip(self._defaults, layout.places, strict=False)
        ]
        if None in wanted or any(cells[: layout.margin]) or any(cells[layout.width :]):
            shown = ", ".join(cells)[:60]
            raise InputError(f"{shown!r} does not fit the columns. {self.advice}")
        return self.parse(*wanted)

    def _find_layout(self, text: str) -> _Layout:
        """That of the first header, unless a row comes before it. A comment may be a header, too."""
        top = list(islice(filled_lines(text), MAX_HEADING_LINES))
        commented = None
        for place, (number, line) in enumerate(top):
            if is_comment(line):  # numpy.savetxt writes its header so
                commented = self._header(number, line.replace("#", "", 1), None) or commented
            elif plain := self._plain_layout(line):
                return commented or plain
            elif header := self._header(number, line, top[min(place + 1, len(top) - 1)][1]):
                return header
            elif commented and not self.is_title(line):
                return commented
        return self._usual_layout(0)

    def _usual_layout(self, margin: int) -> _Layout:
        width = margin + len(self.columns)
        return _Layout([*range(margin, width), *[None] * len(self.extras)], width, margin)

    def _plain_layout(self, line: str) -> _Layout | None:
        """If the line is a row as it stands."""
        with suppress(InputError):
            cells = split_cells(without_comment(line))
            layout = self._usual_layout(next((place for place, cell in enumerate(cells) if cell), 0))
            self.row(cells, layout)
            return layout
        return None

    def _header(self, number: int, line: str, below: str | None) -> _Layout | None:
        """With nothing `below` to compare it with, a header may hold only names that we know."""
        cells, row, is_spaced = _cells_if_any(line), _cells_if_any(below or ""), separator_of(line) is None
        if len(cells) > _WIDEST_HEADER:
            return None
        cells = self._with_whole_names(cells, len(row)) if is_spaced else cells
        found = list[list[int]]()
        for column in self.all_columns:
            found.append(column.places(cells, [places[0] for places in found if places]))
        misfits = {i for each in self.all_columns for i, cell in enumerate(cells) if each.is_misfit(cell)}
        known = misfits.union(*found)
        unknown = [i for i, cell in enumerate(cells) if cell and i not in known]
        if unknown and (below is None or (is_spaced and len(cells) != len(row))):
            return None  # a sentence, such as "Traffic from rack to rack"
        missing = [i for i, column in enumerate(self.columns) if not found[i] and column.default is None]
        has_extras = bool(misfits) or any(found[len(self.columns) :])
        may_guess = not is_spaced if has_extras else len(missing) == 1  # "u,v,time", not "Load from Oslo"
        if may_guess and len(missing) == len(unknown) and all(cells[i][0].isalpha() for i in unknown):
            while missing:
                found[missing.pop()] = [unknown.pop()]
        if missing and has_extras and not unknown and 1 < len(known) == len(row):
            raise InputError(f"The header names no {self.columns[missing[0]].name}. {self.advice}")
        if missing:
            return None
        for usual_place, (column, places) in enumerate(zip(self.all_columns, found, strict=True)):
            if len(places) > 1:
                raise InputError(f"Two columns may be the {column.name}. Rename one of them.")
            if not places and (misfit := next(filter(column.is_misfit, cells), None)):
                raise InputError(f"The column {misfit[:40]!r} may be the {column.name}. {column.fix}")
            is_suspect = not places and usual_place in unknown and column in self.columns
            if is_suspect and "".join(row[usual_place:])[:1].isdigit():
                raise InputError(
                    f"The column {cells[usual_place][:40]!r} may be the {column.name}."
                    f" Call it {column.name}, or remove it."
                )
        return _Layout([places[0] if places else None for places in found], len(cells), 0, number, cells)

    def _with_whole_names(self, words: list[str], width: int) -> list[str]:
        """Where spaces part the cells, they also cut up a name such as "start round" or "time (ns)"."""
        cells = words[:1]
        for left, word in zip(range(len(words) - 1, 0, -1), words[1:], strict=True):
            if len(cells) + left > width and any(each.knows(f"{cells[-1]} {word}") for each in self.extras):
                cells[-1] += f" {word}"
            else:
                cells.append(word)
        return cells


class Sheet(Generic[Row]):
    """One file of a kind. It yields its rows one by one, as a million take much memory."""

    def __init__(self, table: Table[Row], path: FilePath, text: str, layout: _Layout) -> None:
        self.table, self.path, self._text, self._layout = table, path, text, layout
        self._line = 0  # that is being read
        self._separator = usual_separator(line for _, line in self._lines())
        self._title: Line = 0, ""  # the last one that was skipped
        self._first: list[str] = []  # the cells of the first row
        self._plain: re.Pattern[str] | None = None  # for rows that look like it

    def __iter__(self) -> Iterator[Row]:
        for row in read_rows(self.path, self._lines(), self._parse, self._skip_as_title):
            if row is not None:
                yield row
        if not self._first:
            raise InputError(f"{self.path} has no rows. {self.table.advice}")

    def heading(self, column: Column) -> str:
        """What the header calls a column, if anything."""
        place = self._layout.places[self.table.all_columns.index(column)]
        return self._layout.header[place] if self._layout.header and place is not None else ""

    def complaint(self, row: int, text: str) -> InputError:
        """About a row, counted from 0, that is wrong only in the light of the others."""
        next(islice(self, row, None))
        return InputError(f"{self.path}, line {self._line}: {text}")

    def notes(self, file: str) -> Iterator[str]:
        """On what was passed over in reading all rows. `file` is what to call it."""
        unused = [
            repr(heading[:40]) if heading else f"number {place + 1}"
            for place, heading in enumerate(self._layout.header)
            if place not in self._layout.places and (heading or any(self._first[place : place + 1]))
        ]
        if unused:
            names = ", ".join(column.name for column in self.table.all_columns)
            which = "column {} of {} is" if len(unused) == 1 else "columns {} of {} are"
            listed = ", ".join(unused[:10]) + ", ..." * (len(unused) > 10)
            yield f"The {which.format(listed, file)} not used. A header may name: {names}."
        number, title = self._title
        if len([*filter(None, _cells_if_any(title))]) == len([*filter(None, self._first)]):
            order = ", ".join(column.name for column in self.table.columns)
            yield f"Line {number} of {file} is skipped as a title, and the columns are read as: {order}."

    def _lines(self) -> Iterator[Line]:
        for line in content_lines(self._text):
            self._line = line[0]
            if self._line > self._layout.header_line:
                yield line

    def _skip_as_title(self, line: str) -> bool:
        self._title = self._line, line
        return not self._layout.header and self.table.is_title(line)

    def _parse(self, line: str) -> Row | None:
        if self._plain and (match := self._plain.fullmatch(line)):
            cells = [cell.strip('"') for cell in match.groups()] if '"' in line else [*match.groups()]
        else:
            cells = _cells(line, self._layout, self._separator)
        if cells == self._layout.header:  # again, as in files that were joined
            return None
        row = self.table.row(cells, self._layout)
        if not self._first:
            self._first, self._plain = cells, plain_row(separator_of(line), len(cells))
        return row


def plain_row(separator: str | None, width: int) -> re.Pattern[str] | None:
    """A pattern with a group for each cell, for rows without any of what makes `split_cells` slow."""
    if not 1 < width <= _WIDEST_PLAIN_ROW:
        return None
    word = r"[\w.*+-]" + ("*+" if separator in (",", ";") else "++")
    between = f" *+{re.escape(separator)} *+" if separator else " ++"
    return re.compile(" *+" + between.join([rf'("[\w.*+(),-]*+"|\([0-9,]++\)|{word})'] * width) + " *+")


def _cells(line: str, layout: _Layout, usual: str | None) -> list[str]:
    """Below a header, a # that would cut the row short is part of a cell, as in "job #3"."""
    cells = split_cells(without_comment(line), usual)
    if "#" in line and len(cells) < len(layout.header):
        return split_cells(re.sub(r"\s#\s.*", "", line), usual)
    return cells


def _cells_if_any(line: str) -> list[str]:
    """A title may hold anything, and a bad row is reported when it is read."""
    with suppress(InputError):
        return split_cells(re.sub(r"\s#\s.*", "", line))
    return []
