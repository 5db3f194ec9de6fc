"""From the adversary's failure to a counterexample that `run` has confirmed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mpiemu.errors import InputError
from mpiemu.mpi.world import World
from mpiemu.network.faults import NEVER, FaultSet, Outage
from mpiemu.network.schedule import Effect, having
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.run import execute
from mpiemu.tools.verify.adversary.hunt import Hunt
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.tools.verify.adversary.shrinking import shrink
from mpiemu.tools.verify.adversary.story import tell, tell_the_end
from mpiemu.tools.verify.counterexample import Shown, broken_in, failing_run, not_repeatable
from mpiemu.workloads.delivery import DELIVERY, ONCE, ONCE_EVER
from mpiemu.workloads.timeline import Timeline


def broken_in_time(hunt: Hunt) -> Shown:
    bench, scenario = hunt.bench, shrink(hunt)
    search, (timeline,) = bench.search, bench.run([scenario])[1]
    assert timeline is not None
    for faults in _spellings(scenario, scenario.fault_set(search.space), timeline):
        if result := failing_run(options := bench.options_for(scenario, faults)):
            story = tell(scenario, timeline, faults.shape)
            if not bench.plan.workload.has_sources:
                story += _ending(options, bench.options_for(scenario._replace(disturbances=())))
            found = replace(broken_in(search, options, result), schedule=[*options.schedule], story=story)
            return Shown(found, options, [*_hints(scenario, found.broken, result.protocol)])
    raise not_repeatable(search, options)


def _spellings(scenario: Scenario, faults: FaultSet, timeline: Timeline) -> Iterator[FaultSet]:
    """Where it comes to the same, a link dies with its sender, so that --faults tells the whole crash."""
    cut = {each.message for each in having(scenario.disturbances, Effect.CUT)}
    if cut and not scenario.effects() & {Effect.RESTART, Effect.DELAY}:
        links = {message[:3] for message in cut}
        links -= {
            (round_, at, port)
            for round_, at, port, turn in timeline.due
            if (round_, at, port, turn) not in cut
        }
        rest = tuple(
            each
            for each in faults.conditions.schedule
            if each.effect is Effect.ORDER or each.message[:3] not in links
        )
        outages = [Outage(*faults.reverse(at, port), round_, NEVER) for round_, at, port in links]
        yield replace(faults.with_outages(outages), conditions=replace(faults.conditions, schedule=rest))
    yield faults


def _ending(options: EmulationOptions, undisturbed: EmulationOptions) -> list[str]:
    with suppress(InputError):  # a job may have no state
        ends: list[Any] = [
            execute(each, World(), keeps_states=True).states for each in (options, undisturbed)
        ]
        return tell_the_end(*ends)
    return []


def _hints(scenario: Scenario, broken: str, protocol: str) -> Iterator[str]:
    """On rules that may ask more than their author meant."""
    crashed = {each.at for each in having(scenario.disturbances, Effect.CRASH)}
    if broken == ONCE_EVER:
        yield "A protocol that accepts this says so with repeats_after_restart = True."
    elif broken not in (DELIVERY, ONCE):
        for end in ("source", "dest"):
            if getattr(scenario, end) in crashed:
                yield (
                    f"The packet's own {end} crashes. If {protocol} promises nothing then, have check ask"
                    f" outcome.case.ever_dead.is_healthy(outcome.{end})."
                )
