"""The hyperbus: a hypercube whose vertices are buses, and whose edges are processors."""

import re
from typing import Any

from mpiemu.errors import InputError
from mpiemu.network.topology import ArrayTopology, count_ones

MAX_DIMENSIONS = 27


class Hyperbus(ArrayTopology):
    """Processor `0*1` sits on bus 001, its side 0, and on bus 011, its side 1.

    Dimensions count from 0 at the left. A processor has a port for each bus and each other processor on it.
    """

    def __init__(self, dimensions: int) -> None:
        if not 2 <= dimensions <= MAX_DIMENSIONS:
            raise InputError(f"hyperbus:{dimensions} is out of range. Use 2 to {MAX_DIMENSIONS} dimensions.")
        self.name = f"hyperbus:{dimensions}"
        self.dimensions = self.diameter = dimensions
        self.peers = dimensions - 1  # on each bus
        self.buses, self.size = 1 << dimensions, dimensions << self.peers
        self.degree = self.connectivity = 2 * self.peers
        self.links = self.size * self.peers

    def star(self, address: Any) -> Any:
        """The dimension along which a processor lies."""
        return address >> self.peers

    def bit(self, dimension: Any) -> Any:
        return 1 << self.peers - dimension

    def bus(self, address: Any, side: Any) -> Any:
        bit, rest = self.bit(self.star(address)), address & (1 << self.peers) - 1
        return (rest & -bit) << 1 | side * bit | rest & bit - 1

    def processor(self, bus: Any, dimension: Any) -> Any:
        """The one on this bus that lies along this dimension."""
        bit = self.bit(dimension)
        return dimension << self.peers | bus >> 1 & -bit | bus & bit - 1

    def side(self, port: Any) -> Any:
        return port // self.peers

    def port(self, address: Any, side: Any, dimension: Any) -> Any:
        """The port to the processor along that dimension, on the bus of that side."""
        return side * self.peers + dimension - (dimension > self.star(address))

    def dimension(self, address: Any, port: Any) -> Any:
        """That of the processor at the port's other end."""
        return port % self.peers + (port % self.peers >= self.star(address))

    def neighbor(self, address: Any, port: Any) -> Any:
        return self.processor(self.bus(address, self.side(port)), self.dimension(address, port))

    def arrival_port(self, address: Any, port: Any) -> Any:
        bus, dimension = self.bus(address, self.side(port)), self.dimension(address, port)
        return self.port(
            self.processor(bus, dimension), bus >> self.peers - dimension & 1, self.star(address)
        )

    def distance(self, a: Any, b: Any) -> Any:
        between = (self.bus(a, 0) ^ self.bus(b, 0)) & ~self.bit(self.star(a)) & ~self.bit(self.star(b))
        return count_ones(between) + (a != b)

    def parse_address(self, text: str) -> int:
        if len(text) != self.dimensions or not re.fullmatch(r"[01]*\*[01]*", text):
            raise InputError(
                f"{text!r} is no address of {self}, whose addresses are {self.peers} bits and one star."
                f" Write one like {self.format_address(self.size - 1)}, in quotes so that the shell"
                " leaves it alone."
            )
        return int(self.processor(int(text.replace("*", "0"), 2), text.index("*")))

    def format_address(self, address: int) -> str:
        bus, star = self.format_bus(self.bus(address, 0)), self.star(address)
        return f"{bus[:star]}*{bus[star + 1 :]}"

    def format_bus(self, bus: int) -> str:
        return f"{bus:0{self.dimensions}b}"

    def pair_id(self, address: Any, port: Any) -> Any:
        """A number for the two processors at a link's ends, among the pairs of their bus."""
        own, other = self.star(address), self.dimension(address, port)
        return 1 << own | 1 << other
