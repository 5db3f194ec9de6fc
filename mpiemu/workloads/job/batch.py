"""Trials of a job side by side, with the very findings that they would have one by one.

One by one, each trial starts from the job's file run afresh, and ends before the next begins. In a batch,
all are advised, then all run, and then all are judged. That comes to the same as long as nothing changes
that one trial shares with another, so all of that is watched. At the first sign of a difference, the batch
is given up and what it changed is put back.
"""

import pickle
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from mpiemu.engine.advice import Answers, ask_for_advice, encode_advice
from mpiemu.engine.program import HOOKS, Program
from mpiemu.engine.totals import Totals
from mpiemu.errors import MpiemuError
from mpiemu.model import Protocol, RunOutcome
from mpiemu.model.protocol import overrides
from mpiemu.network.faults import FaultSet
from mpiemu.workloads.job.backends import Backends, likeness
from mpiemu.workloads.job.checker import JobFindings, is_reported
from mpiemu.workloads.job.inputs import ask_for_reference, common_advice, input_names, require_room
from mpiemu.workloads.job.outcomes import Outcomes, Unbatchable, is_plain, was_missed
from mpiemu.workloads.job.reach import Reach, global_generators, restore
from mpiemu.workloads.promises import Promise
from mpiemu.workloads.trials import Trial, Trials
from mpiemu.workloads.workload import Emulator, Workload

# Advice and what a job keeps for `check` can be of any size, but the time to make them bounds it.
_SECONDS_OF_ADVISING = 0.1
_STATE_WORDS_AT_ONCE, _MESSAGE_WORDS_AT_ONCE = 1 << 21, 1 << 23
_FIRST_AT_ONCE, _WORDS_TO_LOG = 16, 16

_Finished = Iterator[tuple[Protocol, RunOutcome]]  # for each trial, its instance of the job and its outcome


@dataclass(slots=True)
class _Run:
    """A trial or its fault-free run, advised and configured."""

    trial: Trial
    program: Program
    advice: Answers
    group: Hashable  # the same for those whose handlers are configured alike
    reference: "_Run | None" = None
    outcomes: Outcomes = field(init=False)  # of all that ran beside it


