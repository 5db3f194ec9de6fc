"""What every fault-free network can tell: its processors, ports, links and distances."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

MAX_PROCESSORS = 1 << 31  # an address travels as a signed 32-bit number
CHUNK = 1 << 16


class Topology(ABC):
    """A network without its faults. Handlers see it as `node.shape`.

    Addresses run from 0 to size - 1, and ports from 0 to degree - 1. `has_port`, `neighbor`,
    `arrival_port`, `distance`, `forwards` and `is_barrier` are written once for three callers: Python
    handlers pass integers, the engine and the checkers pass arrays, and the compiled backend hands them
    to numba.
    """

    name: str
    size: int
    degree: int
    diameter: int
    links: int
    connectivity = 0  # fewer faults than this never disconnect it
    regular = True  # every processor has every port
    has_parallel_links = False
    notes: tuple[str, ...] = ()  # remarks on the file that it came from

    # Where there are switches, they have the last addresses, and endpoints the first.
    switches = 0
    endpoint_count: int
    fallible_links: int  # between `fallible` processors; each direction counts where links fail one way
    links_fail_one_way = False
    endpoints_forward = True  # without switches they always do

    # `load_topology` sets these, on a copy.
    faults_on_all = False
    has_barriers = False
    barriers: Flags = np.zeros(1, bool)  # by address, if there are any

    @property
    def endpoints(self) -> range:
        """The processors that send and receive packets."""
        return range(self.endpoint_count if self.switches else self.size)

    @property
    def fallible(self) -> range:
        """Random faults fall on these processors, and on the links between them."""
        return range(self.size - self.switches if self.switches and not self.faults_on_all else 0, self.size)

    @property
    def diameter_estimate(self) -> int:
        """For limits and estimates of work: the diameter, or a bound on it where that is slow to find."""
        return self.diameter

    def forwards(self, address: Any) -> Any:
        """Whether a processor passes on the packets of others."""
        return (address >= self.size - self.switches) | (self.switches == 0) | self.endpoints_forward

    def is_barrier(self, address: Any) -> Any:
        """Whether a processor lies between several neighbours, but does not forward.

        No other has to be avoided: one with a single neighbour can only turn a packet back, and may.
        """
        return self.barriers[address * self.has_barriers]

    def junctions(self) -> Flags:
        """For every processor, whether it has several neighbours."""
        found = []
        for addresses in chunks(range(self.size)):
            here, port = np.broadcast_arrays(addresses[:, None], np.arange(self.degree))
            there, is_present = self.neighbor(here, port), self.has_port(here, port)
            lowest = there.min(axis=1, where=is_present, initial=self.size)
            found.append(lowest < there.max(axis=1, where=is_present, initial=0))
        return np.concatenate(found)

    def settle_forwarding(self, endpoints_forward: bool | None) -> None:
        """Let all endpoints forward, or none, or leave that as it is. Then find the barriers."""
        if endpoints_forward is not None:
            self.endpoints_forward = endpoints_forward
        self._find_barriers()

    def _find_barriers(self) -> None:
        self.barriers = self.junctions() & ~self.forwards(np.arange(self.size))
        self.has_barriers = bool(self.barriers.any())
        if self.has_barriers:
            self.connectivity = 0  # a known bound may count on paths through them

    def link_can_fail(self, address: Any, port: Any) -> Any:
        first = self.fallible.start
        return self.has_port(address, port) & (address >= first) & (self.neighbor(address, port) >= first)

    def fault_id(self, address: Any, port: Any) -> Any:
        """A number for what a random link fault kills: the link, or one direction of it."""
        return address * self.degree + port if self.links_fail_one_way else self.link_id(address, port)

    def has_port(self, address: Any, port: Any) -> Any:
        return (port >= 0) & (port < self.degree)

    @abstractmethod
    def neighbor(self, address: Any, port: Any) -> Any:
        """The processor at the other end of a port."""

    def arrival_port(self, address: Any, port: Any) -> Any:
        """The same link's port number at its other end."""
        return port

    @abstractmethod
    def distance(self, a: Any, b: Any) -> Any:
        """Hops on a shortest path when nothing is faulty."""

    @abstractmethod
    def parse_address(self, text: str) -> int:
        """Read an address as users type it."""

    @abstractmethod
    def format_address(self, address: int) -> str:
        """Write an address as users type it."""

    def quote_address(self, address: int) -> str:
        """Write an address so that it can stand in a list of faults."""
        return self.format_address(address)

    def ports(self, address: int) -> Sequence[int]:
        ports = range(self.degree)
        return ports if self.regular else [port for port in ports if self.has_port(address, port)]

    def ports_between(self, a: int, b: int) -> list[int]:
        """The ports of a that lead to b: several where links are parallel."""
        return [port for port in self.ports(a) if self.neighbor(a, port) == b]

    def link_id(self, address: Any, port: Any) -> Any:
        """A number for the link that is the same from both of its ends."""
        here = address * self.degree + port
        there = self.neighbor(address, port) * self.degree + self.arrival_port(address, port)
        return there + (here - there) * (here < there)

    def address(self, given: int | str | Sequence[int]) -> int:
        """An address from its text or, in Python, from its number or coordinates."""
        if isinstance(given, tuple | list):
            return self.parse_address(f"({','.join(map(str, given))})")
        if not isinstance(given, Integral):
            return self.parse_address(str(given).strip())
        if not 0 <= int(given) < self.size:
            raise InputError(f"{self.name} has no processor number {given}. Use 0 to {self.size - 1}.")
        return int(given)

    def has_address(self, text: str) -> bool:
        try:
            self.parse_address(text)
        except InputError:
            return False
        return True

    def __str__(self) -> str:
        return self.name


class ArrayTopology(Topology):
    """One whose methods take arrays as well as integers, and which is used as it is."""


def chunks(addresses: range) -> Iterator[Ints]:
    """A range as small arrays, to save memory. The first are tiny, as many scans end early."""
    start, size = addresses.start, 64
    while start < addresses.stop:
        yield np.arange(start, min(start + size, addresses.stop), dtype=np.int64)
        start, size = start + size, min(8 * size, CHUNK)


def count_ones(bits: Any) -> Any:
    """Of an integer, or of each in an array."""
    if isinstance(bits, int):
        return bits.bit_count()
    return np.bitwise_count(bits).astype(np.int64)


def parse_bits(text: str, width: int, network: str) -> int:
    """Read a bit string of an exact width, and name the usual mistakes."""
    if len(text) == width and set(text) <= {"0", "1"}:
        return int(text, 2)
    problem = f"{text[:60]!r} is no address of {network}, whose addresses have {width} bits"
    raise InputError(f"{problem}. {_advice_on_bits(text, width)}")


def _advice_on_bits(text: str, width: int) -> str:
    if re.fullmatch(r"[0-9]+[.,]0+|[0-9]([.,][0-9]+)?[eE]\+?[0-9]+", text):
        return "A spreadsheet has turned it into a number. Format the column as text, and enter it again."
    is_bits = bool(re.fullmatch("[01]+", text))
    readings = []
    if is_bits and len(text) < width:
        readings.append(f"If leading zeros were dropped (spreadsheets do that), write {text.zfill(width)}.")
    if re.fullmatch("[2-9]|[1-9][0-9]{1,9}", text) and int(text) < 1 << width:
        readings.append(f"If it is a decimal number, write {int(text):0{width}b}.")
    if is_bits and len(text) > width:
        readings.append(f"Drop {len(text) - width}, or use a larger network.")
    return " ".join(readings) or f"Write one like {1:0{width}b}."
