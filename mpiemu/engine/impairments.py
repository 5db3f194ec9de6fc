"""The lossy and slow links, as a table in which a round's messages are looked up."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.rows import Rows
from mpiemu.network.faults import NEVER, Impairment
from mpiemu.network.topology import Ints, Topology


class ImpairedLinks:
    """Each is numbered at its receiver. Of several entries that hold for it in a round, the worst counts."""

    def __init__(self, shape: Topology, listed: Sequence[Impairment]) -> None:
        address, port, self._start, self._end, self._loss, self._delay = map(
            np.array, zip(*listed, strict=True)
        )
        self._degree = shape.degree
        links = shape.neighbor(address, port) * shape.degree + shape.arrival_port(address, port)
        self._links, self._link_of_entry = np.unique(links, return_inverse=True)
        self._next_change = 0

    def look_up(self, arriving: Rows, round_: int) -> tuple[NDArray[np.float64], Ints]:
        """The loss rate and the delay that each message meets. Rounds are asked about in their order."""
        if round_ >= self._next_change:
            self._move_to(round_)
        link = arriving.ints("at") * self._degree + arriving["port"]
        place = self._links.searchsorted(link)
        place[self._links.take(place, mode="clip") != link] = -1
        return self._loss_now[place], self._delay_now[place]

    def _move_to(self, round_: int) -> None:
        holds, places = (self._start <= round_) & (round_ < self._end), len(self._links) + 1
        self._loss_now, self._delay_now = np.zeros(places), np.zeros(places, np.int64)  # the last is sound
        np.maximum.at(self._loss_now, self._link_of_entry[holds], self._loss[holds])
        np.maximum.at(self._delay_now, self._link_of_entry[holds], self._delay[holds])
        changes = np.append(self._start, self._end)
        self._next_change = int(changes.min(where=changes > round_, initial=NEVER))
