"""The audit itself: watch each case, then run it in other ways that must not matter."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from mpiemu.engine.mpi import check_launcher, launched_size
from mpiemu.engine.program import HOOKS, Program
from mpiemu.engine.world import Progress, World, no_progress
from mpiemu.errors import InputError, ProtocolError
from mpiemu.experiments.auditing.backends import Intercepting, Placed, Reordered
from mpiemu.experiments.auditing.bench import Arrangement, Bench, Imprint
from mpiemu.experiments.auditing.cases import choose_cases
from mpiemu.experiments.auditing.leaks import Leaks
from mpiemu.experiments.auditing.needs import Gauge
from mpiemu.experiments.auditing.unseen import unseen_changes
from mpiemu.experiments.options import rank_count
from mpiemu.experiments.plan import plan_run
from mpiemu.experiments.request import Request
from mpiemu.experiments.run import execute, run
from mpiemu.model import Protocol
from mpiemu.model.misuse import Line
from mpiemu.model.protocol import overrides, phases_of
from mpiemu.network.catalog import TopologySource
from mpiemu.network.faults import FaultSet
from mpiemu.network.text_files import FilePath
from mpiemu.protocols import BUILT_IN
from mpiemu.report.audit import CHECKS, AuditResult, Check


def audit(
    protocol: str | type[Protocol],
    topology: TopologySource,
    *,
    faults: str | Iterable[str | int] = (),
    faults_file: FilePath | None = None,
    node_faults: int | str | None = None,
    link_faults: int | str | None = None,
    fault_shape: str = "uniform",
    faults_on: str = "switches",
    endpoints_forward: bool | str | None = None,
    source: int | str | None = None,
    dest: int | str | None = None,
    traffic: FilePath | None = None,
    packets: int | None = None,
    settings: Mapping[str, Any] | Iterable[str] | None = None,
    seed: int = 0,
    timing: str | None = None,
    radius: int = 1,
    loss: float | str = 0,
    delay: int = 0,
    detect_after: int = 0,
    ranks: int | str | None = None,
    launcher: str | None = None,
    progress: Progress = no_progress,
) -> AuditResult:
    """Look for ways in which a protocol's processors learn what no message has told them.

    The arguments are those of `run`. Faults and a workload are chosen if none are given. Raises
    InputError for bad input, and ProtocolError if the protocol's code crashes.
    """
    request = Request.of(locals() | {"backend": "python"})
    program, plan, _ = plan_run(request, 1)
    kind, shape = type(program.protocol), plan.shape
    if count := rank_count(ranks, shape.size):
        plan_run(request, count)
    check_launcher(launcher, count)
    # A file is loaded once, so that what is watched is what runs.
    loaded = request if BUILT_IN.get(program.name) is kind else replace(request, protocol=kind)
    cases = choose_cases(replace(loaded, topology=shape), kind, shape)

    leaks, gauge, handler = Leaks(), Gauge(), _first_handler(program)
    runs: Counter[str] = Counter()
    differences: dict[str, str] = {}
    finished: list[tuple[Request, Imprint]] = []
    for number, case in enumerate(cases):
        progress("cases", number, len(cases))
        try:
            bench = Bench(case)
            imprint = bench.watch(leaks, gauge)
        except InputError:
            if number == 0:
                raise
            continue
        runs["watch"] += 1
        if imprint is None:
            continue
        finished.append((case, imprint))
        for check, how, arrange, changed in _variations(bench, program):
            runs[check] += 1
            if bench.rerun(arrange, changed) != imprint:
                differences.setdefault(check, how)
    if finished and (count or launched_size() > 1):
        runs["ranks"] += 1
        case, imprint = finished[len(finished) // 4]
        digest = imprint.digest
        if overrides(program.protocol, "restart"):  # the bench runs a job's last attempt only
            digest = int(execute(case, World()).digest, 16)
        if not _agrees_on_ranks(replace(case, protocol=protocol), count, launcher, digest):
            differences["ranks"] = f"{count or launched_size()} MPI ranks"

    failed = {*differences, *(["watch"] if leaks.listed() else [])}
    # A difference is only a symptom, so it is listed when no line explains it.
    for check, how in () if "watch" in failed else differences.items():
        leaks.note("placement" if check == "ranks" else check, how, handler)
    return AuditResult(
        verdict="fail" if failed else "pass",
        protocol=program.name,
        topology=str(shape),
        cases=runs["watch"],
        refused=len(cases) - runs["watch"],
        leaks=leaks.listed(),
        needs=gauge.needs(),
        checks=[_check(name, runs[name], name in failed) for name in CHECKS],
    )


def _check(name: str, runs: int, has_failed: bool) -> Check:
    if has_failed:
        return Check(name, runs, "fail")
    return Check(name, runs, "pass" if runs else "skipped")


def _variations(bench: Bench, program: Program) -> Iterator[tuple[str, str, Arrangement, FaultSet | None]]:
    """Each with its check, a few words, its backend, and its faults if they are not the case's."""
    yield "order", "backwards", partial(Reordered, shuffles=False), None
    yield "order", "in a shuffled order", partial(Reordered, shuffles=True), None
    yield "placement", "two ranks", partial(Placed, ranks=2), None
    yield "placement", "one rank per processor", partial(Placed, ranks=program.shape.size), None
    for faults, how in unseen_changes(bench, program.is_job or program.visits_everyone):
        yield "interference", how, Intercepting, faults


def _agrees_on_ranks(case: Request, count: int | None, launcher: str | None, digest: int) -> bool:
    try:
        result = run(**vars(case), ranks=count, launcher=launcher)
    except ProtocolError:
        return False
    return result is None or int(result.digest, 16) == digest


def _first_handler(program: Program) -> Line:
    """Where to point when no single line is to blame."""
    for handlers in (program.protocol, *phases_of(program.protocol).values()):
        for hook in ("on_message", *HOOKS):
            if overrides(handlers, hook) and (code := getattr(getattr(handlers, hook), "__code__", None)):
                return code.co_filename, code.co_firstlineno
    return program.name, 0
