"""What is derived of a user's topology is right, and each mistake in one is named."""

import pickle
import random
import re
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from own_networks import Cube, Grid, Listed, Ring
from sample_protocols import Greedy

import mpiemu
from mpiemu import InputError, Topology
from mpiemu.formats.topologies import load_topology
from mpiemu.network import distances
from mpiemu.network.custom import validation, wiring

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def as_if_large(monkeypatch):
    """Formulas and samples, on a network that is quick to run."""
    for name in ("_SMALL", "_MOST_READ"):
        monkeypatch.setattr(wiring, name, 0)
    monkeypatch.setattr(wiring, "_PORTS_SAMPLED", 400)
    monkeypatch.setattr(validation, "ALL_PAIRS", 0)


def as_networkx(shape):
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(range(shape.size))
    graph.add_edges_from((a, shape.neighbor(a, port)) for a in range(shape.size) for port in shape.ports(a))
    return graph


def random_lists(seed):
    """With parallel links, ports in any order, and perhaps in pieces."""
    chance = random.Random(seed)
    size = chance.randint(2, 90)
    edges = [chance.sample(range(size), 2) for _ in range(chance.randint(1, 2 * size))]
    edges += chance.sample(edges, len(edges) // 5)
    lists = [[a + b - here for a, b in edges if here in (a, b)] for here in range(size)]
    return [chance.sample(each, len(each)) for each in lists], edges


@pytest.mark.parametrize("seed", range(12))
def test_what_is_derived_agrees_with_networkx(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(distances, "_MOST_WORK_IN_BITS", 0)
    lists, edges = random_lists(seed)
    raw, graph = Listed(lists), nx.MultiGraph(edges)
    graph.add_nodes_from(range(raw.size))
    shape, hops = load_topology(raw), dict(nx.all_pairs_shortest_path_length(graph))
    everyone = np.arange(raw.size)
    expected = [[hops[a].get(b, raw.size) for b in everyone] for a in everyone]
    for each in (shape, raw):
        assert each.distance(everyone[:, None], everyone).tolist() == expected
        assert each.diameter == max(max(row.values()) for row in hops.values())
    assert shape.links == len(edges)
    assert shape.has_parallel_links == (nx.Graph(graph).size() < len(edges))
    for a, own in enumerate(lists):
        assert list(shape.ports(a)) == list(range(len(own)))
        for port, b in enumerate(own):
            back = shape.arrival_port(a, port)
            assert (lists[b][back], shape.arrival_port(b, back), raw.arrival_port(a, port)) == (a, port, back)


def test_distances_beyond_a_table_are_searched_for(monkeypatch):
    shape, chance = load_topology(Cube(15)), np.random.default_rng(0)
    a, b = chance.integers(shape.size, size=(2, 150))
    assert (shape.distance(a, b) == np.bitwise_count(a ^ b)).all()
    assert shape.distance(5, 32_767) == 13
    assert mpiemu.info(shape).diameter is None
    with pytest.raises(InputError, match=r"Set self\.diameter"):
        mpiemu.run("reliable-routing", shape)
    monkeypatch.setattr(distances, "_MOST_HOPS_FOUND", 1 << 25)
    with pytest.raises(InputError, match=r"Give its class a method distance\(a, b\)"):
        shape.distance(0, np.arange(shape.size))


def test_the_star_graph_and_bcube_agree_with_their_definitions():
    star = load_topology(f"{EXAMPLES}/star.py:Star:5")
    named = nx.relabel_nodes(as_networkx(star), star.format_address)
    assert {*named.edges()} == {(a, a[i] + a[1:i] + a[0] + a[i + 1 :]) for a in named for i in range(1, 5)}
    assert (star.size, star.diameter) == (120, 3 * 4 // 2)

    bcube = load_topology(f"{EXAMPLES}/bcube.py:BCube:3,2")
    servers = [(x, y, z) for x in range(3) for y in range(3) for z in range(3)]
    wanted = nx.Graph((s, (*s[:level], None, *s[level + 1 :])) for s in servers for level in range(3))
    assert nx.vf2pp_is_isomorphic(nx.Graph(as_networkx(bcube)), wanted)
    assert (len(bcube.endpoints), bcube.switches, bcube.links) == (27, 27, 81)


def test_distances_follow_who_forwards():
    bcube = f"{EXAMPLES}/bcube.py:BCube:3,1"
    relaying, apart = load_topology(bcube), load_topology(bcube, endpoints_forward="no")
    assert (relaying.distance(0, 4), apart.distance(0, 4), apart.distance(0, 1)) == (4, apart.size, 2)
    assert (relaying.diameter, apart.diameter) == (4, 2)


RUNS = [
    {"traffic": "uniform", "node_faults": "10%", "link_faults": "5%"},
    {"traffic": "uniform", "link_faults": 9, "timing": "wormhole", "faults": [3]},
    {"trials": 30, "node_faults": 9, "loss": "3%", "ceiling": True},
]


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("own", "built_in"),
    [(Grid(11, 12), "mesh:11x12"), (Grid(11, 12, True), "torus:11x12"), (Cube(7), "hypercube:7")],
    ids=str,
)
def test_it_runs_exactly_as_the_built_in_does(own, built_in, is_large, request):
    if is_large:
        request.getfixturevalue("as_if_large")
    assert hasattr(load_topology(own), "_derived_neighbors") != is_large
    for options in RUNS:
        ours, theirs = (mpiemu.run(Greedy, each, backend="python", **options) for each in (own, built_in))
        assert (ours.digest, ours.mean_stretch) == (theirs.digest, theirs.mean_stretch)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("own", "built_in", "protocol"),
    [
        (Grid(600, 500), "mesh:600x500", Greedy),
        (Grid(2, 150_000, True), "torus:2x150000", Greedy),
        (Cube(17), "hypercube:17", "flood"),
    ],
    ids=str,
)
def test_a_large_one_compiles(own, built_in, protocol):
    options = {"node_faults": "1%", **({"source": 5, "dest": 1203} if protocol is Greedy else {})}
    expected = mpiemu.run(protocol, built_in, backend="auto", **options).digest
    result = mpiemu.run(protocol, own, backend="compiled", **options)
    assert (result.digest, result.backend) == (expected, "compiled")
    assert not [note for note in result.notes if "compiled" in note]


def broken(**members):
    return type("Bad", (Ring,), members)


def ring(self, a, b):
    return min((a - b) % self.size, (b - a) % self.size)


MISTAKES = [
    (broken(neighbor=lambda s, a, p: a + 1 - 2 * p), r"neighbor\(599, 0\) is 600, but addresses run from 0"),
    (broken(neighbor=lambda s, a, p: (a + p) % 600), r"neighbor\(0, 0\) is 0, so a processor is its own"),
    (
        broken(neighbor=lambda s, a, p: (a + 1 + p) % 600),
        r"neighbor\(0, 0\) is 1, but no port of 1 leads back",
    ),
    (broken(neighbor=lambda s, a, p: (a + 1 - 2 * p) % 600 / 1), r"neighbor\(0, 0\) gives 1.0"),
    (broken(neighbor=lambda s, a, p: (a, p)), r"neighbor\(0, 0\) gives \(0, 0\)"),
    (broken(neighbor=lambda s, a, p: {}[a]), r"neighbor\(0, 0\) fails: KeyError: 0.\n.*test_own_topologies"),
    (broken(neighbor=lambda s, a: a), r"neighbor\(0, 0\) fails: TypeError"),
    (broken(arrival_port=lambda s, a, p: p), r"arrival_port\(0, 0\) is 0, but .* processor 1 on port 1"),
    (broken(distance=lambda s, a, b: abs(a - b)), r"distance\(\d+, \d+\) is \d+, but"),
    (broken(distance=lambda s, a, b: 2 * ring(s, a, b)), r"distance\(\d+, \d+\) is 2, but"),
    (broken(distance=lambda s, a, b: 1 + ring(s, a, b)), r"distance\(0, 0\) is 1, but"),
    (broken(distance=ring, diameter=7), "diameter is 7, but"),
    (broken(diameter=7), "diameter is 7, but"),
    (broken(links=1200), "links is 1200, but its links give 600"),
    (broken(links=[(0, 1)]), r"Bad.links is \[\(0, 1\)\]. Make it a whole number, or rename it"),
    (broken(connectivity=3), "connectivity is 3, but a processor has only 2 links"),
    (broken(switches=600), "Bad.switches is 600. Make it a whole number from 0 to 599"),
    (broken(__init__=lambda s, n: None), "Bad has no size. Set self.size"),
    (broken(__init__=lambda s, n: None, size=6.0, degree=2), "Bad.size is 6.0"),
    (broken(__init__=lambda s, n: None, size=6, degree=lambda s, a: 2), "Bad.degree is a method"),
    (broken(neighbor=lambda s, a, p: None), "Does it lack a return"),
    (broken(endpoints_forward=False), "nothing would forward"),
    (broken(barriers=[3]), "Bad.barriers hides"),
    (broken(ports=2), "Bad.ports hides the method ports"),
    (broken(address=lambda s, x, y: x + y), "its method address hides"),
    (broken(format_address=lambda s, a: (a, a)), r"format_address\(0\) is \(0, 0\)"),
    (broken(format_address=lambda s, a: f"p{a % 500}"), "gives 'p0' for both 0 and 500"),
    (broken(parse_address=lambda s, text: int(text) // 2), "parse_address does not read that as 1"),
]


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(("kind", "message"), MISTAKES, ids=[message[:30] for _, message in MISTAKES])
def test_a_mistake_is_named_with_an_example(kind, message, is_large, request, monkeypatch):
    monkeypatch.setattr(validation, "ALL_PAIRS", 600)
    if is_large:
        request.getfixturevalue("as_if_large")
    with pytest.raises(InputError, match=message):
        load_topology(kind(600)).address("1")


@pytest.mark.parametrize("style", [{}, {"frozen": True}, {"slots": True}], ids=str)
def test_a_dataclass_with_names_of_its_own(style):
    @dataclass(**style)
    class Fan(Topology):
        size: int = 4
        degree: int = 3
        switches: int = 1
        endpoints_forward: bool = False
        notes: str = "A remark."
        distance_table: tuple = (7, 7)

        def neighbor(self, address, port):
            return port if address == self.size - 1 else -1 if port else self.size - 1

    result = mpiemu.run("dfs", Fan(), traffic="all-pairs", endpoints_forward=True)
    assert (result.delivered, result.mean_stretch, result.notes) == (6, 1, ["A remark."])


@pytest.mark.parametrize("seed", range(4))
def test_arrival_ports_are_the_same_by_formula_as_in_tables(seed, request):
    lists = random_lists(seed)[0]
    given = Listed([[*dict.fromkeys(each)] for each in lists] if seed % 2 else lists)
    given.regular, given.has_parallel_links = False, not seed % 2
    tables = load_topology(given)
    address, port = np.nonzero(tables.has_port(np.arange(given.size)[:, None], np.arange(given.degree)))
    request.getfixturevalue("as_if_large")
    formulas, expected = load_topology(given), tables.arrival_port(address, port).tolist()
    assert formulas.arrival_port(address, port).tolist() == expected
    assert [*map(formulas.arrival_port, address, port)] == expected


def test_parallel_links_must_be_paired():
    with pytest.raises(InputError, match="fewer ports of 1 lead back"):
        load_topology(Listed([[1, 1], [0]]))
    with pytest.raises(InputError, match="from the other end"):
        load_topology(broken(arrival_port=lambda s, a, p: 0)(2))


def test_a_mistake_that_the_sample_missed_stops_the_run(as_if_large):
    unsampled = min({*range(600)} - {*wiring.sample_addresses(600, 204).tolist()}) + 20
    assert not {unsampled - 1, unsampled, unsampled + 1} & {*wiring.sample_addresses(600, 204).tolist()}
    holed = broken(neighbor=lambda s, a, p: 9999 if a == unsampled else Ring.neighbor(s, a, p))(600)
    load_topology(holed)
    with pytest.raises(InputError, match=rf"\({unsampled}, \d\) fails|\({unsampled - 1}, 0\) fails"):
        mpiemu.run("flood", holed, backend="python")


def test_addresses_are_read_back_however_they_are_written():
    for name in ("({0}, {1})", "{0},{1}", "row {0} #{1}", "{0}--{1}", "{0}@{1}", "{0}'{1}"):
        kind = broken(format_address=lambda s, a, name=name: name.format(*divmod(a, 3)))
        drawn = mpiemu.info(kind(9), node_faults=2, link_faults=2).faults
        assert mpiemu.info(kind(9), faults=",".join(drawn)).faults == drawn
    shape = load_topology(broken(format_address=lambda s, a: str(divmod(a, 3)))(9))
    assert shape.address("(2,1)") == shape.address((2, 1)) == shape.address(7) == 7
    with pytest.raises(InputError, match=re.escape("'7' is no address of Bad:9. Write one like (2, 2)")):
        shape.address("7")


def test_the_given_object_is_left_alone_and_the_loaded_one_travels():
    given = Grid(3, 4, wraps=True)
    before, shape = dict(vars(given)), load_topology(given)
    copy = pickle.loads(pickle.dumps(shape))
    assert vars(given) == before
    assert (isinstance(copy, Grid), copy.name, copy.columns) == (True, "Grid:3,4,wraps=True", 4)
    assert (copy.neighbor(0, 1), copy.arrival_port(0, 1), copy.distance(0, 11)) == (8, 0, 2)


@pytest.mark.parametrize("trials", [1, 3])
def test_a_fault_free_run_may_be_on_a_network_of_ones_own(trials):
    class Compared(mpiemu.Protocol):
        def on_start(self, node):
            for port in node.ports:
                node.send(port, node.new_message())

        def reference(self):
            return Ring(5), {}

        def report(self, outcome):
            return {"beside": len(outcome.reference.states)}

    assert mpiemu.run(Compared, Ring(8), node_faults=1, trials=trials).beside == 5


def test_a_layout_of_its_own(tmp_path):
    from mpiemu.report.replay.layouts import draw_network

    members = {"draw_at": lambda s, a: (a % 3 / 100, a // 3 / 100), "draw_box": lambda s, a: f"row {a // 3}"}
    drawing = draw_network(load_topology(broken(**members)(6)))
    assert (drawing.places / drawing.places[1, 0]).round().tolist() == [
        [x, y] for y in (0, 1) for x in range(3)
    ]
    assert drawing.places[1, 0] > drawing.node_width
    assert [box.label for box in drawing.groups] == ["row 0", "row 1"]
    for place, message in (((0, 0), "puts . and . in one place"), (3, r"draw_at\(0\) is 3")):
        with pytest.raises(InputError, match=message):
            mpiemu.run("flood", broken(draw_at=lambda s, a, place=place: place)(6), draw=tmp_path / "a.svg")


def test_topology_is_where_the_first_release_had_it():
    from mpiemu.network.topology import Topology as Released

    assert Released is Topology