class Batch:
    def __init__(
        self, workload: Workload[Any, JobFindings], emulator: Emulator, backends: Backends, reruns_file: bool
    ) -> None:
        """With `reruns_file`, each trial has its own globals to change, and may draw in `advise`."""
        self.workload, self.emulator, self.backends = workload, emulator, backends
        self.reruns_file = reruns_file
        self.planned, self.findings = emulator.program, JobFindings()
        protocol = self.planned.protocol
        self._is_configured, self._is_compared = (overrides(protocol, h) for h in ("configure", "reference"))
        self._generators = self._advised_generators = global_generators()  # at the start, and after `advise`
        self._watched = [Reach([self.planned.kind], self.planned.shape)]

    @property
    def reads_rounds(self) -> bool:
        return self._watched[0].may_read("rounds", "busy_rounds", "idle_rounds")

    def run(self, trials: Sequence[Trial]) -> int:
        """Enter the first so many trials in the findings, and return their number. 0 if it was given up."""
        try:
            return self._run(Trials.of(trials))
        except (Unbatchable, MpiemuError):  # one by one, an error is that of the first trial to have one
            for reach in reversed(self._watched):
                reach.restore()
            restore(self._generators)
            self.findings = JobFindings(Totals(compiling=self.findings.totals.compiling))
            return 0

    def _run(self, trials: Trials) -> int:
        fresh = self._fresh()
        is_advised = overrides(fresh.protocol, "advise")
        is_fitted = is_advised or self._is_configured or self._is_compared or self.reruns_file
        count, finished = (self._run_fitted if is_fitted else self._run_alike)(fresh, trials)
        promise, reports = Promise(fresh), is_reported(self.workload, fresh.protocol)
        if promise.exists or reports:
            for number, (instance, outcome) in zip(trials.numbers.tolist(), finished, strict=False):
                promise.protocol = instance
                self.findings.judge(promise, outcome, number, is_single=False)
                if reports:
                    self.findings.take_report(instance, fresh.name, outcome, number, is_single=False)
                self._require(not was_missed(outcome) and self._shared.is_unchanged())
            self._require_no_draws()
        return count

    def _run_alike(self, fresh: Program, trials: Trials) -> tuple[int, _Finished]:
        """Nothing is asked of such a job before a trial runs, so its instance need only be made after."""
        if len(trials) > (most := self._most_at_once(fresh)):
            trials = Trials.of(trials[:most])
        findings, outcomes = self._side_by_side(fresh, trials, [])
        self.findings += findings
        cases = self.workload.each_case(trials)
        return len(trials), ((fresh.instance(), outcomes.next(case)) for case in cases)

    def _run_fitted(self, fresh: Program, trials: Trials) -> tuple[int, _Finished]:
        runs, deadline = list[_Run](), perf_counter() + _SECONDS_OF_ADVISING
        for trial in trials:
            runs.append(self._advise(fresh, trial))
            if perf_counter() > deadline:
                break
        if self.reruns_file:  # so far, all has happened in the same order as it would one by one
            self._advised_generators = global_generators()
        findings = self._emulate(runs)
        if self._is_compared:
            references = [*filter(None, map(self._advise_reference, runs))]
            findings.totals += cost_of(self._emulate(references).totals)
        self.findings += findings
        return len(runs), ((run.program.protocol, self._outcome(run)) for run in runs)

    def _fresh(self) -> Program:
        """The job from its file run afresh. From here on, `_shared` is all that its trials have in common."""
        planned, before = self.planned, self._watched[0]
        self._require(before.contents is not None)
        fresh = planned.anew()
        self._shared = before if fresh.kind is planned.kind else Reach([fresh.kind], planned.shape)
        self._watched.append(self._shared)
        self._require(self._shared.contents is not None and before.is_unchanged())
        if self.reruns_file:
            self._shared.narrow_to(before)
            restore(self._generators)
        else:  # it has to come out the same each time
            prepared = [Reach(each.handlers.values(), planned.shape, HOOKS) for each in (planned, fresh)]
            self._require(self._shared.contents == before.contents)
            self._require(prepared[0].contents is not None and prepared[0].contents == prepared[1].contents)
        return fresh

    def _advise(self, parent: Program, trial: Trial, attributes: Mapping[str, Any] | None = None) -> _Run:
        shape, planned = trial.faults.shape, self.planned.shape
        program = (parent.anew if self.reruns_file else parent.again)(shape, attributes)
        advice = ask_for_advice(program, [self.workload.case(trial)])
        program.configure(common := common_advice(advice))
        self._require(self._shared.is_unchanged())
        if self.reruns_file:
            handlers = likeness(program, planned)[1] or object()
        else:
            handlers = shape is planned or _as_key(shape), self._is_configured and _as_key(common)
        return _Run(trial, program, advice, (handlers, frozenset(input_names(advice))))

    def _advise_reference(self, run: _Run) -> _Run | None:
        shape, attributes = ask_for_reference(run.program)
        self._require(self._shared.is_unchanged())
        if shape:
            run.reference = self._advise(run.program, replace(run.trial, faults=FaultSet(shape)), attributes)
        if self.reruns_file:  # what it draws would depend on the trials that were advised since its own
            self._require_no_draws()
        return run.reference

    def _outcome(self, run: _Run) -> RunOutcome:
        reference = self._outcome(run.reference) if run.reference else None
        outcome = run.outcomes.next(self.workload.case(run.trial), reference)
        if self.reruns_file:  # the handlers were another trial's, and so are the file's classes and sentinels
            self._require(all(is_plain(vars(state)) for state in outcome.states.values()))
        return outcome

    def _emulate(self, runs: Sequence[_Run]) -> JobFindings:
        groups: dict[Hashable, list[_Run]] = defaultdict(list)
        for run in runs:
            groups[run.group].append(run)
        total = JobFindings()
        for group in groups.values():
            program = group[0].program
            while group:
                part, group = group[: (most := self._most_at_once(program))], group[most:]
                trials, advice = [run.trial for run in part], [each for run in part for each in run.advice]
                findings, outcomes = self._side_by_side(program, trials, advice)
                total += findings
                for run in part:
                    run.outcomes = outcomes
        return total

    def _most_at_once(self, program: Program) -> int:
        """What a trial sends may be logged, or kept in lists. How much that is, the earlier batches tell."""
        by_states = _STATE_WORDS_AT_ONCE // require_room(program, self.emulator.world)
        if (messages := self.backends.messages_per_trial) is None:
            return max(1, min(by_states, _FIRST_AT_ONCE))
        words = max(_WORDS_TO_LOG, *(phase.message.words for phase in program.phases))
        return max(1, min(by_states, _MESSAGE_WORDS_AT_ONCE // max(1, messages * words)))

    def _side_by_side(
        self, program: Program, trials: Sequence[Trial], advice: Answers
    ) -> tuple[JobFindings, Outcomes]:
        self._require_no_draws()
        loaded = self.backends.load(self.emulator, program)
        self.findings.totals.compiling += loaded.choice.compiling  # even if the batch is given up
        # The limit of one trial, so that none passes in company that would fail alone.
        limits = self.emulator.limits.with_room_for(2 * program.state.words * program.shape.size)
        findings = self.backends.emulate(loaded, trials, advice, limits)
        totals = findings.totals
        if len(trials) > 1:
            self._require(not totals.notes)  # each trial would have a note of its own
            # The round limit skips the epilogue, also for the trials that had finished.
            self._require(not (totals.was_cut_short and "epilogue" in program.handlers))
            totals.advice_bits, totals.input_bits = _most_bits(program, advice, totals)
            if "python" in loaded.choice.backends:  # whose handlers may have written to what they share
                self._require(loaded.reach.contents is not None and loaded.reach.is_unchanged())
        self._require(self._shared.is_unchanged())
        self._require_no_draws()
        entered = replace(findings, totals=totals + replace(loaded.choice, compiling=0.0), by_replica={})
        return entered, Outcomes(findings, len(trials))

    def _require_no_draws(self) -> None:
        self._require(not any(place.differs(place.original) for place in self._advised_generators))

    @staticmethod
    def _require(condition: bool) -> None:
        if not condition:
            raise Unbatchable


def cost_of(reference: Totals) -> Totals:
    """All that a fault-free run adds to its trial's totals."""
    seconds, compiling = reference.seconds, reference.compiling
    return Totals(seconds=seconds, compiling=compiling, notes=reference.notes, fell_back=reference.fell_back)


def _most_bits(program: Program, advice: Answers, totals: Totals) -> tuple[int, int]:
    """Of advice and of input, in any one trial. A batch counts each field as wide as any trial needs it."""
    most = 0, 0
    for answer in advice:
        if most == (totals.advice_bits, totals.input_bits):
            break
        own = encode_advice(program, [answer], input_names([answer]))
        most = max(most[0], own.bits), max(most[1], own.input_bits)
    return most


def _as_key(value: object) -> Hashable:
    try:
        return pickle.dumps(value)
    except Exception:
        return object()  # which is like no other
