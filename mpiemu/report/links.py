"""The load and the losses of every link, as rows and in a few words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import itemgetter
from typing import Any

import numpy as np

from mpiemu.engine.arrays import count_up_to
from mpiemu.engine.link_counts import Fate, LinkCounts
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Flags, Ints, Topology, all_arcs
from mpiemu.report.result import Line, counted

LinkRow = dict[str, Any]

COLUMNS = (
    *("link", "from", "to", "cable", "from_port", "to_port", "speed", "state", "messages", "load", "lost"),
    *("lost.loss", "lost.dead-link", "lost.dead-processor", "lost.dropped"),
)
_MOST_NAMED = 3


def link_rows(faults: FaultSet, counts: LinkCounts, rounds: int, packet_length: int) -> list[LinkRow]:
    """One for each direction of each link, in the order of `all_arcs`."""
    shape = faults.shape
    address, port = all_arcs(shape)
    there, table = shape.neighbor(address, port), counts.by_fate(address * shape.degree + port)
    messages, lost = table[Fate.CARRIED], table[Fate.LOSS :]
    names = np.array([*map(shape.format_address, range(shape.size))], object)
    quoted = np.array([*map(shape.quote_address, range(shape.size))], object)
    cable, is_parallel = _cables(address * shape.size + there, shape.link_id(address, port))
    link = quoted[address] + "->" + quoted[there]
    link[is_parallel] += np.array([f"[{number}]" for number in cable[is_parallel].tolist()], object)
    columns = (
        *(link, names[address], names[there], cable, *_hardware(shape)[:, address, port]),
        *(_states(faults, address, port), messages, messages * packet_length / max(1, rounds)),
        *(lost.sum(axis=0), *lost),
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(COLUMNS, row, strict=True)) for row in rows]


def _cables(pairs: Ints, links: Ints) -> tuple[Ints, Flags]:
    """Each one's number among those that join the same pair, as in A--B[2], and whether there are others."""
    _, pair, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
    numbers = np.empty(len(pairs), np.int64)
    numbers[np.lexsort((links, pairs))] = count_up_to(sizes) + 1
    return numbers, sizes[pair] > 1


def _hardware(shape: Topology) -> Any:
    """The port numbers at both ends and the speed, each by address and port. Only a file knows them."""
    if not isinstance(shape, Graph):
        return np.broadcast_to(np.array(None), (3, shape.size, shape.degree))
    known = np.empty((3, shape.size, shape.degree), object)
    for cable, (at_a, at_b) in zip(shape.cables, shape.cable_ports.tolist(), strict=True):
        known[:, cable.a, at_a] = cable.a_port, cable.b_port, cable.speed
        known[:, cable.b, at_b] = cable.b_port, cable.a_port, cable.speed
    return known


def _states(faults: FaultSet, address: Ints, port: Ints) -> Any:
    """What lasts goes before what comes and goes, and that before loss and delay."""
    shape, states = faults.shape, np.full(len(address), "up", object)
    arcs, words = address * shape.degree + port, defaultdict[int, set[str]](set)
    for each in faults.impairments:
        effects = ["lossy"] * bool(each.loss) + ["slow"] * bool(each.delay)
        words[each.address * shape.degree + each.port].update(effects)
    states[arcs.searchsorted([*words])] = [" ".join(sorted(each)) for each in words.values()]
    for dead, when in ((faults.at_any_time(), " at times"), (faults, "")):
        oracle = FaultTable([dead])
        has_ends = oracle.is_healthy(0, address) & oracle.is_healthy(0, shape.neighbor(address, port))
        states[~has_ends] = "end dead" + when
        states[oracle.arc_is_dead(0, address, port)] = "dead" + when
    return states


def link_lines(rows: Sequence[LinkRow], has_busiest: bool) -> Iterator[Line]:
    """A workload may have named the busiest links already."""
    used = sum(row["messages"] > 0 for row in rows)
    mean = sum(row["load"] for row in rows) / max(1, len(rows))
    yield "Links", f"{used:,} of {counted(len(rows), 'direction')} carried messages; mean load {mean:.3g}"
    if used and not has_busiest:
        yield "Busiest links", _leaders(rows, "messages", "{link}: {messages:,} (load {load:.3g})")
    if any(row["lost"] for row in rows):
        yield "Most lost on", _leaders(rows, "lost", "{link}: {lost:,} ({state})")


def _leaders(rows: Sequence[LinkRow], column: str, form: str) -> str:
    leaders = [row for row in nlargest(_MOST_NAMED, rows, key=itemgetter(column)) if row[column]]
    ties = sum(row[column] == leaders[-1][column] for row in rows)
    ties -= sum(row[column] == leaders[-1][column] for row in leaders)
    return "\n".join([*map(form.format_map, leaders), *[f"and {ties:,} more with as many"] * bool(ties)])
