"""Random faults: an exact count, or an independent rate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from mpiemu.errors import InputError
from mpiemu.network.fault_batch import DrawnFaults, FaultBatch
from mpiemu.network.fault_shapes import Chosen, draw_blocks, draw_clusters, new_links, new_processors
from mpiemu.network.faults import FaultSet
from mpiemu.network.hashing import Purpose, Words, below, draw, stream, streams
from mpiemu.network.topology import CHUNK, Ints, Topology

MAX_COUNT = 10_000_000  # counted faults are stored; rates cost nothing
_UNFIT = -1


@dataclass(frozen=True)
class Amount:
    count: int = 0
    rate: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.count or self.rate)

    def __str__(self) -> str:
        return f"{self.rate * 100:g}%" if self.rate else str(self.count)


def draw_faults(
    listed: FaultSet,
    nodes: Amount,
    links: Amount,
    seed: int,
    spared: tuple[int, ...] = (),
    fault_shape: str = "uniform",
) -> FaultSet:
    """Add random faults to the listed ones. None falls on a spared processor."""
    if not nodes and not links:
        return listed
    shape, (free_nodes, free_links) = listed.shape, _checked_room(listed, nodes, links, spared)
    if fault_shape != "uniform":  # such faults depend on each other, so they cannot be hashed on demand
        nodes = _as_count("--node-faults", nodes, len(shape.fallible), free_nodes)
        links = _as_count("--link-faults", links, count_fallible_links(shape), free_links)
    chosen = _DRAWS[fault_shape](listed, nodes.count, links.count, seed, spared)
    return replace(
        with_faults(listed, chosen), node_rate=nodes.rate, link_rate=links.rate, seed=seed, spared=spared
    )


def draw_fault_batch(
    listed: FaultSet, nodes: Amount, links: Amount, seeds: Words, spared: Ints, fault_shape: str = "uniform"
) -> FaultBatch:
    """`draw_faults` for each seed, with its row of `spared`. All rows must leave the same room for faults."""
    if not nodes and not links:
        return FaultBatch([listed] * len(seeds))
    if fault_shape != "uniform":
        each = zip(seeds.tolist(), map(tuple, spared.tolist()), strict=True)
        return FaultBatch([draw_faults(listed, nodes, links, seed, ends, fault_shape) for seed, ends in each])
    _checked_room(listed, nodes, links, tuple(spared[0].tolist()))
    dead = draw_addresses(
        streams(seeds, Purpose.NODE_FAULT), nodes.count, listed.shape.fallible, listed.nodes, spared
    )
    arcs = _draw_arcs(streams(seeds, Purpose.LINK_FAULT), links.count, listed)
    return DrawnFaults(replace(listed, node_rate=nodes.rate, link_rate=links.rate), seeds, spared, dead, arcs)


def draw_addresses(keys: Words, wanted: int, among: range, dead: frozenset[int], spared: Ints) -> Ints:
    """A row of different addresses from each stream. None is dead, or in that stream's row of `spared`."""

    def identify(rows: Ints, addresses: Ints) -> Ints:
        is_taken = np.isin(addresses, [*dead])
        for column in spared[rows].T:
            is_taken |= addresses == column[:, None]
        return np.where(is_taken, _UNFIT, addresses)

    return _first_distinct(keys, wanted, among, identify)


def choose_faults(
    listed: FaultSet, nodes: int, links: int, seed: int, fault_shape: str, spared: tuple[int, ...] = ()
) -> Chosen:
    """So many faults besides the listed ones, or as many as there is room for."""
    free_nodes, free_links = room_for_faults(listed, spared)
    return _DRAWS[fault_shape](listed, min(nodes, free_nodes), min(links, free_links), seed, spared)


def with_faults(listed: FaultSet, chosen: Chosen) -> FaultSet:
    nodes, arcs = chosen
    back = () if listed.shape.links_fail_one_way else (listed.reverse(*arc) for arc in arcs)
    return replace(listed, nodes=listed.nodes.union(nodes), arcs=listed.arcs.union(arcs, back))


def room_for_faults(listed: FaultSet, spared: tuple[int, ...]) -> tuple[int, int]:
    """How many more processors, and links, can fail."""
    candidates = listed.shape.fallible
    excluded = sum(int(address) in candidates for address in listed.nodes.union(spared))
    return len(candidates) - excluded, count_fallible_links(listed.shape) - len(_listed_links(listed))


def count_fallible_links(shape: Topology) -> int:
    """Each direction counts by itself where links fail one way."""
    if shape.switches and not shape.faults_on_all:
        return shape.fallible_links
    return shape.links * (2 if shape.links_fail_one_way else 1)


def fallible_noun(shape: Topology) -> str:
    """What to call the processors that can fail."""
    return "switches" if shape.fallible.start else "processors"


def advice_on_room(shape: Topology, otherwise: str) -> str:
    """What to do when more faults were asked for than can be placed."""
    if not shape.fallible.start:
        return f"{otherwise}."
    return (
        "Only switches and the links between them can fail, unless --faults-on all adds endpoints and their"
        f" cables. {otherwise}, or give that."
    )


