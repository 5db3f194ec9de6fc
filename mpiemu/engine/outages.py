"""Faults that come and go during a run."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from mpiemu.engine.processors import Processors
from mpiemu.engine.rows import Rows
from mpiemu.network.fault_batch import FaultBatch
from mpiemu.network.fault_timeline import FaultTimeline
from mpiemu.network.faults import NEVER, NO_PORT, FaultSet, Outage, PortStatus
from mpiemu.network.topology import Flags, Ints


class Changes(NamedTuple):
    """Processors, by key, and what has happened to them."""

    died: Ints
    revived: Ints
    noticing: Ints  # with a port that has changed
    ports: Ints


class Outages:
    def __init__(self, processors: Processors, faults: Sequence[FaultSet]) -> None:
        self.processors = processors
        self._plan(faults, 0)

    def add(self, outages: Collection[Outage], now: int) -> None:
        """More that are yet to begin, in a run of one replica."""
        (faults,) = self._faults
        seen = FaultSet(faults.shape, outages=tuple(outages)).seen_from(self.processors.block)
        self._plan([faults.with_outages(seen.outages)], now)

    def _plan(self, faults: Sequence[FaultSet], now: int) -> None:
        processors, lag = self.processors, self.processors.conditions.detect_after
        self._faults, self._affected = faults, defaultdict[int, set[int]](set)
        for replica, listed in enumerate(faults if FaultBatch.of(faults).has_outages else ()):
            for address, port, start, end in listed.outages:
                keys = self._keys_near(replica, address, port)
                for round_ in {start, end} - {0, NEVER}:
                    self._affected[round_].update(keys)
                    self._affected[round_ + lag].update(keys)
        self.exist = bool(self._affected)
        self._rounds = sorted((round_ for round_ in self._affected if round_ > now), reverse=True)
        if self.exist:
            self._dead = FaultTimeline(faults)
            self._noticed = FaultTimeline(faults) if lag else self._dead
            processors.faults, processors.noticed = self._dead, self._noticed
            self._move_to(now)

    def _move_to(self, round_: int) -> None:
        self._dead.move_to(round_)
        self._noticed.move_to(round_ - self.processors.conditions.detect_after)

    def _keys_near(self, replica: int, address: int, port: int) -> list[int]:
        """This rank's processors that an outage is at, or that can see it."""
        processors, shape = self.processors, self.processors.shape
        ports = shape.ports(address) if port == NO_PORT else ()
        near = (address, *(int(shape.neighbor(address, each)) for each in ports))
        return [processors.key(replica, each) for each in near if each in processors.block]

    @property
    def next_round(self) -> int:
        return self._rounds[-1] if self._rounds else NEVER

    def advance(self) -> Changes:
        """Bring the processors' faults and ports to `next_round`."""
        processors, round_ = self.processors, self._rounds.pop()
        keys = np.array(sorted(self._affected.pop(round_)), np.int64)
        slots, where = processors.slots_of(keys), processors.locate(keys)
        was_healthy = processors.faults.is_healthy(*where)
        self._move_to(round_)
        is_healthy, status = processors.faults.is_healthy(*where), processors.noticed.port_status(*where)
        row, port = np.nonzero((status != processors.status[slots]) & (was_healthy & is_healthy)[:, None])
        processors.status[slots] = status
        return Changes(keys[was_healthy & ~is_healthy], keys[is_healthy & ~was_healthy], keys[row], port)

    def are_at_the_dead(self, rows: Rows) -> Flags:
        return ~self.processors.faults.is_healthy(rows.ints("replica"), rows.ints("at"))

    def fate(self, arriving: Rows) -> Ints:
        """The PortStatus, as it is now, of the link over which each message has come."""
        faults, shape = self.processors.faults, self.processors.shape
        replica, at, port = arriving.ints("replica"), arriving.ints("at"), arriving.ints("port")
        is_cut = faults.arc_is_dead(replica, shape.neighbor(at, port), shape.arrival_port(at, port))
        return np.where(
            faults.is_healthy(replica, at), is_cut * PortStatus.LINK_DEAD, PortStatus.NEIGHBOR_DEAD
        )
