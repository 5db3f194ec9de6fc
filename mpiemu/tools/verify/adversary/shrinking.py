"""From a scenario that fails to one that still does, with as little in it as can be found."""

from collections.abc import Iterator
from itertools import islice

from mpiemu.mpi.world import World, no_progress
from mpiemu.network.schedule import Disturbance, Effect, Schedule
from mpiemu.network.topology import Topology
from mpiemu.tools.verify.adversary.hunt import Hunt
from mpiemu.tools.verify.adversary.scenario import Scenario, coherent
from mpiemu.tools.verify.fault_space import with_one_less

_AT_ONCE = 64


def shrink(hunt: Hunt) -> Scenario:
    """On the driver alone."""
    assert hunt.tally.failure
    scenario = _simplest(hunt, hunt.tally.failure)
    if hunt.samples:  # which are seldom the shortest, and this one case is far cheaper to search than all
        again = Hunt(hunt.adversary, hunt.bench, World(), no_progress, hunt.budget / 4)
        again.frontier = [scenario._replace(disturbances=())]
        while again.level + 1 < len(scenario.disturbances) and again.advance():
            pass
        if again.tally.failure:
            return _simplest(hunt, again.tally.failure)
    return scenario


def _simplest(hunt: Hunt, scenario: Scenario) -> Scenario:
    bench = hunt.bench
    candidates = _simpler(scenario, bench.plan.shape)
    while batch := [*islice(candidates, min(_AT_ONCE, bench.batch))]:
        if failure := bench.run(batch)[0].failure:
            scenario, candidates = failure, _simpler(failure, bench.plan.shape)
    return scenario


def _simpler(scenario: Scenario, shape: Topology) -> Iterator[Scenario]:
    for disturbances in _milder(scenario.disturbances):
        yield scenario._replace(disturbances=coherent(disturbances, shape))
    for faults in with_one_less(scenario.faults):
        yield scenario._replace(faults=faults)


def _milder(disturbances: Schedule) -> Iterator[Schedule]:
    """Without long stretches first, then without single ones, and last with one of them made smaller."""
    length = len(disturbances)
    while length:
        for start in range(0, len(disturbances), length):
            yield disturbances[:start] + disturbances[start + length :]
        length //= 2
    for place, each in enumerate(disturbances):
        before, after = disturbances[:place], disturbances[place + 1 :]
        if each.effect is Effect.DELAY:
            for late in {0, each.late // 2, each.late - 1}:
                kept = (each._replace(late=late),) if late else ()
                yield before + kept + after
                yield before + kept + _sooner(after, each.round + each.late, each.late - late)
        for left_out in each.places if len(each.places) > 1 else ():
            yield (*before, each._replace(places=tuple(p for p in each.places if p != left_out)), *after)


def _sooner(disturbances: Schedule, start: int, rounds: int) -> tuple[Disturbance, ...]:
    """What has followed from a late message comes sooner too, when that does."""
    return tuple(
        each._replace(round=each.round - rounds) if each.round >= start else each for each in disturbances
    )
