"""Slots for the processors of a sparse run: a hash table that takes whole arrays of keys."""

import numpy as np

from mpiemu.engine.arrays import grown
from mpiemu.network.hashing import GOLDEN
from mpiemu.network.topology import Ints

_EMPTY = -1
_SPARSENESS = 4  # places for each slot; the emptier the table, the fewer passes a search takes


class SlotIndex:
    """Numbers keys from 0, in the order in which they are first met. It probes linearly."""

    def __init__(self) -> None:
        self.keys, self._count = np.zeros(0, np.int64), 0  # by slot, with room to spare
        self._make_room(16)

    def __len__(self) -> int:
        return self._count

    def enter(self, keys: Ints) -> Ints:
        """The slot of each key. They may repeat, and come in any order."""
        slots = self._find(keys)
        if len(unknown := np.flatnonzero(slots == _EMPTY)):
            new, places = _distinct(keys[unknown])
            slots[unknown], first = self._count + places, self._count
            if first + len(new) > len(self.keys):
                self._make_room(2 * (first + len(new)))
            self._count += len(new)
            self.keys[first : self._count] = new
            self._store(np.arange(first, self._count))
        return slots

    def _find(self, keys: Ints) -> Ints:
        places = self._home(keys)
        slots = self._table[places].astype(np.int64)
        open_ = np.flatnonzero((slots != _EMPTY) & (self.keys[slots] != keys))
        while len(open_):
            places[open_] = further = places[open_] + 1 & len(self._table) - 1
            slots[open_] = found = self._table[further]
            open_ = open_[(found != _EMPTY) & (self.keys[found] != keys[open_])]
        return slots

    def _store(self, slots: Ints) -> None:
        """Of several that find the same place empty, one gets it, and the others go on."""
        table, places = self._table, self._home(self.keys[slots])
        while len(slots):
            held = table[places]
            table[places] = np.where(held == _EMPTY, slots, held)
            left = np.flatnonzero(table[places] != slots)
            slots, places = slots[left], places[left] + 1 & len(table) - 1

    def _make_room(self, slots: int) -> None:
        self._bits = (_SPARSENESS * slots - 1).bit_length()
        self._table = np.full(1 << self._bits, _EMPTY, np.int32)
        self.keys = grown(self.keys, slots)
        self._store(np.arange(self._count))

    def _home(self, keys: Ints) -> Ints:
        """Fibonacci hashing."""
        return (keys.astype(np.uint64) * np.uint64(GOLDEN) >> np.uint64(64 - self._bits)).view(np.int64)


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The keys in the order of their first appearance, and each one's place among them."""
    if (keys[1:] > keys[:-1]).all():  # as in most rounds
        return keys, np.arange(len(keys))
    distinct, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return distinct[order], order.argsort()[places]
