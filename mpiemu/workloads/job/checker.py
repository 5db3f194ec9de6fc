"""Gathering what a job is judged by: the state that it leaves behind, and what crossed the links."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mpiemu.engine.machine import Machine
from mpiemu.engine.totals import by_key, first, joined
from mpiemu.errors import MpiemuError
from mpiemu.model import Case, Protocol, RunOutcome, Setup
from mpiemu.model.misuse import running
from mpiemu.model.protocol import overrides
from mpiemu.workloads.checker import Checker
from mpiemu.workloads.findings import Findings, Violation
from mpiemu.workloads.job.arrivals import ArrivalLog, ReplicaRounds
from mpiemu.workloads.job.busy_rounds import BusyRounds
from mpiemu.workloads.job.states import final_states
from mpiemu.workloads.means import enter
from mpiemu.workloads.promises import Promise
from mpiemu.workloads.trials import Trial
from mpiemu.workloads.workload import Workload


@dataclass
class JobFindings(Findings):
    by_replica: dict[str, Iterable[Any]] = joined(first, dict)  # the fields of RunOutcome that were gathered
    busy_rounds: int = 0  # these two of a single trial
    restarts: int = 0
    crashed_reports: dict[str, Violation] = joined(by_key, dict)  # by the name of the job

    def outcome(self, case: Case) -> RunOutcome:
        """Of a trial that ran by itself."""
        gathered = {name: value for name, (value,) in self.by_replica.items()}
        return replace(
            super().outcome(case), **gathered, busy_rounds=self.busy_rounds, restarts=self.restarts
        )

    def judge(self, promise: Promise, outcome: RunOutcome, number: int, is_single: bool) -> None:
        if promise.applies(outcome.case):
            self.promised += 1
            if (objection := promise.objection(outcome)) is not None:
                which = "the final states" if is_single else f"the final states of trial {number}"
                self.note(promise.text, Violation(1, (number,), f"{which} break it{objection}"))

    def take_report(
        self, job: Protocol, name: str, outcome: RunOutcome, number: int, is_single: bool
    ) -> None:
        """Among many trials, a report that crashes costs only its part in the means."""
        try:
            with running(name, "report"):
                report = dict(job.report(outcome))
        except MpiemuError as error:
            if is_single:
                raise
            self.crashed_reports = by_key(self.crashed_reports, {name: Violation(1, (number,), str(error))})
            return
        if is_single:
            self.report = report
        else:
            enter(self.reported, report, number)


def is_reported(workload: Workload[Any, Any], job: Protocol) -> bool:
    return (workload.is_single or workload.averages_reports) and overrides(job, "report")


class JobChecker(Checker[JobFindings]):
    def __init__(
        self,
        workload: Workload[Any, JobFindings],
        machine: Machine,
        trials: Sequence[Trial],
        reads_rounds: bool,
    ) -> None:
        """`reads_rounds` is whether the trials of a batch need to know their own."""
        super().__init__(workload, machine, trials)
        protocol, self.replicas = machine.program.protocol, machine.processors.replicas
        self.is_read = self.promise.exists or is_reported(workload, protocol)
        is_alone, counts_rounds = self.replicas == 1, reads_rounds and workload.timing.has_one_round_hops
        self.meter = self.busy = BusyRounds() if self.is_read and is_alone else None
        self.rounds = (
            ReplicaRounds(self.replicas) if self.is_read and counts_rounds and not is_alone else None
        )
        # The log grows with the messages, so a job has to ask for it.
        self.log = ArrivalLog() if self.is_read and protocol.logs_arrivals else None
        self.observers += self.rounds, self.log

    def check_agreement(self, setup: Setup) -> None:
        super().check_agreement(setup)
        if self.replicas > 1:
            agreed: list[dict[str, list[Any]]] = [{name: [] for name in setup.agrees_on} for _ in self.trials]
            for name in setup.agrees_on:
                for replica, value in sorted(self.machine.distinct_values(setup, name), reverse=True):
                    agreed[replica][name].append(value)
            self.findings.by_replica["agreed"] = agreed

    def judge(self) -> None:
        """It is the workload that asks `check`, once it has the fault-free run too."""
        if not self.is_read:
            return
        gathered = self.findings.by_replica
        gathered["states"] = states = final_states(self.machine)
        if self.replicas == 1:  # which may be spread over the ranks
            parts = self.world.gather(next(states))
            gathered["states"] = [{address: state for part in parts for address, state in part.items()}]
        if self.busy:
            self.findings.busy_rounds = self.busy.count(self.world)
        if self.rounds:
            gathered["rounds"], gathered["busy_rounds"] = self.rounds.last.tolist(), self.rounds.busy.tolist()
        if self.log:
            gathered["logged_arrivals"] = self.log.by_replica(self.world, self.replicas)
        if self.world.rank:
            gathered.clear()
