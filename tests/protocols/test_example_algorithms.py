"""The leader election, the BFS tree and the colouring of examples/, against networkx."""

import re
from pathlib import Path

import networkx as nx
import pytest
from support import graph_of, on_both_backends

import mpiemu
from mpiemu.formats.fault_text import parse_faults
from mpiemu.formats.topologies import load_topology

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = ["leader_election", "bfs_tree", "colouring"]
CASES = [  # with faults that split the network, and with parallel links
    ("mesh:6x5", {"node_faults": 8, "link_faults": 6}),
    ("hypercube:5", {"node_faults": 15}),
    ("torus:2x7", {"link_faults": 14}),
    ("dualcube:2", {"node_faults": 9, "timing": "link"}),
    ("fattree:2,3", {"node_faults": 4}),
]


def example(name):
    return str(EXAMPLES / f"{name}.py")


def runs(name):
    """Each result, with its states by address and its healthy network."""
    for topology, options in CASES:
        shape = load_topology(topology)
        for seed in range(3):
            result = mpiemu.run(example(name), topology, **options, seed=seed, states=True)
            assert (result.verdict, result.promise.checked) == ("pass", 1)
            graph = graph_of(parse_faults(shape, result.faults)).to_undirected()
            yield result, {shape.address(key): state for key, state in result.states.items()}, graph, shape


def test_each_part_elects_its_highest_address():
    counts = set()
    for result, states, graph, shape in runs("leader_election"):
        parts = [*nx.connected_components(graph)]
        expected = {address: max(part) for part in parts for address in part}
        assert {address: state["leader"] for address, state in states.items()} == expected
        assert sorted(result.leader.split()) == sorted(shape.format_address(max(part)) for part in parts)
        counts.add(result.leaders)
    assert min(counts) == 1 < max(counts)


def test_the_parents_make_a_forest_of_shortest_paths():
    for result, states, graph, shape in runs("bfs_tree"):
        roots, forest = [*map(min, nx.connected_components(graph))], nx.create_empty_copy(graph)
        ports = {address: state["parent_port"] for address, state in states.items() if state["depth"]}
        forest.add_edges_from(
            (address, int(shape.neighbor(address, port))) for address, port in ports.items()
        )
        depths = nx.multi_source_dijkstra_path_length(graph, roots)
        assert nx.is_forest(forest)
        assert all(graph.has_edge(*link) for link in forest.edges)
        assert nx.multi_source_dijkstra_path_length(forest, roots) == depths
        assert (result.trees, result.height) == (len(roots), max(depths.values()))


def test_the_colouring_is_proper():
    for result, states, graph, shape in runs("colouring"):
        assert all(states[a]["colour"] != states[b]["colour"] for a, b in graph.edges)
        assert result.colours == len({state["colour"] for state in states.values()}) <= shape.degree + 1


def test_the_colouring_starts_from_another_state_with_each_seed():
    assert len({mpiemu.run(example("colouring"), "mesh:3x3", seed=seed).digest for seed in range(4)}) == 4


@pytest.mark.parametrize(("name", "checked"), [*zip(NAMES, (30, 30, 0), strict=True)])
def test_only_the_colouring_needs_messages_in_order(name, checked):
    result = mpiemu.run(example(name), "torus:4x4", node_faults=2, delay=4, trials=30)
    assert (result.verdict, result.promise.checked) == ("pass", checked)


@pytest.mark.parametrize("name", NAMES)
def test_loss_breaks_the_promise_in_some_trials(name):
    result = mpiemu.run(example(name), "mesh:3x3", loss=0.3, trials=40)
    assert result.verdict == "fail"
    assert 0 < result.success.rate < 1


@pytest.mark.parametrize(
    ("name", "right", "wrong", "objection"),
    [
        ("leader_election", "candidate > node", "candidate < node", "names .*, not"),
        ("bfs_tree", "node.state.depth + 1", "node.state.depth + 2", "has depth 2, not 1"),
        ("bfs_tree", "= message.port, True", "= node.ports[0], True", "no nearer to the root"),
        ("bfs_tree", "root, node.state.has_news = node.address,", "root, node.state.has_news = 1,", "root"),
        ("colouring", "state.colour in claimed or ", "", "clash"),
        ("colouring", " or not 0 <= state.colour <= len(live)", "", "has colour"),
    ],
)
def test_the_promise_catches_a_mistake(name, right, wrong, objection, tmp_path):
    source = Path(example(name)).read_text()
    assert source.count(right) == 1
    (broken := tmp_path / "broken.py").write_text(source.replace(right, wrong))
    assert re.search(objection, mpiemu.run(str(broken), "mesh:3x3").broken[0].example)


@pytest.mark.parametrize("name", NAMES)
def test_verify_passes(name):
    assert mpiemu.verify(example(name), "mesh:2x3", node_faults=2, link_faults=1).verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_it_compiles_and_is_local(name):
    assert not on_both_backends(example(name), "mesh:5x5", node_faults=6, loss=0.1, trials=5).notes
    assert mpiemu.audit(example(name), "mesh:5x5", node_faults=3).verdict == "pass"
