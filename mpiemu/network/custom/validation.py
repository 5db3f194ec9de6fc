"""Holding what a topology says of itself against what its links show. Each mistake gets an example."""

from inspect import getattr_static, isfunction
from numbers import Integral
from typing import Any

import numpy as np

from mpiemu.errors import InputError, describe_crash
from mpiemu.network.custom.wiring import DERIVABLE, Wiring, sample_addresses
from mpiemu.network.distances import MAX_TABLE, longest
from mpiemu.network.lanes import over_arrays
from mpiemu.network.topology import MAX_DEGREE, MAX_PROCESSORS, Ints, Topology

ALL_PAIRS = 512  # processors, up to which every distance is checked
_DISTANCES_SAMPLED = 1 << 16
_NAMES_SAMPLED = 4096
_METHODS = [name for name, value in vars(Topology).items() if isfunction(value) and not name.startswith("_")]
_COUNTS = (
    "size",
    "degree",
    "switches",
    "links",
    "diameter",
    "endpoint_count",
    "fallible_links",
    "connectivity",
)


def check_attributes(shape: Topology) -> dict[str, Any]:
    """Returns those that it gives in their usual types: counts as Python's integers, and notes as a tuple."""
    kind = type(shape).__name__
    for name in _METHODS:
        if not callable(getattr(shape, name)):
            raise InputError(f"{kind}.{name} hides the method {name} that every topology has. Rename it.")
    for name in ("size", "degree"):
        if getattr_static(shape, name, None) is None:
            raise InputError(f"{kind} has no {name}. Set self.{name} in its __init__.")
    try:
        counts = {name: getattr(shape, name) for name in _COUNTS if name in _COUNTS[:3] or shape.gives(name)}
    except Exception as error:
        raise InputError(describe_crash(f"Cannot use {kind}", error)) from None
    for name, value in counts.items():
        least, most = {"size": (1, MAX_PROCESSORS), "degree": (1, MAX_DEGREE)}.get(name, (0, 1 << 62))
        most = counts["size"] - 1 if name == "switches" else most
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            given = "a method" if callable(value) else f"{value!r:.40}"
            span = f" from {least} to {most:,}" * (most < 1 << 62)
            other = ", or rename it if it means something else" * (least == 0)
            raise InputError(f"{kind}.{name} is {given}. Make it a whole number{span}{other}.")
    if not isinstance(shape.barriers, np.ndarray):
        raise InputError(f"{kind}.barriers hides a table that every topology has. Rename it.")
    if not (shape.endpoints_forward or shape.switches):
        raise InputError(
            f"{kind} has endpoints_forward = False, so nothing would forward. Set self.switches too."
        )
    if not isinstance(shape.name, str):
        raise InputError(f"{kind}.name is not text. Make it the network's name, or rename it.")
    notes: dict[str, Any] = {"notes": (shape.notes,)} if isinstance(shape.notes, str) else {}
    return {name: int(value) for name, value in counts.items()} | notes


def check_counts(shape: Topology, given: Topology, wiring: Wiring) -> None:
    """`shape` is `given`, completed."""
    if given.gives("links") and (wiring.is_whole or shape.regular):
        _compare(given, "links", shape.count_links(range(shape.size)))
    if given.gives("fallible_links") and wiring.is_whole and shape.switches:
        _compare(given, "fallible_links", shape.count_links(shape.fallible) * (1 + shape.links_fail_one_way))
    if given.gives("diameter") and shape.size <= (ALL_PAIRS if given.gives("distance") else MAX_TABLE):
        _compare(given, "diameter", longest(shape.distance_searches.whole_table))
    fewest = int((wiring.neighbors >= 0).sum(axis=1).min())
    if shape.connectivity > fewest:
        raise InputError(
            f"{shape}: connectivity is {shape.connectivity}, but a processor has only {fewest} links."
            " Lower it."
        )


def _compare(given: Topology, name: str, found: int) -> None:
    if getattr(given, name) != found:
        raise InputError(
            f"{given}: {name} is {getattr(given, name)}, but its links give {found}. {DERIVABLE}"
        )


