"""Trying fault sets in a fixed order, a batch at a time on each rank, until one fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from mpiemu.checks.deadlock import Channel, ChannelWatch
from mpiemu.checks.fault_space import Chosen, FaultSpace
from mpiemu.checks.promises import Promise
from mpiemu.checks.traffic import Pair, Trial
from mpiemu.engine.backend import Backend
from mpiemu.engine.program import Program
from mpiemu.engine.world import Progress, World, no_progress
from mpiemu.errors import InputError, ProtocolError
from mpiemu.experiments.emulation import Evidence, emulate
from mpiemu.experiments.job import run_job
from mpiemu.experiments.plan import Plan
from mpiemu.experiments.request import Request
from mpiemu.model import Broadcast, Routing
from mpiemu.network.fault_text import format_faults
from mpiemu.network.hashing import trial_seed

EVERYONE = -1
Attempt = tuple[Chosen, int, int]  # faults, source and destination


@dataclass(frozen=True)
class Failure:
    attempt: Attempt
    cycle: list[Channel] | None = None


@dataclass(frozen=True)
class Tried:
    fault_sets: int = 0
    skipped: int = 0  # outside the promise, or refused by the protocol
    cases: int = 0
    messages: int = 0
    failure: Failure | None = None

    def __add__(self, later: "Tried") -> "Tried":
        """Nothing after the first failure counts, so that the sum is the same on any number of ranks."""
        if self.failure:
            return self
        return Tried(
            self.fault_sets + later.fault_sets,
            self.skipped + later.skipped,
            self.cases + later.cases,
            self.messages + later.messages,
            later.failure,
        )


@dataclass
class Search:
    request: Request
    program: Program
    backend: Backend | None  # a job makes its own for each case
    plan: Plan  # for all pairs
    space: FaultSpace
    wants_cycles: bool
    channels: int | None  # if fewer than the protocol's classes, some share one

    def run(
        self, world: World, attempts: Iterator[Attempt], size: int, progress: Progress, doing: str, total: int
    ) -> Tried:
        """Batch number i goes to rank i modulo the ranks, and they compare notes after each turn."""
        tried = Tried()
        for turn in count():
            batches = [list(islice(attempts, size)) for _ in range(world.size)]
            if not batches[0] or tried.failure:
                break
            progress(doing, turn * size * world.size, total)
            tried = sum(world.all_to_all([self.attempt(batches[world.rank])] * world.size), tried)
        return tried

    def attempt(self, batch: Sequence[Attempt]) -> Tried:
        trials, groups = self._trials(batch)
        try:
            evidence, cycle = self._emulate(trials, groups)
        except (InputError, ProtocolError) as error:
            if len(batch) > 1:  # find the one that it is about
                return sum((self.attempt([each]) for each in batch), Tried())
            if isinstance(error, InputError):
                return Tried(skipped=1)
            faults = " ".join(format_faults(self.space.faults(batch[0][0]))) or "none"
            raise ProtocolError(f"{error}\nThe faults were: {faults}") from None
        failures = [(cycle[0], Failure(batch[cycle[0]], cycle[1]))] if cycle else []
        if evidence.findings.broken:
            number, *packet = min(breach.first for breach in evidence.findings.broken.values())
            failures.insert(
                0, (groups[number], Failure((batch[groups[number]][0], *_ends(trials[number], packet))))
            )
        cases = evidence.findings.sums["sent"] if isinstance(self.program.protocol, Routing) else len(trials)
        failure = min(failures, key=lambda found: found[0])[1] if failures else None
        return Tried(
            len(set(groups)), len(batch) - len(set(groups)), cases, evidence.totals.messages, failure
        )

    def _trials(self, batch: Sequence[Attempt]) -> tuple[list[Trial], list[int]]:
        """The trials, and for each its place in the batch. All have the seed that `run` would give them."""
        promise = Promise(self.program)
        seed = trial_seed(self.request.seed, 0)
        trials = list[Trial]()
        groups = list[int]()
        for place, (chosen, source, dest) in enumerate(batch):
            trial = Trial(len(trials), seed, self.space.faults(chosen), source, dest)
            if not (
                self.plan.brief.must_deliver
                or self.wants_cycles
                or not promise.exists
                or promise.applies(trial.case(self.plan.brief.timing))
            ):
                continue
            if source == EVERYONE and isinstance(self.program.protocol, Broadcast):
                sources = filter(trial.faults.at(0).is_healthy, self.plan.shape.endpoints)
                trials += [
                    replace(trial, number=trial.number + i, source=each) for i, each in enumerate(sources)
                ]
            else:
                trials.append(trial)
            groups += [place] * (len(trials) - len(groups))
        return trials, groups

    def _emulate(
        self, trials: list[Trial], groups: list[int]
    ) -> tuple[Evidence, tuple[int, list[Channel]] | None]:
        if not trials:
            return Evidence(), None
        if self.backend is None:
            return run_job(World(), self.request, self.plan, trials[0], no_progress), None
        plan = self.plan
        watch = (
            ChannelWatch(self.plan.shape, self.program.protocol.channel_classes, self.channels)
            if self.wants_cycles
            else None
        )
        if trials[0].dest != EVERYONE and plan.brief.traffic:
            plan = replace(plan, brief=replace(plan.brief, traffic=Pair()), dense=False)
        evidence = emulate(World(), self.backend, plan, trials, observer=watch)
        return evidence, watch.first_cycle(np.array(groups)) if watch else None


def _ends(trial: Trial, packet: list[int]) -> tuple[int, int]:
    """The source and destination of a breach, which names a packet by its source and index."""
    if trial.source != EVERYONE or len(packet) != 2:
        return trial.source, trial.dest
    healthy = filter(trial.faults.at(0).is_healthy, trial.faults.shape.endpoints)
    return packet[0], next(islice((end for end in healthy if end != packet[0]), packet[1], None))
