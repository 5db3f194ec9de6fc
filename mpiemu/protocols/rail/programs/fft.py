"""Ascend and descend algorithms, and the FFT as one of them."""

import cmath
from math import prod
from typing import Any, ClassVar

import numpy as np

from mpiemu.model import ArrayProgram, Design, Gather
from mpiemu.model.array_program import Ints, Words
from mpiemu.protocols.rail.programs.gathers import blocks


class AscendDescend(ArrayProgram):
    """For each digit of the items' index in turn, `butterfly` works on the items that differ in it alone.

    The radices are the prime factors of the count, so the digits of a power of two are its bits. Each
    dimension takes some digits; a line gathers its items, and everyone on it does those digits locally.
    """

    ascends: ClassVar[bool] = False  # from the lowest digit up, instead of from the highest down

    def butterfly(self, items: Words, first: int, stride: int) -> None:
        """Change the items, whose indices are first, first + stride and so on."""
        raise NotImplementedError

    def output_order(self, count: int) -> Ints:
        """The index at which each output ends up."""
        return np.arange(count)

    def amount(self, items: int, processors: int) -> int:
        return 1 << (items * processors).bit_length() - 1

    def design(self, count: int) -> Design:
        digits: list[list[int]] = [[] for _ in self.sides]
        for radix in reversed(_prime_factors(count)):
            digits[int(np.argmin([prod(taken) for taken in digits] / self.sides))].append(radix)
        self.radices = np.array([radix for taken in digits for radix in taken], np.int64)
        self.first_digit = np.cumsum([0, *map(len, digits)])
        self.extents = np.array([prod(taken) for taken in digits], np.int64)
        self.weights = count // np.cumprod(self.extents)
        self.widths = -(-self.extents // self.sides)
        self.block = int(self.widths.prod())
        self.offsets = self.block // np.cumprod(self.widths)
        memory, slots = self.block * (1 + int(self.sides.max())), np.zeros(1, np.int64)
        for dimension in range(self.dimensions):
            part, within, _ = blocks(int(self.extents[dimension]), int(self.sides[dimension]))
            slots = np.add.outer(
                slots, part * self.strides[dimension] * memory + within * self.offsets[dimension]
            ).ravel()
        self.along = np.array(
            [d for d in range(self.dimensions) if digits[d]][:: -1 if self.ascends else 1], np.int64
        )
        phases = [Gather(dimension, self.block, 0, self.block) for dimension in self.along.tolist()]
        return Design(memory, phases, slots, slots[self.output_order(count)])

    def start_of(self, dimension: int, position: int) -> int:
        return int(position * self.extents[dimension] // self.sides[dimension])

    def compute(self, memory: Words, place: int, phase: int) -> None:
        if phase == 0:
            return
        along = self.along[phase - 1]
        line, own = np.empty(self.extents[along], memory.dtype), self.coordinate(place, along)
        for offset in range(self.block):
            first = self.index_at(place, offset, along)
            if first < 0:
                continue
            for position in range(self.sides[along]):
                for i in range(self.start_of(along, position), self.start_of(along, position + 1)):
                    line[i] = memory[
                        (1 + position) * self.block
                        + offset
                        + (i - self.start_of(along, position)) * self.offsets[along]
                    ]
            self.do_digits(line, along, first)
            for i in range(self.start_of(along, own), self.start_of(along, own + 1)):
                memory[offset + (i - self.start_of(along, own)) * self.offsets[along]] = line[i]

    def index_at(self, place: int, offset: int, along: int) -> int:
        """The first index of the line of items that starts at this offset of a block; -1 if none does."""
        index = 0
        for dimension in range(self.dimensions):
            within = offset // self.offsets[dimension] % self.widths[dimension]
            position = self.coordinate(place, dimension)
            if dimension != along:
                within += self.start_of(dimension, position)
            if within >= (1 if dimension == along else self.start_of(dimension, position + 1)):
                return -1
            index += within * self.weights[dimension]
        return index

    def do_digits(self, line: Words, along: int, first: int) -> None:
        radices = self.radices[self.first_digit[along] : self.first_digit[along + 1]]
        for turn in range(len(radices)):
            digit, stride = len(radices) - 1 - turn if self.ascends else turn, 1
            for radix in radices[digit + 1 :]:
                stride *= radix
            span, weight = stride * radices[digit], self.weights[along]
            for start in range(0, len(line), span):
                for i in range(start, start + stride):
                    self.butterfly(line[i : start + span : stride], first + i * weight, stride * weight)


class Fft(AscendDescend):
    """The discrete Fourier transform of any count, by decimation in frequency. Nothing is padded."""

    word = complex

    def butterfly(self, items: Words, first: int, stride: int) -> None:
        given, radix = items.copy(), len(items)
        for q in range(radix):
            total = 0j
            for j in range(radix):
                total += given[j] * cmath.exp(-2j * cmath.pi * (j * q % radix) / radix)
            items[q] = total * cmath.exp(-2j * cmath.pi * (q * (first % stride)) / (radix * stride))

    def output_order(self, count: int) -> Ints:
        """Digits reversed."""
        return np.arange(count).reshape(self.radices.tolist()).T.ravel()

    def expected(self, inputs: Words) -> Any:
        return np.fft.fft(inputs)


def _prime_factors(number: int) -> list[int]:
    factors, divisor = [], 2
    while divisor * divisor <= number:
        if number % divisor:
            divisor += 1
        else:
            factors.append(divisor)
            number //= divisor
    return factors + [number] * (number > 1)
