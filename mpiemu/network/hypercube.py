"""The binary n-cube."""

from typing import Any

from mpiemu.errors import InputError
from mpiemu.network.bit_strings import parse_bits
from mpiemu.network.topology import MAX_PROCESSORS, ArrayTopology, count_ones


class Hypercube(ArrayTopology):
    """Port p flips bit p of the address, counted from 0 at the left: the papers' dimension p + 1."""

    def __init__(self, dimensions: int) -> None:
        most = MAX_PROCESSORS.bit_length() - 1
        if not 1 <= dimensions <= most:
            raise InputError(f"hypercube:{dimensions} is out of range. Use 1 to {most} dimensions.")
        self.name = f"hypercube:{dimensions}"
        self.dimensions = self.degree = self.diameter = self.connectivity = dimensions
        self.cluster_dimensions = dimensions
        self.size = 1 << dimensions
        self.links = dimensions * self.size // 2

    def neighbor(self, address: Any, port: Any) -> Any:
        return address ^ self.size >> port + 1

    def distance(self, a: Any, b: Any) -> Any:
        return count_ones(a ^ b)

    def bit(self, port: int) -> int:
        """The address bit that a port flips, as a mask."""
        return self.size >> port + 1

    def first_port(self, bits: int) -> int:
        """The lowest port that flips one of these bits."""
        return self.dimensions - int(bits).bit_length()

    def coordinate(self, address: int, dimension: int) -> int:
        if not 0 <= dimension < self.dimensions:
            raise IndexError
        return address >> self.dimensions - 1 - dimension & 1

    def dimension(self, port: int) -> int:
        return port

    def direction(self, address: int, port: int) -> int:
        """+1 if the port leads to a higher coordinate, else -1."""
        return 1 - 2 * self.coordinate(address, port)

    # Seen as a dual-cube sees its clusters, the whole cube is cluster 0 of class 0.

    def class_of(self, address: int) -> int:
        return 0

    def cluster_id(self, address: int) -> int:
        return 0

    def node_id(self, address: int) -> int:
        return address

    def cluster_port(self, bit: int) -> int:
        """The port that flips this bit of the address, counted from the right."""
        return self.dimensions - 1 - bit

    def parse_address(self, text: str) -> int:
        return parse_bits(text, self.dimensions, self.name)

    def format_address(self, address: int) -> str:
        return f"{address:0{self.dimensions}b}"
