"""The search for a schedule that fails: level by level while that is affordable, and then by chance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import TypeVar

from mpiemu.mpi.world import Progress, World
from mpiemu.network.hashing import Purpose, draw, stream
from mpiemu.report.result import counted
from mpiemu.tools.verify.adversary.bench import Bench, Tally
from mpiemu.tools.verify.adversary.moves import Adversary, Position
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.tools.verify.adversary.walk import Walk
from mpiemu.workloads.timeline import Timeline
from mpiemu.workloads.trials import EVERYONE

Task = TypeVar("Task")
_Done = tuple[Tally, list[Scenario]]  # with the extensions of what was run

_OVERRUN = 1.5  # times the budget, at which a level that turns out dearer than expected is given up
_FIRST_BATCH = 16  # batches start small, as runs may be far dearer than expected
_MOST_WALKS, _STEPS = 256, 32  # side by side, and of each share of the samples


@dataclass
class Hunt:
    """Its result is the same on any number of ranks: they take batches in turn, and these count in order."""

    adversary: Adversary
    bench: Bench
    world: World
    progress: Progress
    budget: float  # for the levels, in the bench's costs
    tally: Tally = field(default_factory=Tally)
    level: int = -1  # all schedules with up to so many disturbances have been tried
    frontier: list[Scenario] | None = None  # those of the next level; None if they are too many
    samples: int = 0

    @property
    def room(self) -> int:
        """For how many more runs the budget may suffice."""
        return max(0, int((self.budget - self.tally.cost) / self.cost_of_a_run))

    @property
    def cost_of_a_run(self) -> float:
        tally, bench = self.tally, self.bench
        return tally.cost / tally.runs if tally.runs else bench.overhead + bench.plan.events

    def advance(self) -> bool:
        """Try the next level, if there is one and it is affordable."""
        if self.frontier is not None and len(self.frontier) > self.room:
            self.frontier = None
        if not (scenarios := self.frontier):
            return False
        if not self.adversary.powers.restarts:  # a failure that needs no crash of an end teaches more
            scenarios.sort(key=lambda each: not each.crashed().keys().isdisjoint((each.source, each.dest)))
        self._prepare(len(scenarios))
        self.frontier, done = [], 0
        most = max(0, int((self.budget - self.tally.cost) / self.bench.overhead) - len(scenarios))

        def extend(batch: Sequence[Scenario]) -> _Done:
            tally, timelines = self.bench.run(batch)
            if tally.failure or self.frontier is None:
                return tally, []
            return tally, [*islice(self._extensions(batch, timelines), most + 1 - len(self.frontier))]

        for batch, extensions in self._in_turns(self._batches(scenarios), extend):
            done += len(batch)
            self.progress(counted(self.level + 1, "disturbance"), done, len(scenarios))
            if self.frontier is not None:
                self.frontier += extensions
                self.frontier = self.frontier if len(self.frontier) <= most else None
            if self.tally.failure or (done < len(scenarios) and self.tally.cost > _OVERRUN * self.budget):
                self.frontier = None
                return False
        self.level += 1
        return True

    def _extensions(
        self, batch: Sequence[Scenario], timelines: Sequence[Timeline | None]
    ) -> Iterator[Scenario]:
        for scenario, timeline in zip(batch, timelines, strict=True):
            if timeline is not None:
                yield from Position(self.adversary, scenario, timeline).extensions()

    def sample(self, runs: int, budget: float) -> None:
        self._prepare(runs)
        width = max(1, min(self.bench.batch, _MOST_WALKS, runs // (2 * _STEPS)))
        share, limit = width * _STEPS, self.tally.cost + budget
        shares = (range(start, min(start + share, runs)) for start in range(0, runs, share))
        for numbers, _ in self._in_turns(shares, lambda numbers: self._walk(numbers, width, budget)):
            self.samples = numbers.stop
            self.progress("random schedules", numbers.stop, runs)
            if self.tally.failure or self.tally.cost > limit:
                return

    def _walk(self, numbers: range, width: int, budget: float) -> _Done:
        """That many runs. A new walk takes the place of each that ends."""
        fresh, walks, total = filter(None, map(self._new_walk, numbers)), list[Walk](), Tally()
        for left in range(len(numbers), 0, -width):
            walks += islice(fresh, width - len(walks))
            walks = walks[:left]
            tally, timelines = self.bench.run([walk.scenario for walk in walks])
            total += tally
            if total.failure or total.cost > budget:
                break
            walks = [
                walk
                for walk, timeline in zip(walks, timelines, strict=True)
                if timeline is not None and walk.step(Position(self.adversary, walk.scenario, timeline))
            ]
        return total, []

    def _new_walk(self, number: int) -> Walk | None:
        search, workload = self.bench.search, self.bench.plan.workload
        faults, source, dest = search.space.sample(search.options.seed, number, 0)
        if self.bench.in_company or not workload.has_sources:
            source = dest = EVERYONE
        elif source == EVERYONE or (workload.has_dests and dest == EVERYONE):
            return None  # the faults have left nobody to send to
        scenario = Scenario(faults, source, dest if workload.has_dests else EVERYONE)
        key = draw(stream(search.options.seed, Purpose.ADVERSARY), number)
        return Walk(scenario, self.adversary.powers, int(key))

    def _prepare(self, runs: int) -> None:
        events = max(1, self.cost_of_a_run - self.bench.overhead)
        self.tally.totals += self.bench.prepare(self.world, self.progress, runs * events)

    def _batches(self, scenarios: list[Scenario]) -> Iterator[list[Scenario]]:
        rest = iter(scenarios)
        for number in count():
            if not (batch := [*islice(rest, min(self.bench.batch, _FIRST_BATCH << min(2 * number, 16)))]):
                return
            yield batch

    def _in_turns(
        self, tasks: Iterator[Task], work: Callable[[Task], _Done]
    ) -> Iterator[tuple[Task, list[Scenario]]]:
        """Each task, once its result is in the tally."""
        world = self.world
        while turn := [*islice(tasks, world.size)]:
            own = work(turn[world.rank]) if world.rank < len(turn) else (Tally(), [])
            for task, (tally, extensions) in zip(turn, world.all_to_all([own] * world.size), strict=False):
                self.tally += tally
                yield task, extensions
