"""The `takeover` protocol from outside: its settings, its advice, and how its result is judged."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mpiemu.analysis.inputs import seeded_inputs
from mpiemu.analysis.takeover import plan_dimension
from mpiemu.errors import InputError
from mpiemu.model import BusJob, Case, RunOutcome, each
from mpiemu.model.bus_job import NOBODY
from mpiemu.model.loading import load_class
from mpiemu.model.settings import apply_settings
from mpiemu.protocols.bus_jobs import JOBS
from mpiemu.protocols.stand_ins import OWN, WARD, Notices, StandIns, mirror


class Takeover(StandIns):
    """Run a job for a fault-free hyperbus unchanged; a stand-in does each dead processor's share."""

    topologies = ("hyperbus",)
    timing = "bus"
    hop_limit = 1 << 30  # which lifts the round limit too: the job's steps end the run
    other_settings: Mapping[str, Any] = {}  # the job's own

    job: str = "all-reduce"

    class Advice:
        dimension: int
        pace: int
        seed: int
        inputs: list[int]  # its own, and a spare copy of its mirror image's

    def prepare(self, shape: Any) -> None:
        kind, name = load_class(self.job, BusJob, JOBS, "job")
        self.shape = shape
        self.fitted = kind()
        apply_settings(self.fitted, f"takeover with the job {name}", self.other_settings, ["job"])

    def advise(self, network: Case) -> Mapping[str, Any]:
        if network.has_dead_links or network.has_timed_faults:
            raise InputError(
                "takeover allows for processors that are dead throughout. Leave out dead links and @ times."
            )
        if not network.has_plain_faults:
            raise InputError(
                "takeover needs buses that neither lose nor delay. Leave out --loss and --delay."
            )
        self.dimension = plan_dimension(network)
        self.inputs = seeded_inputs(network.seed, self.shape.size)
        mirrors = mirror(self.shape, np.arange(self.shape.size), self.dimension)
        return {
            "dimension": self.dimension,
            "pace": 1 if network.has_at_most(0) else 3,
            "seed": network.seed & 0xFFFF,
            "inputs": each(np.column_stack([self.inputs, self.inputs[mirrors]]).tolist(), is_input=True),
        }

    def configure(self, common: Any) -> None:
        self.fitted.shape = self.shape
        self.fitted.seed = common.seed
        self.pace = common.pace
        self.steps, self.memory_words = self.fitted.design()
        self.setup = Notices(self.shape.peers)
        self.effort = 1 + self.steps // self.shape.peers

    def reference(self) -> tuple[Any, Mapping[str, Any]]:
        return self.shape, {}

    def check(self, outcome: RunOutcome) -> bool:
        """The results are the fault-free ones, with no bus conflict and slowdowns of at most 2 and 3."""
        assert outcome.reference is not None
        memories = _memories(outcome)
        if memories != _memories(outcome.reference) or outcome.bus_conflicts:
            return False
        expected = self.fitted.expected(self.inputs.copy())
        if expected is not None and not np.array_equal([memory[0] for memory in memories], expected):
            return False
        slowdown = _slowdown(outcome)
        return slowdown["compute"] <= 2 and slowdown["communication"] <= 3

    def report(self, outcome: RunOutcome) -> Mapping[str, Any]:
        assert outcome.reference is not None
        name = self.shape.format_address
        stand_ins = {
            name(state.ward): name(address)
            for address, state in outcome.states.items()
            if state.ward != NOBODY
        }
        results = [memory[0] for memory in _memories(outcome)]
        slowdown = _slowdown(outcome)
        compute, communication = slowdown["compute"], slowdown["communication"]
        takeovers = ", ".join(f"{healthy} for {dead}" for dead, healthy in stand_ins.items())
        illegal = "The job is not legal: two pairs ask for one bus in a step even without faults."
        return {
            "stand_ins": stand_ins,
            "partition_dimension": self.dimension + 1,
            "slowdown": slowdown,
            "fault_free_rounds": outcome.reference.rounds,
            "output": results,
            "notes": [illegal] if outcome.reference.bus_conflicts else [],
            "summary": {
                "Output": f"{results[0]} on every processor" if len(set(results)) == 1 else results,
                "Stand-ins": takeovers or None,
                "Partition": f"dimension {self.dimension + 1}",
                "Slowdown": f"{compute:.3g} in computation, {communication:.3g} in communication",
                "Bus conflicts": outcome.bus_conflicts,
            },
        }


def _memories(outcome: RunOutcome) -> list[list[int]]:
    """Each share's final memory, from wherever it ran."""
    shares = {address: state.memory[OWN] for address, state in outcome.states.items()}
    shares |= {state.ward: state.memory[WARD] for state in outcome.states.values() if state.ward != NOBODY}
    return [shares[address].tolist() for address in sorted(shares)]


def _slowdown(outcome: RunOutcome) -> dict[str, float]:
    """The busiest processor's steps of computation, and the rounds, over those of the fault-free run."""
    assert outcome.reference is not None
    faulty = max(state.computed for state in outcome.states.values())
    fault_free = max(state.computed for state in outcome.reference.states.values())
    return {
        "compute": faulty / fault_free if fault_free else 1.0,
        "communication": outcome.rounds / outcome.reference.rounds if outcome.reference.rounds else 1.0,
    }
