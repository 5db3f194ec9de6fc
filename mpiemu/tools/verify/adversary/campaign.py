"""All that the adversary tries on one protocol, and whether that earns a pass."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from math import inf

from mpiemu.engine.totals import Totals
from mpiemu.formats.options import MOST
from mpiemu.model.protocol import overrides, phases_of
from mpiemu.mpi.world import Progress, World
from mpiemu.network.faults import NEVER
from mpiemu.network.schedule import Effect
from mpiemu.report.result import counted
from mpiemu.report.verdict import Doubt
from mpiemu.tools.verify.adversary.bench import Bench, Tally
from mpiemu.tools.verify.adversary.hunt import Hunt
from mpiemu.tools.verify.adversary.moves import Adversary, Powers
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.tools.verify.reading import Reading
from mpiemu.tools.verify.result import Coverage
from mpiemu.tools.verify.search import Search
from mpiemu.workloads.trials import EVERYONE

BUDGET = 1.5e7  # in the bench's costs: about half a minute
_SHARE_OF_SAMPLES, _DEFAULT_SAMPLES, _LEAST_SAMPLES = 0.3, 20_000, 32
_EXHAUSTIVE = 30  # times the budget, beyond which the schedules of a level would fill the memory
_LEAST_ROUNDS, _TIMES_AS_LONG = 1000, 64
_MOST_IN_COMPANY = 1 << 16  # pairs
_NOUNS = {
    Effect.CRASH: "a crash during the run",
    Effect.RESTART: "a restart",
    Effect.LOSS: "a lost message",
    Effect.DELAY: "a late message",
    Effect.ORDER: "arrivals out of order",
}


class Campaign:
    """Every rank has one, and they agree."""

    def __init__(self, search: Search) -> None:
        self.search, self.options, self.hunts = search, search.options, list[Hunt]()
        self.powers = Powers(**{name: vars(self.options)[name] for name in Powers.__dataclass_fields__})

    @property
    def tally(self) -> Tally:
        return sum((hunt.tally for hunt in self.hunts), Tally())

    @property
    def winner(self) -> Hunt | None:
        """The hunt that has found a failure."""
        return next((hunt for hunt in self.hunts if hunt.tally.failure), None)

    @property
    def _outlasts_the_adversary(self) -> bool:
        """Whether a run had rounds that were too near the limit to be disturbed."""
        tally = self.tally
        return tally.totals.was_cut_short or any(
            tally.last_round >= each.adversary.horizon for each in self.hunts
        )

    def run(self, world: World, progress: Progress, undisturbed: Totals) -> None:
        """After the search among lasting faults, which has those totals."""
        if undisturbed.was_cut_short and self.options.round_limit is None:
            return
        limit = self.options.round_limit
        if limit is None:
            limit = self._round_limit(world, progress, undisturbed.rounds)
        adversary = self._adversary(limit // 2)  # a run that is judged at the limit has had time to settle
        budget = BUDGET * (_EXHAUSTIVE if self.options.exhaustive else 1)
        self.hunts.append(Hunt(adversary, Bench(self.search, False, limit), world, progress, budget))
        if self._needs_company():
            self.hunts.append(Hunt(adversary, Bench(self.search, True, limit), world, progress, budget / 3))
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
        changes = [
            each for outage in self.search.space.listed.outages for each in outage[2:] if each != NEVER
        ]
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
            hunt.sample(
                int(min(_DEFAULT_SAMPLES, max(_LEAST_SAMPLES, budget / hunt.cost_of_a_run))), 2 * budget
            )

    def coverage(self) -> Coverage:
        tally, unfinished = self.tally, [hunt for hunt in self.hunts if hunt.frontier != []]
        levels = [hunt.level for hunt in unfinished] or [max((hunt.level for hunt in self.hunts), default=0)]
        is_sampled = any(hunt.samples for hunt in self.hunts)
        has_gaps = is_sampled or tally.skipped or tally.is_cut or self._outlasts_the_adversary
        return Coverage(
            **asdict(self.powers),
            schedules=tally.schedules,
            skipped=tally.skipped,
            promised=tally.promised if overrides(self.search.plan.program.protocol, "check") else None,
            all_up_to=max(0, min(levels)),
            sampled=is_sampled,
            exhaustive=bool(self.hunts) and not (has_gaps or (unfinished and not self.winner)),
        )

    def doubt(self) -> Doubt | None:
        """A pass needs a case with each kind of disturbance that was asked for, and that could occur."""
        tally, name = self.tally, self.search.plan.program.name
        if not self.hunts:
            return Doubt(
                f"{name} was still busy at the round limit, so no schedule was tried.",
                "Say when it is to be judged, such as with --round-limit 100.",
            )
        if self.options.exhaustive and any(hunt.frontier is None for hunt in self.hunts):
            level = counted(self.coverage().all_up_to + 1, "disturbance")
            return Doubt(
                f"The schedules with {level} are too many to try them all.",
                "Leave out --exhaustive, or use a smaller network, lower bounds, or --from and --to.",
            )
        is_about_messages = self.powers.losses or self.powers.delay or self.powers.reorder
        if is_about_messages and tally.runs and not tally.has_messages:
            return Doubt(
                f"{name} sent no message in its own phase, so there was none to disturb.",
                "Use a case in which it does. What it sends in a set-up is never disturbed.",
            )
        lacking = [each for each in self.powers.effects() if each not in tally.tried]
        if not tally.has_crowds:  # then the usual order is the only one
            lacking = [each for each in lacking if each is not Effect.ORDER]
        if not lacking:
            return None
        what = f"No case with {' or '.join(_NOUNS[each] for each in lacking)} was tried"
        if tally.refusal:
            return Doubt(f"{what}. {name} refused one with: {tally.refusal}", "Ask for what it accepts.")
        if tally.skipped:
            others = (
                " --promise delivery tries every schedule." if self.search.plan.workload.has_sources else ""
            )
            return Doubt(
                f"{what}: {name}'s assumes returned False for {counted(tally.skipped, 'schedule')}.",
                "Ask for what it allows, or widen assumes, in which has_plain_faults and has_at_most rule out"
                f" crashes, loss and delay.{others}",
            )
        if self._outlasts_the_adversary and not self.options.samples:
            return Doubt(f"{what}, as the runs end too soon.", "Give a larger --round-limit.")
        return Doubt(f"{what}, as the schedules that were drawn had none.", "Use more --samples.")

    def limits(self) -> Iterator[str]:
        """What a reader might take a pass to cover, though it does not."""
        if not self.hunts:
            return
        tally, program, first = self.tally, self.search.plan.program, self.hunts[0]
        if self.powers.reorder and tally.has_messages and not tally.has_crowds:
            yield "No processor ever got two messages in one round, so there was no order to change."
        yield from self._on_company()
        if stages := [name for name in phases_of(program.protocol) if name]:
            yield f"The adversary leaves the {' and the '.join(stages)} alone."
        if self._outlasts_the_adversary:
            yield (
                f"Runs are judged by round {first.bench.round_limit:,}, which --round-limit changes. So that"
                f" they can settle, nothing was disturbed after round {first.adversary.horizon:,}."
            )
        if self.powers.crashes and program.shape.fallible.start:
            yield "Only switches crashed, and no endpoint. --faults-on all adds those."
        if tally.is_cut:
            yield "Some runs were so long that only their first rounds were disturbed."

    def _on_company(self) -> Iterator[str]:
        alone, *in_company = self.hunts
        if not in_company and self.search.plan.workload.options_for_every_case:
            yield "Each packet was disturbed by itself, with no other traffic."
        elif in_company and alone.frontier == [] and in_company[0].frontier != []:
            yield "For each packet by itself, the search was complete. It was not for all pairs in company."
