"""Ordering a round's events by processor, and sifting out those of other ranks, as compiled steps."""

import numpy as np

from mpiemu.engine.arrays import copy_words, prefetch
from mpiemu.engine.backend import Backend, Dispatch, Rules
from mpiemu.engine.batch import LOW_HALF, Batch, enlarged
from mpiemu.engine.block import SHIFT, START, STOP
from mpiemu.engine.digest import REPLICA_SHIFT
from mpiemu.engine.mail import Mail
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Table, Table32, python_step, step

_AHEAD = 128  # rows
_SLOTS_PER_ROW = 32  # up to which counting beats merging, though it costs what the block costs


class Sorting(Dispatch):
    starts: Table32  # by slot, in a dense run: where its next row goes
    places: Table  # of the next few rows
    foreign: Batch  # the rows for other ranks
    order_table: Table  # four lists as long as the events, for merging

    def __init__(self, backend: Backend, mail: Mail, rules: Rules) -> None:
        super().__init__(backend, mail, rules)
        self.foreign, self.places = Batch(mail.layout), np.empty(_AHEAD, np.int64)
        self.starts = np.empty(self.processors.capacity if self.processors.dense else 0, np.int32)

    @step
    def order(self) -> None:
        inbox, count = self.mail.inbox, self.mail.count_events()
        inbox.reserve(count)
        if self._is_worth_counting(count):
            self._order_by_counting()
        else:
            self._order_by_merging(count)
        inbox.count = count

    def _is_worth_counting(self, rows: int) -> bool:
        return 0 < len(self.starts) <= _SLOTS_PER_ROW * rows

    def _order_by_counting(self) -> None:
        starts, total = self.starts, 0
        if not self.mail.wire.is_counted:
            self._reset_counts()
        for batch in self.mail.events():
            if not batch.is_counted:
                self._count(batch)
        for slot in range(len(starts)):
            starts[slot], total = total, total + starts[slot]
        for batch in self.mail.events():
            self._place(batch)

    def _reset_counts(self) -> None:
        starts = self.starts
        for slot in range(len(starts)):
            starts[slot] = 0

    def _count(self, batch: Batch) -> None:
        words, size, starts = batch.words, batch.size, self.starts
        rows, width, block = self.mail.block_rows, self.mail.block_width, self.mail.block_size
        for i in range(batch.count):
            prefetch(words, (i + 2 * _AHEAD) * size)
            starts[self._key(words[i * size], rows, width, block)] += 1

    def _place(self, batch: Batch) -> None:
        """Places are found a few rows ahead of the copying, so that their memory is on its way by then."""
        words, size, starts, inbox, places = (
            batch.words,
            batch.size,
            self.starts,
            self.mail.inbox,
            self.places,
        )
        rows, width, block = self.mail.block_rows, self.mail.block_width, self.mail.block_size
        ordered, has_lists = inbox.words, len(inbox.lists) > 0
        for first in range(0, batch.count, _AHEAD):
            count = min(_AHEAD, batch.count - first)
            for i in range(count):
                prefetch(words, (first + i + 2 * _AHEAD) * size)
                key = self._key(words[(first + i) * size], rows, width, block)
                places[i] = place = starts[key]
                starts[key] = place + 1
                prefetch(ordered, place * size)
            for i in range(count):
                copy_words(ordered, places[i] * size, words, (first + i) * size, size)
            for i in range(count if has_lists else 0):
                inbox.copy_items(places[i], batch.pool)

    def _key(self, first_word: int, rows: Table, width: int, block: int) -> int:
        """`Mail.key_of`, for loops that keep its numbers in registers."""
        at = first_word & LOW_HALF
        shift: int = rows[3 * (at // width if width else 0) + SHIFT]
        return (first_word >> REPLICA_SHIFT & 0xFFFF) * block + at - shift

    def _order_by_merging(self, count: int) -> None:
        """Pairs of a key and a row's number are merged to and fro between the two halves of a table."""
        if len(self.order_table) < 4 * count:
            self._grow(4 * count)
        table, batches, pair = self.order_table, self.mail.events(), 0
        for number in range(len(batches)):
            batch = batches[number]
            for row in range(batch.count):
                table[pair], table[pair + 1] = (
                    self.mail.key_of(batch.words[row * batch.size]),
                    row << 3 | number,
                )
                pair += 2
        half, source, runs = 2 * count, 0, 2
        while runs > 1:
            runs, start = 0, source
            while start < source + half:
                start, runs = self._merge(start, source + half, start + half - 2 * source), runs + 1
            source = half - source
        for place in range(count):
            found = table[source + 2 * place + 1]
            self.mail.inbox.put(place, batches[found & 7], found >> 3)

    def _merge(self, start: int, stop: int, to: int) -> int:
        """The two ascending runs from `start` on, as they happen to lie. Returns where they end."""
        table = self.order_table
        middle = self._end_of_run(start, stop)
        end = self._end_of_run(middle, stop)
        left, right = start, middle
        for place in range(to, to + end - start, 2):
            is_left = right == end or (left < middle and table[left] <= table[right])
            taken = left if is_left else right
            table[place], table[place + 1] = table[taken], table[taken + 1]
            left, right = left + 2 * is_left, right + 2 - 2 * is_left
        return end

    def _end_of_run(self, start: int, stop: int) -> int:
        table, end = self.order_table, min(start + 2, stop)
        while end < stop and table[end - 2] <= table[end]:
            end += 2
        return end

    @python_step
    def _grow(self, words: int) -> None:
        self.order_table = enlarged(self.order_table, 0, words)

    def sift(self) -> Rows:
        """Most stay on this rank, and those are not copied."""
        self.backend.run(self._sift)
        return Rows(self.mail.layout, self.foreign.rows().words, self.mail.wire.rows().pool)

    @step
    def _sift(self) -> None:
        """If the rows that stay will be ordered by counting, it counts them, which saves a pass."""
        wire, mail = self.mail.wire, self.mail
        self.foreign.clear()
        self.foreign.reserve(wire.count)
        words, foreign, size, starts, own = wire.words, self.foreign.words, wire.size, self.starts, 0
        rows, width, block = mail.block_rows, mail.block_width, mail.block_size
        counts = self._is_worth_counting(wire.count)
        if counts:
            self._reset_counts()
        for i in range(wire.count):
            prefetch(words, (i + 2 * _AHEAD) * size)
            first_word = words[i * size]
            at = first_word & LOW_HALF
            row = 3 * (at // width if width else 0)
            is_own = (rows[row + START] <= at) & (at < rows[row + STOP])
            if counts:
                starts[self._key(first_word, rows, width, block) * is_own] += is_own
            if own < i or not is_own:  # Writing to both is quicker than a branch that cannot be foreseen.
                copy_words(foreign, (i - own) * size, words, i * size, size)
                copy_words(words, own * size, words, i * size, size)
            own += is_own
        self.foreign.count, wire.count, wire.is_counted = wire.count - own, own, counts
