"""Paths: the walk that a packet really took, and whether one that was reported exists."""

from dataclasses import dataclass, field

import numpy as np

from mpiemu.engine.layout import PATH
from mpiemu.engine.observer import Observer
from mpiemu.engine.rows import Rows
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.topology import Flags, Ints, Topology

_STEPS = 1 << 12  # checked at a time, so that the table of their ports stays in the processor's cache


@dataclass
class HopLog(Observer):
    """Every arrival of a single packet and its copies: round, processor, hops so far and port."""

    arrivals: list[tuple[int, int, int, int]] = field(default_factory=list)

    @classmethod
    def joined(cls, logs: list["HopLog"]) -> "HopLog":
        return cls(sorted(arrival for log in logs for arrival in log.arrivals))

    def handling(self, round_: int, events: Rows) -> None:
        columns = zip(*(events[name].tolist() for name in ("at", "hops", "port", "index")), strict=True)
        self.arrivals += [
            (round_, at, hops, port) for at, hops, port, index in columns if min(port, index) >= 0
        ]

    def walk(self, shape: Topology, source: int, end: tuple[int, int, int] | None) -> list[int]:
        """Follow a copy back from its end (round, processor, hops), or with none from the last arrival."""
        until, at, hops = end or (self.arrivals[-1][:3] if self.arrivals else (0, source, 0))
        walk = [at]
        for round_, here, hops_here, port in reversed(self.arrivals):
            if round_ <= until and (here, hops_here) == (at, hops):
                until, at, hops = round_ - 1, int(shape.neighbor(at, port)), hops - 1
                walk.append(at)
        return walk[::-1]


def flawed_paths(reports: Rows, oracle: FaultTable) -> Flags:
    """Which endings report a path that is no healthy one from source to destination."""
    shape = oracle.shape
    words, places, lengths = reports.items(PATH)
    here, row = words.view(np.int64), np.repeat(np.arange(len(reports)), lengths)
    is_last = places == lengths[row] - 1
    wrong = (here < 0) | (here >= shape.size)
    wrong |= ((places == 0) & (here != reports["source"][row])) | (is_last & (here != reports["dest"][row]))
    steps, replica = np.flatnonzero(~is_last & ~wrong), reports.ints("replica")
    for start in range(0, len(steps), _STEPS):
        step = steps[start : start + _STEPS]
        wrong[step] = ~_is_open(oracle, replica[row[step]], here[step], here[step + 1])
        if shape.has_barriers:
            wrong[step] |= shape.is_barrier(here[step]) & (here[step] != reports["source"][row[step]])
    flawed: Flags = lengths == 0
    flawed[row[wrong]] = True
    return flawed


def _is_open(oracle: FaultTable, replica: Ints, here: Ints, there: Ints) -> Flags:
    """Whether a port that is up leads from each processor to the next."""
    shape, port = oracle.shape, np.arange(oracle.shape.degree)[:, None]
    leads_on = (shape.neighbor(here, port) == there) & shape.has_port(here, port)
    if oracle.may_have_dead_arcs:
        leads_on &= ~oracle.arc_is_dead(replica, here, port)
    return np.asarray(leads_on.any(axis=0) & oracle.is_healthy(replica, there))
