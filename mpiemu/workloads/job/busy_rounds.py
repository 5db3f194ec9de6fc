"""Counting the rounds in which something arrives."""

import numpy as np

from mpiemu.engine.batch import enlarged
from mpiemu.engine.observer import Meter
from mpiemu.engine.structs import Table, python_step, step
from mpiemu.mpi.world import World

_IS_NO_ARRIVAL = 1 << 47  # in an event's first word, the sign of its kind


class BusyRounds(Meter):
    rounds: Table  # in which a message or a flit arrived on this rank
    noted: int

    @step
    def read(self, now: int) -> None:
        if self._has_arrivals() or 0 < now == self.links.last_arrival:  # a flit, which no handler need see
            if self.noted == len(self.rounds):
                self._grow()
            self.rounds[self.noted] = now
            self.noted += 1

    def _has_arrivals(self) -> bool:
        inbox, row = self.mail.inbox, 0
        while row < inbox.count and inbox.words[row * inbox.size] & _IS_NO_ARRIVAL:
            row += 1
        return row < inbox.count

    @python_step
    def _grow(self) -> None:
        self.rounds = enlarged(self.rounds, self.noted, self.noted)

    def count(self, world: World) -> int:
        """Over all ranks, on the driver."""
        parts = world.gather(np.asarray(self.rounds)[: self.noted])
        return len(np.unique(np.concatenate(parts))) if parts else 0
