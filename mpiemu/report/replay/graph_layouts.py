"""Layouts for trees and for files: tiers where switches form them, and otherwise by distance."""

from collections import defaultdict

import numpy as np

from mpiemu.network.fattree import FatTree
from mpiemu.network.topology import Ints, Topology
from mpiemu.report.replay.geometry import Drawing, Link, LinkEnds, Points, clear_links, curve, link_ends
from mpiemu.report.replay.own_layouts import draw_as_given

_MOST_IN_A_ROW = 16  # more endpoints than this hang in racks below their switches
_PITCH, _RACK_PITCH, _SHELF, _RACK_OFFSET = 1.15, 1.45, 0.56, 0.7
_TALLEST_RACK = 18
_PIVOTS = 30
_ROOM = np.array([1.2, 0.75])  # across and down, between processors in a free layout


def draw_graph(shape: Topology) -> Drawing:
    if shape.gives("draw_at"):
        return draw_as_given(shape)
    ends = link_ends(shape)
    neighbors: list[list[int]] = [[] for _ in range(shape.size)]
    for a, _, b, _ in ends:
        neighbors[a].append(b)
        neighbors[b].append(a)
    if shape.switches and shape.endpoints:
        tier = _tiers(shape, neighbors)
        trunks = [(a, b) for a, _, b, _ in ends if tier[a] and tier[b]]
        if 4 * sum(tier[a] == tier[b] for a, b in trunks) <= len(trunks):
            return _in_tiers(shape, tier, neighbors, ends)
    places = _by_distance(shape)
    return Drawing(shape, places, clear_links(shape, places, ends))


def _tiers(shape: Topology, neighbors: list[list[int]]) -> Ints:
    """Hops from the nearest processor that is no switch. A switch that none reaches counts as a leaf."""
    tier = np.ones(shape.size, np.int64)
    frontier = set(range(shape.size - shape.switches))
    seen, depth = set(frontier), 0
    while frontier:
        tier[[*frontier]], depth = depth, depth + 1
        frontier = {there for here in frontier for there in neighbors[here]} - seen
        seen |= frontier
    return tier


def _in_tiers(shape: Topology, tier: Ints, neighbors: list[list[int]], ends: LinkEnds) -> Drawing:
    hosts = np.flatnonzero(tier == 0).tolist()
    leaves = np.flatnonzero(tier == 1).tolist()
    if not isinstance(shape, FatTree):  # those below the same switches belong together
        leaves.sort(key=lambda leaf: sorted(there for there in neighbors[leaf] if tier[there] == 2))
    racks = defaultdict(list)
    for host in hosts:
        racks[next((there for there in neighbors[host] if tier[there] == 1), -1)].append(host)
    places, has_racks = np.zeros((shape.size, 2)), len(hosts) > _MOST_IN_A_ROW
    width = 0.0
    for leaf in [*leaves, -1]:  # last, the hosts without a switch
        column, shelf = np.divmod(np.arange(len(racks[leaf])), _TALLEST_RACK if has_racks else 1)
        pitch = _RACK_PITCH if has_racks else _PITCH
        places[racks[leaf], 0] = width + column * pitch + _RACK_OFFSET * has_racks
        places[racks[leaf], 1] = 0.9 + shelf * _SHELF if has_racks else 1.5
        span = pitch * int(column.max(initial=0))
        if leaf >= 0:
            places[leaf, 0] = width + span / 2 * (not has_racks)
            width += span + pitch + 0.25 * (not has_racks)
    middle, extent = places[leaves, 0].mean(), width
    rise = max(1.8, extent / (1.8 * max(1, int(tier.max()) - 1) + 1))
    for level in range(2, int(tier.max()) + 1):
        row = np.flatnonzero(tier == level).tolist()
        if not isinstance(shape, FatTree):
            row.sort(key=lambda here: places[[n for n in neighbors[here] if tier[n] < level], 0].mean())
        places[row, 0] = middle + (np.arange(len(row)) - (len(row) - 1) / 2) * max(_PITCH, extent / len(row))
        places[row, 1] = -rise * (level - 1)

    def hangs(host: int, leaf: int) -> bool:
        return has_racks and not tier[host] and host in racks[leaf]

    links = clear_links(shape, places, [end for end in ends if not hangs(end[0], end[2])])
    for a, a_port, b, b_port in (end for end in ends if hangs(end[0], end[2])):
        (x, y), rail = places[a], places[a, 0] - _RACK_OFFSET
        points = np.array([(x, y), (rail, y), (rail, 0.45), places[b]])
        links.append(Link(a, a_port, b, b_port, points, is_in_a_rack=True))
    return Drawing(shape, places, links)


def _by_distance(shape: Topology) -> Points:
    """Stress majorization, from a start by pivot scaling. networkx's layouts take minutes at our limit."""
    size = shape.size
    if size < 3:
        return curve(np.zeros(2), np.array([2.0, 0]), 0)[:size]
    address = np.arange(size)
    hops = np.minimum(shape.distance(address[:, None], address), shape.diameter + 1).astype(np.float32)
    random = np.random.default_rng(0)
    squares = hops[:, random.permutation(size)[:_PIVOTS]].astype(float) ** 2
    squares += random.random(squares.shape) / 10  # so that no symmetry leaves the axes to chance
    squares -= squares.mean(axis=0) + squares.mean(axis=1, keepdims=True) - squares.mean()
    axes = np.linalg.svd(squares, full_matrices=False)[0][:, :2]
    places = (axes * np.sqrt(size) * hops.mean() / 2).astype(np.float32)
    inverse = np.divide(1, hops, out=np.zeros_like(hops), where=hops > 0)
    weights = inverse**2
    for _ in range(int(np.clip(3e8 / size**2, 20, 300))):
        x, y = places.T
        push = inverse / np.maximum(np.hypot(x[:, None] - x, y[:, None] - y), 1e-4)
        pulled = (weights - push) @ places + push.sum(axis=1, keepdims=True) * places
        places = (places + pulled / weights.sum(axis=1, keepdims=True)) / 2
    area = max(1.0, float(np.prod(4 * places.std(axis=0))))
    return _spread(places.astype(float) * np.clip(np.sqrt(2.4 * size / area), 1.5, np.sqrt(size) + 1.5))


def _spread(places: Points) -> Points:
    """Push apart the processors that would overlap."""
    from scipy.spatial import KDTree

    cells = places / _ROOM
    for _ in range(200):
        first, second = KDTree(cells).query_pairs(0.97, output_type="ndarray").T
        if not len(first):
            break
        apart = cells[first] - cells[second] + 1e-3
        push = apart * (0.4 / np.hypot(*apart.T) - 0.4)[:, None]
        np.add.at(cells, first, push)
        np.add.at(cells, second, -push)
    return np.asarray(cells * _ROOM)
