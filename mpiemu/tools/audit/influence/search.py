"""Looking for the furthest processor whose action a single fault changes."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import islice
from random import Random

from mpiemu.model.protocol import overrides
from mpiemu.network.distances import MAX_TABLE
from mpiemu.network.topology import Topology
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import Plan, plan_run
from mpiemu.tools.audit.cases import gives_faults, reseeded
from mpiemu.tools.audit.influence.actions import Log, first_differences
from mpiemu.tools.audit.influence.logger import WHOLE_RUN, Ends, Logs
from mpiemu.tools.audit.influence.packets import choose_packets, choose_sources
from mpiemu.tools.audit.influence.runs import Runs, with_crowd
from mpiemu.tools.audit.influence.toggles import Fault, Toggles
from mpiemu.tools.audit.influence.witness import Comparison, Difference, witness_of
from mpiemu.tools.audit.result import Influence
from mpiemu.workloads.trials import EVERYONE, Trial

_LEAST_WORK = 6000  # in handler calls
_LEAST_SERIES, _MOST_SERIES = 2, 200
_WORK_OF_A_CROWD = 200  # or that of the set-up and the advice, if it is more
_MOST_CROWD = 512
_LEADS_OF_A_DISTANCE = 3
_MOST_SURVEYED = 16  # processors
_WORK_OF_PAIRS = 6000  # enough for all of them in a 3-cube


class _Unrepeatable(Exception):
    """Two runs of one trial differ, so a difference between two trials shows nothing."""


class Search:
    def __init__(self, given: EmulationOptions, shape: Topology) -> None:
        self.shape = shape
        self.given = replace(given, traffic=None, packets=None)  # others in a crowd would blur the cause
        lone = replace(self.given, topology=self.shape)
        self.runs = Runs(plan_run(lone))
        self.is_router = self.runs.plan.workload.has_dests
        self.scouting = plan_run(replace(lone, timing="free")) if self.is_router else self.runs.plan
        source, dest = (
            EVERYONE if end is None else self.shape.address(end) for end in (given.source, given.dest)
        )
        self.ends: Ends = source, dest
        self.random = Random(given.seed % (1 << 64))
        self.toggles = 0  # that were compared
        self.has_actions = False
        self.furthest: Difference | None = None

    @property
    def radius(self) -> int:
        return self.furthest.distance if self.furthest else 0

    def run(self, work: float) -> tuple[int | None, Influence]:
        """The radius and how it was found, in about that many handler calls beyond the least."""
        try:
            self._try_all(_LEAST_WORK + work)
            if self._is_worth_a_survey():
                self._survey(_WORK_OF_PAIRS + work)
        except _Unrepeatable:
            reason = "Two runs with the same faults and seed differ. Let advise draw from network.seed."
            return None, Influence(self.toggles, reason=reason)
        return self._result()

    def _try_all(self, work: float) -> None:
        # Nothing lies further, but to find a diameter can take long.
        diameter = self.shape.diameter if self.shape.gives("diameter") else self.shape.size
        accepted = 0  # series; a protocol may refuse all that have dead links
        for number in range(_MOST_SERIES):
            before = self.toggles
            self._try_series(number)
            accepted += self.toggles > before
            has_tried_enough = accepted >= _LEAST_SERIES or number >= 2 * _LEAST_SERIES
            if self.radius >= max(diameter, 1) or (has_tried_enough and self.runs.work >= work):
                return

    def _is_worth_a_survey(self) -> bool:
        """Whether a router in a small network has a way to know of faults further off than were found."""
        if not self.is_router or self.shape.size > _MOST_SURVEYED:
            return False
        program = self.runs.plan.program
        is_told = self.runs.is_advised or len(program.phases) > 1 or overrides(program.protocol, "on_start")
        reach = self.shape.size if is_told else self.given.radius
        return max(self.radius, 1) < min(reach, self.shape.diameter)

    def _survey(self, work: float) -> None:
        """A table may mind only a few fault sets, each for one packet, and random series pass those by."""
        plan, base = self.scouting, self._base(self.given.seed)
        packets = len(choose_packets(self.shape, [], self.ends, _MOST_CROWD, self.random))
        work_of_a_set = plan.events + packets * plan.workload.hops
        most_pairs = 0 if gives_faults(self.given) else int(work / work_of_a_set)
        chooser = Toggles(self.shape, {base.source, base.dest}, self.random)
        toggles = chooser.throughout(base.faults, most_pairs)
        comparisons = [Comparison(toggle, base, self.given.seed) for toggle in toggles]
        if self._allows_a_crowd(base):
            self._compare(self._leads(comparisons, least_packets=_MOST_CROWD))
        elif EVERYONE not in self.ends:
            self.toggles += self._compare(comparisons)

    def _result(self) -> tuple[int | None, Influence]:
        runs = self.runs
        if not self.toggles:
            why = runs.refusal or runs.crash or "There is no fault to toggle."
            return None, Influence(0, reason=f"No two runs could be compared. {why}")
        if not self.has_actions:
            what = "a packet" if runs.has_packets else "a message after the set-up"
            return None, Influence(self.toggles, reason=f"No processor sent, delivered or dropped {what}.")
        witness = witness_of(self.furthest, self.given, runs.plan) if self.furthest else None
        return self.radius, Influence(self.toggles, witness)

    def _try_series(self, number: int) -> None:
        seed = reseeded(self.given, number).seed
        base = self._base(seed)
        chooser = Toggles(self.shape, {base.source, base.dest}, self.random)
        toggles = (chooser.around if gives_faults(self.given) else chooser.growing)(base.faults, number)
        if not toggles:
            return
        comparisons = [Comparison(toggle, base, seed) for toggle in toggles]
        if self._allows_a_crowd(base):
            self._compare(self._leads(comparisons))
            return
        if self.runs.has_packets:
            comparisons = self._with_a_packet(comparisons, is_far=number % 3 == 0)
        self.toggles += self._compare(comparisons)

    def _base(self, seed: int) -> Trial:
        """With the faults and the ends that the user has asked for, and no others."""
        plan = self.runs.plan
        trial = plan.workload.trial(replace(plan.faults, seed=seed), 0)
        if overrides(plan.program.protocol, "restart"):  # as on the bench
            trial = replace(trial, faults=trial.faults.at_any_time())
        if not self.runs.has_packets:
            return trial
        # Other ends will be chosen among the healthy, so `run` finds the same faults when it spares them.
        spared = tuple(end for end in self.ends if end != EVERYONE)
        return Trial(0, trial.seed, replace(trial.faults, spared=spared), *self.ends)

    def _allows_a_crowd(self, base: Trial) -> bool:
        """A crowd has no packets for the dead."""
        if not self.is_router or EVERYONE not in self.ends:
            return False
        return base.dest == EVERYONE or base.faults.at(0).is_healthy(base.dest)

    def _with_a_packet(self, comparisons: list[Comparison], is_far: bool) -> list[Comparison]:
        """The same for all, so that they have runs in common. Its source lives in as many as can be."""

        def starting_at(source: int) -> list[Comparison]:
            return [each for each in comparisons if each.toggle.dead.at(0).is_healthy(source)]

        source, dest = self.ends
        if source == EVERYONE:
            # The second fault of a series is the first to have another beside it.
            fault = comparisons[min(1, len(comparisons) - 1)].toggle.fault
            sources = choose_sources(self.shape, fault, is_far, self.random)
            source = max(sources, key=lambda address: len(starting_at(address)))
        return [each.between(source, dest) for each in starting_at(source)]

    def _leads(self, comparisons: list[Comparison], least_packets: int = 0) -> list[Comparison]:
        """A crowd shares one set-up and one advice, so it is a cheap way to find packets worth a lone run."""
        plan = self.scouting
        work = max(plan.events + self.shape.size * self.runs.is_advised, _WORK_OF_A_CROWD)
        count = min(max(int(work / plan.workload.hops), least_packets), _MOST_CROWD)
        faults = [each.toggle.fault for each in comparisons]
        if self.shape.size > MAX_TABLE and not self.shape.gives("distance"):
            count = 0  # so only the few that cross a fault, as each destination costs a breadth-first search
            self.runs.work += self.shape.size
        packets = choose_packets(self.shape, faults, self.ends, count, self.random)
        if not packets:
            return []
        crowded = [each.between(EVERYONE, EVERYONE) for each in comparisons]
        leads: list[Difference] = []
        for comparison, healthy, dead in self._logs(crowded, with_crowd(plan, packets)):
            self.toggles += 1
            for ends in sorted(healthy.keys() & dead.keys()):
                leads += self._differences(comparison.between(*ends), healthy[ends], dead[ends])
        self.random.shuffle(leads)
        leads.sort(key=lambda lead: lead.comparison.toggle.size)  # for the plainest witness
        return _most_promising(leads)

    def _compare(self, comparisons: list[Comparison]) -> int:
        """Returns how many could be made."""
        made = self._logs(comparisons)
        for comparison, healthy, dead in made:
            for difference in self._differences(comparison, healthy[WHOLE_RUN], dead[WHOLE_RUN]):
                if difference.distance > self.radius:
                    self.furthest = difference
        return len(made)

    def _logs(
        self, comparisons: list[Comparison], crowd: Plan | None = None
    ) -> list[tuple[Comparison, Logs, Logs]]:
        """Of those whose two runs the protocol accepts. A run that several have in common is made once."""
        trials = {_key(trial): trial for each in comparisons for trial in each.trials()}
        due = [*trials.values()]
        # The audit has held the advice fixed, so nothing has shown yet that it is the same each time.
        control = due[:1] if self.runs.is_advised and not crowd else []
        logs = self.runs.logs(due + control, crowd)
        if control and _differ(logs[0], logs[-1]):
            raise _Unrepeatable
        by_key = dict(zip(trials, logs, strict=False))
        found = []
        for comparison in comparisons:
            healthy, dead = (by_key[_key(trial)] for trial in comparison.trials())
            if healthy is not None and dead is not None:
                found.append((comparison, healthy, dead))
        return found

    def _differences(self, comparison: Comparison, healthy: Log, dead: Log) -> Iterator[Difference]:
        """Those that lie further than any so far."""
        fault = comparison.toggle.fault
        self.has_actions |= bool(healthy.actions or dead.actions)
        if healthy.actions == dead.actions:
            return
        for turn in first_differences(healthy, dead, fault.nodes):
            distance = fault.distance(self.shape, turn.address)
            if distance is not None and distance > self.radius:
                actions = healthy.actions.get(turn, []), dead.actions.get(turn, [])
                yield Difference(comparison, turn, distance, *actions)


def _key(trial: Trial) -> Hashable:
    """All in which the trials of one series differ."""
    return trial.faults.nodes, trial.faults.arcs, trial.source, trial.dest


def _most_promising(leads: list[Difference]) -> list[Comparison]:
    """The furthest, and the nearest too: what others in the crowd caused does not happen to a lone packet."""
    by_distance: dict[int, dict[Fault, Comparison]] = defaultdict(dict)
    for lead in leads:
        by_distance[lead.distance].setdefault(lead.comparison.toggle.fault, lead.comparison)
    distances = sorted(by_distance, reverse=True)
    chosen: list[Comparison] = []
    for distance in dict.fromkeys(distances[:2] + distances[-1:]):
        chosen += islice(by_distance[distance].values(), _LEADS_OF_A_DISTANCE)
    return chosen


def _differ(one: Logs | None, other: Logs | None) -> bool:
    if one is None or other is None:
        return one is not other
    return bool(first_differences(one[WHOLE_RUN], other[WHOLE_RUN], ()))
