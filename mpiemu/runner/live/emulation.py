"""Lending the live ranks to a workload. Every rank has the whole workload, and acts as its driver."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mpiemu.engine.advice import Answers, ask_for_advice
from mpiemu.engine.backend import Backend, Limits
from mpiemu.engine.machine import Machine
from mpiemu.engine.program import Program
from mpiemu.engine.share import Share
from mpiemu.engine.totals import Totals
from mpiemu.errors import InputError
from mpiemu.model.protocol import overrides
from mpiemu.runner.emulation import Emulator
from mpiemu.runner.live.machine import LiveMachine
from mpiemu.runner.live.session import Session, StartAgain
from mpiemu.workloads.trials import Trial


@dataclass
class LiveEmulator(Emulator):
    session: Session = field(kw_only=True)

    def unrecorded(self) -> Emulator:
        """For a job's fault-free run, which the ranks that are left could not hold."""
        return Emulator(self.plan, self.world)

    def load(self, program: Program, events: float | None = None) -> Totals:
        load = super().load
        if self.plan.backend == "compiled":  # the leader first, so that the others find the code in the cache
            self.session.survivors.once(lambda: load(program, events), is_slow=True)
        return load(program, events)

    def emulate(
        self, trials: Sequence[Trial], advice: Answers | None = None, limits: Limits | None = None
    ) -> Any:
        findings = super().emulate(trials, advice, limits)
        if (outages := findings.totals.outages) and not overrides(self.program.protocol, "restart"):
            try:
                ask_for_advice(
                    self.program.anew(), [self.plan.workload.case(trials[0].with_outages(outages))]
                )
            except InputError:
                raise StartAgain(f"in mid-run, where {self.program.name} takes no faults") from None
        return findings

    def _machine(self, backend: Backend, share: Share, limits: Limits) -> Machine:
        return LiveMachine(
            self.session, backend, share, self.plan.timing, limits, self.plan.workload.reads_states
        )
