"""A run of many trials, which the ranks share out among themselves."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

from mpiemu.errors import ProtocolError
from mpiemu.runner.emulation import Emulator
from mpiemu.runner.failures import name_the_crash
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import Plan
from mpiemu.runner.storage.checkpoint import Checkpoint
from mpiemu.workloads.findings import Findings
from mpiemu.workloads.trials import Trial

_WORTH_ARRAYS = 16  # fewer trials are quicker to draw one by one


def deal_trials(emulator: Emulator, options: EmulationOptions, checkpoint: Checkpoint) -> Findings:
    """Each rank runs its share of the trials whole, by itself."""
    plan, world, alone = emulator.plan, emulator.world, emulator.alone()
    start, compiling = perf_counter(), 0.0

    def run_together(numbers: range) -> Findings:
        return alone.run(_draw(plan, numbers))

    def run_share(trials: range) -> Findings:
        nonlocal compiling
        own = trials[world.rank :: world.size]
        findings: Findings = plan.workload.finds()
        for first in range(0, len(own), plan.batch):
            emulator.progress("trials", trials.start + first * world.size, plan.trials)
            numbers = own[first : first + plan.batch]
            try:
                found = run_together(numbers)
            except ProtocolError as error:
                raise name_the_crash(error, numbers, run_together, options, plan) from None
            if found.totals.deadlocks:  # a timing that can have one runs its trials one by one
                found.first_deadlock = numbers[0]
            findings += found
        compiling += findings.totals.compiling
        return replace(findings, agreed={})  # which is of a single trial

    total: Findings = checkpoint.add_up(
        world, "trials", plan.trials, run_share, plan.workload.finds(), plan.batch
    )
    total.totals = replace(total.totals, seconds=perf_counter() - start - compiling, compiling=compiling)
    return total


def _draw(plan: Plan, numbers: range) -> Sequence[Trial]:
    if len(numbers) < _WORTH_ARRAYS:
        return [*map(plan.trial, numbers)]
    return plan.workload.trials(plan.faults, numbers)
