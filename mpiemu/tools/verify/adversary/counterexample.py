"""From the adversary's failure to a counterexample that `run` has confirmed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mpiemu.errors import InputError
from mpiemu.mpi.world import World
from mpiemu.network.faults import NEVER, FaultSet, Outage
from mpiemu.network.schedule import Effect, having
from mpiemu.report.verdict import Doubt
from mpiemu.runner.execution import execute
from mpiemu.runner.options import EmulationOptions
from mpiemu.tools.verify.adversary.hunt import Hunt
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.tools.verify.adversary.shrinking import shrink
from mpiemu.tools.verify.adversary.story import tell, tell_the_end
from mpiemu.tools.verify.counterexample import Shown, broken_in, failing_run, not_repeatable
from mpiemu.workloads.delivery import DELIVERY, ONCE, ONCE_EVER
from mpiemu.workloads.timeline import Timeline


def broken_in_time(hunt: Hunt) -> Shown | Doubt:
    bench, scenario = hunt.bench, shrink(hunt)
    search, (tally, (timeline,)) = bench.search, bench.run([scenario])
    assert timeline is not None
    faults, limit, notes = scenario.fault_set(search.space), search.options.round_limit, list[str]()
    if tally.totals.was_cut_short and limit is None:
        limit = bench.round_limit
        if not failing_run(bench.options_for(scenario)):
            return Doubt(
                f"A disturbed run took more than {limit:,} rounds, and was judged before its end.",
                "Give a larger --round-limit.",
            )
    if tally.totals.was_cut_short:
        notes.append(
            f"The run has not ended by round {limit:,}, and is judged there. --round-limit changes that."
        )
    for spelling in (_with_dying_links(scenario, faults, timeline), faults):
        options = replace(bench.options_for(scenario, spelling), round_limit=limit)
        if result := failing_run(options):
            story = tell(scenario, timeline, faults.shape)
            if not bench.plan.workload.has_sources:
                undisturbed = bench.options_for(scenario._replace(disturbances=()))
                story += _ending(options, undisturbed)
            found = replace(broken_in(search, options, result), schedule=[*options.schedule], story=story)
            return Shown(found, options, [*notes, *_hints(scenario, found.broken, result.protocol)])
    raise not_repeatable(search, options)


def _with_dying_links(scenario: Scenario, faults: FaultSet, timeline: Timeline) -> FaultSet:
    """Where it comes to the same, a link dies with its sender, so that --faults tells the whole crash."""
    if scenario.effects() & {Effect.RESTART, Effect.DELAY}:
        return faults
    cut = {each.message for each in having(scenario.disturbances, Effect.CUT)}
    in_use = {tuple(message[:3]) for message in timeline.due if tuple(message) not in cut}
    links = {message[:3] for message in cut} - in_use
    outages = [Outage(*faults.reverse(at, port), round_, NEVER) for round_, at, port in links]
    schedule = faults.conditions.schedule
    rest = tuple(each for each in schedule if each.effect is Effect.ORDER or each.message[:3] not in links)
    return replace(faults.with_outages(outages), conditions=replace(faults.conditions, schedule=rest))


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
