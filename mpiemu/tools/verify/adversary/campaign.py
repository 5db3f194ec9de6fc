"""All that the adversary tries on one protocol, and whether that earns a pass."""

from collections.abc import Iterator
from dataclasses import asdict
from math import inf

from mpiemu.model.protocol import overrides, phases_of
from mpiemu.mpi.world import Progress, World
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
_NOUNS = {
    Effect.CRASH: "a crash during the run",
    Effect.RESTART: "a restart",
    Effect.LOSS: "a lost message",
    Effect.DELAY: "a late message",
    Effect.ORDER: "arrivals out of order",
}


class Campaign:
    """Every rank has one, and they agree."""

    def __init__(self, search: Search, world: World, progress: Progress) -> None:
        self.search, self.options, program = search, search.options, search.plan.program
        self.powers = Powers(**{name: vars(self.options)[name] for name in Powers.__dataclass_fields__})
        hooks = ["on_port_change", "restart", *(["on_start"] if self.powers.restarts else [])]
        is_noticed = self.options.detect_after or any(overrides(program.protocol, hook) for hook in hooks)
        adversary = Adversary(self.powers, search.space.listed, bool(is_noticed))
        benches = [Bench(search, in_company=False)]
        # Packets can affect one another only through state, queues or chance.
        self._has_company = bool(search.plan.workload.options_for_every_case)
        if self._has_company and (search.plan.timing.has_queues or Reading(program).is_adaptive):
            benches.append(Bench(search, in_company=True))
        budget = BUDGET * (_EXHAUSTIVE if self.options.exhaustive else 1)
        self.hunts = [
            Hunt(adversary, bench, world, progress, budget / 3 if bench.in_company else budget)
            for bench in benches
        ]

    @property
    def tally(self) -> Tally:
        return sum((hunt.tally for hunt in self.hunts), Tally())

    @property
    def winner(self) -> Hunt | None:
        """The hunt that has found a failure."""
        return next((hunt for hunt in self.hunts if hunt.tally.failure), None)

    def run(self) -> None:
        if not self.options.samples:
            for hunt in self.hunts:
                hunt.start(self._roots(hunt.bench))
            while any([hunt.advance() for hunt in self.hunts if not self.winner]):  # noqa: C419
                pass
        for hunt in self.hunts:
            if hunt.frontier is None and not (self.winner or self.options.exhaustive):
                self._sample(hunt)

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
        levels = [hunt.level for hunt in unfinished] or [max(hunt.level for hunt in self.hunts)]
        is_sampled = any(hunt.samples for hunt in self.hunts)
        return Coverage(
            **asdict(self.powers),
            schedules=tally.schedules,
            skipped=tally.skipped,
            promised=tally.promised if overrides(self.search.plan.program.protocol, "check") else None,
            all_up_to=max(0, min(levels)),
            sampled=is_sampled,
            exhaustive=not (is_sampled or tally.skipped or tally.is_cut or (unfinished and not self.winner)),
        )

    def doubt(self) -> Doubt | None:
        """A pass needs a case with each kind of disturbance that was asked for, and that could occur."""
        tally, name = self.tally, self.search.plan.program.name
        if self.options.exhaustive and any(hunt.frontier is None for hunt in self.hunts):
            level = counted(self.coverage().all_up_to + 1, "disturbance")
            return Doubt(
                f"The schedules with {level} are too many to try them all.",
                "Leave out --exhaustive, or use a smaller network, lower bounds, or --from and --to.",
            )
        lacking = [each for each in self.powers.effects() if each in tally.possible - tally.tried]
        if not lacking:
            return None
        what = f"No case with {' or '.join(_NOUNS[each] for each in lacking)} was tried"
        if tally.refusal:
            return Doubt(f"{what}. {name} refused one with: {tally.refusal}", "Ask for what it accepts.")
        if tally.skipped:
            return Doubt(
                f"{what}: {name}'s assumes returned False for {counted(tally.skipped, 'schedule')}.",
                "Check assumes, or ask for what it allows. For routing and broadcasts, --promise delivery"
                " tries every schedule.",
            )
        return Doubt(f"{what}, as the schedules that were drawn had none.", "Use more --samples.")

    def limits(self) -> Iterator[str]:
        """What a reader might take a pass to cover, though it does not."""
        tally, program = self.tally, self.search.plan.program
        impossible = set(self.powers.effects()) - tally.possible
        if tally.runs and impossible - {Effect.ORDER}:
            yield f"{program.name} sent no message, so none was lost or late."
        elif tally.runs and impossible:
            yield "No processor ever got two messages in one round, so there was no order to change."
        if self._has_company and len(self.hunts) == 1:
            yield f"{program.name} keeps no state and has no queues, so each packet was disturbed alone."
        if stages := [name for name in phases_of(program.protocol) if name]:
            yield f"The adversary leaves the {' and the '.join(stages)} alone."
        if tally.is_cut:
            yield "Some runs went on and on, and only their first rounds were disturbed."
