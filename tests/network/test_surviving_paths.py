"""Shortest healthy paths, by floods and by beams, against networkx."""

import random

import networkx as nx
import numpy as np
import pytest
from support import graph_of

from mpiemu.formats.topologies import load_topology
from mpiemu.network import surviving_paths
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet
from mpiemu.network.graph import Cable, Device, Graph
from mpiemu.network.surviving_paths import Routes, surviving_distances
from mpiemu.network.topology import Topology

BARRED = Graph(
    "barred",
    [Device(str(i), kind="switch" if i % 4 else "adapter") for i in range(60)],
    [Cable(*ends) for ends in nx.random_regular_graph(4, 60, seed=1).edges],
)
PARALLEL = nx.MultiGraph([*nx.circular_ladder_graph(12).edges, *nx.cycle_graph(12).edges])
NETWORKS = {
    "hypercube": "hypercube:7",
    "mesh": "mesh:12x9",
    "odd torus": "torus:7x5",
    "one-way links": "fattree:2,3",
    "hyperbus": "hyperbus:5",
    "barriers": BARRED,
    "parallel links": PARALLEL,
}


def random_faults(shape, seed):
    dice = random.Random(seed)
    arcs = [(address, port) for address in range(shape.size) for port in shape.ports(address)]
    one_way = frozenset(dice.sample(arcs, len(arcs) // 7))
    return FaultSet(shape, arcs=one_way, node_rate=0.06 * seed, link_rate=0.05, seed=seed)


def shortest_from(graph, shape, source):
    allowed = nx.subgraph_view(graph, filter_edge=lambda a, _: a == source or not shape.is_barrier(a))
    return nx.single_source_shortest_path_length(allowed, source)


@pytest.mark.parametrize(
    "search", [surviving_paths._by_beams, surviving_paths._by_floods, surviving_distances]
)
@pytest.mark.parametrize("network", NETWORKS)
def test_lengths_agree_with_networkx(network, search, monkeypatch):
    monkeypatch.setattr(surviving_paths, "_MOST_CELLS", 500)
    monkeypatch.setattr(surviving_paths, "_MOST_ARCS", 20_000)
    shape, dice, rows = load_topology(NETWORKS[network], "all"), random.Random(1), []
    sets = [random_faults(shape, seed) for seed in range(5)]
    for replica, graph in enumerate(map(graph_of, sets)):
        for source in dice.sample(sorted(graph), 6):
            for dest, length in shortest_from(graph, shape, source).items():
                if dest != source and dice.random() < 0.7**replica:
                    known = length + dice.choice([0, 1, 2, 5, 1000])
                    rows.append((replica, source, dest, shape.distance(source, dest), known, length))
    *columns, expected = np.array(rows).T.copy()
    assert (expected > columns[3]).any()
    assert search(FaultTable(sets), Routes(*columns)).tolist() == expected.tolist()


@pytest.mark.parametrize("walled", ["source", "dest"])
def test_a_detour_at_either_end_of_a_huge_cube_is_found_nearby(walled, monkeypatch):
    shape, dest, steps, visited = load_topology("hypercube:24"), (1 << 22) - 1, surviving_paths._steps, []
    wall = frozenset((dest if walled == "dest" else 0) ^ 1 << bit for bit in range(22))

    def counted_steps(oracle, replica, here, backwards=False):
        visited.append(len(here))
        return steps(oracle, replica, here, backwards)

    monkeypatch.setattr(surviving_paths, "_steps", counted_steps)
    route = Routes(*np.array([[0], [0], [dest], [22], [90]]))
    assert surviving_distances(FaultTable([FaultSet(shape, wall)]), route).tolist() == [24]
    assert sum(visited) < 5000


def test_a_large_network_without_a_distance_method_is_flooded():
    class Circulant(Topology):
        size, degree = 20_000, 4

        def neighbor(self, address, port):
            return (address + (1 - 2 * (port & 1)) * (1 + 140 * (port >> 1))) % self.size

    shape = load_topology(Circulant())
    shape.distance_searches = None  # Any question about a distance would now fail.
    route = Routes(*np.array([[0], [0], [2], [2], [10]]))
    assert surviving_distances(FaultTable([FaultSet(shape, frozenset([1]))]), route).tolist() == [4]
