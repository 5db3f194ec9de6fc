"""The processors of one rank, numbered from 0 in the order of their addresses."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mpiemu.network.topology import Ints

START, STOP, SHIFT = range(3)  # of a stretch of addresses; an address less its shift is its offset


class Block:
    """Write the addresses in rows of `width`: a block has at most one stretch of each row.

    That fits tiles and clusters, and finds a processor's offset by one look-up. A plain range has width 0.
    """

    def __init__(self, starts: Ints, stops: Ints, width: int = 0, size: int = 0) -> None:
        self.width, self.start = width, int(starts[0])
        self._starts, self._ends = starts, np.cumsum(stops - starts)
        self._shifts, self._size = stops - self._ends, int(self._ends[-1])
        self.rows = np.zeros((size // width if width else 1, 3), np.int64)  # other ranks' rows take no memory
        self.rows[self._row(starts)] = np.column_stack([starts, stops, self._shifts])

    @classmethod
    def of_range(cls, start: int, stop: int) -> "Block":
        return cls(np.array([start]), np.array([stop]))

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[int]:
        yield from self.address(np.arange(self._size)).tolist()

    def __contains__(self, address: object) -> bool:
        return bool(self.holds(address))

    def holds(self, address: Any) -> Any:
        if not self.width:
            return (address >= self.start) & (address < self.start + self._size)
        row = self._row(address)
        return (address >= self.rows[row, START]) & (address < self.rows[row, STOP])

    def offset(self, address: Any) -> Any:
        if not self.width:
            return address - self.start
        return address - self.rows[self._row(address), SHIFT]

    def address(self, offset: Any) -> Any:
        if not self.width:
            return offset + self.start
        return offset + self._shifts[np.searchsorted(self._ends, offset, "right")]

    def _row(self, address: Any) -> Any:
        return address // self.width if self.width else 0
