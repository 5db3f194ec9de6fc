"""Telling the arrivals of a batch apart by trial. These observers cost a call in each round."""

import numpy as np

from mpiemu.engine.observer import Observer
from mpiemu.engine.rows import Rows
from mpiemu.model.case import Arrivals
from mpiemu.mpi.world import World
from mpiemu.network.topology import Ints

_LOGGED = ("at", "port", "source", "dest", "hops", "replica")


class ArrivalLog(Observer):
    def __init__(self) -> None:
        self.parts: list[Ints] = [np.zeros((1 + len(_LOGGED), 0), np.int64)]

    def handling(self, round_: int, events: Rows) -> None:
        arrived = events.is_arrival
        if count := np.count_nonzero(arrived):
            self.parts.append(np.array([np.full(count, round_), *(events[c][arrived] for c in _LOGGED)]))

    def by_replica(self, world: World, replicas: int) -> list[Arrivals]:
        """Of all ranks, on the driver."""
        log = np.hstack([self.parts[0], *world.gather(np.hstack(self.parts))])
        # The sort is stable, and a processor's own order is the same on any number of ranks.
        log = log[:, np.lexsort((log[1], log[0], log[-1]))]
        starts = np.searchsorted(log[-1], np.arange(1, replicas))
        return [Arrivals(*part) for part in np.hsplit(log[:-1], starts)]


class ReplicaRounds(Observer):
    """For each replica, the last round in which a message arrived, and in how many one did."""

    def __init__(self, replicas: int) -> None:
        self.last, self.busy = np.zeros((2, replicas), np.int64)

    def handling(self, round_: int, events: Rows) -> None:
        self.last[events["replica"][events.is_arrival]] = round_
        self.busy += (self.last == round_) & (round_ > 0)
