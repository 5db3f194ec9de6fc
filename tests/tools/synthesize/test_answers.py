"""The answers of `synthesize`, beside known results, graph theory and a search through all tables."""

import itertools
import random

import networkx as nx
import pytest
from every_rule import every_fault_set, has_rule

import mpiemu
from mpiemu.formats.fault_text import parse_faults
from mpiemu.formats.topologies import load_topology
from mpiemu.network.graph import Cable, Device, Graph
from mpiemu.network.hypercube import Hypercube

GRAPHS = {"K4": nx.complete_graph(4), "K5": nx.complete_graph(5), "K3,3": nx.complete_bipartite_graph(3, 3)}
VIEW = ("sees", "radius", "header_bits", "slack")
LINKS = {"link_faults": "all"}
PATIENT = {"time_limit": 800}  # so that no verdict depends on the machine


def row(network, verdict, is_slow=False, **options):
    name = "-".join([network, *(f"{key}={value}" for key, value in options.items())])
    return pytest.param(network, options, verdict, id=name, marks=[pytest.mark.slow] * is_slow)


KNOWN = [
    row("K4", "possible", **LINKS),
    row("K5", "impossible", **LINKS),
    row("K3,3", "impossible", is_slow=True, **LINKS),
    row("K3,3", "possible", is_slow=True, **LINKS, sees="port,source"),
    row("hypercube:3", "impossible", node_faults=2, sees="none"),
    row("hypercube:3", "possible", node_faults=2, slack=2),
    row("hypercube:3", "possible", node_faults=2, sees="none", radius=2, slack=2),
    row("hypercube:3", "impossible", link_faults=2, slack=2),
    row("hypercube:3", "possible", link_faults=2, slack=4),
    row("hypercube:4", "impossible", node_faults=3, sees="none"),
    row("hypercube:4", "impossible", node_faults=3, slack=2),
    row("hypercube:4", "possible", is_slow=True, node_faults=3, slack=4),
    row("hypercube:4", "impossible", node_faults=3, sees="none", radius=2, slack=2),
    row("hypercube:4", "possible", is_slow=True, node_faults=3, sees="none", radius=3, slack=2),
    row("dualcube:2", "impossible", node_faults=2, sees="none"),
    row("dualcube:2", "possible", is_slow=True, node_faults=2),
]


@pytest.mark.parametrize(("network", "options", "verdict"), KNOWN)
def test_the_known_answers(network, options, verdict):
    result = mpiemu.synthesize(GRAPHS.get(network, network), **options, **PATIENT)
    assert result.verdict == verdict
    assert bool(result.witness) == bool(result.confirmed_by) == (verdict == "impossible")
    assert bool(result.verified_cases) == (verdict == "possible")


def assert_is_a_witness(result, shape, view, dests):
    sets = [parse_faults(shape, faults) for faults in result.witness]
    assert not has_rule(sets, shape.address(result.witness_dest), **view)
    for dropped in sets:
        rest = [faults for faults in sets if faults is not dropped]
        assert all(has_rule(rest, dest, **view) for dest in dests)


@pytest.mark.parametrize(
    ("network", "options"),
    [
        ("hypercube:3", {"node_faults": 2, "sees": "none"}),
        ("hypercube:3", {"link_faults": 2, "slack": 2}),
        ("hypercube:3", {"link_faults": 2, "sees": "source"}),
        pytest.param("K5", LINKS, marks=pytest.mark.slow),
    ],
)
def test_no_table_survives_a_witness_and_no_set_can_be_dropped(network, options):
    shape = load_topology(GRAPHS.get(network, network))
    result = mpiemu.synthesize(shape, **options, **PATIENT)
    assert_is_a_witness(result, shape, {key: options[key] for key in VIEW if key in options}, shape.endpoints)


class OneWay(Graph):
    links_fail_one_way = True


def random_question(seed):
    """With parallel links, hosts that do not forward, links that fail one way, and faults that stay."""
    rng = random.Random(seed)
    size = rng.randint(5, 7)
    kinds = ["node"] * size
    if rng.random() < 0.4:
        kinds = ["adapter", rng.choice(["adapter", "node"]), *["switch"] * (size - 2)]
    ends = [(a, (a + 1) % size) for a in range(size)]
    ends += [rng.sample(range(size), 2) for _ in range(rng.randint(1, 3))]
    devices = [Device(f"n{number}", kind=kind) for number, kind in enumerate(kinds)]
    shape = rng.choice([Graph, Graph, OneWay])("random", devices, [Cable(*pair) for pair in ends])
    faults_on = "all" if rng.random() < 0.6 or not shape.fallible_links else "switches"
    a, b = rng.choice(ends)
    options = {
        "faults": rng.choice(["", "", "", f"n{a}--n{b}", f"n{a}->n{b}", f"n{size - 1}"]),
        "node_faults": rng.choice([0, 0, 1]),
        "link_faults": rng.choice([1, 2, 2, 3]),
        "dest": rng.choice([None, None, 0]),
        "sees": rng.choice(["none", "none", "port", "source", "port,source"]),
        "radius": rng.choice([0, 0, 1, 2]),
        "header_bits": rng.choice([0, 0, 0, 1]),
        "slack": rng.choice([None, None, 2, 3, 4, 5]),
    }
    return load_topology(shape, faults_on), options


