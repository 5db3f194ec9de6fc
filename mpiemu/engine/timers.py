"""Timers that wait for their round."""

from collections.abc import Callable

import numpy as np

from mpiemu.engine.arrays import grown
from mpiemu.engine.mail import Mail
from mpiemu.engine.rows import Rows
from mpiemu.engine.store import Store
from mpiemu.engine.structs import Struct, Table, python_step, step
from mpiemu.network.faults import NEVER
from mpiemu.network.topology import Flags

# The notes on a timer: its round, its number among all that were set, and the next one in its chain.
_NOTES = 3
DUE, SERIAL, BEHIND = range(_NOTES)


class Timers(Struct):
    """Timers set one after another for the same round form a chain. The chains form a binary heap."""

    mail: Mail
    store: Store
    heap: Table  # the place of each chain's first timer
    chains: int
    serial: int
    next_round: int

    def __init__(self, mail: Mail) -> None:
        self.mail, self.store, self.next_round = mail, Store(mail.layout, _NOTES), NEVER

    @step
    def set(self) -> None:
        """Those that the handlers have just asked for."""
        timers, due, store = self.mail.timers, self.mail.due, self.store
        store.make_room(timers)
        if len(self.heap) < len(store.free):
            self._grow()
        notes, last = store.notes, 0
        for i in range(timers.count):
            place = store.add(timers, i)
            at = place * _NOTES
            notes[at + DUE], notes[at + SERIAL], notes[at + BEHIND] = due[i], self.serial + i, 0
            if i and due[i] == due[i - 1]:
                notes[last * _NOTES + BEHIND] = place
            else:
                self.chains += 1
                self._sift_up(self.chains - 1, place)
            last = place
        self.serial += timers.count
        self.next_round = notes[self.heap[0] * _NOTES + DUE]

    @step
    def fire(self, now: int) -> None:
        """Those that are due become events, in the order in which they were set."""
        alarms, store, notes = self.mail.alarms, self.store, self.store.notes
        alarms.reserve(store.count())
        while self.next_round <= now:
            place = self._pop()
            while place:
                alarms.append(store.messages, place)
                store.release(place)
                place = notes[place * _NOTES + BEHIND]
            self.next_round = notes[self.heap[0] * _NOTES + DUE] if self.chains else NEVER

    def _pop(self) -> int:
        heap, hole = self.heap, 0
        first: int = heap[0]
        self.chains -= 1
        while 2 * hole + 1 < self.chains:
            child = 2 * hole + 1
            if child + 1 < self.chains and self._is_before(heap[child + 1], heap[child]):
                child += 1
            heap[hole], hole = heap[child], child
        self._sift_up(hole, heap[self.chains])
        return first

    def _sift_up(self, hole: int, place: int) -> None:
        heap = self.heap
        while hole and self._is_before(place, heap[hole - 1 >> 1]):
            heap[hole], hole = heap[hole - 1 >> 1], hole - 1 >> 1
        heap[hole] = place

    def _is_before(self, one: int, other: int) -> bool:
        notes, one, other = self.store.notes, one * _NOTES, other * _NOTES
        field = DUE if notes[one + DUE] != notes[other + DUE] else SERIAL
        return bool(notes[one + field] < notes[other + field])

    @python_step
    def _grow(self) -> None:
        self.heap = grown(np.asarray(self.heap), len(self.store.free))

    def remove(self, is_chosen: Callable[[Rows], Flags] | None = None) -> Rows:
        """Take out the chosen timers, or all."""
        store, notes, places = self.store, self.store.note_table(), self.store.places()
        chosen = is_chosen(store.copy(places)) if is_chosen else np.ones(len(places), bool)
        if chosen.any():
            kept = places[~chosen]  # In order, and each a chain by itself, they are a heap.
            kept = kept[np.lexsort((notes[kept, SERIAL], notes[kept, DUE]))]
            notes[kept, BEHIND], np.asarray(self.heap)[: len(kept)], self.chains = 0, kept, len(kept)
            self.next_round = notes[kept[0], DUE] if len(kept) else NEVER
        return store.remove(places[chosen])
