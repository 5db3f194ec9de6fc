"""The `rail` protocol from outside: its settings, its advice, and how its result is judged."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from mpiemu.analysis.rail.phases import StepTable, checked_design, tabulate
from mpiemu.analysis.rail.planner import Wishes, plan_options
from mpiemu.analysis.rail.timetable import Pacing, Timetable
from mpiemu.analysis.subarray import Subarray
from mpiemu.errors import InputError
from mpiemu.model import ArrayProgram, Case, RunOutcome, array, each
from mpiemu.model.loading import load_class
from mpiemu.model.settings import apply_settings, setting_key, setting_types
from mpiemu.network.hashing import Purpose, below, draw, stream
from mpiemu.network.mesh import Mesh
from mpiemu.network.number_files import read_numbers
from mpiemu.protocols.rail.carry import Carry
from mpiemu.protocols.rail.emulator import DISCIPLINES, Emulator
from mpiemu.protocols.rail.line_count import LineCount
from mpiemu.protocols.rail.programs import PROGRAMS

_MOST_INPUTS = 100_000_000


class Rail(Emulator):
    """Run a program for a fault-free array on a virtual subarray of a faulty one."""

    topologies = ("mesh", "torus")
    timing = "link"
    hop_limit = 1 << 30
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
        line: list[int]  # the port that follows its line each way,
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
        self.program_class, self.program_name = load_class(self.program, ArrayProgram, PROGRAMS, "program")
        self.new_program()  # which refuses unknown settings
        self.ways = shape.degree
        self.data: Any = None  # on the driver only

    def new_program(self) -> ArrayProgram:
        program, own = self.program_class(), map(setting_key, setting_types(Rail))
        apply_settings(program, f"rail with the program {self.program_name}", self.other_settings, own)
        return program

    def advise(self, network: Case) -> Mapping[str, Any]:
        if network.timing not in ("link", "free", "wormhole"):
            raise InputError(
                f"rail's timetables assume a word for each link and round, not {network.timing}"
                " timing. Use link."
            )
        if network.loss or network.delay:
            raise InputError(
                "rail's timetables need links that neither lose nor delay. Leave out --loss and --delay."
            )
        is_wormhole = network.timing == "wormhole"
        if is_wormhole and self.technique not in ("auto", "set"):
            raise InputError(
                f"{self.technique} follows a timetable, which wormhole timing does not keep. Use"
                " --set technique=set."
            )
        data = read_numbers(self.input) if self.data is None and self.input else self.data
        mapping = self.mapping if self.redistribute else "none"
        wishes = Wishes(
            self.subarray,
            "set" if is_wormhole else self.technique,
            mapping,
            self.queue,
            self.items,
            None if data is None else len(data),
        )
        seed = network.seed & 0xFFFF
        self.options = plan_options(network, seed, self.new_program, wishes)
        chosen = self.options[0]
        subarray = chosen.subarray
        moving = chosen.redistribution
        pacing = chosen.predictor.pacing(chosen.technique)
        count = len(moving.design.inputs)
        if data is None:
            data = below(draw(stream(network.seed, Purpose.DATA), np.arange(count, dtype="u8")), 1000).astype(
                float
            )
        if data.dtype.kind == "c" and not moving.program.takes_complex:
            raise InputError(
                f"The program {self.program_name} compares its inputs, which complex numbers do not allow."
            )
        self.data, inputs = data, defaultdict(list)
        for holder, word in zip(moving.inward.senders.tolist(), data.tolist(), strict=True):
            inputs[holder].append(word)
        waves = zip(chosen.predictor.phases, pacing.waves, strict=False)
        compacted = {phase.steps.dimension for phase, wave in waves if wave and isinstance(phase, StepTable)}
        return {
            "place": each(dict(zip(subarray.hosts.tolist(), range(len(subarray.hosts)), strict=True))),
            "line": each(subarray.line_ports.tolist()),
            "next_host": each(_next_hosts(subarray) if is_wormhole else {}),
            "inward": each(moving.inward.orders),
            "outward": each(moving.outward.orders),
            "inputs": each(inputs, is_input=True),
            "sides": subarray.sides,
            "wraps": subarray.wraps,
            "may_wrap": self.technique != "cet",
            "count": count,
            "results": int(moving.outward.put.max(initial=0)) + 1,
            "is_complex": data.dtype.kind == "c",
            "discipline": DISCIPLINES.index(self.queue),
            "spans": [
                span * (dimension in compacted) for dimension, span in enumerate(chosen.predictor.spans)
            ],
            "seed": seed,
            **asdict(pacing),
        }

    def configure(self, common: Any) -> None:
        self.fitted = program = self.new_program()
        program.fit(common.sides, common.wraps, common.seed)
        design = checked_design(program, common.count)
        pacing = Pacing(common.gaps, common.waves, common.pauses, common.runs)
        phases, self.discipline = tabulate(program, design, common.may_wrap), common.discipline
        self.timetable = timetable = Timetable(
            program, design.memory, phases, pacing, DISCIPLINES[common.discipline]
        )
        self.word = complex if common.is_complex else program.word
        self.memory_words, self.result_words = design.memory, common.results
        self.work_words = int((timetable.words + timetable.scratch)[timetable.steps > 0].max(initial=1))
        self.message_words = int(timetable.sizes.max(initial=1))
        self.setup = LineCount(program, common.spans) if any(common.spans) else None
        self.prologue, self.epilogue = (
            Carry(True, self.word(design.fill)),
            Carry(False, self.word(design.fill)),
        )
        gathered = timetable.words @ program.sides[timetable.dimension]
        self.effort = 1 + int(
            timetable.durations.sum()
            + gathered
            + len(timetable.moves) // program.places * program.sides.max()
        )

    def restart(self) -> Mapping[str, Any]:
        """After a new fault, the subarray is rebuilt and the same data loaded again."""
        return {"data": self.data}

    def reference(self) -> tuple[Any, Mapping[str, Any]]:
        """The same program and data on a fault-free array of the virtual size."""
        subarray, queue = self.options[0].subarray, "priority" if self.queue == "phase-sync" else self.queue
        changes = {
            "data": self.data,
            "redistribute": False,
            "technique": "set",
            "subarray": "straight",
            "queue": queue,
        }
        return Mesh(*subarray.sides, wraps=subarray.wraps), changes

    def output(self, outcome: RunOutcome) -> Any:
        """The result in logical order, from where it ended: one row for each copy."""
        moving = self.options[0].redistribution
        places = zip(moving.outward.receivers.tolist(), moving.outward.put.tolist(), strict=True)
        words = np.array([outcome.states[address].results[offset] for address, offset in places])
        count = len(moving.design.outputs)
        return words.reshape(-1, count)[:, np.argsort(moving.output_index[:count])] if count else words[None]

    def check(self, outcome: RunOutcome) -> bool:
        """The program ends on every host, with the output that numpy gives."""
        assert outcome.reference is not None
        chosen, design = self.options[0], self.options[0].redistribution.design
        expected = self.fitted.expected(np.array(self.data))
        if expected is None:
            memories = np.array([state.memory for _, state in sorted(outcome.reference.states.items())])
            expected = memories.ravel()[design.outputs]
        wanted, output = np.ravel(expected), self.output(outcome)
        slack = (
            0
            if self.fitted.is_exact
            else 1e-11 * float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0) + np.abs(self.data).max())
        )
        has_ended = all(
            outcome.states[host].phase == self.timetable.phases for host in chosen.subarray.hosts.tolist()
        )
        return (
            has_ended
            and output.shape[1] == len(wanted)
            and bool(np.allclose(output, wanted, rtol=0, atol=slack, equal_nan=True))
        )

    def report(self, outcome: RunOutcome) -> Mapping[str, Any]:
        assert outcome.reference is not None
        chosen, fault_free = self.options[0], outcome.reference.rounds
        subarray, moving, stages = chosen.subarray, chosen.redistribution, outcome.stage_rounds
        keys: dict[str, Any] = {
            "technique": chosen.technique,
            "restarts": outcome.restarts,
            "subarray": subarray.kind,
            "virtual_shape": list(subarray.sides),
            "width_overhead": list(subarray.width_overhead),
            "dilation": list(subarray.dilation),
            "congestion": subarray.congestion,
            "fault_free_rounds": fault_free,
            "slowdown": outcome.rounds / fault_free if fault_free else 1.0,
            "retained": len(subarray.hosts) / subarray.shape.size,
            "load": int(np.bincount(moving.inward.receivers).max()),
            "mapping": moving.mapping,
            "redistribution_rounds": sum(stages.values()),
            "stage_rounds": {"in": stages.get("prologue", 0), "out": stages.get("epilogue", 0)},
            "predictions": [
                {
                    "subarray": option.subarray.kind,
                    "technique": option.technique,
                    "rounds": option.rounds,
                    "redistribution_rounds": option.moving_rounds,
                    "observed_rounds": outcome.rounds if option is chosen else None,
                }
                for option in self.options
            ],
            "output": _plain_numbers(self.output(outcome)[0]),
        }
        return {**keys, "summary": _summary(keys, outcome.rounds)}


def _next_hosts(subarray: Subarray) -> dict[int, list[int]]:
    hosts = subarray.hosts.reshape(subarray.sides)
    ways = [np.roll(hosts, shift, axis).ravel() for axis in range(hosts.ndim) for shift in (-1, 1)]
    return dict(zip(subarray.hosts.tolist(), np.column_stack(ways).tolist(), strict=True))


def _summary(keys: dict[str, Any], rounds: int) -> dict[str, Any]:
    shape, stages = "x".join(map(str, keys["virtual_shape"])), keys["stage_rounds"]
    predictions = [
        f"{each['subarray']} {each['technique']}: {each['rounds']:,} rounds"
        + (f", and {each['redistribution_rounds']:,} to move data" if each["redistribution_rounds"] else "")
        + ("" if each["observed_rounds"] is None else f" (chosen; {rounds:,} observed)")
        for each in keys["predictions"]
    ]
    moved = f"{stages['in']:,} rounds in and {stages['out']:,} out, by the {keys['mapping']} mapping"
    return {
        "Output": keys["output"],
        "Virtual array": f"{shape}, {keys['subarray']}: width overhead {max(keys['width_overhead'])},"
        f" dilation {max(keys['dilation'])}, congestion {keys['congestion']}",
        "Slowdown": f"{keys['slowdown']:.3f} by {keys['technique']} ({rounds:,} rounds against"
        f" {keys['fault_free_rounds']:,} without faults), on {keys['retained']:.1%} of the"
        f" processors at load {keys['load']}",
        **({"Restarts": keys["restarts"]} if keys["restarts"] else {}),
        "Redistribution": "off" if keys["mapping"] == "none" else moved,
        "Predicted": "\n".join(predictions),
    }


def _plain_numbers(words: Any) -> list[Any]:
    """For JSON: whole numbers as such, complex ones as [real, imaginary], and infinities as text."""
    if words.dtype.kind == "c":
        return [_plain_numbers(np.array([word.real, word.imag])) for word in words]
    return [
        str(word) if not np.isfinite(word) else int(word) if word.is_integer() and abs(word) < 2**53 else word
        for word in words.tolist()
    ]
