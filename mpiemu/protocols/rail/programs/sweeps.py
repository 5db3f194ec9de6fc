"""Programs that sweep each line once from both ends: prefix, reduction and broadcast."""

from typing import Any, Literal

import numpy as np

from mpiemu.model import ArrayProgram, Design, Steps
from mpiemu.model.array_program import Words

_OPERATORS = {"sum": (np.add, 0.0), "max": (np.maximum, -np.inf), "min": (np.minimum, np.inf)}
PREFIX, TOTAL, LEFT, RIGHT = range(4)  # in a sweep's words; a host's items follow the first two


def sweeps(
    program: ArrayProgram, words: int, size: int = 1, both_ways: bool = True, scratch: int = 0
) -> list[Steps]:
    """For each dimension, highest first: in step s, the position s from each end sends inwards."""
    phases = []
    for dimension, side in reversed([*enumerate(program.sides.tolist())]):
        if side > 1:
            up = size * np.eye(side - 1, side, dtype=np.int64)
            phases.append(Steps(dimension, side - 1, words, up, up[:, ::-1] * both_ways, scratch))
    return phases


class Prefix(ArrayProgram):
    """The running result of an operator, which need not commute, in row-major order."""

    takes_complex = False

    operator: Literal["sum", "max", "min"] = "sum"

    def combine(self, left: float, right: float) -> float:
        if self.code == 0:
            return left + right
        return max(left, right) if self.code == 1 else min(left, right)

    def design(self, count: int) -> Design:
        self.code, self.identity = [*_OPERATORS].index(self.operator), _OPERATORS[self.operator][1]
        memory, phases = 2 + self.load(count), sweeps(self, 2, scratch=2)
        self.steps = np.array([phase.count for phase in phases], np.int64)
        slots = self.spread(count, memory, 2)
        return Design(
            memory, phases, slots, np.array([TOTAL]) if self.is_replicated else slots, self.identity
        )

    def compute(self, memory: Words, place: int, phase: int) -> None:
        for i in range(2, len(memory) if phase == 0 else 0):
            memory[TOTAL] = memory[i] = self.combine(memory[TOTAL], memory[i])
        for i in range(2, len(memory) if phase == len(self.steps) else 0):
            memory[i] = self.combine(memory[PREFIX], memory[i])

    def send(self, work: Words, place: int, phase: int, step: int, direction: int, message: Words) -> None:
        if step == 0:
            message[0] = work[TOTAL]
        else:
            message[0] = (
                self.combine(work[LEFT], work[TOTAL])
                if direction > 0
                else self.combine(work[TOTAL], work[RIGHT])
            )

    def receive(self, work: Words, place: int, phase: int, step: int, below: Words, above: Words) -> None:
        if step == 0:
            work[LEFT] = work[RIGHT] = self.identity
        if len(below):
            work[LEFT] = below[0]
        if len(above):
            work[RIGHT] = above[0]
        if step == self.steps[phase] - 1:
            work[PREFIX] = self.combine(work[LEFT], work[PREFIX])
            work[TOTAL] = self.combine(self.combine(work[LEFT], work[TOTAL]), work[RIGHT])

    def expected(self, inputs: Words) -> Any:
        running = _OPERATORS[self.operator][0].accumulate(inputs)
        return running[-1] if self.is_replicated else running


class Reduce(Prefix):
    """Everyone learns the operator's result over all items."""

    is_ordered, is_replicated = False, True


class OneToAll(ArrayProgram):
    """Everyone learns the items of the first processor."""

    is_replicated = is_exact = True

    def amount(self, items: int, processors: int) -> int:
        return items

    def design(self, count: int) -> Design:
        return Design(count, sweeps(self, count, count, both_ways=False), np.arange(count), np.arange(count))

    def receive(self, work: Words, place: int, phase: int, step: int, below: Words, above: Words) -> None:
        for i in range(len(below)):
            work[i] = below[i]

    def expected(self, inputs: Words) -> Any:
        return inputs