def assert_is_right(seed):
    """`verify` has passed each rule, so the search through all tables is repeated only where it is quick."""
    shape, options = random_question(seed)
    result = mpiemu.synthesize(shape, **options, **PATIENT)
    listed, view = parse_faults(shape, options["faults"]), {key: options[key] for key in VIEW}
    sets = list(every_fault_set(listed, options["node_faults"], options["link_faults"]))
    dests = shape.endpoints if options["dest"] is None else [options["dest"]]
    if result.verdict == "impossible":
        assert {parse_faults(shape, faults) for faults in result.witness} <= set(sets)
        assert_is_a_witness(result, shape, view, dests)
    else:
        assert result.verdict == "possible"
        if "port" not in options["sees"] and not options["header_bits"]:
            assert all(has_rule(sets, dest, **view) for dest in dests)
    return result.verdict


@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(5, 80), marks=pytest.mark.slow)], ids=str)
def test_a_search_through_all_tables_agrees(seeds):
    verdicts = [assert_is_right(seed) for seed in seeds]
    assert min(verdicts.count("possible"), verdicts.count("impossible")) >= len(seeds) // 5


def is_outerplanar(graph):
    with_apex = nx.Graph([*graph.edges, *(("apex", node) for node in graph)])
    return nx.is_planar(with_apex)


def is_perfectly_resilient(graph):
    return mpiemu.synthesize(graph, **LINKS, **PATIENT).possible


@pytest.mark.parametrize(
    "size", [4, pytest.param(5, marks=pytest.mark.slow), pytest.param(6, marks=pytest.mark.slow)]
)
def test_every_outerplanar_graph_is_possible_and_every_non_planar_one_impossible(size):
    graphs = [graph for graph in nx.graph_atlas_g() if len(graph) == size and nx.is_connected(graph)]
    outerplanar = [graph for graph in graphs if is_outerplanar(graph)]
    non_planar = [graph for graph in graphs if not nx.is_planar(graph)]
    assert (len(outerplanar), len(non_planar)) == {4: (5, 0), 5: (13, 1), 6: (46, 13)}[size]
    assert [graph.edges for graph in outerplanar if is_perfectly_resilient(graph) is not True] == []
    assert [graph.edges for graph in non_planar if is_perfectly_resilient(graph) is not False] == []


def larger_graphs(links):
    return (nx.gnm_random_graph(7, links, seed) for seed in itertools.count())


@pytest.mark.slow
@pytest.mark.parametrize("links", range(7, 12))  # An outerplanar graph has at most 2n - 3.
def test_a_larger_outerplanar_graph_is_possible(links):
    assert is_perfectly_resilient(next(filter(is_outerplanar, larger_graphs(links)))) is True


@pytest.mark.slow
@pytest.mark.parametrize("links", range(9, 16))  # A non-planar graph has at least the 9 of K3,3.
def test_a_larger_non_planar_graph_is_impossible(links):
    assert is_perfectly_resilient(next(itertools.filterfalse(nx.is_planar, larger_graphs(links)))) is False


class Pruned(Hypercube):
    """A square without the link between 10 and 11, so a path whose ends are unlike its middle."""

    regular = False

    def has_port(self, address, port):
        return super().has_port(address, port) & ((address < 2) | (port == 0))


def test_symmetry_comes_from_the_wiring_and_not_from_the_family():
    assert mpiemu.synthesize("hypercube:2", link_faults=1).searches == 1
    assert mpiemu.synthesize(nx.cycle_graph(4), link_faults=1).searches == 1
    pruned = mpiemu.synthesize(Pruned(2), link_faults=1)
    assert (pruned.verdict, pruned.searches) == ("possible", 2)
    assert mpiemu.synthesize("hypercube:2", faults="10--11", link_faults=1).searches == 2


def test_a_host_that_does_not_forward_can_try_its_other_switch():
    """Its own packet may come back to it, and nobody else's may pass it."""
    devices = [Device("dual", kind="adapter"), Device("far", kind="adapter")]
    devices += [Device(name, kind="switch") for name in ("left", "right", "top")]
    cables = [Cable(*ends) for ends in [(0, 2), (0, 3), (2, 4), (3, 4), (4, 1)]]
    asked = {"topology": Graph("dual", devices, cables), "link_faults": 1, "dest": "far"}
    assert mpiemu.synthesize(**asked).verdict == "possible"
    assert mpiemu.synthesize(**asked, sees="none").witness == ["left--top", "right--top"]
