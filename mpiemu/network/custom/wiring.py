"""Reading a topology's links, all of them or a sample, and checking that each has two ends."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mpiemu.errors import InputError
from mpiemu.network.lanes import is_arithmetic, over_arrays
from mpiemu.network.topology import Ints, Topology

DERIVABLE = "Mend it, or leave it out to have it derived."

_SMALL = 1 << 20  # ports, up to which a network is read whole
_MOST_READ = 1 << 24  # likewise, where `neighbor` is too slow to ask whenever it is needed
_PORTS_SAMPLED = 1 << 18


@dataclass(frozen=True)
class Wiring:
    """Tables with a row for each of some processors, and a column for each port."""

    addresses: Ints
    neighbors: Ints  # -1 where there is no port
    arrivals: Ints  # and there 0
    is_whole: bool

    @property
    def is_regular(self) -> bool:
        return bool(self.neighbors.min() >= 0)

    @cached_property
    def has_parallel_links(self) -> bool:
        ordered = np.sort(self.neighbors, axis=1)
        return bool(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any())

    def usual_arrivals(self) -> Ints:
        """For each port, the one at which its links most often arrive."""
        columns = zip(self.arrivals.T, self.neighbors.T >= 0, strict=True)
        return np.array([np.bincount(backs[exists], minlength=1).argmax() for backs, exists in columns])


def sample_addresses(size: int, count: int) -> Ints:
    """Mistakes gather at the ends, so half are from there."""
    if size <= count:
        return np.arange(size)
    ends = np.arange(-(count // 4), count // 4 + 1) % size
    return np.union1d(ends, np.random.default_rng(0).integers(size, size=count // 2))


def read_wiring(shape: Topology) -> Wiring:
    """Raises InputError, with an example, for a link that cannot be."""
    ports = shape.size * shape.degree
    searched = 1 if shape.gives("arrival_port") else max(1, shape.degree // 8)
    addresses = sample_addresses(shape.size, _PORTS_SAMPLED // (shape.degree * searched) + 4)
    if ports <= _SMALL or (ports <= _MOST_READ and not _has_formula(shape, addresses)):
        addresses = np.arange(shape.size)
    is_whole, port = len(addresses) == shape.size, np.arange(shape.degree)
    neighbors = neighbors_of(shape, addresses[:, None], port)
    row, port = np.nonzero(neighbors >= 0)
    if not len(row) and shape.size > 1:
        raise InputError(f"{shape}: neighbor gives no processor for any port. Does it lack a return?")
    here, there, arrivals = addresses[row], neighbors[row, port], np.zeros_like(neighbors)

    def beyond(address: Ints, port: Ints) -> Ints:
        return neighbors[address, port] if is_whole else neighbors_of(shape, address, port)

    if shape.gives("arrival_port"):
        back = _given_arrivals(shape, here, port, there, beyond)
    elif is_whole:
        back = _paired(shape, here, port, there)
    else:
        back = shape.arrival_port(here, port)
        if (i := _first(back < 0)) is not None:
            raise _one_way(shape, here[i], port[i], there[i])
    arrivals[row, port] = back
    return Wiring(addresses, neighbors, arrivals, is_whole)


def neighbors_of(shape: Topology, address: Ints, port: Ints) -> Ints:
    """-1 where there is no port. Where the topology has a `has_port`, only that says so."""
    address, port = np.broadcast_arrays(address, port)
    exists = (
        _ask(shape, "has_port", address, port) > 0 if shape.gives("has_port") else np.ones(port.shape, bool)
    )
    found = np.full(port.shape, -1)
    address, port = address[exists], port[exists]
    found[exists] = there = _ask(shape, "neighbor", address, port)
    least = 0 if shape.gives("has_port") else -1
    if (i := _first((there < least) | (there >= shape.size))) is not None:
        raise InputError(
            f"{shape}: neighbor({address[i]}, {port[i]}) is {there[i]}, but addresses run from 0 to"
            f" {shape.size - 1}. Mend neighbor or size."
            + " For a port that a processor lacks, return -1."
            * (least < 0)
        )
    if (i := _first(there == address)) is not None:
        raise InputError(
            f"{shape}: neighbor({address[i]}, {port[i]}) is {there[i]}, so a processor is its own"
            " neighbour. Mend it, or return -1 if there is no link."
        )
    return found


def fingerprint(shape: Topology, most_ports: int) -> str:
    """Of its links, or of a sample of them."""
    addresses = sample_addresses(shape.size, most_ports // shape.degree + 4)
    ends = np.asarray(shape.far_ends(addresses, np.arange(shape.degree)[:, None]), "<i8")
    return hashlib.sha256(f"{shape.size} {ends.shape}".encode() + ends.tobytes()).hexdigest()


def _has_formula(shape: Topology, addresses: Ints) -> bool:
    address, port = np.divmod(np.arange(len(addresses) * shape.degree), shape.degree)
    address = addresses[address]
    if shape.gives("has_port"):
        exists = _ask(shape, "has_port", address, port) > 0
        address, port = address[exists], port[exists]
    return is_arithmetic(shape.neighbor, address, port)


def _paired(shape: Topology, here: Ints, port: Ints, there: Ints) -> Ints:
    """Of all arcs. Sorted by their two ends, the nth from a to b stands where the nth back does."""
    forth, back = here * shape.size + there, there * shape.size + here
    by_forth, by_back = np.argsort(forth, kind="stable"), np.argsort(back, kind="stable")
    if (place := _first(forth[by_forth] != back[by_back])) is not None:
        i, j = by_forth[place], by_back[place]
        i = i if forth[i] < back[j] else j
        raise _one_way(shape, here[i], port[i], there[i])
    arrivals = np.empty_like(port)
    arrivals[by_forth] = port[by_back]
    return arrivals


def _given_arrivals(shape: Topology, here: Ints, port: Ints, there: Ints, beyond: Any) -> Ints:
    back = _ask(shape, "arrival_port", here, port)
    is_port = (back >= 0) & (back < shape.degree)
    if (i := _first(~is_port | (beyond(there, back * is_port) != here))) is not None:
        ways = np.flatnonzero(neighbors_of(shape, there[i], np.arange(shape.degree)) == here[i])
        if not len(ways):
            raise _one_way(shape, here[i], port[i], there[i])
        raise InputError(
            f"{shape}: arrival_port({here[i]}, {port[i]}) is {back[i]}, but that link arrives at processor"
            f" {there[i]} on port {ways[0]}. {DERIVABLE}"
        )
    again = _ask(shape, "arrival_port", there, back)
    if (i := _first(again != port)) is not None:
        raise InputError(
            f"{shape}: arrival_port({here[i]}, {port[i]}) is {back[i]}, but from the other end,"
            f" arrival_port({there[i]}, {back[i]}) is {again[i]} and not {port[i]}. {DERIVABLE}"
        )
    return back


def _one_way(shape: Topology, here: int, port: int, there: int) -> InputError:
    far = neighbors_of(shape, np.array(there), np.arange(shape.degree))
    far = far[far >= 0].tolist()
    listed = ", ".join(map(str, far[:8])) + ", ..." * (len(far) > 8) or "nowhere"
    lack = "fewer ports of {} lead back than lead there" if here in far else "no port of {} leads back"
    return InputError(
        f"{shape}: neighbor({here}, {port}) is {there}, but {lack.format(there)}: they lead to {listed}."
        " Give every link a port at both of its ends."
    )


def _ask(shape: Topology, method: str, a: Ints, b: Ints) -> Ints:
    return over_arrays(getattr(shape, method), f"{shape}: {method}", a, b)


def _first(is_wrong: Any) -> int | None:
    return int(is_wrong.argmax()) if is_wrong.any() else None
