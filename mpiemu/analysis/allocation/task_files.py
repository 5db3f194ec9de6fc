"""Reading a queue of tasks: a dimension and a duration on each line."""

import csv
import re
from fractions import Fraction
from typing import NamedTuple

from mpiemu.analysis.allocation.workloads import Task
from mpiemu.errors import InputError
from mpiemu.network.tables import read_rows
from mpiemu.network.text_files import FilePath, numbered_lines, read_text, split_items, unquote

_UNIT = r"\s*(\(.*\)|\[.*\]|[ _]ticks)?"
_DIMENSION = re.compile(rf"((task|job|subcube|cube)[ _-]?)?(dimensions?|dims?){_UNIT}", re.IGNORECASE)
_DURATION = re.compile(rf"((task|job)[ _-]?)?(durations?|dur|(run[ _-]?)?time|ticks){_UNIT}", re.IGNORECASE)
_COMMENTED_SWAP = re.compile(  # numpy.savetxt writes its header as a comment
    rf"^#\s*{_DURATION.pattern}[ \t,;|]+{_DIMENSION.pattern}$", re.IGNORECASE | re.MULTILINE
)


class _Columns(NamedTuple):
    dimension: int = 0
    duration: int = 1
    width: int = 2


def read_tasks(path: FilePath, n: int) -> list[Task]:
    """A header may name the two columns in any order, among others. Without one, the dimension is first."""
    columns, above = _find_header(path)

    def parse(line: str) -> Task:
        cells = _cells(line)
        if any(cells[columns.width :]) or len(cells) <= max(columns.dimension, columns.duration):
            raise InputError(
                f"{line.strip()[:60]!r} does not fill {columns.width} columns exactly. Write a dimension"
                " and a duration, such as 3,10, or name those two columns in a header."
            )
        return Task(
            _whole(cells[columns.dimension], "dimension", 0, n),
            _whole(cells[columns.duration], "duration", 1, 10**15),
        )

    def is_heading(line: str) -> bool:
        return line in above if above else not any(re.match(r"[-+.]?\d", cell) for cell in _cells(line))

    if not (tasks := list(read_rows(path, parse, is_heading))):
        raise InputError(f"{path} holds no tasks. Write a dimension and a duration on each line, as in 3,10.")
    return tasks


def _find_header(path: FilePath) -> tuple[_Columns, set[str]]:
    """The columns, and the lines down to the header; no lines if there is none."""
    lines = [line for _, line in numbered_lines(path)]
    for number, line in enumerate(lines):
        try:
            cells = _cells(line)
        except InputError:  # a title may hold anything, and a row is reported when it is read
            continue
        found = [[i for i, c in enumerate(cells) if name.fullmatch(c)] for name in (_DIMENSION, _DURATION)]
        if len(cells) == 2 and sum(map(len, found)) == 1 and all(cell[:1].isalpha() for cell in cells):
            found = [places or [1 - max(found)[0]] for places in found]
        if not all(found):
            continue
        if max(map(len, found)) > 1:
            raise InputError(f"{path} has two columns of dimensions or of durations. Rename one of them.")
        if number == len(lines) - 1:
            raise InputError(f"{path} has no tasks below its header. Add a line such as 3,10.")
        return _Columns(found[0][0], found[1][0], len(cells)), set(lines[: number + 1])
    if _COMMENTED_SWAP.search(read_text(path)):
        return _Columns(dimension=1, duration=0), set()
    return _Columns(), set()


def _cells(line: str) -> list[str]:
    """Empty cells keep their place, so that no value slips into another column."""
    line = re.sub(r"(^|\s)#\s.*", "", line)
    unquoted = re.sub(r'"[^"]*"', "", line).strip()
    separator = next((mark for mark in ";|\t," if mark in unquoted), None)
    if separator == "\t" and re.search(r",\t|\t,", unquoted):
        separator = ","
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if separator else None
    except csv.Error:
        raise InputError("This line is not CSV. Write a dimension and a duration, such as 3,10.") from None
    return [unquote(cell.strip()) for cell in cells or split_items(line)]


def _whole(cell: str, what: str, least: int, most: int) -> int:
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
        raise InputError(f"The {what} {cell} may have decimals or thousands. Write it with digits alone.")
    is_number = re.fullmatch(r"\+?[0-9]{1,20}([.,][0-9]{0,20})?([eE][+-]?[0-9]{1,2})?", cell)
    value = Fraction(cell.replace(",", ".")) if is_number else None
    if value is None or value.denominator != 1 or not least <= value <= most:
        raise InputError(f"The {what} cannot be {cell[:40]!r}. Give a whole number from {least} to {most:,}.")
    return int(value)
