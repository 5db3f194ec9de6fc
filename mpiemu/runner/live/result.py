"""What a live run adds to a result: who died, what was lost with them, and how to replay it."""

from collections.abc import Iterator
from dataclasses import replace

from mpiemu.engine.reasons import FORGOTTEN
from mpiemu.formats.fault_text import format_faults
from mpiemu.network.faults import FaultSet
from mpiemu.report.result import counted, shortened
from mpiemu.runner.command_line import command_line, saving_notes
from mpiemu.runner.live.session import Session
from mpiemu.runner.options import EmulationOptions
from mpiemu.workloads.result import Live, RunResult
from mpiemu.workloads.trials import EVERYONE, Trial


def with_faults(options: EmulationOptions, trial: Trial, faults: FaultSet) -> EmulationOptions:
    """The options for that trial under other faults. As those would change the draws, all is spelt out."""
    if faults == trial.faults:
        return options
    source, dest = (
        faults.shape.format_address(end) if end != EVERYONE and faults.is_healthy(end) else given
        for given, end in ((options.source, trial.source), (options.dest, trial.dest))
    )
    spelt_out = replace(options, faults=[*format_faults(faults)], source=source, dest=dest)
    return replace(spelt_out, faults_file=None, node_faults=None, link_faults=None, fault_shape="uniform")


def with_deaths(result: RunResult, session: Session, replay: EmulationOptions) -> RunResult:
    deaths, shape = [*session.deaths.values()], session.shape
    command = command_line("run", replay, shape)
    forgotten = [*map(shape.format_address, sorted(session.forgotten))]
    notes = [*session.fresh_starts, *_what_was_lost(result, forgotten), *saving_notes(replay)]
    return replace(
        result.with_keys(live=Live([each.address for each in deaths], deaths, forgotten, command)),
        notes=[*result.notes, *notes],
        _replays=(("To replay it without --live:", command),),
    )


def _what_was_lost(result: RunResult, forgotten: list[str]) -> Iterator[str]:
    if not forgotten:
        return
    yield (
        f"Lost with the memory of {shortened(forgotten)}: the state, the queues and timers, and the record"
        " of what was handled, delivered and counted there. The figures, the digest and the verdict rest on"
        " what the survivors know. The replay judges the dead too."
    )
    if count := getattr(result, "undelivered", {}).get(FORGOTTEN):
        yield f"The trail of {counted(count, 'packet')} ends there, as {FORGOTTEN}."
