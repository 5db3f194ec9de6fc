"""A job has no workload. It is judged by the state that it leaves behind."""

from itertools import chain
from types import SimpleNamespace

from mpiemu.checks.checker import Checker
from mpiemu.checks.findings import Findings
from mpiemu.model.protocol import overrides


class JobChecker(Checker):
    def finish(self) -> Findings:
        if self.promise.exists or overrides(self.machine.program.protocol, "report"):
            gathered = chain.from_iterable(self.world.gather(self.machine.final_states()))
            if states := {address: SimpleNamespace(**fields) for _, address, fields in gathered}:
                self.findings.single["states"] = states
        return self.findings
