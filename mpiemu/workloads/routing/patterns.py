"""Traffic as users name it: a pattern, or a file."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from mpiemu.errors import InputError, suggest
from mpiemu.formats.text_files import FilePath
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.hashing import below, draw
from mpiemu.network.hyperx import HyperX
from mpiemu.network.mesh import Mesh
from mpiemu.network.topology import Ints, Topology
from mpiemu.workloads.routing.traffic import AllPairs, Pattern, Traffic, traffic_keys
from mpiemu.workloads.routing.traffic_file import load_pairs
from mpiemu.workloads.trials import Trial

_HOT_ONE_IN = 10


class Uniform(Pattern):
    """Each packet to another healthy processor, drawn afresh."""

    def dests(
        self, trials: Sequence[Trial], oracle: FaultTable, replica: Ints, source: Ints, index: Ints
    ) -> Ints:
        return _healthy_other(_packet_keys(trials, replica, source, index), oracle, replica, source)


class Hotspot(Uniform):
    """One packet in ten to one healthy processor, which the seed picks; the rest uniform."""

    def dests(
        self, trials: Sequence[Trial], oracle: FaultTable, replica: Ints, source: Ints, index: Ints
    ) -> Ints:
        sending = np.unique(replica)
        spots = _healthy_other(~traffic_keys(trials)[sending], oracle, sending, np.full_like(sending, -1))
        spot = spots[np.searchsorted(sending, replica)]
        is_hot = (below(_packet_keys(trials, replica, source, index), _HOT_ONE_IN) == 0) & (spot != source)
        return np.where(is_hot, spot, super().dests(trials, oracle, replica, source, index))


class Permutation(Pattern):
    """Each healthy processor to the next in a random circular order, so that none sends to itself."""

    def dests(
        self, trials: Sequence[Trial], oracle: FaultTable, replica: Ints, source: Ints, index: Ints
    ) -> Ints:
        keys, size = traffic_keys(trials)[replica], len(oracle.shape.endpoints)
        half = ((size - 1).bit_length() + 1) // 2
        place, dest, open_ = _shuffle(keys, source, half, range(6)), source.copy(), np.arange(len(source))
        while len(open_):
            place[open_] = (place[open_] + 1) % (1 << 2 * half)
            dest[open_] = drawn = _shuffle(keys[open_], place[open_], half, range(5, -1, -1))
            open_ = open_[(drawn >= size) | ~oracle.is_healthy(replica[open_], drawn % size)]
        return dest


class NextGroup(Pattern):
    """Each packet to a random healthy endpoint of the next group, and from the last group to the first.

    A topology has groups if it sets `endpoints_per_group`: each is a run of that many addresses.
    """

    def dests(
        self, trials: Sequence[Trial], oracle: FaultTable, replica: Ints, source: Ints, index: Ints
    ) -> Ints:
        size, everyone = _group_size(oracle.shape), len(oracle.shape.endpoints)
        first = (source // size + 1) * size % everyone
        targets, target = np.unique(replica * everyone + first, return_inverse=True)
        is_healthy = oracle.is_healthy(*np.divmod(targets[:, None] + np.arange(size), everyone))
        healthy_first = np.argsort(~is_healthy, axis=1, kind="stable")
        choices = is_healthy.sum(axis=1)[target]
        drawn = below(_packet_keys(trials, replica, source, index), choices.clip(1).view("u8")).view(np.int64)
        return np.where(choices > 0, first + healthy_first[target, drawn], -1)

    def refusal(self, shape: Topology) -> str | None:
        size, everyone = _group_size(shape), len(shape.endpoints)
        if size is None:
            return "groups (a dragonfly, or a class that sets endpoints_per_group)"
        if isinstance(size, Integral) and 0 < int(size) < everyone and everyone % int(size) == 0:
            return None
        return "an endpoints_per_group that splits the endpoints into two or more equal groups"


class _Fixed(Pattern):
    """Each processor to one partner. It sends nothing if that is itself, or dead."""

    @abstractmethod
    def partner(self, shape: Topology, source: Ints) -> Any: ...

    def dests(
        self, trials: Sequence[Trial], oracle: FaultTable, replica: Ints, source: Ints, index: Ints
    ) -> Ints:
        dest = self.partner(oracle.shape, source)
        return np.where((dest != source) & oracle.is_healthy(replica, dest), dest, -1)

    def refusal(self, shape: Topology) -> str | None:
        if len(shape.endpoints) == 1 << _bits(shape):
            return None
        return "a number of endpoints that is a power of two"


class BitComplement(_Fixed):
    """In an array of any size, that mirrors every coordinate."""

    def partner(self, shape: Topology, source: Ints) -> Any:
        return len(shape.endpoints) - 1 - source

    def refusal(self, shape: Topology) -> str | None:
        return None


class BitReversal(_Fixed):
    def partner(self, shape: Topology, source: Ints) -> Any:
        mirrored = np.zeros_like(source)
        for bit in range(_bits(shape)):
            mirrored = mirrored << 1 | source >> bit & 1
        return mirrored


class Transpose(_Fixed):
    """Swaps the two halves of the coordinates, or else of the address bits."""

    def partner(self, shape: Topology, source: Ints) -> Any:
        low = 1 << _bits(shape) // 2
        if isinstance(shape, Mesh | HyperX) and _is_square(shape):
            low = int(shape.sides[shape.dimensions // 2 :].prod())
        return source % low * (len(shape.endpoints) // low) + source // low

    def refusal(self, shape: Topology) -> str | None:
        if _is_square(shape) or not super().refusal(shape):
            return None
        return "equal sides, or a power of two of endpoints"


PATTERNS: dict[str, type[Traffic]] = {
    "uniform": Uniform,
    "all-pairs": AllPairs,
    "permutation": Permutation,
    "transpose": Transpose,
    "bit-complement": BitComplement,
    "bit-reversal": BitReversal,
    "hotspot": Hotspot,
    "next-group": NextGroup,
}


def load_traffic(given: FilePath, each: int, shape: Topology) -> Traffic:
    if kind := PATTERNS.get(str(given).strip().lower()):
        if isinstance(traffic := kind(each), Pattern) and (lacking := traffic.refusal(shape)):
            raise InputError(f"--traffic {given} needs {lacking}, unlike {shape}. Use another pattern.")
        return traffic
    if re.fullmatch(r"[\w -]*", str(given)) and not Path(given).exists():
        raise InputError(
            f"--traffic {given} is neither a pattern nor a file. {suggest(str(given), PATTERNS)}"
        )
    return load_pairs(given, each, shape)


def _bits(shape: Topology) -> int:
    return len(shape.endpoints).bit_length() - 1


def _group_size(shape: Topology) -> Any:
    return getattr(shape, "endpoints_per_group", None)


def _is_square(shape: Topology) -> bool:
    return isinstance(shape, Mesh | HyperX) and len(set(shape.sides.tolist())) == 1


def _packet_keys(trials: Sequence[Trial], replica: Ints, source: Ints, index: Ints) -> Any:
    return draw(draw(traffic_keys(trials)[replica], source.view("u8")), index.view("u8"))


def _healthy_other(keys: Any, oracle: FaultTable, replica: Ints, source: Ints) -> Ints:
    dest, open_, attempt = np.empty_like(source), np.arange(len(source)), 0
    while len(open_):
        dest[open_] = drawn = below(draw(keys[open_], attempt), len(oracle.shape.endpoints)).view(np.int64)
        open_ = open_[(drawn == source[open_]) | ~oracle.is_healthy(replica[open_], drawn)]
        attempt += 1
    return dest


def _shuffle(keys: Any, numbers: Ints, half: int, steps: range) -> Ints:
    """A keyed permutation of the numbers of 2 * half bits (a Feistel network). Reversed steps undo it."""
    mask = (1 << half) - 1
    sides = [numbers.view("u8") >> half, numbers.view("u8") & mask]
    for step in steps:
        sides[step % 2] ^= draw(draw(keys, step), sides[1 - step % 2]) & mask
    return np.asarray(sides[0] << half | sides[1]).view(np.int64)
