"""`audit`: which cases to try, and which comparisons to make of them."""

from dataclasses import replace

from mpiemu.engine.choice import BACKENDS
from mpiemu.errors import InputError, ProtocolError, choice
from mpiemu.formats.options import command, option
from mpiemu.mpi import check_launcher, launched_size
from mpiemu.protocols import BUILT_IN
from mpiemu.runner.options import EmulationOptions, NoiseOptions, ProtocolOptions
from mpiemu.runner.plan import plan_run
from mpiemu.runner.shared_options import NetworkOptions, RankOptions
from mpiemu.tools.audit.cases import choose_cases, choose_trouble
from mpiemu.tools.audit.inquiry import Inquiry
from mpiemu.tools.audit.result import AuditResult
from mpiemu.workloads.routing.options import TrafficOptions


class AuditOptions(RankOptions, TrafficOptions, NoiseOptions, NetworkOptions, ProtocolOptions):
    backend: str = option(
        "auto", "NAME", "auto compares the backends if it compiles; compiled must; python does not."
    )


@command(AuditOptions)
def audit(options: AuditOptions) -> AuditResult:
    """Look for ways in which a protocol's processors learn what no message has told them.

    The arguments are those of `run`. Faults and a workload are chosen if none are given. Raises
    InputError for bad input, and ProtocolError if the protocol's code crashes.
    """
    given, progress = options.pick(EmulationOptions.complete(), backend="python"), options.progress
    backend, plan = choice("--backend", options.backend, BACKENDS), plan_run(given)
    program, count = plan.program, options.rank_count(plan.shape)
    if count:
        plan_run(given, count)
    check_launcher(options.launcher, count)
    # A file is loaded once, so that what is watched is what runs.
    is_built_in = BUILT_IN.get(program.name) is program.kind
    loaded = replace(given, topology=plan.shape, protocol=given.protocol if is_built_in else program.kind)
    cases = choose_cases(loaded, plan)
    trouble = choose_trouble(loaded, cases[0], plan)

    inquiry = Inquiry(program)
    for number, (added, case) in enumerate([*(("", case) for case in cases), *trouble.items()]):
        progress("cases", number, len(cases) + len(trouble))
        try:
            inquiry.examine(case, is_brief=bool(added))
        except InputError:
            if number == 0:
                raise
            inquiry.refused += 1
        except ProtocolError as error:
            if not added:
                raise
            inquiry.notes.append(f"A case with {added} ended early. {error}")
    if inquiry.finished and (count or launched_size() > 1):
        inquiry.compare_on_ranks(options.protocol, count, options.launcher)
    if not inquiry.has_failed:
        progress("influence", 0, 0)
        inquiry.measure_influence(given)
    if backend != "python" and not inquiry.has_failed:
        progress("compiling", 0, 0)
        inquiry.compare_backends(must_compile=backend == "compiled")
    return inquiry.result()
