"""The search among faults that last: how far it can be exhaustive, and whether it has earned a pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice, takewhile
from time import perf_counter
from typing import NamedTuple

from mpiemu.engine.layout import MAX_REPLICAS
from mpiemu.engine.totals import Totals
from mpiemu.errors import InputError
from mpiemu.mpi.world import Progress, World
from mpiemu.report.result import counted
from mpiemu.report.verdict import Doubt
from mpiemu.runner.storage.checkpoint import Checkpoint
from mpiemu.tools.verify.fault_space import FaultSpace
from mpiemu.tools.verify.options import VerifyOptions
from mpiemu.tools.verify.search import Attempt, Search, Stage, Tried
from mpiemu.workloads.trials import EVERYONE

# In handler calls: what takes a minute or two on each backend.
_BUDGET = {"compiled": 1e9, "python": 3e7}
_BATCH_EVENTS = 1 << 19
_MOST_AT_ONCE = 1e8
_EXPLORING, _EXPLORED_AT_ONCE = 20, 8  # its cost for each link and destination, and fault sets in a batch
_DEFAULT_SAMPLES = 20_000


class Lasting(NamedTuple):
    tried: Tried
    is_sampled: bool
    doubt: Doubt | None
    choice: Totals  # of the backend
    start: float  # on the clock, once that was made


@dataclass(frozen=True)
class _Work:
    """What trying things costs, in handler calls."""

    trials: int  # these four for one fault set
    events: float
    cost: float
    exploring: float  # always in Python
    sample_cost: float  # of one pair or source

    @classmethod
    def of(cls, search: Search) -> "_Work":
        plan, effort = search.plan, search.plan.program.protocol.effort
        (trials, events), overhead = plan.workload.size_of_cases(plan.events), plan.workload.events_per_trial
        is_explored = search.cycles and search.cycles.explorer
        exploring = _EXPLORING * len(plan.shape.endpoints) * plan.shape.links if is_explored else 0
        return cls(
            trials, events, events * effort + overhead * trials, exploring, plan.events * effort + overhead
        )

    def affordable(self, backend: str) -> float:
        """So many fault sets take a minute or two."""
        return 1 / (self.cost / _BUDGET[backend] + self.exploring / _BUDGET["python"])


def try_fault_sets(search: Search, world: World, progress: Progress, checkpoint: Checkpoint) -> Lasting:
    options = search.options
    plan, space, work = search.plan, search.space, _Work.of(search)
    counts = [*accumulate(takewhile(lambda sets: sets < 1 << 62, map(space.count, space.sizes)))]

    choice = search.prepare(world, progress, work.events * counts[-1])
    # Where `auto` merely prefers Python, the work is small. How far to go must not depend on its cache.
    speed = "python" if choice.backends and (plan.backend == "python" or choice.notes) else "compiled"
    fits = work.events <= _MOST_AT_ONCE and work.trials <= MAX_REPLICAS // 2
    complete = world.on_driver(
        lambda: _exhaustive_sizes(options, space, counts, work.affordable(speed), fits)
    )
    complete = world.broadcast(complete or 0)

    start, tried, size = perf_counter(), Tried(), 0
    batch = (
        int(max(1, min(_BATCH_EVENTS // work.events, 4096 // work.trials))) if plan.workload.can_batch else 1
    )
    batch = min(batch, _EXPLORED_AT_ONCE) if work.exploring else batch
    while size < complete and not tried.is_over:
        stage = Stage(f"{size} faults", partial(_every, space, size), space.count(size), batch, size)
        tried += search.run(world, stage, progress, checkpoint)
        size += 1
        if tried.totals.fell_back and choice.backends and not options.exhaustive:
            speed, complete = "python", sum(sets <= work.affordable("python") for sets in counts)
    is_sampled = size < len(space.sizes) and not tried.is_over
    if is_sampled:
        is_whole = options.deadlock or not plan.workload.has_sources  # a cycle takes the routes of many pairs
        affordable = work.affordable(speed) if is_whole else _BUDGET[speed] / work.sample_cost
        samples = options.samples or int(max(1, min(_DEFAULT_SAMPLES, affordable // 4)))
        drawn = partial(_samples, space, options.seed, samples, size, is_whole)
        stage = Stage("samples", drawn, samples, batch if is_whole else min(plan.batch, 1000), size)
        tried += search.run(world, stage, progress, checkpoint)
    return Lasting(tried, is_sampled, _doubt_about(tried, space, plan.program.name), choice, start)


def _exhaustive_sizes(
    options: VerifyOptions, space: FaultSpace, counts: list[int], affordable: float, fits: bool
) -> int:
    """How many of the sizes, from 0 up, to try in full."""
    if not fits and (options.exhaustive or options.deadlock):
        raise InputError(
            f"{space.shape} has too many sources and destinations to run them all at once. Use a"
            " smaller network."
        )
    if options.has_adversary and len(space.sizes) == 1 and fits and affordable >= 1:
        return 1  # there is only this fault set, so --samples is about schedules
    if not options.exhaustive:
        return 0 if options.samples or not fits else sum(sets <= affordable for sets in counts)
    if len(counts) < len(space.sizes) or counts[-1] > 1000 * affordable:
        raise InputError(
            f"That makes {counts[-1]:,} fault sets or more, which would take days. Leave out --exhaustive."
        )
    return len(counts)


def _every(space: FaultSpace, size: int, first: int) -> Iterator[tuple[int, Attempt]]:
    return enumerate(
        ((chosen, EVERYONE, EVERYONE) for chosen in islice(space.every(size), first, None)), first
    )


def _samples(
    space: FaultSpace, seed: int, count: int, least: int, is_whole: bool, first: int
) -> Iterator[tuple[int, Attempt]]:
    for number in range(first, count):
        chosen, source, dest = space.sample(seed, number, least)
        if is_whole:
            yield number, (chosen, EVERYONE, EVERYONE)
        elif EVERYONE not in (source, dest):
            yield number, (chosen, source, dest)


def _doubt_about(tried: Tried, space: FaultSpace, protocol: str) -> Doubt | None:
    """A pass needs a case with each kind of fault that was asked for."""
    if not tried.cases:
        return _nothing_tried("No case was tried", tried, protocol)
    lacking = [
        kind
        for kind, wanted, most in (
            ("processor", space.most_nodes, tried.most_nodes),
            ("link", space.most_links, tried.most_links),
        )
        if wanted and not most
    ]
    if lacking:
        further = "further " if space.listed.nodes or space.listed.arcs else ""
        return _nothing_tried(
            f"No case with a {further}dead {' or '.join(lacking)} was tried", tried, protocol
        )
    return tried.doubt


def _nothing_tried(what: str, tried: Tried, protocol: str) -> Doubt:
    skipped = counted(tried.skipped, "fault set")
    if tried.refusal:
        return Doubt(
            f"{what}: {skipped} had to be skipped. {protocol} refused one with: {tried.refusal}",
            "Ask for faults that it accepts, or use a larger network.",
        )
    if tried.skipped:
        return Doubt(
            f"{what}: {protocol}'s assumes returned False for {skipped}.",
            "Check assumes, or ask for faults that it allows. For routing and broadcasts, --promise delivery"
            " tries every set.",
        )
    return Doubt(
        f"{what}, as the fault sets that were drawn had none, or left nobody to send to.",
        "Use a larger network, or more --samples.",
    )
