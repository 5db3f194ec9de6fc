"""Running trials for their logs, each with advice and a set-up of its own."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from mpiemu.engine.advice import ask_for_advice
from mpiemu.engine.program import Program
from mpiemu.errors import InputError, ProtocolError
from mpiemu.model.protocol import overrides
from mpiemu.mpi.world import World
from mpiemu.runner.emulation import Emulator
from mpiemu.runner.plan import Plan
from mpiemu.tools.audit.bench import limits_for
from mpiemu.tools.audit.influence.logger import Ends, Logger, Logs, LongEnough
from mpiemu.workloads.routing.traffic import Listed
from mpiemu.workloads.trials import Trial

# Work is counted in handler calls, never in seconds, so that an audit always tries the same.
_WORK_OF_A_BATCH = 300
_SPARE_WORK = 2000  # for a run that is longer than usual; a packet may circle until its hop limit


class Runs:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.has_packets = plan.workload.has_sources
        self.is_advised = overrides(plan.program.protocol, "advise")
        is_configured = overrides(plan.program.protocol, "configure")
        self.is_fitted = (self.is_advised or is_configured) and not self.has_packets  # a job, to each trial
        self.work = 0
        self.refusal: str | None = None  # the first of each
        self.crash: str | None = None

    def logs(self, trials: Sequence[Trial], plan: Plan | None = None) -> list[Logs | None]:
        """None for a trial that the protocol refuses, or in which it crashes."""
        plan = plan or self.plan
        size = 1 if self.is_fitted else plan.batch
        batches = (trials[start : start + size] for start in range(0, len(trials), size))
        return [logs for batch in batches for logs in self._batch(plan, batch)]

    def _batch(self, plan: Plan, trials: Sequence[Trial]) -> list[Logs | None]:
        # As over trials, only a job finds its file as if it had just been run.
        program = plan.program.anew() if self.is_fitted else plan.program.again()
        advice = {}
        for place, trial in enumerate(trials):
            try:
                advice[place] = self._advice(program.again() if place else program, trial)
            except (InputError, ProtocolError) as error:
                self._note(error)
        if not advice:
            return [None] * len(trials)
        try:
            found = self._emulate(plan, program, [trials[place] for place in advice], [*advice.values()])
        except (InputError, ProtocolError) as error:
            self._note(error)
            if len(trials) == 1:
                return [None]
            return [logs for trial in trials for logs in self._batch(plan, [trial])]
        by_place = dict(zip(advice, found, strict=True))
        return [by_place.get(place) for place in range(len(trials))]

    def _advice(self, program: Program, trial: Trial) -> Mapping[str, Any]:
        if not self.is_advised:
            return {}
        self.work += program.shape.size
        return ask_for_advice(program, [self.plan.workload.case(trial)])[0]

    def _emulate(
        self, plan: Plan, program: Program, trials: list[Trial], advice: list[Mapping[str, Any]]
    ) -> list[Logs]:
        plan.workload.fit(program, advice, World())
        program.lay_out()
        is_crowd = plan is not self.plan
        logger = Logger(program, self.has_packets, is_crowd, _SPARE_WORK + 4 * plan.events * len(trials))
        try:
            with suppress(LongEnough):
                Emulator(plan, World(), backend=logger).emulate(trials, advice, limits_for(plan, program))
        finally:
            self.work += _WORK_OF_A_BATCH + logger.work
        found = [logger.logs[replica] for replica in range(len(trials))]
        for logs in found:
            for log in logs.values():
                log.cut_at = logger.cut_at
        return found

    def _note(self, error: InputError | ProtocolError) -> None:
        if isinstance(error, InputError):
            self.refusal = self.refusal or str(error)
        else:
            self.crash = self.crash or str(error)


def with_crowd(plan: Plan, packets: Sequence[Ends]) -> Plan:
    """A router's plan, with these packets in place of its own."""
    workload: Any = copy(plan.workload)
    workload.traffic = Listed(rows=np.array([(*ends, 1) for ends in sorted(packets)], np.int64))
    workload.packets = len(packets)
    workload.is_single = False  # nobody reads their paths
    return replace(plan, workload=workload, events=plan.events + len(packets) * workload.hops)
