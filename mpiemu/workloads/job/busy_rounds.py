"""Counting the rounds in which something arrives."""

from mpiemu.engine.rounds import Observer
from mpiemu.engine.rows import Rows
from mpiemu.engine.timing.timing import Links
from mpiemu.mpi.world import World


class BusyRounds(Observer):
    def __init__(self) -> None:
        self.rounds: set[int] = set()  # in which a message or a flit arrived on this rank

    def handling(self, round_: int, events: Rows) -> None:
        if events.is_arrival.any():
            self.rounds.add(round_)

    def round_ended(self, round_: int, leaving: Rows, links: Links) -> None:
        if 0 < round_ == links.last_arrival:  # a flit, which no handler need see
            self.rounds.add(round_)

    def count(self, world: World) -> int:
        """Over all ranks, on the driver."""
        return len(set[int]().union(*world.gather(self.rounds)))
