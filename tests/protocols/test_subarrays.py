"""Meshes and tori, their virtual subarrays, and X'Y' routing."""

import math
import random
from collections import Counter
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest
from support import graph_of, on_both_backends

import mpiemu
from mpiemu.errors import InputError
from mpiemu.formats.fault_text import format_faults, parse_faults
from mpiemu.formats.topologies import load_topology
from mpiemu.model import Case
from mpiemu.network.fault_draw import Amount, draw_faults
from mpiemu.network.faults import FaultSet
from mpiemu.protocols.mesh.subarray import find_subarrays
from mpiemu.protocols.mesh.subarray.box import box_subarray
from mpiemu.protocols.mesh.subarray.embedding import Health
from mpiemu.protocols.mesh.xy_plan import plan_xy
from mpiemu.protocols.mesh.xy_routing import XYRouting


def listed(name, faults=""):
    return Case(parse_faults(load_topology(name), faults))


def drawn(name, nodes, links, seed):
    return draw_faults(FaultSet(load_topology(name)), Amount(nodes), Amount(links), seed)


def lattice(sides, wraps):
    """networkx's own grid, numbered row-major."""
    graph = nx.grid_graph(list(sides)[::-1], periodic=wraps)
    return nx.convert_node_labels_to_integers(graph, ordering="sorted")


@pytest.mark.parametrize(
    "name", ["mesh:5", "mesh:3x4", "mesh:2x1x3", "mesh:2x3x2x2", "torus:3", "torus:4x5", "torus:3x4x3"]
)
def test_arithmetic_agrees_with_networkx(name):
    shape = load_topology(name)
    graph, addresses = lattice(shape.sides.tolist(), shape.wraps), np.arange(shape.size)
    assert nx.utils.graphs_equal(graph_of(FaultSet(shape)), graph.to_directed())
    assert (shape.links, shape.diameter) == (graph.number_of_edges(), nx.diameter(graph))
    assert shape.connectivity == nx.node_connectivity(graph)
    assert (shape.distance(addresses[:, None], addresses) == nx.floyd_warshall_numpy(graph, addresses)).all()
    present = shape.has_port(addresses[:, None], np.arange(-3, shape.degree + 3))
    assert np.sum(present | np.zeros((shape.size, 1), bool)) == 2 * shape.links
    for address in range(shape.size):
        assert shape.address(shape.format_address(address)) == address
        for port in shape.ports(address):
            assert shape.neighbor(shape.neighbor(address, port), shape.arrival_port(address, port)) == address
            assert shape.port(shape.dimension(port), shape.direction(address, port)) == port


def test_addresses_and_bad_input():
    shape = load_topology("mesh:4x5")
    assert {shape.address(text) for text in ("(2,3)", "(2, 3)", "2,3")} == {13}
    for text in ("13", "(2,3,0)", "(2,3", "(a,b)", ""):
        with pytest.raises(InputError, match=r"no address.*like \(3,4\)"):
            shape.address(text)
    for text in ("(4,0)", "(0,-1)"):
        with pytest.raises(InputError, match="outside"):
            shape.address(text)
    for name in ("mesh:0x4", "torus:1x4", "mesh:" + "x".join("2" * 13), "mesh:65536x65536"):
        with pytest.raises(InputError, match=name):
            load_topology(name)


@pytest.mark.parametrize(
    ("name", "faults", "sides", "width", "dilation"),
    [
        ("mesh:5x5", "(2,2)", (4, 4), (1, 1), (2, 2)),
        ("torus:5x5", "(2,2)", (4, 4), (1, 1), (2, 2)),
        ("mesh:5x5", "(2,1)--(2,2)", (4, 5), (1, 0), (2, 1)),
        ("mesh:5x5", "(2,2)->(2,1)", (4, 5), (1, 0), (2, 1)),
        ("mesh:4x4x4", "(1,1,1)", (3, 3, 4), (1, 1, 0), (2, 2, 1)),
    ],
)
def test_straight_examples(name, faults, sides, width, dilation):
    (found,) = find_subarrays(listed(name, faults), "straight")
    assert (found.sides, found.width_overhead, found.dilation, found.congestion) == (
        sides,
        width,
        dilation,
        1,
    )


