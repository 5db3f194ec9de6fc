"""What a live run adds to a result: who died, what was lost with them, and how to replay it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mpiemu.engine.reasons import FORGOTTEN
from mpiemu.formats.fault_text import format_faults, parse_faults
from mpiemu.network.faults import Outage
from mpiemu.network.topology import Topology
from mpiemu.report.result import counted, shortened
from mpiemu.runner.command_line import command_line, saving_notes
from mpiemu.runner.live.session import Session
from mpiemu.runner.options import EmulationOptions
from mpiemu.workloads.result import Live, RunResult


def replay_options(options: EmulationOptions, shape: Topology, outages: Sequence[Outage]) -> EmulationOptions:
    """Timed faults change nothing that is drawn at random."""
    listed = parse_faults(shape, options.faults or ()).with_outages(outages)
    return replace(options, faults=[*format_faults(listed)])


def with_deaths(result: RunResult, session: Session, replay: EmulationOptions) -> RunResult:
    deaths, shape = [*session.deaths.values()], session.shape
    command = command_line("run", replay, shape, left_out=("backend",))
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
        " of what was handled, delivered and counted there. The figures and the digest cover the survivors."
    )
    if count := getattr(result, "undelivered", {}).get(FORGOTTEN):
        yield f"{counted(count, 'packet')} last seen there count as {FORGOTTEN}. The replay tells their fate."
