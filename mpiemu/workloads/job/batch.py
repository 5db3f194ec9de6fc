"""Trials of a job side by side, with the very findings that they would have one by one.

One by one, each trial starts from the job's file run afresh. A batch runs the file once, and gives each
trial a new instance. That is the same as long as nothing else that the job can reach changes, so all of
that is watched. At the first sign of a difference, the batch is given up and what it changed is put back.
"""

import pickle
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from mpiemu.engine.advice import Answers, ask_for_advice, encode_advice
from mpiemu.engine.program import HOOKS, Program
from mpiemu.engine.totals import Totals
from mpiemu.errors import MpiemuError
from mpiemu.model import Case, RunOutcome
from mpiemu.model.misuse import running
from mpiemu.model.protocol import overrides
from mpiemu.network.faults import FaultSet
from mpiemu.workloads.job.backends import Backends
from mpiemu.workloads.job.checker import JobFindings
from mpiemu.workloads.job.inputs import common_advice, input_names, require_room
from mpiemu.workloads.job.outcomes import Unbatchable, outcomes, set_reference, was_missed
from mpiemu.workloads.job.reach import Reach, global_generators, restore
from mpiemu.workloads.promises import Promise
from mpiemu.workloads.trials import Trial
from mpiemu.workloads.workload import Emulator, Workload

# Advice and what a job keeps for `check` can be of any size, but the time to make them bounds it.
_SECONDS_OF_ADVISING = 0.1
_STATE_WORDS_AT_ONCE = 1 << 21


@dataclass(slots=True)
class _Run:
    """A trial or its fault-free run, advised and configured."""

    trial: Trial
    case: Case
    program: Program
    advice: Answers
    group: Hashable  # the same for those whose handlers are configured alike
    outcome: RunOutcome = field(init=False)


class Batch:
    def __init__(self, workload: Workload[Any, JobFindings], emulator: Emulator, backends: Backends) -> None:
        self.workload, self.emulator, self.backends = workload, emulator, backends
        self.planned, self.findings = emulator.program, JobFindings()
        protocol = self.planned.protocol
        self._is_advised, self._is_configured = (
            overrides(protocol, hook) for hook in ("advise", "configure")
        )
        self._generators = global_generators()
        self._watched = [Reach([self.planned.kind], self.planned.shape)]

    @property
    def reads_rounds(self) -> bool:
        return self._watched[0].may_read("rounds", "busy_rounds", "idle_rounds")

    def run(self, trials: Sequence[Trial]) -> int:
        """Enter the first so many trials in the findings, and return their number. 0 if it was given up."""
        try:
            return self._run(trials)
        except (Unbatchable, MpiemuError):  # one by one, an error is that of the first trial to have one
            for reach in self._watched:
                reach.restore()
            restore(self._generators)
            self.findings = JobFindings(Totals(compiling=self.findings.totals.compiling))
            return 0

    def _run(self, trials: Sequence[Trial]) -> int:
        fresh, runs = self._fresh(), list[_Run]()
        deadline = perf_counter() + _SECONDS_OF_ADVISING
        for trial in trials:
            runs.append(self._advise(fresh.again(), trial))
            if perf_counter() > deadline:
                break
        self.findings += replace(self._emulate(runs), by_replica={})
        if overrides(fresh.protocol, "reference"):
            self._run_references(runs)
        if (promise := Promise(fresh)).exists:
            for run in runs:
                promise.protocol = run.program.protocol
                self.findings.judge(promise, run.outcome, run.trial.number, is_single=False)
                self._require(not was_missed(run.outcome) and self._reach.is_unchanged())
            self._require_no_draws()
        return len(runs)

    def _fresh(self) -> Program:
        """The job from its file run afresh, which has to come out as it did before."""
        planned, before = self.planned, self._watched[0]
        self._require(before.contents is not None)
        fresh = planned.anew()
        self._reach = before if fresh.kind is planned.kind else Reach([fresh.kind], planned.shape)
        self._watched.append(self._reach)
        self._require(self._reach.contents == before.contents and before.is_unchanged())
        prepared = [Reach(each.handlers.values(), planned.shape, HOOKS).contents for each in (planned, fresh)]
        self._require(prepared[0] is not None and prepared[0] == prepared[1])
        return fresh

    def _advise(self, program: Program, trial: Trial) -> _Run:
        case = self.workload.case(trial)
        advice = ask_for_advice(program, [case]) if self._is_advised else []
        group: Hashable = frozenset(input_names(advice)) if advice else None
        if self._is_configured:
            program.configure(common := common_advice(advice))
            group = group, _as_key(common)
        self._require(self._reach.is_unchanged())
        # `check` gets a case of its own, as `advise` may have left something in this one.
        return _Run(trial, self.workload.case(trial) if advice else case, program, advice, group)

    def _run_references(self, runs: Sequence[_Run]) -> None:
        references: list[tuple[_Run, _Run]] = []
        for run in runs:
            with running(run.program.name, "reference"):
                wanted = run.program.protocol.reference()
            self._require(self._reach.is_unchanged())
            if wanted and (shape := wanted[0]):
                program = run.program.again(shape, wanted[1])
                reference = self._advise(program, replace(run.trial, faults=FaultSet(shape)))
                reference.group = reference.group, shape is self.planned.shape or _as_key(shape)
                references.append((run, reference))
        self.findings.totals += cost_of(self._emulate(reference for _, reference in references).totals)
        for run, reference in references:
            set_reference(run.outcome, reference.outcome)

    def _emulate(self, runs: Iterable[_Run]) -> JobFindings:
        """Give each run its outcome."""
        self._require_no_draws()
        groups: dict[Hashable, list[_Run]] = defaultdict(list)
        for run in runs:
            groups[run.group].append(run)
        findings = JobFindings()
        for group in groups.values():
            size = max(1, _STATE_WORDS_AT_ONCE // require_room(group[0].program, self.emulator.world))
            for start in range(0, len(group), size):
                findings += self._side_by_side(group[start : start + size])
        return findings

    def _side_by_side(self, runs: Sequence[_Run]) -> JobFindings:
        program, advice = runs[0].program, [answer for run in runs for answer in run.advice]
        loaded = self.backends.load(self.emulator, program)
        self.findings.totals.compiling += loaded.choice.compiling
        # The limit of one trial, so that none passes in company that would fail alone.
        limits = self.emulator.limits.with_room_for(2 * program.state.words * program.shape.size)
        findings = self.backends.emulate(loaded, [run.trial for run in runs], advice, limits)
        totals = findings.totals
        if len(runs) > 1:
            self._require(not totals.notes)  # each trial would have a note of its own
            self._require(
                not (totals.was_cut_short and "epilogue" in program.handlers)
            )  # which some would run
            if "python" in loaded.choice.backends:
                self._require(loaded.reach.contents is not None and loaded.reach.is_unchanged())
            totals.advice_bits, totals.input_bits = _most_bits(program, advice, totals)
        self._require(self._reach.is_unchanged())
        self._require_no_draws()
        for run, outcome in zip(runs, outcomes(findings, [run.case for run in runs]), strict=True):
            run.outcome = outcome
        findings.totals += replace(loaded.choice, compiling=0.0)
        return findings

    def _require_no_draws(self) -> None:
        self._require(not any(place.differs(place.original) for place in self._generators))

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
