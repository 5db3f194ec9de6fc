"""A candidate rule for one task, and where it takes the packets of many fault sets at once."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.topology import Flags, Ints
from mpiemu.tools.synthesize.fault_sets import Batch, FaultSets
from mpiemu.tools.synthesize.question import ANY_SOURCE, Question, Task

NO_PORT = -1  # of arrival: the packet starts here, or the rule does not see it


class Key(NamedTuple):
    view: int
    port: int
    header: int


class Choice(NamedTuple):
    port: int
    header: int


@dataclass
class Usage:
    """What packets have done with a table."""

    is_read: Flags  # like its choices
    hops: Ints  # by source, of its longest walk

    @classmethod
    def of(cls, table: "Table") -> "Usage":
        return cls(np.zeros(table.choices.shape, bool), np.zeros(table.question.shape.size, np.int64))


def usual_ports(question: Question, dest: int, at: Ints, is_up: Flags) -> Ints:
    """What a processor does unless its table says otherwise: by view and arrival, a port or NO_PORT.

    It steps to the neighbour nearest the destination, and turns back or enters a barrier only if it must.
    A rule's file does the same.
    """
    network, size = question.network, question.shape.size
    there = network.neighbor[at]
    is_barred = network.is_barrier[there] & (there != dest)
    cost = np.where(is_up, network.distance[there, dest] + 4 * size * is_barred, 8 * size)
    ports = np.empty((len(at), question.arrivals), np.int64)
    for arrival in range(NO_PORT, question.arrivals - 1):
        turns_back = np.arange(question.shape.degree) == arrival
        ports[:, arrival + 1] = (cost + 2 * size * turns_back).argmin(axis=1)
    ports[~is_up.any(axis=1)] = NO_PORT
    return ports


class Table:
    def __init__(self, question: Question, task: Task, sets: FaultSets) -> None:
        self.question, self.task, self.sets = question, task, sets
        self._choices = np.zeros((0, question.arrivals, question.headers), np.int32)
        self._is_source = np.zeros(question.shape.size, bool)
        self._is_source[question.endpoints if task.source == ANY_SOURCE else task.source] = True
        self._is_source[task.dest] = False
        self._senders = WeakKeyDictionary[Batch, Flags]()

    @property
    def choices(self) -> NDArray[np.int32]:
        """By view, arrival port + 1 and header: port * headers + new header. Below 0, it gives up."""
        if new := self.sets.views[len(self._choices) :]:
            at, headers = np.array([view.at for view in new]), self.question.headers
            ports = usual_ports(self.question, self.task.dest, at, self.sets.is_up[-len(new) :])
            usual = ports[:, :, None] * headers + np.arange(headers)
            self._choices = np.concatenate([self._choices, usual], dtype=np.int32)
        return self._choices

    def __getitem__(self, key: Key) -> Choice:
        return Choice(*divmod(int(self.choices[key.view, key.port + 1, key.header]), self.question.headers))

    def set(self, view: Ints, port: Ints, header: Ints, next_port: Ints, next_header: Ints) -> None:
        """Keys and their choices, as columns."""
        self.choices[view, port + 1, header] = next_port * self.question.headers + next_header

    def leave_out(self, is_source: Flags) -> None:
        """From now on, packets from there do not count."""
        self._is_source &= ~is_source
        self._senders.clear()

    def senders(self, batch: Batch) -> Flags:
        """By fault set and address, whether a packet from there has to arrive."""
        if batch not in self._senders:
            network, dest = self.question.network, self.task.dest
            is_up = self.sets.is_up[batch.views]
            may_enter = ~network.is_barrier
            may_enter[dest] = True
            is_connected = np.zeros_like(batch.is_healthy)
            found = is_connected.copy()
            found[:, dest] = batch.is_healthy[:, dest]
            while found.any():
                is_connected |= found
                found = (is_up & (found & may_enter)[:, network.neighbor]).any(axis=2) & ~is_connected
            self._senders[batch] = is_connected & self._is_source
        return self._senders[batch]

    def losses(self, batch: Batch, usage: Usage | None = None) -> Flags:
        """By fault set and source, whether the packet fails."""
        question, network, dest = self.question, self.question.network, self.task.dest
        choices, is_lost = self.choices, self.senders(batch).copy()
        row, source = np.nonzero(is_lost)
        at, arrival, header = source, np.zeros_like(source), np.zeros_like(source)
        hops, marked = 0, np.full_like(source, -1)
        while len(row):
            key = batch.views[row, at], arrival, header
            if usage:
                usage.is_read[key] = True
                usage.hops[source] = np.maximum(usage.hops[source], hops + 1)
            choice = choices[key]
            port, header = choice >> question.header_bits, choice & (question.headers - 1)
            arrival = (network.arrival_port[at, port] + 1) * question.sees_port
            at = network.neighbor[at, port]
            hops += 1

            goes_on = port != NO_PORT
            if question.slack is not None:
                goes_on &= hops <= network.distance[source, dest] + question.slack
            has_arrived = goes_on & (at == dest)
            is_lost[row[has_arrived], source[has_arrived]] = False
            if question.shape.has_barriers:
                goes_on &= ~network.is_barrier[at] | (at == source)
            # Brent's way to find a loop: compare with the state at the last power of two.
            state = (at * question.arrivals + arrival) * question.headers + header
            kept = np.flatnonzero(goes_on & ~has_arrived & (state != marked))
            if hops.bit_count() == 1:
                marked = state
            row, source, at, arrival, header, marked = (
                column[kept] for column in (row, source, at, arrival, header, marked)
            )
        return is_lost
