"""From a failure to a counterexample: shrunk, shown, and with the command that replays it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mpiemu.errors import InputError, ProtocolError
from mpiemu.formats.fault_text import format_faults
from mpiemu.mpi.world import World
from mpiemu.report.replay.frames import Caption
from mpiemu.runner.caption import cycle_links
from mpiemu.runner.command_line import command_line, saving_notes
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.run import execute
from mpiemu.tools.verify.fault_space import Chosen
from mpiemu.tools.verify.result import Counterexample
from mpiemu.tools.verify.search import Failure, Search
from mpiemu.workloads.trials import EVERYONE

NO_CYCLE = "The channel dependencies have no cycle."


def explain(search: Search, failure: Failure) -> tuple[Counterexample, list[str]]:
    """The counterexample, and notes on its command and on the files that show it."""
    found, options = _cycle(search, failure) if failure.cycle else _broken_promise(search, failure)
    notes = saving_notes(options)
    if search.outputs is None:
        return found, notes

    def as_counterexample(caption: Caption) -> Caption:
        facts = [("Broken", f"{found.broken} But {found.example}."), ("Repeat", found.replay)]
        facts += [(label, text) for label, text in caption.facts if label not in ("Broken", "Kept")]
        return replace(
            caption,
            title=f"Counterexample: {caption.title}",
            verdict="fail",
            facts=facts,
            cycle=cycle_links(search.plan.shape, found.cycle) or caption.cycle,
        )

    options = replace(options, faults=found.faults, faults_file=None)
    outputs = replace(search.outputs, edit_caption=as_counterexample, may_be_cut=True)
    return found, notes + execute(options, World(), outputs=outputs).notes[-outputs.count :]


def _broken_promise(search: Search, failure: Failure) -> tuple[Counterexample, EmulationOptions]:
    chosen, alone = failure.faults, replace(search.run_options, **failure.case)
    # Packets that share state or queues may fail only in company.
    for options in (
        [alone, search.options_for_every_case] if search.plan.workload.options_for_every_case else [alone]
    ):

        def run(faults: Chosen, options: EmulationOptions = options) -> Any:
            with suppress(InputError):
                result = execute(replace(options, faults=_listed(search, faults), faults_file=None), World())
                return result if result.verdict == "fail" else None

        if run(chosen):
            result = run(chosen := _shrunk(chosen, run))
            found = Counterexample(
                _listed(search, chosen),
                getattr(result, "source", None),
                getattr(result, "dest", None),
                result.broken[0].rule,
                result.broken[0].example,
                getattr(result, "walk", None),
                None,
                _command("run", search, options, chosen),
            )
            return found, options
    faults = " ".join(_listed(search, chosen)) or "none"
    raise ProtocolError(
        f"{search.plan.program.name} failed with the faults {faults}, but not when that case was run again."
        " So it depends on something outside the network. Find that with mpiemu audit."
    )


def _cycle(search: Search, failure: Failure) -> tuple[Counterexample, EmulationOptions]:
    def cycle_with(faults: Chosen) -> Any:
        found = search.attempt([(faults, EVERYONE, EVERYONE)]).failure
        return found and found.cycle

    chosen, name = _shrunk(failure.faults, cycle_with), search.plan.shape.format_address
    cycle = [
        {"from": name(a), "to": name(b), "class": kind}
        for a, b, kind in cycle_with(chosen) or failure.cycle or ()
    ]
    replay = (
        _command("verify", search, search.run_options, chosen)
        + " --deadlock"
        + (f" --channels {search.cycles.channels}" if search.cycles and search.cycles.channels else "")
    )
    example = f"each of these {len(cycle)} channels is held by a packet that asks for the next"
    found = Counterexample(_listed(search, chosen), None, None, NO_CYCLE, example, None, cycle, replay)
    return found, search.options_for_every_case


def _shrunk(chosen: Chosen, fails: Callable[[Chosen], Any]) -> Chosen:
    """Drop faults until none can be dropped."""
    while True:
        nodes, arcs = chosen
        smaller = [(nodes[:i] + nodes[i + 1 :], arcs) for i in range(len(nodes))]
        smaller += [(nodes, arcs[:i] + arcs[i + 1 :]) for i in range(len(arcs))]
        if (fewer := next(filter(fails, smaller), None)) is None:
            return chosen
        chosen = fewer


def _listed(search: Search, chosen: Chosen) -> list[str]:
    return [*format_faults(search.space.faults(chosen))]


def _command(name: str, search: Search, options: EmulationOptions, chosen: Chosen) -> str:
    """Without the options that only say how the faults were found."""
    case = replace(options, faults=_listed(search, chosen), faults_file=None)
    return command_line(name, case, search.plan.shape, ("fault_shape", "faults_on", "backend"))
