"""Shearsort in any dimension, and selection by sorting."""

from typing import Any

import numpy as np

from mpiemu.errors import InputError
from mpiemu.model import ArrayProgram, Design, Steps
from mpiemu.model.array_program import Words
from mpiemu.protocols.rail.programs.sweeps import sweeps


class Sort(ArrayProgram):
    """Sort along a snake. The rows of a higher array are its slabs, each sorted in the same way."""

    is_ordered, is_exact, takes_complex = False, True, False

    def design(self, count: int) -> Design:
        self.block = block = self.load(count)
        self.along = np.array(self.order_of_phases(0), np.int64)
        snake, backwards = np.zeros(self.places, np.int64), np.zeros(self.places, np.int64)
        for dimension, side in enumerate(self.sides.tolist()):
            position = self.coordinate(np.arange(self.places), dimension)
            snake = snake * side + np.where(backwards % 2, side - 1 - position, position)
            backwards = backwards + position
        outputs = (np.argsort(snake)[:, None] * block + np.arange(block)).ravel()[:count]
        return Design(
            block,
            [self.transpositions(d) for d in self.along.tolist()],
            self.spread(count, block),
            outputs,
            np.inf,
        )

    def order_of_phases(self, dimension: int) -> list[int]:
        if dimension == self.dimensions:
            return []
        side, slabs = int(self.sides[dimension]), self.order_of_phases(dimension + 1)
        return [*slabs, dimension] * ((side - 1).bit_length() if slabs else side > 1) + slabs

    def transpositions(self, dimension: int) -> Steps:
        """Odd-even transposition: in step s, position k trades with k+1 if k+s is even."""
        side = int(self.sides[dimension])
        count = side if side > 2 else 1
        is_lower = np.add.outer(np.arange(count), np.arange(side)) % 2 == 0
        return Steps(
            dimension, count, self.block, self.block * is_lower, self.block * ~is_lower, scratch=self.block
        )

    def compute(self, memory: Words, place: int, phase: int) -> None:
        if phase == 0:
            memory.sort()

    def receive(self, work: Words, place: int, phase: int, step: int, below: Words, above: Words) -> None:
        """Merge the two sorted blocks, and keep the lower or the upper half."""
        other, block, keeps_low = above if len(above) else below, self.block, len(above) > 0
        if not len(other):
            return
        for dimension in range(self.along[phase]):
            keeps_low ^= self.coordinate(place, dimension) % 2 == 1
        for k in range(block):
            work[block + k] = work[k]
        first, move = (0, 1) if keeps_low else (block - 1, -1)
        i = j = first
        for k in range(first, first + move * block, move):
            if (work[block + i] <= other[j]) == keeps_low:
                work[k], i = work[block + i], i + move
            else:
                work[k], j = other[j], j + move

    def expected(self, inputs: Words) -> Any:
        return np.sort(inputs)


class Select(Sort):
    """Sort, then tell everyone the item of one rank."""

    is_replicated = True

    rank: int | None = None  # 1 is the smallest; the lower median if not given

    def design(self, count: int) -> Design:
        self.index = (count - 1) // 2 if self.rank is None else self.rank - 1
        if not 0 <= self.index < count:
            raise InputError(
                f"The setting rank cannot be {self.rank}. Give it 1 to {count}, the number of items."
            )
        sorting = super().design(count)
        self.owner, self.offset = divmod(int(sorting.outputs[self.index]), self.block)
        return Design(self.block, [*sorting.phases, *sweeps(self, 1)], sorting.inputs, np.array([0]), np.inf)

    def compute(self, memory: Words, place: int, phase: int) -> None:
        super().compute(memory, place, phase)
        if phase == len(self.along):
            memory[0] = memory[self.offset] if place == self.owner else np.inf

    def receive(self, work: Words, place: int, phase: int, step: int, below: Words, above: Words) -> None:
        if phase < len(self.along):
            return super().receive(work, place, phase, step, below, above)
        for message in (below, above):
            if len(message):
                work[0] = min(work[0], message[0])

    def expected(self, inputs: Words) -> Any:
        return np.partition(inputs, self.index)[self.index]
