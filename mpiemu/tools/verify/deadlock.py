"""Cycles among channel dependencies: a packet that holds one channel and asks for the next.

A channel is a directed link with a buffer class, which is a message's `channel` field if it has one.
Without such a cycle, finite buffers cannot deadlock on the routes that were seen.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mpiemu.engine.observer import Observer
from mpiemu.engine.program import Program
from mpiemu.engine.rows import Rows
from mpiemu.network.topology import Ints, Topology

Arrival = tuple[int, int, int]  # a channel, by its receiver, the port there, and its buffer class


class Channel(NamedTuple):
    sender: int
    receiver: int
    buffer_class: int


@dataclass(frozen=True)
class Classes:
    """Which buffers a message may use, exactly as wormhole timing has it."""

    are_chosen: bool  # by a whole-number field named `channel`
    declared: int
    channels: int

    @classmethod
    def of_program(cls, program: Program, channels: int | None) -> "Classes":
        has_field, declared = bool(program.main.message.channel_field), program.protocol.channel_classes
        return cls(has_field, declared, min(channels or declared, declared))

    def of(self, channel: Any) -> Any:
        """A class that was not declared is the nearest that was. With too few channels, classes share one."""
        return np.minimum(np.maximum(channel, 0), self.declared - 1) * self.channels // self.declared


class ChannelWatch(Observer):
    def __init__(self, shape: Topology, classes: Classes) -> None:
        self.shape, self.classes = shape, classes
        self._arrivals = [np.zeros((7, 0), np.int64)]

    def handling(self, round_: int, events: Rows) -> None:
        classes = self.classes.of(events[".channel"]) if self.classes.are_chosen else np.zeros(len(events))
        columns = [*(events[name] for name in ("replica", "source", "index", "hops", "at", "port")), classes]
        self._arrivals.append(np.array(columns, np.int64)[:, events.is_arrival & (events["index"] >= 0)])

    def first_cycle(self, groups: Ints) -> tuple[int, list[Channel]] | None:
        """The lowest group with a cycle, and a short one. The replicas of one group share their channels."""
        from scipy.sparse import csr_array

        replica, source, index, hops, at, port, classes = np.concatenate(self._arrivals, axis=1)
        channel, examples = _numbered(groups[replica], at, port, classes)
        sender = self.shape.neighbor(at, port)
        # A copy left from where its packet had arrived with one hop less.
        place, _ = _numbered(
            *(np.tile(column, 2) for column in (replica, source, index)),
            np.append(hops, hops - 1),
            np.append(at, sender),
        )
        shape = len(examples), int(place.max(initial=0)) + 1
        holds, asks = (
            csr_array((np.ones(len(at)), (channel, half)), shape=shape) for half in np.split(place, 2)
        )
        if not (cycle := _short_cycle(csr_array(holds @ asks.T))):
            return None
        rows = examples[cycle]
        return int(groups[replica[rows[0]]]), [
            Channel(*map(int, (sender[i], at[i], classes[i]))) for i in rows
        ]


def cycle_among(shape: Topology, dependencies: Collection[tuple[Arrival, Arrival]]) -> list[Channel]:
    """A short cycle, or none, given the channels that are held with those that are then asked for."""
    from scipy.sparse import csr_array

    channels = sorted({channel for pair in dependencies for channel in pair})
    numbers = {channel: number for number, channel in enumerate(channels)}
    ends = np.array([numbers[channel] for pair in dependencies for channel in pair], np.int32).reshape(-1, 2)
    depends = csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(channels),) * 2)
    cycle = (channels[number] for number in _short_cycle(depends))
    return [Channel(int(shape.neighbor(at, port)), at, kind) for at, port, kind in cycle]


def _short_cycle(depends: Any) -> list[int]:
    """The shortest through the lowest channel that lies on any."""
    from scipy.sparse.csgraph import connected_components, shortest_path

    if not depends.nnz:
        return []
    _, component = connected_components(depends, connection="strong")
    cyclic = np.flatnonzero(np.bincount(component)[component] > 1)
    if not len(cyclic):
        return []
    distances, before = shortest_path(depends, indices=cyclic[0], unweighted=True, return_predecessors=True)
    closing = depends[:, [cyclic[0]]].nonzero()[0]
    cycle = [int(closing[np.argmin(distances[closing])])]
    while cycle[-1] != cyclic[0]:
        cycle.append(int(before[cycle[-1]]))
    return cycle[::-1]


def _numbered(*columns: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows in order. Gives each row's number, and a row for each number."""
    order = np.lexsort(columns[::-1])
    is_new = np.arange(len(order)) == 0
    for column in columns:
        is_new[1:] |= np.diff(column[order]) != 0
    numbers = np.empty_like(order)
    numbers[order] = np.cumsum(is_new) - 1
    return numbers, order[is_new]
