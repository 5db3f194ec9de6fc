"""The `rail` protocol from outside: its settings, its advice, and how its result is judged."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, Literal

import numpy as np

from mpiemu import (
    ArrayProgram,
    Case,
    InputError,
    Overlay,
    RunOutcome,
    array,
    each,
    program_factory,
    read_numbers,
)
from mpiemu.protocols.fault_free import MOST_DIRECT_STEPS, TOO_LARGE, fault_free_run
from mpiemu.protocols.mesh.subarray.embedding import Subarray
from mpiemu.protocols.rail.checking import direct_work, run_directly
from mpiemu.protocols.rail.handlers.cet import LineCount
from mpiemu.protocols.rail.handlers.emulator import Emulator
from mpiemu.protocols.rail.handlers.race import RaceStage
from mpiemu.protocols.rail.handlers.words import DISCIPLINES
from mpiemu.protocols.rail.planning.phases import StepTable, checked_design, tabulate
from mpiemu.protocols.rail.planning.planner import Candidate, Constraints, plan_candidates
from mpiemu.protocols.rail.planning.timetable import Pacing, Timetable
from mpiemu.protocols.rail.programs import PROGRAMS
from mpiemu.protocols.rail.report import report_run

_MOST_INPUTS = 100_000_000
_ROUNDING = 1e-11  # that the checker allows, as a share of the largest input and output


class Rail(Emulator):
    """Run a program for a fault-free array on a virtual subarray of a faulty one."""

    topologies = ("mesh", "torus")
    timing = "link"
    hop_limit = 1 << 30  # which lifts the round limit too: the program's phases end the run
    other_settings: Mapping[str, Any] = {}  # the program's own

    program: str = "sort"
    technique: Literal["auto", "set", "set-lockstep", "cet"] = "auto"
    subarray: Literal["auto", "straight", "bent"] = "auto"
    redistribute: bool = True
    mapping: Literal["auto", "block", "row", "near"] = "auto"
    queue: Literal["fcfs", "priority", "phase-sync"] = "priority"
    items: int = 1
    input: str | None = None

    class Advice:
        place: int = -1  # a processor's own: its virtual number, if it is a host,
        line = array(int, "ways")  # the port that follows its line each way,
        next_host: list[int]  # under wormhole timing, the host to which that leads,
        inward: list[int]  # and the routes of the words that it sends in RACE
        outward: list[int]
        inputs = array("word", None)
        sides: list[int]  # the rest is the same for all
        wraps: bool
        may_wrap: bool
        count: int
        results: int
        is_complex: bool
        discipline: int
        spans: list[int]
        gaps: list[int]
        waves: list[int]
        pauses: list[int]
        runs: list[int]
        seed: int

    def prepare(self, shape: Any) -> None:
        if not 1 <= self.items <= _MOST_INPUTS // shape.size:
            raise InputError(
                f"The setting items cannot be {self.items}. Give it 1 to {_MOST_INPUTS // shape.size:,}."
            )
        self.new_program = program_factory(self, "program", ArrayProgram, PROGRAMS)
        self.ways = shape.degree
        self.data: Any = None  # on the driver only

    def advise(self, network: Case) -> Mapping[str, Any]:
        self.require_kept_timetables(network)
        keeps_time = network.has_one_round_hops
        if self.data is None and self.input:
            self.data = read_numbers(self.input)
        constraints = Constraints(
            subarray=self.subarray,
            technique=self.technique if keeps_time else "set",
            mapping=self.mapping if self.redistribute else "none",
            queue=self.queue,
            items=self.items,
            count=None if self.data is None else len(self.data),
        )
        seed = network.seed & 0xFFFF
        self.candidates = plan_candidates(network, seed, self.new_program, constraints)
        self.chosen = chosen = self.candidates[0]
        subarray = chosen.subarray
        moving = chosen.redistribution
        pacing = chosen.predictor.pacing(chosen.technique)

        count = len(moving.design.inputs)
        if self.data is None:
            self.data = network.random_inputs(count).astype(float)
        is_complex = self.data.dtype.kind == "c"
        if is_complex and not moving.program.takes_complex:
            name = type(moving.program).__name__
            raise InputError(f"The program {name} compares its inputs, which complex numbers do not allow.")
        inputs = defaultdict(list)
        for holder, word in zip(moving.inward.senders.tolist(), self.data.tolist(), strict=True):
            inputs[holder].append(word)
        return {
            "place": each({host: place for place, host in enumerate(subarray.hosts.tolist())}),
            "line": each(subarray.line_ports),
            "next_host": each({} if keeps_time else _next_hosts(subarray)),
            "inward": each(moving.inward.orders),
            "outward": each(moving.outward.orders),
            "inputs": each(inputs, is_input=True),
            "sides": subarray.sides,
            "wraps": subarray.wraps,
            "may_wrap": self.technique != "cet",
            "count": count,
            "results": int(moving.outward.put.max(initial=0)) + 1,
            "is_complex": is_complex,
            "discipline": DISCIPLINES.index(self.queue),
            "spans": _compacted_spans(chosen, pacing),
            "seed": seed,
            **asdict(pacing),
        }

    def require_kept_timetables(self, network: Case) -> None:
        if not network.is_all_port:
            raise InputError(
                f"rail's timetables assume a word for each link and round, not {network.timing} timing."
                " Use link."
            )
        if network.loss or network.delay:
            raise InputError(
                "rail's timetables need links that neither lose nor delay. Leave out --loss and --delay."
            )
        if not network.has_one_round_hops and self.technique not in ("auto", "set"):
            raise InputError(
                f"{self.technique} follows a timetable, which {network.timing} timing does not keep."
                " Use --set technique=set."
            )

    def configure(self, common: Any) -> None:
        self.fitted = program = self.new_program()
        program.fit(common.sides, common.wraps, common.seed)
        design = checked_design(program, common.count)
        phases = tabulate(program, design, common.may_wrap)
        pacing = Pacing(common.gaps, common.waves, common.pauses, common.runs)
        self.discipline = common.discipline
        self.timetable = timetable = Timetable(
            program, design.memory, phases, pacing, DISCIPLINES[self.discipline]
        )

        self.word = complex if common.is_complex else program.word
        self.memory_words = design.memory
        self.result_words = common.results
        self.work_words = int((timetable.words + timetable.scratch)[timetable.steps > 0].max(initial=1))
        self.message_words = int(timetable.sizes.max(initial=1))

        self.setup = LineCount(program, common.spans) if any(common.spans) else None
        self.prologue = RaceStage(is_inward=True, fill=self.word(design.fill))
        self.epilogue = RaceStage(is_inward=False, fill=self.word(design.fill))

        stepped = timetable.durations.sum()
        gathered = timetable.words @ program.sides[timetable.dimension]
        routed = len(timetable.moves) // program.places * program.sides.max()
        self.effort = 1 + int(stepped + gathered + routed)

    def restart(self) -> Mapping[str, Any]:
        """After a new fault, the subarray is rebuilt and the same data loaded again."""
        return {"data": self.data}

    def reference(self) -> tuple[Any, Mapping[str, Any]]:
        """The same program and data on a fault-free array of the virtual size.

        It keeps the technique and the queues, or a timetable's padding would be blamed on the faults.
        """
        subarray = self.chosen.subarray
        changes = {
            "data": self.data,
            "redistribute": False,
            "technique": self.chosen.technique,
            "subarray": "straight",
        }
        return subarray.shape.resized(subarray.sides, subarray.wraps), changes

    def replay_overlay(self) -> Overlay:
        subarray = self.chosen.subarray
        onward = subarray.line_ports[:, ::2]
        address, dimension = np.nonzero(onward >= 0)
        links = np.column_stack([address, onward[address, dimension], dimension])
        return Overlay(subarray.hosts.tolist(), links.tolist(), subarray.sides)

    def output(self, outcome: RunOutcome) -> Any:
        """The result in logical order, from where it ended: one row for each copy."""
        moving = self.chosen.redistribution
        places = zip(moving.outward.receivers.tolist(), moving.outward.put.tolist(), strict=True)
        words = np.array([outcome.states[address].results[offset] for address, offset in places])
        count = len(moving.design.outputs)
        if count == 0:
            return words[None]
        return words.reshape(-1, count)[:, np.argsort(moving.output_index[:count])]

    def expected_output(self, outcome: RunOutcome) -> Any:
        """The program's own word for it, or a run without the emulator, or at worst the fault-free run."""
        design = self.chosen.redistribution.design
        if self.expected is not None:
            return np.ravel(self.expected)
        if self.can_run_directly():
            return run_directly(self.fitted, design, self.data, self.word)
        memories = np.array([state.memory for _, state in sorted(fault_free_run(outcome).states.items())])
        return memories.ravel()[design.outputs]

    @cached_property
    def expected(self) -> Any:
        return self.fitted.expected(np.array(self.data))

    def can_run_directly(self) -> bool:
        return direct_work(self.fitted, self.chosen.redistribution.design) <= MOST_DIRECT_STEPS

    def check(self, outcome: RunOutcome) -> bool:
        """The program ends on every host, with the output that numpy gives.

        It needs no loss or delay. Words may come in any order, and after a crash the job starts again.
        """
        hosts = self.chosen.subarray.hosts.tolist()
        if any(outcome.states[host].phase != self.timetable.phases for host in hosts):
            return False
        wanted, output = self.expected_output(outcome), self.output(outcome)
        if output.shape[1] != len(wanted):
            return False
        slack = 0.0
        if not self.fitted.is_exact:
            largest_output = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            slack = _ROUNDING * float(largest_output + np.abs(self.data).max())
        return bool(np.allclose(output, wanted, rtol=0, atol=slack, equal_nan=True))

    def report(self, outcome: RunOutcome) -> Mapping[str, Any]:
        is_judged_apart = self.can_run_directly() or self.expected is not None
        notes = [] if is_judged_apart else [TOO_LARGE.format("program")]
        return {**report_run(self.candidates, outcome, self.output(outcome)[0]), "notes": notes}


def _compacted_spans(candidate: Candidate, pacing: Pacing) -> list[int]:
    """By dimension: the longest line if CET moves hosts along it, and else 0."""
    waves = zip(candidate.predictor.phases, pacing.waves, strict=False)
    compacted = {phase.steps.dimension for phase, wave in waves if wave and isinstance(phase, StepTable)}
    return [span if dimension in compacted else 0 for dimension, span in enumerate(candidate.predictor.spans)]


def _next_hosts(subarray: Subarray) -> dict[int, list[int]]:
    hosts = subarray.hosts.reshape(subarray.sides)
    ways = [np.roll(hosts, shift, axis).ravel() for axis in range(hosts.ndim) for shift in (-1, 1)]
    return dict(zip(subarray.hosts.tolist(), np.column_stack(ways).tolist(), strict=True))
