"""What all checkers share. Each rank has one, which brings the packets in and judges from outside."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Generic

import numpy as np

from mpiemu.engine.injector import Injector
from mpiemu.engine.layout import Layout
from mpiemu.engine.machine import Machine
from mpiemu.engine.observer import Observer
from mpiemu.engine.placement import Placement, place
from mpiemu.engine.rows import Rows
from mpiemu.engine.timing.timing import Links
from mpiemu.model import Case, Setup
from mpiemu.mpi.world import World
from mpiemu.network.hyperbus import Hyperbus
from mpiemu.workloads.findings import Violation
from mpiemu.workloads.promises import Promise
from mpiemu.workloads.trials import Trial, Trials
from mpiemu.workloads.workload import SomeFindings, Workload

ONLY_PACKETS = "Only the workload's packets are delivered."
ONE_PAIR = "A bus serves one pair of processors in a round."
_MOST_BATCHES = 32  # to one rank; more are joined first


class BusWatch(Observer):
    """Knows who used which bus when."""

    def __init__(self, shape: Any) -> None:
        self.shape = shape
        self.uses = [np.zeros((0, 3), np.int64)]

    def note(self, round_: int, events: Rows) -> None:
        arrived = events.is_arrival
        replica, at, port = (events.ints(column)[arrived] for column in ("replica", "at", "port"))
        bus = replica * self.shape.buses + self.shape.bus(at, self.shape.side(port))
        self.uses.append(np.column_stack([bus, np.full_like(bus, round_), self.shape.pair_id(at, port)]))

    def double_bookings(self, world: World) -> int:
        """On this rank's share of the buses, the pairs beyond the first in a round."""
        uses = np.concatenate(self.uses)
        uses = np.concatenate(
            world.all_to_all([uses[uses[:, 0] % world.size == rank] for rank in range(world.size)])
        )
        steps = np.diff(uses[np.lexsort(uses.T[::-1])], axis=0)
        return int(np.count_nonzero(~steps[:, :2].any(axis=1) & (steps[:, 2] != 0)))


class _ArrivalWatch(BusWatch):
    def handling(self, round_: int, events: Rows) -> None:
        self.note(round_, events)


class _DepartureWatch(BusWatch):
    """Messages that are late may arrive together, though they had the bus one after another."""

    def round_ended(self, round_: int, leaving: Rows, links: Links) -> None:
        self.note(round_, leaving)


def _bus_watch(machine: Machine) -> BusWatch | None:
    if not isinstance(shape := machine.program.shape, Hyperbus):
        return None
    may_be_late = machine.share.faults[0].worst_delay or machine.share.faults.schedules()
    return _DepartureWatch(shape) if may_be_late else _ArrivalWatch(shape)


def judges_for(placement: Placement) -> Placement:
    """Which rank draws and checks whose packets, and so needs to know the faults.

    Each rank judges its own block. But a rank that is a single processor is told nothing beyond its
    neighbours, so where there are such ranks, the driver judges for all.
    """
    return place(placement.shape, 1) if placement.smallest_block < 2 else placement


class Checker(Observer, ABC, Generic[SomeFindings]):
    """It observes the protocol's own phase. To answer a delivery, add to the injector from `ended`."""

    def __init__(
        self, workload: Workload[Any, SomeFindings], machine: Machine, trials: Sequence[Trial]
    ) -> None:
        """`trials` has one for each replica, and is empty on a rank that is no judge."""
        self.workload, self.machine, self.world = workload, machine, machine.world
        self.trials = Trials.of(trials)
        self.shape, self.promise = machine.program.shape, Promise(machine.program)
        self.judges, self.findings = judges_for(machine.placement), workload.finds()
        self.progress = 0, 0  # how much of this rank's work is done, of how much
        self._cases: dict[int, Case] = {}
        self._buses = _bus_watch(machine)
        self.observers: list[Observer | None] = [self._buses]  # that watch the phase along with it

    def case_of(self, replica: int) -> Case:
        """Made when first read, and kept, so that a hook may remember what it has worked out about it."""
        if replica not in self._cases:
            self._cases[replica] = self.workload.case(self.trials[replica])
        return self._cases[replica]

    def injector(self) -> Injector | None:
        """With the packets that start on this rank."""
        return None

    @abstractmethod
    def judge(self) -> None:
        """After the last round, enter this rank's part in the findings."""

    def check_agreement(self, setup: Setup) -> None:
        """Whether set-up left the same value everywhere, in each field in which it should have."""
        for name in setup.agrees_on:
            values: dict[int, set[Any]] = defaultdict(set)
            for replica, value in chain.from_iterable(
                self.world.gather(self.machine.distinct_values(setup, name))
            ):
                values[replica].add(value)
            self.findings.disagreements[name] = sum(len(distinct) > 1 for distinct in values.values())
            if self.world.rank == 0 and len(self.trials) == 1:
                self.findings.agreed[name] = sorted(values[0], reverse=True)

    def finish(self) -> SomeFindings:
        if outages := self.machine.totals.outages:
            self.trials = Trials.of([trial.with_outages(outages) for trial in self.trials])
        self.judge()
        if self._buses and (count := self._buses.double_bookings(self.world)):
            self.findings.double_bookings = count
            if self.workload.timing.has_arbiters:
                self.findings.note(ONE_PAIR, Violation(count, (), "two pairs shared one"))
        return self.findings

    def hand_out(self, packets: Rows) -> Rows:
        """Send packets to the ranks of their sources."""
        parts = self.machine.placement.deal(packets, "source").items()
        return Rows.join(packets.layout, self.trade(packets.layout, {rank: [part] for rank, part in parts}))

    def trade(self, layout: Layout, batches: Mapping[int, Sequence[Rows]]) -> list[Rows]:
        """Hand batches to the rank that keys them. Returns those for this rank, in the order of ranks."""
        outgoing = {}
        for rank, parts in batches.items():
            few = parts if len(parts) <= _MOST_BATCHES else [Rows.join(layout, parts)]
            outgoing[rank] = [array for part in few for array in (part.words, part.pool)]
        arrays = [array for parcel in self.world.share_out(outgoing).values() for array in parcel]
        return [Rows.from_parcel(layout, parcel) for parcel in zip(arrays[::2], arrays[1::2], strict=True)]

    def note_forged(self, count: int, replica: int, at: int) -> None:
        example = f"{self.shape.format_address(at)} delivered a message from new_message()"
        self.note(ONLY_PACKETS, count, replica, example, at)

    def note(self, rule: str, count: int, replica: int, example: str, *order: int) -> None:
        """A violation. Of several in one trial, the one that comes first by `order` is the example."""
        number = int(self.trials.numbers[replica])
        prefix = "" if self.workload.is_single else f"trial {number}: "
        self.findings.note(rule, Violation(count, (number, *order), prefix + example))
