"""Li and Peng's dual-cube: two classes of m-cubes, joined by one cross link on each processor."""

from typing import Any

from mpiemu.errors import InputError
from mpiemu.network.bit_strings import parse_bits
from mpiemu.network.topology import MAX_PROCESSORS, ArrayTopology, count_ones


class DualCube(ArrayTopology):
    """An address is a class bit and two m-bit fields, c.H.L.

    In class 0, H names the cluster and L the node in it; in class 1 it is the other way round.
    Port d < m flips bit d of the node id, counted from the right. Port m, the cross link, flips the class.
    """

    def __init__(self, m: int) -> None:
        most = (MAX_PROCESSORS.bit_length() - 2) // 2
        if not 1 <= m <= most:
            raise InputError(f"dualcube:{m} is out of range. Use 1 to {most}; it has 2^(2m+1) processors.")
        self.name = f"dualcube:{m}"
        self.m = self.cluster_dimensions = m
        self.size = 1 << 2 * m + 1
        self.degree = self.connectivity = m + 1
        self.diameter = 2 * m + 2
        self.links = self.degree * self.size // 2

    def class_of(self, address: Any) -> Any:
        return address >> 2 * self.m

    def node_id(self, address: Any) -> Any:
        return address >> self.m * self.class_of(address) & (1 << self.m) - 1

    def cluster_id(self, address: Any) -> Any:
        return self.node_id(address ^ self.size >> 1)

    def cluster_port(self, bit: int) -> int:
        """The port that flips this bit of the node id."""
        return bit

    def neighbor(self, address: Any, port: Any) -> Any:
        return address ^ 1 << port + self.m * (self.class_of(address) | (port == self.m))

    def distance(self, a: Any, b: Any) -> Any:
        # Between two clusters of one class, a path has to cross over and back.
        crosses_twice = (self.class_of(a ^ b) == 0) & (self.cluster_id(a) != self.cluster_id(b))
        return count_ones(a ^ b) + 2 * crosses_twice

    def coordinate(self, address: int, dimension: int) -> int:
        """A bit of the node id, or for dimension m the class."""
        return int(self.class_of(address) if dimension == self.m else self.node_id(address) >> dimension & 1)

    def dimension(self, port: int) -> int:
        return port

    def direction(self, address: int, port: int) -> int:
        return 1 - 2 * self.coordinate(address, port)

    def parse_address(self, text: str) -> int:
        if text.count(".") == 1:  # a number from a spreadsheet
            return parse_bits(text, 2 * self.m + 1, self.name)
        if "." in text and [len(part) for part in text.split(".")] != [1, self.m, self.m]:
            example = f"0.{0:0{self.m}b}.{1:0{self.m}b}"
            raise InputError(f"{text!r} is no address of {self}. With dots, write one like {example}.")
        return parse_bits(text.replace(".", ""), 2 * self.m + 1, self.name)

    def format_address(self, address: int) -> str:
        return f"{address:0{2 * self.m + 1}b}"
