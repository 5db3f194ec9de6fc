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
        self._free, self._pool_used = np.zeros(1, np.int64), 0

    @property
    def capacity(self) -> int:
        return len(self._free)

    def put(self, rows: Rows) -> Ints:
        size, spare = self.capacity, self.capacity - 1 - self.count
        if spare < len(rows):
            larger = 2 * size + len(rows)
            self.rows.words, self._free = grown(self.rows.words, larger), grown(self._free, larger)
            self._free[spare : spare + larger - size] = np.arange(larger - 1, size - 1, -1)
            spare += larger - size
        if rows.layout.spans:
            rows = self._with_items_stored(rows, spare)
        places = self._free[spare - len(rows) : spare].copy()
        whole = f"V{rows.layout.dtype.itemsize}"  # numpy scatters rows faster as single items
        self.rows.words.view(whole)[places, 0] = rows.words.view(whole)[:, 0]
        self.count += len(rows)
        return places

    def free(self, places: Ints) -> None:
        spare = self.capacity - 1 - self.count
        self._free[spare : spare + len(places)] = places
        self.count -= len(places)

    def _with_items_stored(self, rows: Rows, spare: int) -> Rows:
        if self._pool_used + len(rows.pool) > len(self.rows.pool):  # keep only the items of those who wait
            taken = np.setdiff1d(np.arange(1, self.capacity), self._free[:spare], assume_unique=True)
            kept = self.rows.take(taken)
            self.rows.words[taken], self._pool_used = kept.words, len(kept.pool)
            self.rows.pool = grown(kept.pool, 2 * (self._pool_used + len(rows.pool)) + self.capacity)
        self.rows.pool[self._pool_used : self._pool_used + len(rows.pool)] = rows.pool
        shifted = Rows(rows.layout, rows.words.copy(), self.rows.pool)
        shifted.shift_spans(self._pool_used)
        self._pool_used += len(rows.pool)
        return shifted
