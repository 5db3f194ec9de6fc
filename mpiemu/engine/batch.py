"""Rows as the round loop holds them: in tables that are used again, and that grow when they have to."""

import numpy as np

from mpiemu.engine.arrays import copy_words
from mpiemu.engine.layout import Layout, item_words
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Struct, Table, python_step

LOW_HALF = 0xFFFFFFFF
_LEAST_WORDS = 512


class Pool(Struct):
    """The items of lists. Batches may share one."""

    words: Table
    used: int

    @python_step
    def grow(self, words: int) -> None:
        self.words = enlarged(self.words, self.used, words)


class Batch(Struct):
    size: int  # of a row, in words
    count: int
    words: Table
    lists: Table  # for each list field, the word of its span, and the words in an item
    pool: Pool
    is_counted: bool  # whether a sort has counted these very rows already

    def __init__(self, layout: Layout, pool: Pool | None = None) -> None:
        self.layout, self.size, self.pool = layout, layout.words, pool or Pool()
        if layout.spans:
            self.lists = np.array([(layout.word_of(field), item_words(field)) for field in layout.spans])

    def clear(self) -> None:
        self.count, self.pool.used, self.is_counted = 0, 0, False

    def reserve(self, rows: int) -> None:
        """Make room for that many more."""
        if (self.count + rows) * self.size > len(self.words):
            self.grow((self.count + rows) * self.size)

    @python_step
    def grow(self, words: int) -> None:
        self.words = enlarged(self.words, self.count * self.size, words)

    def append(self, source: "Batch", row: int) -> None:
        """There has to be room for it."""
        self.put(self.count, source, row)
        self.count += 1

    def put(self, place: int, source: "Batch", row: int) -> None:
        size = self.size
        copy_words(self.words, place * size, source.words, row * size, size)
        if len(self.lists):
            self.copy_items(place, source.pool)

    def copy_items(self, place: int, source: Pool) -> None:
        """Give a row that has been copied here its own items."""
        words, lists, pool = self.words, self.lists, self.pool
        for i in range(0, len(lists), 2):
            span = place * self.size + lists[i]
            start, count = pool.used, (words[span + 1] & LOW_HALF) * lists[i + 1]
            if start + count > len(pool.words):
                pool.grow(start + count)
            copy_words(pool.words, start, source.words, words[span], count)
            words[span], pool.used = start, start + count

    # For Python steps.

    def rows(self) -> Rows:
        """A view, which lasts until the batch changes."""
        words = np.frombuffer(self.words, np.uint64, self.count * self.size).reshape(-1, self.size)
        return Rows(self.layout, words, np.frombuffer(self.pool.words, np.uint64, self.pool.used))

    def hold(self, rows: Rows) -> None:
        """Take these rows as they lie, without a copy. Their memory may be used for later ones."""
        self.words, self.count, self.is_counted = rows.words.view(np.int64), len(rows), False
        if self.layout.spans:
            self.pool.words, self.pool.used = rows.pool.view(np.int64), len(rows.pool)


def enlarged(table: Table, used: int, words: int) -> Table:
    """What lies beyond the words in use is not touched, and so takes no memory."""
    larger = np.empty(max(2 * words, _LEAST_WORDS), np.int64)
    larger[:used] = table[:used]
    return larger
