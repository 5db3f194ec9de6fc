"""The router `minimal`, against networkx's shortest paths."""

from collections import Counter

import networkx as nx
import pytest

import mpiemu
from mpiemu.protocols.general.minimal import Minimal


def run(protocol, topology, **options):
    return mpiemu.run(protocol, topology, backend="python", **options)


def arrivals_at_destinations(topology, **options):
    """How many packets came in by each port."""
    ports = Counter()

    class Watched(Minimal):
        def on_message(self, node, message):
            if node.address == message.dest:
                ports[message.port] += 1
            super().on_message(node, message)

    return run(Watched, topology, **options), ports


@pytest.mark.parametrize("seed", range(5))
def test_it_takes_shortest_paths_in_random_graphs_even_in_several_parts(seed):
    graph = nx.gnm_random_graph(12, 13, seed=seed)
    lengths = [hops for _, row in nx.all_pairs_shortest_path_length(graph) for hops in row.values() if hops]
    result = run("minimal", graph, traffic="all-pairs", timing="link")
    assert (result.verdict, result.delivered, result.messages) == ("pass", len(lengths), sum(lengths))
    assert set(result.lost) <= {"unreachable"}


@pytest.mark.parametrize(
    "topology",
    ["hypercube:3", "dualcube:1", "mesh:3x4", "hyperbus:3", "fattree:2,3", "tests/samples/bcube.graphml"],
)
def test_it_keeps_its_promise_on_any_network(topology):
    result = run("minimal", topology, traffic="all-pairs")
    assert (result.verdict, result.promise.checked) == ("pass", result.delivered)


def test_parallel_links_share_the_load():
    bundle, burst = nx.MultiGraph([(0, 1)] * 3), {"source": "0", "dest": "1", "packets": 600}
    result, by_queue = arrivals_at_destinations(bundle, timing="link", **burst)
    assert (result.rounds, by_queue) == (200, {0: 200, 1: 200, 2: 200})
    _, by_chance = arrivals_at_destinations(bundle, **burst)
    assert sorted(by_chance) == [0, 1, 2] and min(by_chance.values()) > 160


def test_it_passes_no_endpoint_that_does_not_forward():
    """Host h is as near to b as the switch m is."""
    graph = nx.Graph([("a", "s"), ("s", "h"), ("h", "t"), ("s", "m"), ("m", "t"), ("t", "b")])
    nx.set_node_attributes(graph, dict.fromkeys("smt", "switch"), "kind")
    options = {"source": "a", "dest": "b", "packets": 20, "endpoints_forward": False}
    assert run("minimal", graph, **options).delivered == 20
    assert run("minimal", graph, faults="m", **options).lost == {"stuck": 20}


def test_the_promise_covers_a_dead_link_only_if_it_has_a_live_twin():
    result = mpiemu.verify("minimal", "torus:2x3", link_faults=1, backend="python")
    assert (result.verdict, result.fault_sets, result.skipped) == ("pass", 1 + 6, 6)


def test_a_class_for_each_hop_rules_out_deadlock():
    def verdict(**settings):
        options = {"deadlock": True, "settings": settings, "backend": "python"}
        return mpiemu.verify("minimal", "mesh:2x3", **options).verdict

    assert (verdict(), verdict(hop_classes=True)) == ("fail", "pass")
    with pytest.raises(mpiemu.InputError, match="300 buffer classes"):
        run("minimal", "mesh:301", settings={"hop_classes": True})