def no_room(asked: str, things: str, shape: Topology) -> InputError:
    """The refusal of an option that would inject nothing."""
    return InputError(
        f"{asked} would kill nothing, as {shape} has no {things} that can fail here."
        f" {advice_on_room(shape, 'Leave it out')}"
    )


def _listed_links(listed: FaultSet) -> set[int]:
    return {listed.shape.fault_id(*arc) for arc in listed.arcs if listed.shape.link_can_fail(*arc)}


def _as_count(option: str, amount: Amount, total: int, free: int) -> Amount:
    if not amount.rate:
        return amount
    if (rounded := min(round(amount.rate * total), free)) > MAX_COUNT:
        raise InputError(
            f"{option} {amount} makes {rounded:,} faults, and --fault-shape places at most"
            f" {MAX_COUNT:,}. Give a lower rate, or use uniform."
        )
    if not rounded:
        raise InputError(
            f"{option} {amount} of the {total:,} that can fail rounds to no fault, and --fault-shape places a"
            " whole number. Give a count or a higher rate, or use uniform."
        )
    return Amount(count=rounded)


def _draw_uniform(listed: FaultSet, nodes: int, links: int, seed: int, spared: tuple[int, ...]) -> Chosen:
    shape, candidates = listed.shape, listed.shape.fallible
    addresses = (candidates[number] for number in _numbers(stream(seed, Purpose.NODE_FAULT), len(candidates)))
    dead = set(islice(new_processors(addresses, {*listed.nodes, *spared}), nodes))
    numbers = _numbers(stream(seed, Purpose.LINK_FAULT), len(candidates) * shape.degree)
    arcs = (divmod(candidates.start * shape.degree + number, shape.degree) for number in numbers)
    fallible = (arc for arc in arcs if shape.link_can_fail(*arc))
    return tuple(dead), tuple(islice(new_links(listed, fallible), links))


def _draw_arcs(keys: Words, links: int, listed: FaultSet) -> Ints:
    """For each stream, the arcs of so many further links, as address * degree + port."""
    shape = listed.shape
    taken = [int(shape.fault_id(*arc)) for arc in listed.arcs]

    def identify(_: Ints, arcs: Ints) -> Ints:
        address, port = np.divmod(arcs, shape.degree)
        link = shape.fault_id(address, port)
        return np.where(shape.link_can_fail(address, port) & ~np.isin(link, taken), link, _UNFIT)

    among = range(shape.fallible.start * shape.degree, shape.size * shape.degree)
    arcs = _first_distinct(keys, links, among, identify)
    if shape.links_fail_one_way or not links:
        return arcs
    forth = np.divmod(arcs, shape.degree)
    return np.hstack([arcs, shape.neighbor(*forth) * shape.degree + shape.arrival_port(*forth)])


def _first_distinct(keys: Words, wanted: int, among: range, identify: Callable[[Ints, Ints], Ints]) -> Ints:
    """The first numbers of each stream that stand for different things, which `identify` names.

    A stream that has too few in its first draws starts again, with twice as many.
    """
    chosen, is_done = np.empty((len(keys), wanted), np.int64), np.full(len(keys), not wanted)
    attempts = wanted
    while len(open_ := np.flatnonzero(~is_done)):
        counters, step = np.arange(attempts, dtype=np.uint64), max(1, CHUNK // attempts)
        for rows in np.split(open_, range(step, len(open_), step)):
            numbers = below(draw(keys[rows, None], counters), len(among)).view(np.int64) + among.start
            things = identify(rows, numbers)
            order = np.arange(len(rows))[:, None], things.argsort(axis=1, kind="stable")
            is_new = np.empty(things.shape, bool)
            is_new[order] = np.diff(things[order], axis=1, prepend=_UNFIT) > 0
            found = is_new.cumsum(axis=1)
            is_done[rows] = has_enough = found[:, -1] >= wanted
            is_chosen = is_new & (found <= wanted) & has_enough[:, None]
            chosen[rows[has_enough]] = numbers[is_chosen].reshape(-1, wanted)
        attempts *= 2
    return chosen


_DRAWS = {"uniform": _draw_uniform, "clustered": draw_clusters, "blocks": draw_blocks}


def _numbers(key: int, bound: int) -> Iterator[int]:
    return (below(draw(key, attempt), bound) for attempt in count())


def _checked_room(listed: FaultSet, nodes: Amount, links: Amount, spared: tuple[int, ...]) -> tuple[int, int]:
    shape, (free_nodes, free_links) = listed.shape, room_for_faults(listed, spared)
    _require_room("--node-faults", nodes, free_nodes, fallible_noun(shape), shape)
    _require_room("--link-faults", links, free_links, "links", shape)
    return free_nodes, free_links


def _require_room(option: str, wanted: Amount, available: int, things: str, shape: Topology) -> None:
    if wanted and not available:
        raise no_room(f"{option} {wanted}", things, shape)
    if wanted.count > available:
        raise InputError(
            f"{option} {wanted} is more than the {available} {things} of {shape} that can fail here."
            f" {advice_on_room(shape, 'Ask for fewer')}"
        )
