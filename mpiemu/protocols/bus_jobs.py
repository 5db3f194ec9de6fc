"""The built-in jobs for a fault-free hyperbus."""

from typing import Any

import numpy as np

from mpiemu.errors import InputError
from mpiemu.model import BusJob
from mpiemu.model.bus_job import NOBODY, Memory

_PRIME = (1 << 31) - 1


class AllReduce(BusJob):
    """Everyone learns the sum. The leaders, who lie along dimension 0, collect, add up, and tell the rest.

    Collecting and telling take a step for each other dimension. Adding up takes two: the leaders on both
    buses of a go-between send it their sums, and get back the total.
    """

    def design(self) -> tuple[int, int]:
        return 4 * self.shape.peers, 2

    def send(self, memory: Memory, address: int, step: int, side: int) -> tuple[int, int]:
        shape, star, others = self.shape, self.shape.star(address), self.shape.peers
        if step < others:
            return 0 if star == step + 1 and side == 0 else NOBODY, memory[0]
        if step >= 3 * others:
            dimension = step - 3 * others + 1
            is_its_side_0 = shape.bus(address, side) & shape.bit(dimension) == 0
            return dimension if star == 0 and is_its_side_0 else NOBODY, memory[0]
        dimension = (step - others) // 2 + 1
        if shape.bus(address, side) & shape.bit(0):
            return NOBODY, 0
        if (step - others) % 2 == 0:
            return dimension if star == 0 else NOBODY, memory[0]
        return 0 if star == dimension else NOBODY, memory[1]

    def receive(self, memory: Memory, address: int, step: int, sender: int, word: int) -> None:
        if step < self.shape.peers:
            memory[0] += word
        elif step < 3 * self.shape.peers and self.shape.star(address) != 0:
            memory[1] += word
        else:
            memory[0] = word

    def expected(self, inputs: Memory) -> Any:
        return np.full(len(inputs), inputs.sum())


class Exchange(BusJob):
    """In each step, each bus draws a pair, of which one or both send. All that arrives changes the result."""

    steps: int = 20

    def design(self) -> tuple[int, int]:
        if not 1 <= self.steps <= 1_000_000:
            raise InputError(f"The setting steps cannot be {self.steps}. Give it 1 to 1,000,000.")
        return self.steps, 1

    def send(self, memory: Memory, address: int, step: int, side: int) -> tuple[int, int]:
        n, star, drawn = self.shape.dimensions, self.shape.star(address), self.seed
        for word in (step, self.shape.bus(address, side), 1, 2):  # the same on all processors of the bus
            drawn = ((drawn + word + 0x2545F491) % _PRIME) ** 2 % _PRIME
        first = drawn % n
        second = (first + 1 + (drawn >> 8) % (n - 1)) % n
        if star == first:
            return second, memory[0]
        return first if star == second and drawn >> 20 & 1 else NOBODY, memory[0]

    def receive(self, memory: Memory, address: int, step: int, sender: int, word: int) -> None:
        memory[0] = (memory[0] * 48271 + word + sender) % _PRIME


JOBS: dict[str, type[BusJob]] = {"all-reduce": AllReduce, "exchange": Exchange}
