"""Where waiting messages are kept. Each has a place, which stays its own until it is freed."""

import numpy as np

from mpiemu.engine.arrays import grown
from mpiemu.engine.batch import Batch
from mpiemu.engine.layout import Layout
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Struct, Table, python_step
from mpiemu.network.topology import Ints

_LEAST_PLACES, _LEAST_ITEMS = 64, 1 << 14


class Store(Struct):
    """Place 0 is never given out, so that it can stand for none."""

    messages: Batch  # by place
    notes: Table  # and `width` numbers for each, which are its owner's
    width: int
    free: Table  # a stack of the places that are not in use
    spare: int  # its height

    def __init__(self, layout: Layout, width: int) -> None:
        self.messages, self.width = Batch(layout), width
        self.messages.hold(Rows.blank(layout, 1))
        self.notes, self.free = np.zeros(width, np.int64), np.zeros(1, np.int64)

    def count(self) -> int:
        return len(self.free) - 1 - self.spare

    def make_room(self, batch: Batch) -> None:
        if self.spare < batch.count:
            self.grow(batch.count)
        pool = self.messages.pool
        if len(batch.lists) and pool.used + batch.pool.used > len(pool.words):
            self.compact(batch.pool.used)

    def add(self, batch: Batch, row: int) -> int:
        """Returns its place: the one that was freed last, which is still in the processor's cache."""
        self.spare -= 1
        place: int = self.free[self.spare]
        self.messages.put(place, batch, row)
        return place

    def release(self, place: int) -> None:
        self.free[self.spare] = place
        self.spare += 1

    @python_step
    def grow(self, rows: int) -> None:
        known, messages = len(self.free), self.messages
        capacity = max(2 * known + rows, _LEAST_PLACES)
        self.free = np.concatenate([np.arange(capacity - 1, known - 1, -1), self.free])
        self.spare += capacity - known
        self.notes = grown(np.asarray(self.notes), capacity * self.width)
        messages.words, messages.count = grown(np.asarray(messages.words), capacity * messages.size), capacity

    @python_step
    def compact(self, items: int) -> None:
        """Keep only the items of those who wait, and make room for that many more."""
        pool, rows, places = self.messages.pool, self.messages.rows(), self.places()
        kept = rows.take(places)
        rows.words[places], pool.used = kept.words, len(kept.pool)
        room = 2 * (pool.used + items) + max(len(self.free), _LEAST_ITEMS)
        pool.words = grown(kept.pool.view(np.int64), room)

    # For Python steps.

    def places(self) -> Ints:
        """Those in use."""
        is_used = np.ones(len(self.free), bool)
        is_used[0] = is_used[np.asarray(self.free)[: self.spare]] = False
        return np.flatnonzero(is_used)

    def note_table(self) -> Ints:
        return np.asarray(self.notes).reshape(-1, self.width)

    def copy(self, places: Ints) -> Rows:
        return self.messages.rows().take(places)

    def remove(self, places: Ints) -> Rows:
        np.asarray(self.free)[self.spare : self.spare + len(places)] = places
        self.spare += len(places)
        return self.copy(places)
