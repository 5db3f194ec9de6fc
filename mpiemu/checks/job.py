"""Judging a protocol without a workload, by the state that it leaves behind."""

from itertools import chain
from types import SimpleNamespace
from typing import Any

from mpiemu.checks.checker import Checker
from mpiemu.checks.findings import Findings
from mpiemu.model import JobOutcome


class JobChecker(Checker):
    def finish(self) -> Findings:
        if not self.promise.exists:
            return self.findings
        for case, states in enumerate(self.gather_states()):
            if self.promise.applies(self.cases[case]):
                self.findings.sums["promised"] += 1
                if not self.promise.holds(JobOutcome(self.cases[case], states)):
                    self._breach(self.promise.text, 1, case, "the final states break it")
        return self.findings

    def gather_states(self) -> list[dict[int, Any]]:
        """On the driver, for each case, the final state of each healthy processor."""
        gathered = self.world.gather(self.machine.final_states())
        states: list[dict[int, Any]] = [{} for _ in self.trials if gathered]
        for case, address, fields in chain.from_iterable(gathered):
            states[case][address] = SimpleNamespace(**fields)
        return states
