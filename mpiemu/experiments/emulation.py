"""Running a batch of trials side by side on the ranks of one world, under a checker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from time import perf_counter
from typing import Any

from mpiemu.checks.broadcast import BroadcastChecker
from mpiemu.checks.checker import Checker, judges_for
from mpiemu.checks.findings import Findings
from mpiemu.checks.job import JobChecker
from mpiemu.checks.routing import RoutingChecker
from mpiemu.checks.traffic import Trial
from mpiemu.engine.advice import plan_advice
from mpiemu.engine.backend import Backend
from mpiemu.engine.machine import Machine, Share
from mpiemu.engine.placement import Placement
from mpiemu.engine.program import Program
from mpiemu.engine.totals import Totals
from mpiemu.engine.world import Progress, World, no_progress
from mpiemu.experiments.plan import Plan
from mpiemu.model import Broadcast, Case, Routing


@dataclass
class Evidence:
    """All that was observed. That of several batches adds up."""

    totals: Totals = field(default_factory=Totals)
    findings: Findings = field(default_factory=Findings)
    seconds: float = 0.0  # from the first round to the last check

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.totals + other.totals, self.findings + other.findings, self.seconds + other.seconds
        )


def emulate(
    world: World, backend: Backend, plan: Plan, trials: Sequence[Trial], progress: Progress = no_progress
) -> Evidence:
    """Only the driver needs to be given the trials, and only the driver gets the evidence."""
    program = backend.program
    share, trials = world.scatter(world.on_driver(lambda: _deal(program, plan, trials, world.size)) or [])
    machine = Machine(world, backend, share, plan.limits, plan.dense)
    checker = _checker_for(program)(machine, trials, plan.brief)
    packets = checker.packets()

    start, setup = perf_counter(), program.protocol.setup
    if setup:
        machine.set_up(lambda round_: progress("set-up", round_, setup.rounds))
    agreement = _agreement(machine, plan.brief.is_single)
    machine.run(
        plan.brief.timing, packets, checker, lambda round_: progress(f"round {round_}", *checker.progress)
    )
    evidence = sum(world.gather(Evidence(machine.totals, checker.finish() + agreement)), Evidence())
    evidence.seconds = perf_counter() - start
    return evidence


def _deal(
    program: Program, plan: Plan, trials: Sequence[Trial], ranks: int
) -> list[tuple[Share, Sequence[Trial]]]:
    """For each rank, what its engine is told, and what its checker is."""
    faults = [trial.faults for trial in trials]
    advice = plan_advice(program, (Case(each, plan.brief.timing) for each in faults))
    whole = Share.of(faults, advice, [trial.seed for trial in trials], [trial.number for trial in trials])
    placement, judges = Placement(plan.shape.size, ranks), judges_for(plan.shape.size, ranks)
    return [
        (whole.for_block(placement.block(rank)), trials if judges.block(rank) else [])
        for rank in range(ranks)
    ]


def _checker_for(program: Program) -> type[Checker]:
    if isinstance(program.protocol, Routing):
        return RoutingChecker
    return BroadcastChecker if isinstance(program.protocol, Broadcast) else JobChecker


def _agreement(machine: Machine, is_single: bool) -> Findings:
    """Whether set-up left the same value everywhere, in each field in which it should have."""
    findings, setup = Findings(), machine.program.protocol.setup
    for name in setup.agrees_on if setup else ():
        values: dict[int, set[Any]] = defaultdict(set)
        for case, value in chain.from_iterable(machine.world.gather(machine.distinct_values(name))):
            values[case].add(value)
        findings.sums[f"disagreed on {name}"] = sum(len(distinct) > 1 for distinct in values.values())
        if is_single and machine.world.rank == 0:
            findings.single[f"values of {name}"] = sorted(values[0], reverse=True)
    return findings
