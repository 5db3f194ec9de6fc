"""Where waiting messages are kept. Each has a place, which stays its own until it is freed."""

import numpy as np

from mpiemu.engine.layout import Layout
from mpiemu.engine.processors import grown
from mpiemu.engine.rows import Rows
from mpiemu.network.topology import Ints


class Store:
    """Place 0 is never given out, so that it can stand for none."""

    def __init__(self, layout: Layout) -> None:
        self.rows, self.count = Rows.blank(layout, 1), 0
        self.free_places, self._pool_used = np.zeros(1, np.int64), 0

    @property
    def capacity(self) -> int:
        return len(self.free_places)

    @property
    def spare(self) -> int:
        """This many of `free_places`, from the start, are free."""
        return self.capacity - 1 - self.count

    def make_room(self, rows: Rows) -> Rows:
        """Returns the rows as they are to be stored: with their lists in the store's pool."""
        size = self.capacity
        if self.spare < len(rows):
            larger = 2 * size + len(rows)
            self.rows.words = grown(self.rows.words, larger)
            self.free_places = np.concatenate([np.arange(larger - 1, size - 1, -1), self.free_places])
        return self._with_items_stored(rows, self.spare) if rows.layout.spans else rows

    def put(self, rows: Rows) -> Ints:
        rows = self.make_room(rows)
        places = self.free_places[self.spare - len(rows) : self.spare].copy()
        whole = f"V{rows.layout.dtype.itemsize}"  # numpy scatters rows faster as single items
        self.rows.words.view(whole)[places, 0] = rows.words.view(whole)[:, 0]
        self.count += len(rows)
        return places

    def free(self, places: Ints) -> None:
        self.free_places[self.spare : self.spare + len(places)] = places
        self.count -= len(places)

    def _with_items_stored(self, rows: Rows, spare: int) -> Rows:
        if self._pool_used + len(rows.pool) > len(self.rows.pool):  # keep only the items of those who wait
            taken = np.setdiff1d(np.arange(1, self.capacity), self.free_places[:spare], assume_unique=True)
            kept = self.rows.take(taken)
            self.rows.words[taken], self._pool_used = kept.words, len(kept.pool)
            self.rows.pool = grown(kept.pool, 2 * (self._pool_used + len(rows.pool)) + self.capacity)
        self.rows.pool[self._pool_used : self._pool_used + len(rows.pool)] = rows.pool
        shifted = Rows(rows.layout, rows.words.copy(), self.rows.pool)
        shifted.shift_spans(self._pool_used)
        self._pool_used += len(rows.pool)
        return shifted
