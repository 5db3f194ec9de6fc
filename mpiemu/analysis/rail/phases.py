"""A program's design, checked, with its phases spelt out as full tables."""

from dataclasses import dataclass, replace

import numpy as np

from mpiemu.errors import InputError, ProtocolError
from mpiemu.model import ArrayProgram, Design, Gather, Route, Steps
from mpiemu.network.topology import Ints

MAX_PHASES = 30_000


@dataclass(frozen=True)
class StepTable:
    steps: Steps
    sizes: Ints  # by step, line position and side (0 up, 1 down)

    @property
    def paces(self) -> Ints:
        """The rounds of each step on a fault-free array."""
        return np.asarray(self.sizes.max(axis=(1, 2), initial=1), np.int64)

    @property
    def uses_wrap(self) -> bool:
        return bool(self.sizes[:, -1, 0].any() or self.sizes[:, 0, 1].any())


@dataclass(frozen=True)
class RouteTable:
    sources: Ints
    targets: Ints
    legs: Ints  # by word and leg: a way, 2 * dimension + side
    lengths: Ints  # likewise, in virtual hops
    schedule: Ints
    hold: bool | None
    uses_wrap: bool


Phase = StepTable | Gather | RouteTable


def checked_design(program: ArrayProgram, count: int) -> Design:
    design = program.design(count)
    design = replace(
        design,
        inputs=np.asarray(design.inputs, np.int64).ravel(),
        outputs=np.asarray(design.outputs, np.int64).ravel(),
    )
    slots = program.places * design.memory
    _require(program, len(design.phases) <= MAX_PHASES, f"it has more than {MAX_PHASES:,} phases")
    _require(
        program,
        len(np.unique(design.inputs)) == len(design.inputs) == count,
        f"it needs {count} different input slots",
    )
    _require(program, _within(design.inputs, slots), "an input slot lies outside memory")
    _require(
        program,
        _within(design.outputs, design.memory if program.is_replicated else slots),
        "an output lies outside memory",
    )
    return design


def tabulate(program: ArrayProgram, design: Design, may_wrap: bool) -> list[Phase]:
    """With `may_wrap` off, routes that leave the way open keep off the wrap links."""
    phases: list[Phase] = []
    for number, phase in enumerate(design.phases):
        if isinstance(phase, Route):
            phases.append(_route_table(program, design, phase, may_wrap))
            continue
        _require(program, 0 <= phase.dimension < program.dimensions, f"phase {number} has no such dimension")
        side = int(program.sides[phase.dimension])
        ends = (
            [phase.words]
            if isinstance(phase, Steps)
            else [phase.source + phase.words, phase.target + side * phase.words]
        )
        _require(
            program,
            phase.words >= 1 and max(ends) <= design.memory,
            f"the words of phase {number} do not fit in memory",
        )
        phases.append(_step_table(program, phase, side) if isinstance(phase, Steps) else phase)
    return phases


def _step_table(program: ArrayProgram, steps: Steps, side: int) -> StepTable:
    sizes = np.zeros((steps.count, side, 2), np.int64)
    sizes[..., 0], sizes[..., 1] = steps.up, steps.down
    _require(program, bool((sizes >= 0).all()), "a message has a negative size")
    if not steps.wraps:
        sizes[:, -1, 0] = sizes[:, 0, 1] = 0
    table = StepTable(steps, sizes)
    _require_torus(program, table.uses_wrap)
    return table


def _route_table(program: ArrayProgram, design: Design, route: Route, may_wrap: bool) -> RouteTable:
    sources, targets, schedule = (
        np.asarray(column, np.int64).ravel()
        for column in np.broadcast_arrays(route.sources, route.targets, route.schedule)
    )
    slots, dimensions = program.places * design.memory, program.dimensions
    _require(program, _within(sources, slots) and _within(targets, slots), "a route leaves memory")
    _require(program, len(np.unique(targets)) == len(targets), "a route sends two words to one slot")
    start, goal = (
        end[:, None] // design.memory // program.strides % program.sides for end in (sources, targets)
    )
    if route.legs is None:
        goes_down = (
            2 * ((goal - start) % program.sides) > program.sides
            if program.wraps and may_wrap
            else goal < start
        )
        legs = (2 * np.arange(dimensions) + goes_down)[:, ::-1]
    else:
        legs = np.asarray(route.legs, np.int64).reshape(-1, dimensions) + np.zeros(
            (len(sources), 1), np.int64
        )
        _require(
            program,
            bool((np.sort(legs >> 1) == np.arange(dimensions)).all()),
            "legs must name each dimension once",
        )
    ahead = np.take_along_axis(goal - start, legs >> 1, axis=1) * (1 - 2 * (legs & 1))
    _require_torus(program, uses_wrap := bool((ahead < 0).any()))
    return RouteTable(
        sources, targets, legs, ahead % program.sides[legs >> 1], schedule, route.hold, uses_wrap
    )


def _within(slots: Ints, count: int) -> bool:
    return bool(((slots >= 0) & (slots < count)).all())


def _require_torus(program: ArrayProgram, uses_wrap: bool) -> None:
    if uses_wrap and not program.wraps:
        raise InputError(
            f"{type(program).__name__} uses wrap links, which this virtual array lacks. Run it on a torus."
        )


def _require(program: ArrayProgram, holds: bool, problem: str) -> None:
    if not holds:
        raise ProtocolError(f"The design of {type(program).__name__} is faulty: {problem}.")
