"""The HyperX of Ahn, Binkert, Davis, McLaren and Schreiber (2009): a product of complete graphs."""

import math

import numpy as np

from mpiemu.errors import InputError
from mpiemu.network.coordinates import format_coordinates, parse_coordinates
from mpiemu.network.topology import MAX_DEGREE, MAX_PROCESSORS, Topology


class HyperX(Topology):
    """Each processor is linked to all that differ from it in one coordinate. Addresses are row-major.

    Each dimension in turn has side - 1 ports, which add 1, 2 and so on to that coordinate, round the side.
    """

    def __init__(self, *sides: int) -> None:
        self.name = f"hyperx:{'x'.join(map(str, sides))}"
        self.size = math.prod(sides)
        self.degree = self.connectivity = sum(sides) - len(sides)
        self.diameter = self.dimensions = len(sides)
        if min(sides) < 2:
            raise InputError(f"{self} has a side of {min(sides)}. Make every side at least 2.")
        if self.size > MAX_PROCESSORS or self.degree > MAX_DEGREE:
            raise InputError(
                f"{self} has more than {MAX_PROCESSORS:,} processors, or {MAX_DEGREE:,} ports on each."
                " Use shorter sides."
            )
        self.sides = np.array(sides, np.int64)
        self.strides = self.size // np.cumprod(self.sides)
        self.first_ports = np.cumsum(self.sides - 1) - (self.sides - 1)

    def coordinate(self, address: int, dimension: int) -> int:
        return address // int(self.strides[dimension]) % int(self.sides[dimension])

    def dimension(self, port: int) -> int:
        found = self.dimensions - 1
        while port < self.first_ports[found]:
            found -= 1
        return found

    def port_to(self, address: int, dimension: int, coordinate: int) -> int:
        """The port that changes one coordinate to another value."""
        step = (coordinate - self.coordinate(address, dimension)) % int(self.sides[dimension])
        return int(self.first_ports[dimension]) + step - 1

    def neighbor(self, address: int, port: int) -> int:
        dimension = self.dimension(port)
        here = self.coordinate(address, dimension)
        there = (here + port - int(self.first_ports[dimension]) + 1) % int(self.sides[dimension])
        return address + (there - here) * int(self.strides[dimension])

    def arrival_port(self, address: int, port: int) -> int:
        dimension = self.dimension(port)
        return self.port_to(self.neighbor(address, port), dimension, self.coordinate(address, dimension))

    def distance(self, a: int, b: int) -> int:
        hops = 0
        for dimension in range(self.dimensions):
            hops += self.coordinate(a, dimension) != self.coordinate(b, dimension)
        return hops

    def parse_address(self, text: str) -> int:
        return parse_coordinates(text, self.sides.tolist(), self.name)

    def format_address(self, address: int) -> str:
        return format_coordinates(address, self.sides.tolist())

    def draw_at(self, address: int) -> tuple[float, float]:
        """The last two coordinates are the row and the column of a plane. One dimension is a ring."""
        if self.dimensions == 1:
            return math.sin(angle := math.tau * address / self.size), -math.cos(angle)
        rows, columns = self.sides[-2:].tolist()
        plane, within = divmod(address, rows * columns)
        down, across = divmod(plane, math.ceil(math.sqrt(self.size // (rows * columns))))
        return across * (columns + 0.7) + within % columns, down * (rows + 0.7) + within // columns

    def draw_box(self, address: int) -> str | None:
        return f"{self.format_address(address).rsplit(',', 2)[0]},·,·)" if self.dimensions > 2 else None