def test_bending_keeps_more():
    found = find_subarrays(listed("mesh:8x8", "(2,1) (3,6)"), "auto")
    assert [(each.kind, each.sides) for each in found] == [("straight", (6, 6)), ("bent", (7, 6))]


@pytest.mark.parametrize("choice", ["auto", "straight", "bent"])
@pytest.mark.parametrize("name", ["mesh:2", "torus:5", "mesh:1x4", "torus:3x4x5"])
def test_without_faults_the_subarray_is_the_array(name, choice):
    (found,) = find_subarrays(listed(name), choice)
    assert (found.hosts.tolist(), found.wraps) == (list(range(found.shape.size)), found.shape.wraps)


def test_refusals():
    for case in (listed("mesh:1"), listed("mesh:2x2", "(0,0) (1,1)"), listed("mesh:2", "(0)->(1)")):
        with pytest.raises(InputError, match="no usable subarray"):
            find_subarrays(case, "auto")
    with pytest.raises(InputError, match="come or go"):
        mpiemu.run("xy-routing", "mesh:5x5", faults="(2,2)@3")


def validate(found, faults):
    """Follow every virtual link hop by hop, in both directions, and measure it all again."""
    shape, healthy, hosts = faults.shape, graph_of(faults), found.hosts.tolist()
    assert len(set(hosts)) == math.prod(found.sides) > 1 and set(hosts) <= set(healthy)
    load = Counter()
    for dimension, side in enumerate(found.sides):
        visits, relays, longest = Counter(), Counter(), 1
        for number, place in enumerate(np.ndindex(found.sides)):
            for way, step in ((2 * dimension, 1), (2 * dimension + 1, -1)):
                if not found.wraps and not 0 <= place[dimension] + step < side:
                    assert (found.hops[number, way], found.line_ports[hosts[number], way]) == (0, -1)
                    continue
                path = [hosts[number]]
                for _ in range(found.hops[number, way]):
                    path.append(int(shape.neighbor(path[-1], found.line_ports[path[-1], way])))
                beside = np.add(place, step * (np.arange(len(place)) == dimension))
                assert path[-1] == hosts[np.ravel_multi_index(beside, found.sides, mode="wrap")]
                assert nx.is_path(healthy, path)
                if step == 1:
                    visits.update(path[1:-1])
                    load.update(map(frozenset, pairwise(path)))
                    relays[place[:dimension] + place[dimension + 1 :]] += len(path) - 2
                    longest = max(longest, len(path) - 1)
        assert set(visits.values()) <= {1} and not set(visits) & set(hosts)
        assert found.width_overhead[dimension] == max(relays.values(), default=0)
        assert found.dilation[dimension] == longest
    assert found.congestion == max(load.values()) <= (2 if found.kind == "bent" else 1)


@pytest.mark.parametrize(
    "name",
    ["mesh:9x7", "torus:7x9", "mesh:5x4x3", "torus:5x6x3", "mesh:2x9", "mesh:7x2", "mesh:6x1x5", "torus:13"],
)
def test_random_subarrays_are_valid(name):
    kinds = set()
    for seed in range(40):
        faults = drawn(name, seed % 7, seed % 3, seed)
        for found in find_subarrays(Case(faults), "auto"):
            validate(found, faults)
            kinds.add(found.kind)
    assert kinds >= ({"box"} if "x" not in name else {"straight", "bent"})


@pytest.mark.parametrize("name", ["mesh:8", "torus:8", "mesh:4x5", "torus:4x4", "torus:3x3x3"])
def test_no_box_is_larger(name):
    for seed in range(6):
        faults = drawn(name, seed % 3, 1 + seed % 2, seed)
        shape, healthy, largest = faults.shape, graph_of(faults), 0
        spans = [
            [range(x, x + n + 1) for x in range(side) for n in range(side if shape.wraps else side - x)]
            for side in shape.sides.tolist()
        ]
        for box in sorted(product(*spans), key=lambda box: -math.prod(map(len, box))):
            grid = np.ravel_multi_index(np.ix_(*box), shape.sides, mode="wrap")
            lines = (np.moveaxis(grid, axis, -1).reshape(-1, n) for axis, n in enumerate(grid.shape))
            if all(healthy.has_edge(*ends) for group in lines for line in group for ends in pairwise(line)):
                largest = grid.size
                break
        found = box_subarray(Health.of(Case(faults)))
        validate(found, faults)
        assert len(found.hosts) == largest


