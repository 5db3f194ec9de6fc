"""Tori with a side of 2, whose wrap links are parallel to inner ones."""

from functools import reduce
from itertools import product

import networkx as nx
import pytest
from support import comparable

import mpiemu
from mpiemu.formats.fault_text import format_faults, parse_faults
from mpiemu.formats.topologies import load_topology
from mpiemu.network.fault_draw import Amount, draw_faults
from mpiemu.network.faults import FaultSet
from mpiemu.protocols import BUILT_IN

TORI = ["torus:2", "torus:2x2", "torus:2x5", "torus:4x2", "torus:2x2x2", "torus:3x2x4"]


def ring(side):
    return nx.MultiGraph([(x, (x + 1) % side) for x in range(side)])


@pytest.mark.parametrize("name", TORI)
def test_it_is_the_product_of_its_rings(name):
    shape = load_topology(name)
    expected = reduce(nx.cartesian_product, map(ring, shape.sides.tolist()))
    expected = nx.convert_node_labels_to_integers(expected, ordering="sorted")
    distances = dict(nx.all_pairs_shortest_path_length(expected))
    for a, b in product(expected, repeat=2):
        assert len(shape.ports_between(a, b)) == expected.number_of_edges(a, b)
        assert shape.distance(a, b) == distances[a][b]
    assert (shape.links, shape.diameter) == (expected.number_of_edges(), nx.diameter(expected))
    assert shape.connectivity == nx.node_connectivity(nx.Graph(expected))
    assert shape.has_parallel_links and not load_topology("torus:3x4").has_parallel_links


def test_a_parallel_link_has_one_number_from_both_ends():
    shape = load_topology("torus:2x4")
    inner, wrap = (parse_faults(shape, f"(0,1)--(1,1)[{number}]") for number in (1, 2))
    assert (inner.arcs, wrap.arcs) == ({(1, 0), (5, 1)}, {(1, 1), (5, 0)})
    assert parse_faults(shape, "(1,1)--(0,1)[2]") == wrap
    assert parse_faults(shape, "(1,1)--(0,1)").arcs == inner.arcs | wrap.arcs
    assert list(format_faults(parse_faults(shape, "(1,1)->(0,1)[2]"))) == ["(1,1)->(0,1)[2]"]


@pytest.mark.parametrize("fault_shape", ["uniform", "clustered", "blocks"])
@pytest.mark.parametrize("name", TORI[1:])
def test_random_faults_are_as_many_as_asked_for(name, fault_shape):
    shape = load_topology(name)
    for seed, (nodes, links) in enumerate([(1, 1), (2, 3), (0, shape.links)]):
        faults = draw_faults(FaultSet(shape), Amount(nodes), Amount(links), seed, (), fault_shape)
        assert (len(faults.nodes), len(faults.arcs)) == (nodes, 2 * links)


def test_dimension_order_shares_the_load_between_parallel_links():
    crossed = []

    class Watched(BUILT_IN["dimension-order"]):
        def on_message(self, node, message):
            if message.port in (0, 1):
                crossed.append((node.address, message.port))
            super().on_message(node, message)

    assert mpiemu.run(Watched, "torus:2x4", traffic="all-pairs", backend="python").verdict == "pass"
    assert sorted(crossed) == sorted([*product(range(8), (0, 1))] * 2)


def test_the_dateline_is_needed_by_the_long_ring_alone():
    def verdict(name, dateline):
        options = {"deadlock": True, "settings": {"dateline": dateline}, "backend": "python"}
        return mpiemu.verify("dimension-order", name, **options).verdict

    assert verdict("torus:2x2x2", False) == verdict("torus:2x5", True) == "pass"
    assert verdict("torus:2x5", False) == "fail"


@pytest.mark.parametrize("protocol", ["xy-routing", "rail"])
def test_a_subarray_keeps_a_ring_of_two(protocol):
    result = mpiemu.run(protocol, "torus:2x5x5", faults="(1,2,2)", backend="python")
    assert (result.verdict, result.virtual_shape) == ("pass", [2, 4, 4])


@pytest.mark.slow
@pytest.mark.parametrize("timing", ["free", "wormhole"])
def test_parallel_links_give_one_answer_on_any_placement(timing):
    options = {"traffic": "all-pairs", "timing": timing, "faults": "(0,1,1)--(1,1,1)[2]"}
    alone = mpiemu.run("minimal", "torus:2x4x2", backend="python", **options)
    spread = mpiemu.run("minimal", "torus:2x4x2", backend="compiled", ranks=2, **options)
    assert comparable(alone) == comparable(spread)
