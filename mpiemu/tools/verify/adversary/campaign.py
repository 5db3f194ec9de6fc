"""All that the adversary tries: each packet alone and in company, by levels and by chance."""

from collections.abc import Iterator
from itertools import islice
from math import inf

from mpiemu.engine.totals import Totals
from mpiemu.formats.options import MOST
from mpiemu.model.protocol import overrides
from mpiemu.mpi.world import Progress, World
from mpiemu.network.faults import NEVER
from mpiemu.runner.storage.checkpoint import Checkpoint
from mpiemu.tools.verify.adversary.bench import Bench, Tally
from mpiemu.tools.verify.adversary.hunt import Hunt
from mpiemu.tools.verify.adversary.moves import Adversary, Powers
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.tools.verify.reading import Reading
from mpiemu.tools.verify.search import Search
from mpiemu.workloads.trials import EVERYONE

BUDGET = 1.5e7  # in the bench's costs: about half a minute
_SHARE_OF_SAMPLES, _DEFAULT_SAMPLES, _LEAST_SAMPLES = 0.3, 20_000, 32
_EXHAUSTIVE = 30  # times the budget, beyond which the schedules of a level would fill the memory
_LEAST_ROUNDS, _TIMES_AS_LONG = 1000, 64
_MOST_IN_COMPANY = 1 << 16  # pairs


class Campaign:
    """Every rank has one, and they agree."""

    def __init__(self, search: Search, checkpoint: Checkpoint) -> None:
        self.search, self.options, self.checkpoint = search, search.options, checkpoint
        self.hunts = list[Hunt]()
        self.powers = Powers(**{name: vars(self.options)[name] for name in Powers.__dataclass_fields__})

    @property
    def tally(self) -> Tally:
        return sum((hunt.tally for hunt in self.hunts), Tally())

    @property
    def winner(self) -> Hunt | None:
        """The hunt that has found a failure."""
        return next((hunt for hunt in self.hunts if hunt.tally.failure), None)

    def run(self, world: World, progress: Progress, undisturbed: Totals) -> None:
        """After the search among lasting faults, which has those totals."""
        if undisturbed.was_cut_short and self.options.round_limit is None:
            return
        limit = self.options.round_limit
        if limit is None:
            limit = self._round_limit(world, progress, undisturbed.rounds)
        adversary = self._adversary(limit // 2)  # a run that is judged at the limit has had time to settle
        budget = BUDGET * (_EXHAUSTIVE if self.options.exhaustive else 1)
        for in_company in (False, True) if self._needs_company() else (False,):
            bench, own = Bench(self.search, in_company, limit), budget / 3 if in_company else budget
            self.hunts.append(Hunt(adversary, bench, world, progress, own, self.checkpoint))
        if not self.options.samples:
            self._try_levels()
        for hunt in self.hunts:
            if hunt.frontier is None and not (self.winner or self.options.exhaustive):
                self._sample(hunt)

    def _round_limit(self, world: World, progress: Progress, last_arrival: int) -> int:
        """Far beyond an undisturbed run. The usual limit would make each endless retry cost minutes."""
        bench = Bench(self.search, False, None)
        bench.prepare(world, progress, 1)
        _, timelines = bench.run([*islice(self._roots(bench), 1)])
        last = max([last_arrival, *(each.last_round for each in timelines if each)])
        last += self.options.detect_after + self.powers.delay
        outages = self.search.space.listed.outages
        changes = {round_ for outage in outages for round_ in (outage.start, outage.end)} - {NEVER}
        patience = _LEAST_ROUNDS + _TIMES_AS_LONG * last + last_arrival * self.powers.delay
        return min(patience + max(changes, default=0), self.search.plan.limits.rounds, MOST)

    def _adversary(self, horizon: int) -> Adversary:
        protocol = self.search.plan.program.protocol
        hooks = ["on_port_change", "restart", *(["on_start"] if self.powers.restarts else [])]
        is_noticed = self.options.detect_after > 0 or any(overrides(protocol, hook) for hook in hooks)
        return Adversary(self.powers, self.search.space.listed, is_noticed, horizon)

    def _needs_company(self) -> bool:
        """Packets can affect one another only through state, queues or chance."""
        plan = self.search.plan
        if not plan.workload.options_for_every_case or plan.workload.count_ends() > _MOST_IN_COMPANY:
            return False
        return plan.timing.has_queues or Reading(plan.program).is_adaptive

    def _try_levels(self) -> None:
        """The hunts keep abreast, so that the fewest disturbances come first."""
        space = self.search.space
        for hunt in self.hunts:
            cases = 1 if hunt.bench.in_company else self.search.plan.workload.count_ends()
            # The counts are upper bounds, which may be several times too large.
            if all(space.count(size) * cases <= 8 * hunt.room for size in space.sizes):
                hunt.frontier = [*islice(self._roots(hunt.bench), hunt.room + 1)]
        going = self.hunts
        while going:
            going = [hunt for hunt in going if not self.winner and hunt.advance()]

    def _roots(self, bench: Bench) -> Iterator[Scenario]:
        space, workload = self.search.space, self.search.plan.workload
        for chosen in (chosen for size in space.sizes for chosen in space.every(size)):
            ends = [(EVERYONE, EVERYONE)] if bench.in_company else workload.ends(space.faults(chosen))
            yield from (Scenario(chosen, *each) for each in ends)

    def _sample(self, hunt: Hunt) -> None:
        if samples := self.options.samples:
            hunt.sample(max(1, samples // 8) if hunt.bench.in_company else samples, inf)
        else:
            budget = _SHARE_OF_SAMPLES * hunt.budget
            affordable = int(budget / hunt.cost_of_a_run)
            hunt.sample(min(_DEFAULT_SAMPLES, max(_LEAST_SAMPLES, affordable)), 2 * budget)
