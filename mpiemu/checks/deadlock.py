"""Cycles among channel dependencies: a packet that holds one channel and asks for the next.

A channel is a directed link with a buffer class, which is a message's `channel` field if it has one.
Without such a cycle, finite buffers cannot deadlock on the routes that were seen.
"""

from typing import NamedTuple

import numpy as np

from mpiemu.engine.rounds import Observer
from mpiemu.engine.rows import Rows
from mpiemu.network.topology import Ints, Topology


class Channel(NamedTuple):
    sender: int
    receiver: int
    buffer_class: int


class ChannelWatch(Observer):
    def __init__(self, shape: Topology, classes: int, channels: int | None) -> None:
        self.shape, self.classes, self.channels = shape, classes, channels
        self._arrivals = [np.zeros((7, 0), np.int64)]

    def handling(self, round_: int, events: Rows) -> None:
        classes = events[".channel"] if ".channel" in events.layout.offsets else np.zeros(len(events))
        if self.channels and self.channels < self.classes:  # as wormhole timing shares them out
            classes = classes * self.channels // self.classes
        columns = [*(events[name] for name in ("case", "source", "index", "hops", "at", "port")), classes]
        self._arrivals.append(np.array(columns, np.int64)[:, (events["port"] >= 0) & (events["index"] >= 0)])

    def first_cycle(self, groups: Ints) -> tuple[int, list[Channel]] | None:
        """The lowest group with a cycle, and a short one. The cases of one group share their channels."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components, shortest_path

        case, source, index, hops, at, port, classes = np.concatenate(self._arrivals, axis=1)
        channel, examples = _numbered(groups[case], at, port, classes)
        sender = self.shape.neighbor(at, port)
        # A copy left from where its packet had arrived with one hop less.
        place, _ = _numbered(
            *(np.tile(column, 2) for column in (case, source, index)),
            np.append(hops, hops - 1),
            np.append(at, sender),
        )
        shape = len(examples), int(place.max(initial=0)) + 1
        holds, asks = (
            csr_array((np.ones(len(at)), (channel, half)), shape=shape) for half in np.split(place, 2)
        )
        depends = csr_array(holds @ asks.T)
        if not depends.nnz:
            return None
        _, component = connected_components(depends, connection="strong")
        cyclic = np.flatnonzero(np.bincount(component)[component] > 1)
        if not len(cyclic):
            return None
        distances, before = shortest_path(
            depends, indices=cyclic[0], unweighted=True, return_predecessors=True
        )
        closing = depends[:, [cyclic[0]]].nonzero()[0]
        cycle = [int(closing[np.argmin(distances[closing])])]
        while cycle[-1] != cyclic[0]:
            cycle.append(int(before[cycle[-1]]))
        rows = examples[cycle[::-1]]
        return int(groups[case[rows[0]]]), [Channel(*map(int, (sender[i], at[i], classes[i]))) for i in rows]


def _numbered(*columns: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows in order. Gives each row's number, and a row for each number."""
    order = np.lexsort(columns[::-1])
    is_new = np.arange(len(order)) == 0
    for column in columns:
        is_new[1:] |= np.diff(column[order]) != 0
    numbers = np.empty_like(order)
    numbers[order] = np.cumsum(is_new) - 1
    return numbers, order[is_new]
