"""Distances in a network that has no formula for them, by breadth-first search."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError

MAX_TABLE = 16_384  # processors, up to which all distances are kept
_MOST_PORTS_SEARCHED = 1 << 26
_MOST_HOPS_FOUND = 1 << 32  # in all the searches of a larger network: a minute or two
_HOPS_AT_ONCE = 1 << 22
_HOPS_KEPT = 1 << 26
_SLOWNESS_OF_SCIPY = 16
_MOST_WORK_IN_BITS = 4096  # levels times (ports + 64), beyond which scipy is quicker

Hops = NDArray[np.signedinteger[Any]]
_latest_table: dict[bytes, Hops] = {}  # a command loads its network several times, and a sweep for each point


def longest(table: Hops) -> int:
    """Of the paths that there are."""
    return int(table.max(where=table < len(table), initial=0))


class Searches:
    """Indexed like a table of all distances. Paths pass no barrier; without a path, it is the size."""

    def __init__(self, shape: Any) -> None:
        self._shape, self._is_deep, self._found = shape, False, 0
        self._kept: dict[int, Hops] = {}

    def __getitem__(self, ends: tuple[Any, Any]) -> Any:
        a, b = ends
        if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
            return self._between(*np.broadcast_arrays(a, b))
        return int(self.whole_table[a, b] if self._shape.size <= MAX_TABLE else self._row(int(b))[a])

    @cached_property
    def whole_table(self) -> Hops:
        barriers = self._shape.barriers.tobytes() * self._shape.has_barriers
        key = hashlib.sha256(repr(self._ends.shape).encode() + self._ends.tobytes() + barriers).digest()
        if key not in _latest_table:
            _latest_table.clear()
            size = self._shape.size
            table = np.empty((size, size), np.int16)
            for sources in self._in_parts(np.arange(size)):
                table[sources] = self.rows(sources)
            table.flags.writeable = False
            _latest_table[key] = table
        return _latest_table[key]

    def _between(self, a: Any, b: Any) -> Hops:
        if self._shape.size <= MAX_TABLE:
            return np.asarray(self.whole_table[a, b], np.int64)
        goals, hops = np.unique(b), np.empty(a.shape, np.int64)
        if len(goals) == 1:
            return np.asarray(self._row(int(goals[0]))[a], np.int64)
        for sources in self._in_parts(goals):
            self._afford(len(sources), np.count_nonzero(goals >= sources[0]))
            is_due = (b >= sources[0]) & (b <= sources[-1])
            hops[is_due] = self.rows(sources)[sources.searchsorted(b[is_due]), a[is_due]]
        return hops

    def _row(self, source: int) -> Hops:
        if source not in self._kept:
            self._afford(_SLOWNESS_OF_SCIPY, 0)
            if len(self._kept) > max(1, _HOPS_KEPT // self._shape.size):
                del self._kept[next(iter(self._kept))]
            self._kept[source] = self._by_scipy(np.array([source]))[0]
        return self._kept[source]

    def _afford(self, searches: int, to_come: Any) -> None:
        each = self._shape.size * (_SLOWNESS_OF_SCIPY if self._is_deep else 1)
        if self._found + to_come * each > _MOST_HOPS_FOUND:
            raise self._too_large("so many of its distances")
        self._found += searches * each

    def _too_large(self, what: str) -> InputError:
        return InputError(
            f"{self._shape} has {self._shape.size:,} processors, too many to search for {what}."
            " Give its class a method distance(a, b), or use a smaller network."
        )

    def _in_parts(self, sources: Any) -> list[Any]:
        step = max(64, _HOPS_AT_ONCE // self._shape.size // 64 * 64)
        return [sources[start : start + step] for start in range(0, len(sources), step)]

    @cached_property
    def _ends(self) -> NDArray[np.int32]:
        """By port and address: the neighbour, or for an absent port the processor itself."""
        shape = self._shape
        if shape.size > MAX_TABLE and shape.size * shape.degree > _MOST_PORTS_SEARCHED:
            raise self._too_large("its distances")
        here, ends = np.arange(shape.size), np.empty((shape.degree, shape.size), np.int32)
        for port, row in enumerate(ends):
            there = shape.far_ends(here, np.full(shape.size, port))
            row[:] = np.where(there < 0, here, there)
        return ends

    def rows(self, sources: Any) -> Hops:
        """From each of these to everyone."""
        rows = None if self._is_deep else self._by_bits(sources)
        self._is_deep = rows is None
        return self._by_scipy(sources) if rows is None else rows

    def _by_bits(self, sources: Any) -> Hops | None:
        """All searches at once, each in one bit of a word. None if they take too many levels."""
        shape, count = self._shape, len(sources)
        started = np.zeros((shape.size, -(-count // 64) * 64), bool)
        started[sources, np.arange(count)] = True
        frontier = np.packbits(started, axis=1).view(np.uint64)
        unseen, hops = ~frontier, np.zeros(started.shape, np.uint8)
        for level in range(1, _MOST_WORK_IN_BITS // (shape.degree + 64)):
            hops += np.unpackbits(unseen.view(np.uint8), axis=1)
            reached = np.zeros_like(frontier)
            for ends in self._ends:
                reached |= frontier.take(ends, axis=0)
            frontier = reached & unseen
            if not frontier.any():
                return np.where(hops == level, np.int32(shape.size), hops)[:, :count].T
            unseen ^= frontier
            if shape.has_barriers:
                frontier[shape.barriers] = 0
        return None

    def _by_scipy(self, sources: Any) -> Hops:
        from scipy.sparse.csgraph import shortest_path

        (arcs, starts), size = self._arcs, self._shape.size
        found = shortest_path(arcs, "D", unweighted=True, indices=starts[sources])[:, :size]
        found[np.arange(len(sources)), sources] = 0
        return np.asarray(np.minimum(found, size), np.int32)

    @cached_property
    def _arcs(self) -> tuple[Any, NDArray[np.int32]]:
        """A barrier's outgoing arcs start from a double of it, to which no arc leads."""
        from scipy.sparse import csr_array

        shape = self._shape
        starts = np.arange(shape.size, dtype=np.int32)
        port, here = np.nonzero(self._ends != starts)
        if shape.has_barriers:
            starts[shape.barriers] = shape.size + np.arange(np.count_nonzero(shape.barriers))
        ends = starts[here], self._ends[port, here]
        return csr_array((np.ones(len(here)), ends), shape=(starts.max() + 1,) * 2), starts
