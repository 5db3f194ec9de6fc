"""Running scenarios side by side, and adding up what came of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import add, or_
from typing import Any

from mpiemu.engine.totals import Additive, Totals, first, joined
from mpiemu.errors import InputError, ProtocolError
from mpiemu.formats.fault_text import format_faults
from mpiemu.formats.schedule_text import format_schedule
from mpiemu.model.protocol import overrides
from mpiemu.mpi.world import Progress, World
from mpiemu.network.faults import FaultSet
from mpiemu.network.hashing import trial_seed
from mpiemu.network.schedule import Effect
from mpiemu.runner.emulation import Emulator
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import Plan, make_plan
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.tools.verify.search import Search
from mpiemu.workloads.promises import Promise
from mpiemu.workloads.timeline import Timeline
from mpiemu.workloads.trials import EVERYONE, Trial

# What a run costs besides its messages, each of which is 1. Neither the backend nor the clock has a say in
# it, so that the search goes equally far everywhere.
_COST_OF_A_RUN, _COST_OF_ADVICE, _COST_OF_FITTING = 100, 300, 10_000
_MOST_AT_ONCE, _EVENTS_AT_ONCE, _LEAST_TIMELINE = 1024, 1 << 22, 4096


@dataclass
class Tally(Additive):
    schedules: int = 0  # runs with a disturbance
    promised: int = 0  # those to which the protocol's own promise applied
    skipped: int = 0  # schedules outside the promise, or refused by the protocol
    runs: int = 0
    cost: int = 0
    totals: Totals = joined(add, Totals)
    tried: frozenset[Effect] = joined(or_, frozenset)
    has_messages: bool = joined(or_, bool)
    has_crowds: bool = joined(or_, bool)  # whether a processor got several in one round; only with --reorder
    last_round: int = joined(max)  # of any run
    is_cut: bool = joined(or_, bool)  # whether a run was too long to disturb all of it
    refusal: str | None = joined(first, type(None))
    failure: Scenario | None = joined(first, type(None))


class Bench:
    """For each case by itself, or for all pairs in company."""

    def __init__(self, search: Search, in_company: bool, round_limit: int | None) -> None:
        self.search, self.in_company, self.round_limit = search, in_company, round_limit
        self._options = search.options_for_every_case if in_company else search.run_options
        self.plan = self._new_plan()
        protocol = self.plan.program.protocol
        is_fitted = any(overrides(protocol, hook) for hook in ("configure", "restart", "reference"))
        self.overhead = _COST_OF_A_RUN + (
            _COST_OF_FITTING if is_fitted else _COST_OF_ADVICE if overrides(protocol, "advise") else 0
        )
        self.batch = max(1, min(self.plan.batch, _MOST_AT_ONCE, _EVENTS_AT_ONCE // self.plan.timeline_length))

    def _new_plan(self) -> Plan:
        options = replace(self._options, round_limit=self.round_limit)
        plan = make_plan(options, self.search.plan.program, self.search.plan.faults, is_search=True)
        return replace(plan, timeline_length=max(_LEAST_TIMELINE, int(32 * plan.events)))

    def prepare(self, world: World, progress: Progress, events: float) -> Totals:
        """On all ranks, for about that many handler calls. A search that has grown large gets compiled."""
        emulator = Emulator(replace(self._new_plan(), events=events), world, progress)
        preparation: Totals = emulator.plan.workload.prepare(emulator, events)
        self._emulator = emulator.alone()
        return preparation

    def run(self, scenarios: Sequence[Scenario]) -> tuple[Tally, list[Timeline | None]]:
        """A scenario that is skipped has no timeline."""
        try:
            return self._run(scenarios)
        except (InputError, ProtocolError) as error:
            if len(scenarios) > 1:  # find the one that it is about
                tally, timelines = self.run(scenarios[: len(scenarios) // 2])
                if tally.failure:
                    return tally, timelines
                later, more = self.run(scenarios[len(scenarios) // 2 :])
                return tally + later, timelines + more
            if isinstance(error, InputError):
                return Tally(skipped=bool(scenarios[0].disturbances), refusal=str(error)), [None]
            command = self.search.command("run", self.options_for(scenarios[0]))
            raise ProtocolError(f"{error}\nTo replay it:\n{command}") from None

    def _run(self, scenarios: Sequence[Scenario]) -> tuple[Tally, list[Timeline | None]]:
        workload, promise = self._emulator.plan.workload, Promise(self.plan.program)
        tally, trials, tried = Tally(), list[Trial](), set[Effect]()
        seed = trial_seed(self.search.options.seed, 0)  # as `run` has it
        for number, each in enumerate(scenarios):
            trial = Trial(number, seed, each.fault_set(self.search.space), each.source, each.dest)
            applies, is_disturbed = (
                promise.exists and promise.applies(workload.case(trial)),
                bool(each.disturbances),
            )
            if applies or self.search.tries_all:
                trials.append(trial)
                tried |= each.effects()
                tally.schedules += is_disturbed
                tally.promised += is_disturbed and applies
            else:
                tally.skipped += is_disturbed
        findings = self._emulator.run(trials) if trials else workload.finds()
        totals, timelines = findings.totals, findings.timelines
        events = max(totals.messages, sum(map(len, timelines.values())) // 2)  # a message is in it twice
        failed = min((violation.first[0] for violation in findings.violations.values()), default=None)
        tally = replace(
            tally,
            runs=len(trials),
            cost=len(trials) * self.overhead + events + totals.setup_messages,
            totals=replace(totals, followed=frozenset()),
            tried=frozenset(tried),
            has_messages=any(timeline.due for timeline in timelines.values()),
            has_crowds=self.search.options.reorder and any(each.crowds for each in timelines.values()),
            last_round=max((timeline.last_round for timeline in timelines.values()), default=0),
            is_cut=any(timeline.is_cut for timeline in timelines.values()),
            failure=None if failed is None else scenarios[failed],
        )
        return tally, [timelines.get(number) for number in range(len(scenarios))]

    def options_for(self, scenario: Scenario, faults: FaultSet | None = None) -> EmulationOptions:
        """With which `run` does the same."""
        faults, shape = faults or scenario.fault_set(self.search.space), self.plan.shape
        ends = {"source": scenario.source, "dest": scenario.dest}
        changes: dict[str, Any] = {
            key: shape.format_address(end) for key, end in ends.items() if end != EVERYONE
        }
        changes["schedule"] = format_schedule(shape, faults.conditions.schedule)
        return replace(self._options, faults=[*format_faults(faults)], faults_file=None, **changes)
