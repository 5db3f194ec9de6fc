"""The digest: a sum of hashes, one for each event handled and each ending.

A hash covers the trial, the round, the event's place among those of its processor, its envelope and
its whole-number fields. Floating-point fields are left out, as numpy and numba may round a sum
differently; so are pickles, whose bytes vary. A sum does not care which rank added what.
"""

from typing import Any

import numpy as np

from mpiemu.engine.layout import Layout
from mpiemu.engine.rows import Rows, Words
from mpiemu.model.fields import Kind
from mpiemu.network.hashing import GOLDEN, WORD, mix

# In an event's first word: its processor and case, and all but the case, whose salt stands for it.
PROCESSOR_BITS = 0xFFFF0000FFFFFFFF
WITHOUT_CASE = (1 << 48) - 1
CASE_SHIFT = 48


def absorb(state: Any, word: Any) -> Any:
    state = (state ^ word) * GOLDEN
    return state ^ state >> 32


class Digest:
    """Which parts of a layout are hashed."""

    def __init__(self, layout: Layout) -> None:
        skipped: set[int] = set()
        for field, following in zip(layout.fields, (*layout.fields[1:], None), strict=False):
            if field in layout.spans or field.item.kind in "fc":
                skipped.update(
                    range(layout.word_of(field), layout.word_of(following) if following else layout.words)
                )
        self.columns = tuple(word for word in range(1, layout.words) if word not in skipped)
        self.lists = [field for field in layout.spans if field.kind is Kind.LIST and field.item.kind == "i"]
        self.list_columns = tuple(layout.word_of(field) for field in self.lists)

    def of(self, rows: Rows, salts: Words) -> int:
        """The sum over rows that are grouped by processor. `compiled.digest` is this as a loop."""
        first, index = rows.words[:, 0], np.arange(len(rows))
        starts_turn = np.ones(len(rows), bool)
        starts_turn[1:] = (first[1:] ^ first[:-1]) & np.uint64(PROCESSOR_BITS) != 0
        place = index - np.maximum.accumulate(index * starts_turn)
        state = absorb(salts[first >> CASE_SHIFT] + place.view("u8") * GOLDEN, first & WITHOUT_CASE)
        for column in self.columns:
            state = absorb(state, rows.words[:, column])
        for field in self.lists:
            words, places, counts = rows.items(field)
            sums = np.concatenate(
                [np.zeros(1, "u8"), np.cumsum(mix(words + (places.view("u8") + 1) * GOLDEN))]
            )
            ends = np.cumsum(counts)
            state = absorb(state, sums[ends] - sums[ends - counts])
        return int(absorb(state, state >> 17).sum()) & WORD