@pytest.mark.parametrize(
    ("name", "dead", "choice", "percent"),
    [
        ("mesh:32x32", 4, "straight", 77.7),
        ("mesh:32x32", 16, "straight", 34.7),
        ("mesh:32x32", 4, "bent", 85.0),
        ("mesh:32x32", 16, "bent", 70.1),
        ("mesh:32x32", 102, "bent", 24.0),
        ("torus:32x32", 16, "bent", 68.1),
        ("torus:32x32", 51, "bent", 41.0),
        pytest.param("mesh:64x64", 41, "straight", 29.4, marks=pytest.mark.slow),
        pytest.param("mesh:64x64", 41, "bent", 72.5, marks=pytest.mark.slow),
        pytest.param("mesh:64x64", 410, "bent", 23.0, marks=pytest.mark.slow),
    ],
)
def test_retained_sizes(name, dead, choice, percent):
    """The figures are those of a separate implementation, on the same five patterns."""
    shape = load_topology(name)
    patterns = (frozenset(random.Random(seed).sample(range(shape.size), dead)) for seed in range(5))
    kept = [len(find_subarrays(Case(FaultSet(shape, nodes)), choice)[0].hosts) for nodes in patterns]
    assert 100 * np.mean(kept) / shape.size == pytest.approx(percent, abs=0.051)


class Spy:
    """A node that notes the channel of each send."""

    def __init__(self, node, log):
        self.node, self.log = node, log

    def __getattr__(self, name):
        return getattr(self.node, name)

    def send(self, port, message):
        hop = (self.node.address, int(port), message.channel)
        self.log.setdefault((message.source, message.dest), []).append(hop)
        self.node.send(port, message)


@pytest.mark.parametrize("choice", ["straight", "bent"])
@pytest.mark.parametrize("name", ["mesh:7x6", "torus:7x7", "torus:5x4x3", "torus:9"])
def test_xy_routing_delivers_everything_without_a_cycle_of_channels(name, choice):
    faults, log = drawn(name, 1, 1, 5), {}

    class Watched(XYRouting):
        subarray = choice

        def on_message(self, node, message):
            super().on_message(Spy(node, log), message)

    result = mpiemu.run(
        Watched, name, faults=list(format_faults(faults)), traffic="all-pairs", backend="python"
    )
    assert result.verdict == "pass"
    host = int(plan_xy(Case(faults), choice).subarray.hosts[0])
    group = nx.descendants(graph_of(faults), host) | {host}
    ends = {pair: faults.shape.neighbor(*hops[-1][:2]) for pair, hops in log.items()}
    assert all(ends[source, dest] == dest for source in group for dest in group - {source})
    waits = nx.DiGraph(pair for hops in log.values() for pair in pairwise(hops))
    assert nx.is_directed_acyclic_graph(waits)
    if name == "torus:7x7":
        assert not nx.is_directed_acyclic_graph(nx.DiGraph((a[:2], b[:2]) for a, b in waits.edges))


@pytest.mark.parametrize("name", ["mesh:5x4", "torus:4x5"])
def test_xy_routing_is_minimal_without_faults(name):
    class Minimal(XYRouting):
        def check(self, outcome):
            return outcome.delivered and outcome.hops == outcome.distance

    assert mpiemu.run(Minimal, name, traffic="all-pairs", backend="python").verdict == "pass"


@pytest.mark.parametrize("name", ["mesh:9x8", "torus:8x7", "mesh:5x4x3"])
def test_xy_routing_keeps_its_promise_on_broken_arrays(name):
    result = mpiemu.run("xy-routing", name, node_faults="15%", link_faults=4, trials=40, backend="python")
    assert result.verdict == "pass" and result.promise.checked


def test_the_directory_of_a_straight_subarray_does_not_grow_with_the_array():
    cases = (listed(f"mesh:{n}x{n}", "(2,3) (7,9) (11,5)") for n in (16, 64))
    small, large = (len(plan_xy(case, "straight").directory()) for case in cases)
    assert small == large <= 12


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mesh:7x8", "torus:7x8"])
def test_backends_agree(name):
    faults = "(2,1) (3,6) (0,1) (1,0) (5,3)--(5,4)"  # which cuts the mesh's corner off
    assert on_both_backends("xy-routing", name, faults=faults, traffic="all-pairs").verdict == "pass"