def check_distances(shape: Topology, given: Topology) -> None:
    def distance(a: Ints, b: Ints) -> Ints:
        return over_arrays(given.distance, f"{given}: distance", a, b)

    def refuse_any(is_wrong: Any, a: Ints, b: Ints, said: Ints, truth: str, found: Ints) -> None:
        if is_wrong.any():
            i = np.flatnonzero(is_wrong)[found[is_wrong].argmin()]  # the nearest is the easiest to see
            raise InputError(
                f"{given}: distance({a[i]}, {b[i]}) is {said[i]}, but {truth.format(found[i])}. {DERIVABLE}"
            )

    if shape.size <= ALL_PAIRS:
        a, b = np.nonzero(shape.distance_searches.whole_table < shape.size)
        said, hops = distance(a, b), shape.distance_searches.whole_table[a, b]
        refuse_any(said != hops, a, b, said, "a shortest path has a length of {}", hops)
        return
    # Distances are right if, and only if, each is one more than the least from a neighbour.
    a, b = sample_pairs(shape)
    said, beside = distance(a, b), shape.neighbor(a[:, None], np.arange(shape.degree))
    refuse_any((a == b) & (said != 0), a, b, said, "it has to be {}", 0 * said)
    row, port = np.nonzero((beside >= 0) & ((beside == b[:, None]) | ~shape.is_barrier(beside)))
    least = np.full(len(a), shape.size)
    np.minimum.at(least, row, distance(beside[row, port], b[row]))
    is_wrong = (a != b) & (said != least + 1) & (np.minimum(said, least) < shape.size)
    refuse_any(is_wrong, a, b, said, "from the best neighbour it is {}, and it has to be one more", least)
    if (
        given.gives("diameter")
        and (far := int(said.max(where=said < shape.size, initial=0))) > given.diameter
    ):
        i = np.flatnonzero(said == far)[0]
        raise InputError(
            f"{given}: diameter is {given.diameter}, but distance({a[i]}, {b[i]}) is {far}. Mend it."
        )


def sample_pairs(shape: Topology) -> tuple[Ints, Ints]:
    """Half are at random, and half the ends of short walks, as most random pairs are far apart."""
    random = np.random.default_rng(0)
    a = sample_addresses(shape.size, _DISTANCES_SAMPLED // shape.degree + 4)
    b, steps = a.copy(), random.integers(8, size=len(a))
    for step in range(4):
        onward = shape.neighbor(b, random.integers(shape.degree, size=len(a)))
        b = np.where((step < steps) & (onward >= 0), onward, b)
    return np.tile(a, 2), np.concatenate([b, random.integers(shape.size, size=len(a))])


def check_addresses(shape: Topology, given: Topology, wiring: Wiring) -> None:
    is_named = given.gives("format_address") or given.gives("parse_address")
    can_read = given.gives("parse_address") or wiring.is_whole
    for address in sample_addresses(shape.size, _NAMES_SAMPLED).tolist() if is_named else ():
        name = shape.format_address(address)
        if not (isinstance(name, str) and name == name.strip() != "" and name.isprintable()):
            raise InputError(
                f"{shape}: format_address({address}) is {name!r:.60}. Make it give a short string."
            )
        if can_read and not (shape.has_address(name) and shape.parse_address(name) == address):
            raise InputError(
                f"{shape}: format_address({address}) is {name!r}, but parse_address does not read that as"
                f" {address}. Mend one of them, or leave out parse_address to have it derived."
            )
    ports = np.flatnonzero(wiring.neighbors[-1] >= 0).tolist()
    for name, holds in (
        ("address", lambda: shape.address(shape.format_address(0)) == 0),
        ("ports", lambda: [*shape.ports(int(wiring.addresses[-1]))] == ports),
    ):
        if given.gives(name) and not _is_true(holds):
            raise InputError(f"{shape}: its method {name} hides one that every topology has. Rename it.")


def _is_true(claim: Any) -> bool:
    try:
        return bool(claim())
    except Exception:
        return False
