"""Nodes and edges with named attributes, as GraphML, GML, JSON, DOT and networkx all have them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import GraphBuilder
from mpiemu.formats.topology_files.hardware import port_number
from mpiemu.network.graph import Cable, Device, Kind

_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
Edge = TypeVar("Edge")


@dataclass
class Record:
    line: int
    ids: tuple[str, ...]  # a node's own, or an edge's source and target
    attributes: dict[str, str] = field(default_factory=dict)
    directed: bool = False
    is_group: bool = False  # a box round other nodes


def fill(builder: GraphBuilder, nodes: Iterable[Record], edges: Iterable[Record]) -> None:
    for node in nodes:
        builder.line = node.line
        builder.declare(_device(node))
    odd_speeds = 0
    for edge in without_answers(edges, lambda edge: edge.ids if edge.directed else (), builder):
        builder.line = edge.line
        source, target = (builder.place(end.strip()) for end in edge.ids)
        speed = _speed(edge)
        odd_speeds += speed is None and "speed" in edge.attributes
        near, far = (port_number(edge.attributes.get(key, "")) for key in ("source_port", "target_port"))
        builder.connect(Cable(source, target, near, far, speed))
    if odd_speeds:
        builder.notes.append(f"Speeds that are no positive number of Gb/s are ignored: {odd_speeds:,}.")


def without_answers(
    edges: Iterable[Edge], arc: Callable[[Edge], tuple[str, ...]], builder: GraphBuilder
) -> Iterator[Edge]:
    """Of two opposite edges, the first. `arc` gives an edge's tail and head, if it has a direction."""
    unanswered: Counter[tuple[str, ...]] = Counter()
    for edge in edges:
        if (ends := arc(edge)) and unanswered[ends[::-1]]:
            unanswered[ends[::-1]] -= 1
            continue
        if ends:
            unanswered[ends] += 1
        yield edge
    if unanswered.total():
        builder.notes.append("Directed edges are read as two-way links, and two opposite edges as one link.")


def note_on_both_ways(ends: Iterable[tuple[str, ...]], fix: str = "") -> Iterator[str]:
    """For formats in which people often list a link from each of its ends."""
    arcs = {arc for arc in ends if arc[0] != arc[1]}
    if twice := sum(arc[::-1] in arcs for arc in arcs) // 2:
        share = f"{twice:,} of {len(arcs) - twice:,}"
        yield f"Links that are listed in both directions are each read as two parallel links: {share}.{fix}"


def without_groups(nodes: list[Record], edges: list[Record], builder: GraphBuilder) -> list[Record]:
    """A group is no node, unless an edge ends at it."""
    if not any(node.is_group for node in nodes):
        return nodes
    ends = {end for edge in edges for end in edge.ids}
    if linked := sum(node.is_group and node.ids[0] in ends for node in nodes):
        builder.notes.append(f"Groups at which an edge ends are read as nodes of their own: {linked:,}.")
    return [node for node in nodes if not node.is_group or node.ids[0] in ends]


def as_text(attributes: Mapping[Any, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in attributes.items() if value is not None}


def _device(node: Record) -> Device:
    if not (node_id := node.ids[0].strip()):
        raise InputError("A node has no id. Give it one.")
    label, name, kind, host, guid = (
        node.attributes.get(key, "").strip() for key in ("label", "name", "kind", "host", "guid")
    )
    return Device(node_id, label or name, _KINDS.get(kind.lower(), "node"), host, guid)


def _speed(edge: Record) -> float | None:
    try:
        speed = float(edge.attributes["speed"])
    except (KeyError, ValueError):
        return None
    return speed if 0 < speed < math.inf else None
