"""Rows that Python keeps for a later round."""

from heapq import heappop, heappush

from mpiemu.engine.layout import Layout
from mpiemu.engine.rows import Rows
from mpiemu.network.faults import NEVER
from mpiemu.network.topology import Ints


class Calendar:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.waiting = 0
        self._due: dict[int, list[Rows]] = {}
        self._rounds: list[int] = []

    @property
    def next_round(self) -> int:
        return self._rounds[0] if self._rounds else NEVER

    def add(self, rows: Rows, due: Ints) -> None:
        self.waiting += len(rows)
        for round_, part in rows.split(due):
            if round_ not in self._due:
                heappush(self._rounds, round_)
            self._due.setdefault(round_, []).append(part)

    def pop(self, round_: int) -> list[Rows]:
        """What is due by this round, in the order in which it was set."""
        parts = []
        while self._rounds and self._rounds[0] <= round_:
            parts += self._due.pop(heappop(self._rounds))
        self.waiting -= sum(map(len, parts))
        return parts

    def held(self) -> list[Rows]:
        return [part for parts in self._due.values() for part in parts]
