"""When a sent message leaves: at once, or when its turn comes in a queue."""

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.backend import Actions, Backend
from mpiemu.engine.layout import Layout
from mpiemu.engine.noise import by_sender
from mpiemu.engine.processors import grown
from mpiemu.engine.rows import Rows
from mpiemu.engine.store import Store
from mpiemu.engine.world import World
from mpiemu.network.topology import Ints

_SOURCE_BACKLOG = 16  # messages for each port, beyond which a processor holds new packets back


@dataclass(frozen=True)
class Flow:
    """The sizes of wormhole switching. Under any other timing, a packet is one flit."""

    length: int = 1
    channels: int = 1
    buffer: int = 1
    classes: int = 1


class Timing:
    """Links carry any amount."""

    waiting = 0
    waited = 0  # requests for a bus that were not granted at once
    flits = last_arrival = 0  # counted where a message is more than one flit
    is_collective = False  # whether every rank must call `release` in every round

    def __init__(self, world: World, backend: Backend, layout: Layout, flow: Flow) -> None:
        self.flow = flow
        self.world, self.backend, self.layout, self.processors = world, backend, layout, backend.processors

    def queue_lengths(self) -> NDArray[np.int32] | None:
        return None

    def room(self, slots: Ints) -> Ints:
        """How many new packets each of these processors may take on now."""
        return np.full(len(slots), 1 << 31)

    def arrive(self, arriving: list[Rows], round_: int) -> list[Rows]:
        """Take the messages that have crossed a link. Return those that are to be handled now."""
        return arriving

    def deadlock(self) -> list[dict[str, Any]] | None:
        """Once nothing moves any more, why some messages are still waiting."""
        return None

    def release(self, actions: Actions) -> Rows:
        """Take a round's sends. Return what leaves now, by sender, then sender's port, then send order."""
        shape = self.processors.shape  # without parallel links, send order is all that one receiver can tell
        return by_sender(actions.sent, shape) if shape.has_parallel_links else actions.sent

    def remove(self, slots: Ints | None = None) -> Rows:
        """Take out all that waits at these processors, or at any."""
        return Rows.blank(self.layout)


class LinkTiming(Timing):
    """One message for each directed link and round.

    A lane is a queue: a list, linked through `behind`, of places in one store. Place 0 stands for none.
    """

    ports_share_a_lane = False

    def __init__(self, world: World, backend: Backend, layout: Layout, flow: Flow) -> None:
        super().__init__(world, backend, layout, flow)
        self.degree = self.processors.shape.degree
        self.ports_per_lane = self.degree if self.ports_share_a_lane else 1
        self.queued = np.zeros((0, self.degree), np.int32)
        self.first, self.last, self.busy = (np.zeros(0, np.int64) for _ in range(3))
        self.store = Store(layout)
        self.link, self.priority, self.behind = np.zeros((3, 1), np.int64)

    def queue_lengths(self) -> NDArray[np.int32]:
        self.queued = grown(self.queued, self.processors.capacity)
        lanes = self.queued.size // self.ports_per_lane
        self.first, self.last = grown(self.first, lanes), grown(self.last, lanes)
        return self.queued

    def room(self, slots: Ints) -> Ints:
        return np.asarray(_SOURCE_BACKLOG * self.degree - self.queue_lengths()[slots].sum(axis=1))

    def release(self, actions: Actions) -> Rows:
        if len(actions.sent):
            self._admit(actions.sent, actions.tickets)
        return self._pop(self.busy)

    def remove(self, slots: Ints | None = None) -> Rows:
        parts = []
        while len(lanes := self.busy if slots is None else self.busy[np.isin(self._slots(self.busy), slots)]):
            parts.append(self._pop(lanes))
        return Rows.join(self.layout, parts)

    def _slots(self, lanes: Ints) -> Ints:
        return lanes * self.ports_per_lane // self.degree

    def _admit(self, sent: Rows, tickets: Ints) -> Ints:
        """Queue the messages, and return their places."""
        places = self.store.put(sent)
        self.waiting = self.store.count
        self.link, self.priority, self.behind = (
            grown(table, self.store.capacity) for table in (self.link, self.priority, self.behind)
        )
        self.link[places], self.priority[places] = tickets.T[:2]
        lanes = tickets[:, 0] // self.ports_per_lane
        woken = self.backend.run_loop(
            _enqueue, lanes, places, self.priority, self.behind, self.first, self.last
        )
        self.busy = np.concatenate([self.busy, lanes[:woken]])
        if self.processors.dense:
            self.busy.sort()
        else:
            self.busy = self.busy[np.lexsort((self.busy, self.processors.keys_of(self._slots(self.busy))))]
        return places

    def _pop(self, lanes: Ints) -> Rows:
        """Take the first message out of each lane."""
        places = self.first[lanes]
        self.first[lanes] = self.behind[places]
        self.busy = self.busy[self.first[self.busy] != 0]
        self.queued.reshape(-1)[self.link[places]] -= 1
        self.store.free(places)
        self.waiting = self.store.count
        return self.store.rows.take(places)


class OnePortTiming(LinkTiming):
    """One message for each processor and round."""

    ports_share_a_lane = True


def _enqueue(
    lanes: MutableSequence[int],
    places: Sequence[int],
    priority: Sequence[int],
    behind: MutableSequence[int],
    first: MutableSequence[int],
    last: MutableSequence[int],
) -> int:
    """Link each place into its lane. Moves the lanes that were empty to the front, and counts them."""
    woken = 0
    for i in range(len(places)):
        lane, place = lanes[i], places[i]
        if first[lane] == 0:
            lanes[woken] = lane
            woken += 1
            ahead = 0
        elif priority[place] >= priority[last[lane]]:
            ahead = last[lane]
        else:
            ahead, following = 0, first[lane]
            while priority[following] <= priority[place]:
                ahead, following = following, behind[following]
        if ahead:
            behind[place], behind[ahead] = behind[ahead], place
        else:
            behind[place], first[lane] = first[lane], place
        if behind[place] == 0:
            last[lane] = place
    return woken
