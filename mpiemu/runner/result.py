"""From what a run found to its result: the keys that all workloads share. The workload adds its own."""

from collections.abc import Iterator
from typing import Any

from mpiemu.engine.placement import place
from mpiemu.engine.reasons import HOP_LIMIT, ROUND_LIMIT
from mpiemu.engine.totals import Totals
from mpiemu.formats.fault_text import list_faults
from mpiemu.formats.schedule_text import format_schedule
from mpiemu.model import Protocol
from mpiemu.model.settings import format_setting, setting_key, setting_types
from mpiemu.network.hyperbus import Hyperbus
from mpiemu.report.result import shortened
from mpiemu.runner.plan import Plan, faults_after
from mpiemu.workloads.findings import Findings
from mpiemu.workloads.means import mean_lines, mean_report
from mpiemu.workloads.promises import Promise
from mpiemu.workloads.result import (
    Broken,
    MpiCost,
    PromiseStatus,
    RunResult,
    Seconds,
    SetupCost,
    by_name,
    set_apart,
)


def summarize(plan: Plan, findings: Findings, ranks: int, seconds: float) -> RunResult:
    totals, protocol, promise = findings.totals, plan.program.protocol, Promise(plan.program)
    trial = plan.trial(plan.first) if plan.trials == 1 else None
    lost = by_name(totals.lost, totals.reason_names())
    agreed_fields = protocol.setup.agrees_on if protocol.setup else ()
    details: dict[str, Any] = {f"{name}_agreed": not findings.disagreements[name] for name in agreed_fields}
    if isinstance(plan.shape, Hyperbus):
        details["bus_conflicts"] = findings.bus_conflicts
    details |= findings.report
    if findings.reported:
        lines = set_apart(mean_lines(findings.reported, plan.trials), details)
        means = set_apart(mean_report(findings.reported, plan.trials), details)
        details |= means | {"summary": details | lines}
    notes = [*details.pop("notes", ()), *plan.notes, *sorted(totals.notes)]
    notes += [*plan.workload.notes(findings, plan.faults), *_notes_on_time(plan, totals, lost)]
    shared = RunResult(
        protocol=plan.program.name,
        topology=plan.shape.name,
        settings=_settings(protocol),
        faults=list_faults(trial.faults) if trial else None,
        seed=plan.faults.seed,
        trials=plan.trials,
        timing=plan.timing.name,
        processors=plan.shape.size,
        ranks=ranks,
        backend=totals.backend,
        digest=f"{totals.digest:016x}",
        rounds=totals.rounds,
        messages=totals.messages,
        flits=totals.flits or totals.messages,
        deadlock=bool(totals.deadlocks),
        deadlock_cycle=totals.cycle if trial and totals.cycle else None,
        lost=lost,
        setup=SetupCost(
            totals.setup_rounds,
            totals.setup_messages,
            totals.advice_bits,
            totals.input_bits,
            findings.input_depends_on_faults,
        ),
        seconds=Seconds(seconds - totals.compiling - totals.seconds, totals.compiling, totals.seconds),
        mpi=_mpi_cost(plan, totals, ranks),
        promise=PromiseStatus(promise.text, findings.promised) if promise.exists else None,
        broken=[Broken(rule, each.count, each.example) for rule, each in sorted(findings.violations.items())],
        figures=totals.figures(),
        notes=notes,
        summary=details.pop("summary", None),
        details=details,
    )
    return plan.workload.result(shared, findings, trial)


def _notes_on_time(plan: Plan, totals: Totals, lost: dict[str, int]) -> Iterator[str]:
    # A fault of the very next round may be why nothing arrived any more.
    if late := faults_after(plan.faults.listed, totals.rounds + 1):
        yield f"No message arrived after round {totals.rounds:,}, so {late} may have come too late to matter."
    conditions = plan.faults.listed.conditions
    if unmet := format_schedule(plan.shape, tuple(sorted({*conditions.schedule} - totals.followed))):
        yield f"The schedule names messages that never came, in {shortened(unmet)}."
    if conditions.delay and not conditions.reorder:
        yield "Of messages that arrive together, the lowest sender's goes first. --reorder shuffles them."
    for reason, limit in ((HOP_LIMIT, plan.limits.hops), (ROUND_LIMIT, plan.limits.rounds)):
        if reason in lost:
            yield f"Messages were stopped at the limit of {limit:,}, which --{reason} changes."


def _mpi_cost(plan: Plan, totals: Totals, ranks: int) -> MpiCost:
    if plan.trials > 1 or ranks == 1:
        return MpiCost("whole networks", 0, 0, 0.0)
    placement = place(plan.shape, ranks)
    return MpiCost(placement.name, placement.cut_links(), totals.mpi_bytes, totals.waiting / ranks)


def _settings(protocol: Protocol) -> dict[str, Any]:
    own = {name: getattr(protocol, name) for name in setting_types(type(protocol))}
    return {
        setting_key(name): value if isinstance(value, int | float | str | None) else format_setting(value)
        for name, value in {**own, **(protocol.other_settings or {})}.items()
    }
