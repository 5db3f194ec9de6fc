"""Meshes and tori of any dimension."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpiemu.errors import InputError
from mpiemu.network.coordinates import format_coordinates, parse_coordinates
from mpiemu.network.topology import MAX_PROCESSORS, ArrayTopology

MAX_DIMENSIONS = 12
MIN_TORUS_SIDE = 2  # a ring of one would be a loop


class Mesh(ArrayTopology):
    """Addresses are row-major. Port 2i leads up dimension i, and port 2i + 1 down.

    In a torus with a side of 2, both lead to the same neighbour: the wrap link is parallel to the inner one.
    """

    def __init__(self, *sides: int, wraps: bool = False) -> None:
        sides = tuple(map(int, sides))
        self.name = f"{'torus' if wraps else 'mesh'}:{'x'.join(map(str, sides))}"
        _check_sides(self.name, sides, wraps)
        self.wraps = self.regular = wraps
        self.dimensions = len(sides)
        self.size = math.prod(sides)
        self.degree = 2 * len(sides)
        self.diameter = sum(side // 2 if wraps else side - 1 for side in sides)
        self.links = sum(self.size if wraps else self.size - self.size // side for side in sides)
        self.connectivity = sum(min(side - 1, 2 if wraps else 1) for side in sides)  # the fewest neighbours
        self.has_parallel_links = wraps and 2 in sides
        self.sides = np.array(sides, np.int64)
        self.strides = self.size // np.cumprod(self.sides)
        # By port: what a hop adds to the address, and the coordinate at which the port faces outwards.
        self.steps = np.column_stack([self.strides, -self.strides]).ravel()
        self.edges = np.column_stack([self.sides - 1, 0 * self.sides]).ravel()

    def resized(self, sides: Sequence[int], wraps: bool) -> "Mesh":
        """Another mesh, or with `wraps` a torus: for planners, and for a job's fault-free run."""
        return Mesh(*sides, wraps=wraps)

    def coordinate(self, address: Any, dimension: Any) -> Any:
        return address // self.strides[dimension] % self.sides[dimension]

    def dimension(self, port: Any) -> Any:
        return port >> 1

    def direction(self, address: Any, port: Any) -> Any:
        return 1 - 2 * (port & 1)

    def port(self, dimension: Any, direction: Any) -> Any:
        return 2 * dimension + (direction < 0)

    def faces_outwards(self, address: Any, port: Any) -> Any:
        """Whether the port is absent in a mesh, and so a wrap link in a torus."""
        return self.coordinate(address, port >> 1) == self.edges[port]

    def has_port(self, address: Any, port: Any) -> Any:
        in_range = (port >= 0) & (port < self.degree)
        if self.wraps:
            return in_range
        port = port * in_range  # any number may be asked about, but only these index the tables
        return in_range & (self.coordinate(address, port >> 1) != self.edges[port])

    def neighbor(self, address: Any, port: Any) -> Any:
        if self.wraps:
            return address + self.steps[port] * (
                1 - self.sides[port >> 1] * self.faces_outwards(address, port)
            )
        return address + self.steps[port]

    def arrival_port(self, address: Any, port: Any) -> Any:
        return port ^ 1

    def distance(self, a: Any, b: Any) -> Any:
        hops = 0
        for dimension in range(self.dimensions):
            gap = abs(self.coordinate(a, dimension) - self.coordinate(b, dimension))
            if self.wraps:
                gap = np.minimum(gap, self.sides[dimension] - gap)
            hops = hops + gap
        return hops

    def parse_address(self, text: str) -> int:
        return parse_coordinates(text, self.sides.tolist(), self.name)

    def format_address(self, address: int) -> str:
        return format_coordinates(address, self.sides.tolist())


def torus(*sides: int) -> Mesh:
    return Mesh(*sides, wraps=True)


def _check_sides(name: str, sides: tuple[int, ...], wraps: bool) -> None:
    if not 1 <= len(sides) <= MAX_DIMENSIONS:
        raise InputError(f"{name} has {len(sides)} dimensions. Use 1 to {MAX_DIMENSIONS}.")
    if min(sides) < 1:
        raise InputError(f"{name} has a side of {min(sides)}, and so no processors. Make every side larger.")
    if wraps and min(sides) < MIN_TORUS_SIDE:
        raise InputError(
            f"{name} has a side of {min(sides)}, too short for a ring. Make every side at least"
            f" {MIN_TORUS_SIDE}, or use a mesh."
        )
    if math.prod(sides) > MAX_PROCESSORS:
        raise InputError(f"{name} has more than {MAX_PROCESSORS:,} processors. Use shorter sides.")
