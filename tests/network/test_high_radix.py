"""The dragonfly and HyperX, against constructions in networkx."""

from functools import reduce
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from support import graph_of

import mpiemu
from mpiemu import InputError
from mpiemu.formats.topologies import load_topology
from mpiemu.network.faults import FaultSet
from mpiemu.report.replay.layouts import draw_network

DRAGONFLIES = [(1, 1, 1), (2, 1, 3), (1, 2, 1), (3, 3, 1), (1, 2, 3), (2, 4, 2), (1, 3, 4)]


def dragonfly(p, a, h):
    """By names. Each group deals its routers' global ports out to the groups that follow it."""
    groups, graph = a * h + 1, nx.Graph()
    owner = {}
    for group in range(groups):
        routers = [f"r{group}.{place}" for place in range(a)]
        graph.add_edges_from(combinations(routers, 2))
        graph.add_edges_from((router, f"n{router[1:]}.{slot}") for router in routers for slot in range(p))
        following = [*range(group + 1, groups), *range(group)]
        owner[group] = dict(zip(following, (router for router in routers for _ in range(h)), strict=True))
    graph.add_edges_from((owner[one][other], owner[other][one]) for one, other in combinations(owner, 2))
    return graph


def hyperx(sides):
    graph = reduce(nx.cartesian_product, map(nx.complete_graph, sides))
    names = (f"({','.join(map(str, point))})" for point in product(*map(range, sides)))
    return nx.relabel_nodes(graph, dict(zip(sorted(graph), names, strict=True)))


def assert_is(shape, expected):
    name = shape.format_address
    found = nx.relabel_nodes(graph_of(FaultSet(shape)), name)
    assert set(found.edges) == set(expected.to_directed().edges)
    assert (shape.size, shape.links) == (len(expected), expected.number_of_edges())
    assert shape.connectivity == nx.node_connectivity(expected)
    hops = dict(nx.all_pairs_shortest_path_length(expected))
    assert shape.diameter == max(max(row.values()) for row in hops.values())
    formula = shape.as_given.distance  # which a small network's table would hide
    assert all(formula(a, b) == hops[name(a)][name(b)] for a, b in product(range(shape.size), repeat=2))
    assert [shape.address(name(address)) for address in range(shape.size)] == [*range(shape.size)]


@pytest.mark.parametrize(("p", "a", "h"), DRAGONFLIES)
def test_dragonfly(p, a, h):
    shape = load_topology(f"dragonfly:{p},{a},{h}")
    assert_is(shape, dragonfly(p, a, h))
    assert len(shape.endpoints) == p * a * (a * h + 1)
    assert [shape.forwards(address) for address in (0, shape.size - 1)] == [False, True]


@pytest.mark.parametrize("sides", [(2,), (5,), (3, 4), (2, 2, 2), (4, 2, 3)])
def test_hyperx(sides):
    shape = load_topology(f"hyperx:{'x'.join(map(str, sides))}")
    assert_is(shape, hyperx(sides))
    for address, port in product(range(shape.size), range(shape.degree)):
        dimension = shape.dimension(port)
        goal = shape.coordinate(shape.neighbor(address, port), dimension)
        assert shape.port_to(address, dimension, goal) == port


@pytest.mark.parametrize(
    ("name", "build", "source"),
    [
        ("dragonfly:2,8,5", lambda: dragonfly(2, 8, 5), "n7.2.1"),
        ("hyperx:9x8x8", lambda: hyperx((9, 8, 8)), "(1,2,3)"),
    ],
)
def test_distances_of_whole_arrays_in_a_larger_network(name, build, source):
    shape, hops = load_topology(name), nx.single_source_shortest_path_length(build(), source)
    found = shape.distance(shape.address(source), np.arange(shape.size))
    assert found.tolist() == [hops[shape.format_address(address)] for address in range(shape.size)]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("dragonfly:4,8", "Write it like dragonfly:2,4,2"),
        ("dragonfly:2,0,2", "1 router in a group"),
        ("dragonfly:1000,1000,1000", "Use a smaller p, a or h"),
        ("dragonfly:40000,1,1", "ports on a router"),
        ("hyperx:4x1", "at least 2"),
        ("hyperx:40000", "ports on each"),
        ("hyperx:" + "x".join("2" * 32), "Use shorter sides"),
    ],
)
def test_sizes_that_are_refused(name, complaint):
    with pytest.raises(InputError, match=complaint):
        load_topology(name)


@pytest.mark.parametrize("text", ["5", "r9.0", "r0.4", "n0.0.2", "n0.0", "r0.0.0", "s1.1"])
def test_a_wrong_address_is_told_the_range(text):
    with pytest.raises(InputError, match=r"r0\.0 to r8\.3.*n0\.0\.0 to n8\.3\.1"):
        load_topology("dragonfly:2,4,2").address(text)


def test_transpose_swaps_the_coordinates_of_a_hyperx():
    result = mpiemu.run("minimal", "hyperx:3x3", traffic="transpose", backend="python")
    assert (result.delivered, result.messages) == (6, 12)


@pytest.mark.parametrize("name", [*(f"dragonfly:{p},{a},{h}" for p, a, h in DRAGONFLIES), "hyperx:3x2x3x4"])
def test_no_two_boxes_of_a_picture_overlap(name):
    boxes = draw_network(load_topology(name)).groups
    assert len(boxes) > 1
    for one, other in combinations(boxes, 2):
        assert (
            max(
                one.left - other.right, other.left - one.right, one.top - other.bottom, other.top - one.bottom
            )
            > 0
        )
