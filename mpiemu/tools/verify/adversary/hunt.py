"""The search for a schedule that fails: level by level while that is affordable, and then by chance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, dropwhile, islice
from operator import add

from mpiemu.engine.totals import Additive, joined
from mpiemu.mpi.world import Progress, World
from mpiemu.network.hashing import Purpose, draw, stream
from mpiemu.report.result import counted
from mpiemu.runner.storage.checkpoint import Checkpoint
from mpiemu.tools.verify.adversary.bench import Bench, Tally
from mpiemu.tools.verify.adversary.moves import Adversary, Position
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.tools.verify.adversary.walk import Walk
from mpiemu.workloads.timeline import Timeline
from mpiemu.workloads.trials import EVERYONE

_OVERRUN = 1.5  # times the budget, at which a level that turns out dearer than expected is given up
_FIRST_BATCH = 16  # batches start small, as runs may be far dearer than expected
_MOST_WALKS, _STEPS = 256, 32  # side by side, and of each share of the samples


@dataclass
class _Done(Additive):
    tally: Tally = joined(add, Tally)
    extensions: list[Scenario] = joined(add, list)  # of what was run


@dataclass
class Hunt:
    """Its result is the same on any number of ranks: they take batches in turn, and these count in order."""

    adversary: Adversary
    bench: Bench
    world: World
    progress: Progress
    budget: float  # for the levels, in the bench's costs
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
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
        self.frontier = []
        most = max(0, int((self.budget - self.tally.cost) / self.bench.overhead) - len(scenarios))

        def extend(numbers: range) -> _Done:
            batch = scenarios[numbers.start : numbers.stop]
            tally, timelines = self.bench.run(batch)
            if tally.failure or self.frontier is None:
                return _Done(tally)
            return _Done(tally, [*islice(self._extensions(batch, timelines), most + 1 - len(self.frontier))])

        batches = self._batches(len(scenarios))
        for done, extensions in self._in_turns(f"level {self.level + 1}", batches, extend):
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
        for done, _ in self._in_turns("samples", shares, lambda numbers: self._walk(numbers, width, budget)):
            self.samples = done
            self.progress("random schedules", done, runs)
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
        return _Done(total)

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

    def _batches(self, total: int) -> Iterator[range]:
        rest = range(total)
        for number in count():
            if not (batch := rest[: min(self.bench.batch, _FIRST_BATCH << min(2 * number, 16))]):
                return
            yield batch
            rest = rest[len(batch) :]

    def _in_turns(
        self, doing: str, tasks: Iterator[range], work: Callable[[range], _Done]
    ) -> Iterator[tuple[int, list[Scenario]]]:
        """Each task's end and extensions, once its result is in the tally. Kept ones come as one."""
        world, bench = self.world, self.bench
        stage = f"{doing}, {'in company' if bench.in_company else 'alone'}, to round {bench.round_limit}"
        kept = self.checkpoint.recall(stage, _Done())
        if kept.done:
            self.tally += kept.found.tally
            yield kept.done, kept.found.extensions
        tasks = dropwhile(lambda task: task.start < kept.done, tasks)
        while turn := [*islice(tasks, world.size)]:
            own = work(turn[world.rank]) if world.rank < len(turn) else _Done()
            for task, done in zip(turn, world.all_to_all([own] * world.size), strict=False):
                self.checkpoint.keep(stage, task.stop, done)
                self.tally += done.tally
                yield task.stop, done.extensions
