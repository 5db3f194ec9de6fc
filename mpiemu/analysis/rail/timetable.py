"""The tables that every processor follows. They derive from the program and the common advice alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mpiemu.analysis.rail.phases import Phase, RouteTable, StepTable
from mpiemu.model import ArrayProgram, Gather
from mpiemu.network.topology import Ints

STEPS, GATHER, ROUTE = range(3)
WAY_BITS = 5  # a route's legs are packed into one number, the next one lowest


@dataclass(frozen=True)
class Pacing:
    """The common advice that says how a subarray's phases are timed."""

    gaps: Sequence[int] = ()  # for lock-step: by dimension and position, the most hops to the next host
    waves: Sequence[int] = ()  # by phase: the rounds that CET gives one word to move, or 0
    pauses: Sequence[int] = ()  # by phase: the rounds that a timetable gives a transport
    runs: Sequence[int] = field(default=())  # for phase-sync: when each straight run of each route starts


def step_durations(table: StepTable, program: ArrayProgram, gaps: Sequence[int], wave: int) -> Ints:
    """In lock-step, a step lasts until its slowest message is in. Otherwise it keeps the fault-free pace."""
    if wave or not len(gaps):
        return table.paces
    first = int(program.sides[: table.steps.dimension].sum())
    up = np.array(gaps[first : first + table.sizes.shape[1]])
    arrivals = (table.sizes + np.stack([up, np.roll(up, 1)], axis=1) - 1) * (table.sizes > 0)
    return np.asarray(arrivals.max(axis=(1, 2), initial=1))


def run_numbers(route: RouteTable) -> tuple[Ints, int]:
    """Each word's first straight run, and how many there are. Words that leave together share theirs."""
    times, group = np.unique(route.schedule, return_inverse=True)
    return group * route.legs.shape[1], len(times) * route.legs.shape[1]


class Timetable:
    """Flat arrays, so that it compiles. Most are indexed by phase."""

    def __init__(
        self, program: ArrayProgram, memory: int, phases: Sequence[Phase], pacing: Pacing, queue: str
    ) -> None:
        self.phases = count = len(phases)
        self.kind, self.dimension, self.words, self.scratch, self.steps = np.zeros((5, count), np.int64)
        self.source, self.target, self.first_step, self.first_size, self.first_place = np.zeros(
            (5, count), np.int64
        )
        self.wave, self.length = (
            np.array(given or [0] * count, np.int64) for given in (pacing.waves, pacing.pauses)
        )
        self.run_starts = np.array(pacing.runs, np.int64)
        self._parts: dict[str, list[Any]] = {
            name: [] for name in ("durations", "sizes", "bounds", "awaited", "moves")
        }
        self._filled = dict.fromkeys([*self._parts, "runs"], 0)
        for number, phase in enumerate(phases):
            if isinstance(phase, StepTable):
                self._add_steps(
                    number, phase, step_durations(phase, program, pacing.gaps, int(self.wave[number]))
                )
            elif isinstance(phase, Gather):
                self.kind[number] = GATHER
                self.dimension[number] = phase.dimension
                self.words[number] = phase.words
                self.source[number], self.target[number] = phase.source, phase.target
            else:
                self._add_route(number, phase, program.places, memory, queue)
        self.durations, self.sizes, self.bounds, self.awaited, moves = (
            np.concatenate([np.zeros(0, np.int64), *(part.ravel() for part in parts)])
            for parts in self._parts.values()
        )
        self.moves = moves.reshape(-1, 8)

    def _append(self, name: str, part: Ints) -> int:
        self._parts[name].append(part)
        self._filled[name] += len(part)
        return self._filled[name] - len(part)

    def _add_steps(self, number: int, table: StepTable, durations: Ints) -> None:
        steps = table.steps
        self.kind[number], self.dimension[number], self.steps[number] = STEPS, steps.dimension, steps.count
        self.words[number], self.scratch[number] = steps.words, steps.scratch
        self.first_step[number], self.first_size[number] = (
            self._append("durations", durations),
            self._append("sizes", table.sizes.ravel()),
        )
        self.length[number] = durations.sum() + 2 * steps.words * self.wave[number]

    def _add_route(self, number: int, route: RouteTable, places: int, memory: int, queue: str) -> None:
        """A move is: offset, target place and offset, legs, fault-free start, release, first run and
        serial.
        """
        legs = (route.legs << WAY_BITS * np.arange(route.legs.shape[1])).sum(axis=1)
        is_held = queue != "phase-sync" and (queue == "fcfs" if route.hold is None else route.hold)
        first_run, runs = run_numbers(route)
        columns = (
            route.sources % memory,
            *np.divmod(route.targets, memory),
            legs,
            route.schedule,
            route.schedule * is_held,
        )
        order = np.argsort(route.sources // memory, kind="stable")
        first = self._append(
            "moves",
            np.column_stack([*columns, first_run + self._filled["runs"], np.arange(len(legs))])[order],
        )
        self._filled["runs"] += runs
        self.kind[number] = ROUTE
        self.first_place[number] = self._append(
            "bounds", first + np.searchsorted(route.sources[order] // memory, np.arange(places + 1))
        )
        self._append("awaited", np.bincount(route.targets // memory, minlength=places + 1))
