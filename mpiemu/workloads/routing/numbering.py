"""Endpoints that a file names by number. Whether it does is decided for the file as a whole."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from mpiemu.errors import InputError
from mpiemu.formats.tables import Sheet
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Ints, Topology

_NUMBER = re.compile("0|[1-9][0-9]{0,9}")
_LEAST_RUN = 4  # of the numbers 1, 2, 3, ... without 0, that suggests counting from 1


class Ends:
    """Reads the cells of sources and destinations. A number n is ~n until `settle` has seen them all."""

    def __init__(self, shape: Topology) -> None:
        self.shape, self.read = shape, cache(self._read)
        self._example: int | None = None  # of the numbers, if they are read as such

    def _read(self, cell: str) -> int:
        return ~int(cell) if _NUMBER.fullmatch(cell) else self.shape.parse_address(cell.strip())

    def settle(self, ends: Ints, sheet: Sheet[Any]) -> Ints:
        """The addresses for what `read` gave, in rows of two. Names go before numbers."""
        is_number = ends < 0
        distinct, which = np.unique(~ends[is_number], return_inverse=True)
        numbers, addresses = distinct.tolist(), ends.copy()
        is_name = np.array([self.shape.has_address(str(number)) for number in numbers], bool)
        if is_name.all():
            distinct = np.array([self.shape.parse_address(str(number)) for number in numbers], np.int64)
        elif doubt := self._doubt(distinct, ends[~is_number], distinct[is_name]):
            unknown, count = distinct[~is_name], len(self.shape.endpoints)
            blamed = unknown[unknown >= count] if unknown[-1] >= count else unknown
            first = int(np.isin(ends, ~blamed).argmax())
            raise sheet.complaint(first // 2, f"{self._refusal(~int(ends.flat[first]))} {doubt}")
        else:
            self._example = numbers[-1]
        addresses[is_number] = distinct[which]
        return addresses

    def notes(self) -> Iterator[str]:
        if self._example is not None:
            name, last = self.shape.format_address, self._example
            order = " in the order of the topology's file" if isinstance(self.shape, Graph) else ""
            example = f", and {last} is {name(last)}" if last else ""
            yield f"The traffic file's numbers count the endpoints from 0{order}: 0 is {name(0)}{example}."

    def _refusal(self, number: int) -> str:
        """The topology's own words on a name that it lacks."""
        try:
            self.shape.parse_address(str(number))
        except InputError as error:
            return str(error)
        return ""

    def _doubt(self, numbers: Ints, named: Ints, also_names: Ints) -> str | None:
        """Why these numbers, in order, cannot safely be taken to count the endpoints."""
        shape, count, lowest, highest = self.shape, len(self.shape.endpoints), numbers[0], numbers[-1]
        is_file = isinstance(shape, Graph)  # whose names follow no rule, so that a few do not tell of all
        names = [*map(shape.format_address, range(count if is_file else min(2, count)))]
        has_bits = not is_file and bool(re.fullmatch("00+", names[0]))
        if not has_bits and (len(also_names) or any(map(_NUMBER.fullmatch, names))):
            return "Its nodes have numbers for names, so a number is read as a name."
        if len(named) or len(also_names):
            name = shape.format_address(int(named[0])) if len(named) else also_names[0]
            return f"Numbers cannot stand beside names such as {name}. Use one kind."
        if has_bits and highest > 1 and not any(str(number).strip("01") for number in numbers.tolist()):
            return "Numbers are read as decimal only in a file in which one has a digit above 1."
        if highest > count or (highest == count and lowest == 0):
            return f"By number, the endpoints are 0 to {count - 1}."
        labels = _numbers_in(names)
        if labels != sorted(labels):
            k = next(k for k in range(1, len(labels)) if labels[k] < labels[k - 1])
            return (
                f"Its file has {names[k - 1]} before {names[k]}, so numbers could follow either the file or"
                " the names. Write names."
            )
        is_run = lowest == 1 and highest == len(numbers) >= _LEAST_RUN
        if highest == count or is_run or (lowest > 0 and labels[:1] == [(1,)]):
            return (
                f"By number, the endpoints are 0 to {count - 1}, but this file has no 0 and may count from 1."
                " If so, subtract 1; if not, write names."
            )
        return None


def _numbers_in(names: list[str]) -> list[tuple[int, ...]]:
    """Those that tell the names apart, as in node1 and node2. Empty if the names differ in anything else."""
    if len({re.sub("[0-9]+", "0", name) for name in names}) > 1:
        return []
    columns = zip(*(re.findall("[0-9]+", name) for name in names), strict=True)
    varying = ([int(digits[-18:]) for digits in column] for column in columns if len({*column}) > 1)
    return [*zip(*varying, strict=True)]
