"""Naming the rank that holds up a job.

A rank that has waited for long says so, again and again, to ranks 0 and 1. Whoever does not is the cause.
Rank 0 reports it, or rank 1 if rank 0 is silent too. A rank that rests waits for nothing, and only speaks
for the others.
"""

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from mpiemu.mpi.world import Topic, World

_USUAL_PATIENCE = 60.0
_MOST_RANKS_NAMED = 8


def patience() -> float:
    with suppress(KeyError, ValueError):
        return max(0.2, float(os.environ["MPIEMU_STALL_SECONDS"]))
    return _USUAL_PATIENCE


class ArrivalWatch:
    """For the wait in which ranks first find each other. They cannot talk yet, so each speaks for itself."""

    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size, self.next_report = rank, size, patience()

    def notice(self, started: float, waited: float) -> None:
        if waited >= self.next_report:
            self.next_report *= 2
            _say(
                f"rank {self.rank} has waited {waited:.0f} s for all {self.size} ranks to make the same call."
                " To call from only some, pass comm= with a communicator of just those, or MPI.COMM_SELF."
            )


class _Wait(NamedTuple):
    seconds: float
    rank: int
    doing: str


class StallWatch:
    def __init__(self, world: World) -> None:
        self.world, self.patience, self.started = world, patience(), -1.0

    def notice(self, started: float, waited: float) -> None:
        """Called again and again during the wait that began at `started`."""
        world, beat = self.world, self.patience / 4
        if started != self.started:
            self.started, self.next_beat, self.next_report = started, beat, self.patience
            self.heard: dict[int, tuple[float, _Wait]] = {}  # the last from each rank, and when it came
            world.hear(Topic.STALL)  # these were of earlier waits
        if waited < self.next_beat:
            return
        self.next_beat = waited + beat
        own = _Wait(0.0 if world.is_resting else waited, world.rank, world.doing)
        for reporter in set(range(world.size)[:2]) - {world.rank}:
            world.tell(reporter, Topic.STALL, own)
        self.heard |= {each.rank: (waited, each) for each in [*world.hear(Topic.STALL), own]}
        waits = [each for when, each in self.heard.values() if when >= waited - 2.5 * beat]
        wait = max(waits) if world.is_resting else own
        if world.rank > 1 or wait.seconds < self.next_report:
            return
        self.next_report *= 2
        silent = sorted(set(range(world.size)) - {each.rank for each in waits})
        if world.rank == 0 or 0 in silent:
            _say(f"{wait.doing} has waited {wait.seconds:.0f} s for {_named(silent)}")


def _say(report: str) -> None:
    print(f"mpiemu: {report}\n", end="", file=sys.stderr, flush=True)  # one write, so that lines stay whole


def _named(ranks: list[int]) -> str:
    if not ranks:
        return "the network, as every rank is waiting"
    more = f" and {len(ranks) - _MOST_RANKS_NAMED} more" * (len(ranks) > _MOST_RANKS_NAMED)
    return f"rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks[:_MOST_RANKS_NAMED]))}{more}"
