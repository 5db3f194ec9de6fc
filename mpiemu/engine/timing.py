"""When a sent message leaves: at once, or when its turn comes in a queue."""

from collections.abc import MutableSequence, Sequence

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.backend import Actions, Backend
from mpiemu.engine.layout import Layout
from mpiemu.engine.noise import by_sender
from mpiemu.engine.processors import grown
from mpiemu.engine.rows import Rows
from mpiemu.engine.world import World
from mpiemu.network.topology import Ints


class Timing:
    """Links carry any amount."""

    waiting = 0
    waited = 0  # requests for a bus that were not granted at once
    is_collective = False  # whether every rank must call `release` in every round

    def __init__(self, world: World, backend: Backend, layout: Layout) -> None:
        self.world, self.backend, self.layout, self.processors = world, backend, layout, backend.processors

    def queue_lengths(self) -> NDArray[np.int32] | None:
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

    def __init__(self, world: World, backend: Backend, layout: Layout) -> None:
        super().__init__(world, backend, layout)
        self.degree = self.processors.shape.degree
        self.ports_per_lane = self.degree if self.ports_share_a_lane else 1
        self.queued = np.zeros((0, self.degree), np.int32)
        self.first, self.last, self.busy = (np.zeros(0, np.int64) for _ in range(3))
        self.store = Rows.blank(layout, 1)
        self.link, self.priority, self.behind, self.free = (np.zeros(1, np.int64) for _ in range(4))
        self.pool_used = 0

    def queue_lengths(self) -> NDArray[np.int32]:
        self.queued = grown(self.queued, self.processors.capacity)
        lanes = self.queued.size // self.ports_per_lane
        self.first, self.last = grown(self.first, lanes), grown(self.last, lanes)
        return self.queued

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
        places = self._store(sent)
        self.link[places], self.priority[places] = tickets.T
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
        spare = len(self.free) - 1 - self.waiting
        self.free[spare : spare + len(places)] = places
        self.waiting -= len(places)
        return self.store.take(places)

    def _store(self, sent: Rows) -> Ints:
        spare, size = len(self.free) - 1 - self.waiting, len(self.free)
        if spare < len(sent):
            larger = 2 * size + len(sent)
            self.store.words, self.link, self.priority, self.behind, self.free = (
                grown(table, larger)
                for table in (self.store.words, self.link, self.priority, self.behind, self.free)
            )
            self.free[spare : spare + larger - size] = np.arange(larger - 1, size - 1, -1)
            spare += larger - size
        if self.layout.spans:
            self._store_items(sent, spare)
        places = self.free[spare - len(sent) : spare].copy()
        whole = f"V{self.layout.dtype.itemsize}"  # numpy scatters rows faster as single items
        self.store.words.view(whole)[places, 0] = sent.words.view(whole)[:, 0]
        self.waiting += len(sent)
        return places

    def _store_items(self, sent: Rows, spare: int) -> None:
        if self.pool_used + len(sent.pool) > len(self.store.pool):  # keep only the items of those who wait
            taken = np.setdiff1d(np.arange(1, len(self.free)), self.free[:spare], assume_unique=True)
            kept = self.store.take(taken)
            self.store.words[taken], self.pool_used = kept.words, len(kept.pool)
            self.store.pool = grown(kept.pool, 2 * (self.pool_used + len(sent.pool)) + len(self.free))
        self.store.pool[self.pool_used : self.pool_used + len(sent.pool)] = sent.pool
        sent.shift_spans(self.pool_used)
        self.pool_used += len(sent.pool)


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
