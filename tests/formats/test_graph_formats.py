"""JSON, DOT, Pajek, matrices, ns-3 lists and yEd's files, against what networkx and scipy write."""

import gzip
import io
import json
import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import scipy.io
from topology_texts import counts, links, notes

from mpiemu.errors import InputError
from mpiemu.formats.text_files import read_text


def written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def with_names(graph):
    rows = [["", *graph], *([node, *row] for node, row in zip(graph, nx.to_numpy_array(graph), strict=True))]
    return "\n".join(",".join(map(str, row)) for row in rows)


WRITERS = {
    "json": lambda graph: json.dumps(nx.node_link_data(graph)),
    "json with links": lambda graph: json.dumps(nx.node_link_data(graph, edges="links"), indent=1),
    "json, directed": lambda graph: json.dumps(nx.node_link_data(graph.to_directed())),
    "dot": lambda graph: nx.nx_pydot.to_pydot(graph).to_string(),
    "dot, directed": lambda graph: nx.nx_pydot.to_pydot(graph.to_directed()).to_string(),
    "pajek": lambda graph: "\n".join(nx.generate_pajek(graph)),
    "pajek, directed": lambda graph: "\n".join(nx.generate_pajek(graph.to_directed())),
    "savetxt": lambda graph: written(np.savetxt, nx.to_numpy_array(graph)),
    "printed": lambda graph: str(nx.to_numpy_array(graph, dtype=int)),
    "json matrix": lambda graph: json.dumps(nx.to_numpy_array(graph).tolist()),
    "matrix with names": with_names,
    "numbered columns": lambda graph: re.sub("(?m)^.*?,", "", with_names(graph)),
    "numbered rows": lambda graph: with_names(graph).partition("\n")[2],
    "with its size": lambda graph: f"{len(graph)} {len(graph)}\n" + str(WRITERS["savetxt"](graph), "ascii"),
    "booleans": lambda graph: with_names(graph).replace("0.0", "False").replace("1.0", "True"),
    "markdown": lambda graph: with_names(graph).replace(",", "|").replace("\n", "\n|---|---|\n", 1),
    "gzip": lambda graph: gzip.compress(with_names(graph).encode("utf-16")),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_what_networkx_and_numpy_write_is_read_back(kind, load):
    for seed in range(6):
        graph = nx.gnm_random_graph(4 + seed, 3 + seed, seed=seed)
        shape = load(WRITERS[kind](graph))
        assert shape.names == list(map(str, graph))
        assert Counter(map(frozenset, links(shape))) == Counter(frozenset(map(str, e)) for e in graph.edges)


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market(symmetry, load):
    graph = nx.gnm_random_graph(9, 7, seed=1)
    shape = load(written(scipy.io.mmwrite, nx.to_scipy_sparse_array(graph), symmetry=symmetry))
    assert shape.size == 9
    assert sorted(tuple(sorted(int(end) - 1 for end in link)) for link in links(shape)) == sorted(graph.edges)


PATH = [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    "text",
    [
        '{"nodes": [{"name": "a"}, {"name": "b"}, {"name": "c"}], "links": [[0, 1], [1, 2]]}',
        '{"nodes": ["a", "b", "c"], "edges": [{"from": "a", "to": "b"}, {"from": {"id": "b"}, "to": 2}]}',
        '{"nodes": [{"id": 2, "label": "a"}, {"id": 0, "name": "b"}, {"id": 1, "label": "c"}], '
        '"links": [[2, 0], [0, 1]]}',
        '// a path\n{"nodes": ["a", "b", "c"], "links": [["a", "b"], ["b", "c"]]}',
        "/* igraph */ graph G // a path\n{ 0 [name=a; color=red]; 0 -- {b,} b -- c }",
        "// a path\ngraph {\n graph [rankdir=LR]\n a -- b -- c }",
        'strict Graph "G" { a -- "b"; a -- b; subgraph cluster_x { b -- c } a -- c [style=invis] }',
        'digraph { 1 [label="a"]; node [label="\\N"]; 1 -> b -> c; c -> b }',
        '*Network x\n% a remark\n*Vertices 3\n1 "a" 0.1 0.2\n2 b\n3 "c"\n*Arcs\n*Edges\n1 2 1\n2 3 1',
        "*vertices 3 1\n3 c\n1 a\n2 b\n*Arcs\n1 2\n2 1\n*Edgeslist\n2 3",
        "*Vertices 3\n1 a\n2 b\n3 c\n*Matrix\n0 1 0\n1 0 1\n0 1 0",
        "Our lab\n\n;a;b;c\na;0;1,0;0\nb;1;0;1\nc;0;1;0\n",
        "a 0 1 0\nb 1 0 1\nc 0 1 0",
        "a b c\n0 1 0\n1 0 1\n0 1 0",
        '"a" "b" "c"\n"a" 0 1 0\n"b" 0 0 1\n"c" 0 0 0',
        "name\ta\tb\tc\na\t0\t5\t0\nb\t5\t0\t2\nc\t0\t2\t0",
    ],
)
def test_a_path_in_other_hands(text, load):
    shape = load(text)
    assert (shape.size, links(shape)) == (3, PATH)


def test_dot_subgraphs_ports_and_defaults(load):
    shape = load('graph { {node [kind=switch] s t} "h:1":swp3 -- s:4:n [speed=100]; a -- {b -- c} -- {s t} }')
    assert counts(shape) == (6, 2, 8)
    assert links(shape)[:4] == [("h:1", "s"), ("b", "c"), ("a", "b"), ("a", "c")]
    assert (shape.cables[0].a_port, shape.cables[0].b_port, shape.cables[0].speed) == (3, 4, 100)


def test_dot_tells_cables_apart_by_their_ports(load):
    assert load("digraph { a:p1 -> b:p1; b:p2 -> a:p2; b:p1 -> a:p1 }").links == 2
    assert notes(load("graph { a -- b -- a }"), "both directions")


def test_pajek_vertices_need_no_line_and_no_label_of_their_own(load):
    shape = load('*Vertices 4\n1 "x"\n2 "x"\n*Edgeslist\n1 2 3')
    assert (shape.size, links(shape)) == (4, [("1", "2"), ("1", "3")])


NS3_LINKS = (
    "0 4 100Gbps 0.001ms 0\n1 4 100Gbps 1us 0\n2 5 12.5GB/s 1us 0\n3 5 100000Mbps 1us 0\n4 5 400Gbps 1us 0\n"
)


@pytest.mark.parametrize("head", ["6 2 5\n4 5\n", "6 2 5\n4\n5\n", "6 2 1 1 5 H100\n4 5 \n"])
def test_ns3_link_lists(head, load):
    shape = load(f"{head}{NS3_LINKS}0 5 1Gbps 1us 0\n\nFirst line: the counts\n")
    assert counts(shape) == (6, 2, 5)
    assert [cable.speed for cable in shape.cables] == [100, 100, 100, 100, 400]
    assert not shape.forwards(0) and notes(shape, "past the count .*: 1")


def test_an_edge_list_with_speeds_is_no_ns3_list(load):
    assert counts(load(NS3_LINKS, "edges")) == (6, 0, 5)


YED = '<graphml xmlns:y="y"><key id="d" for="node"/><graph>{}</graph></graphml>'


@pytest.mark.parametrize(
    "text",
    [
        YED.format(
            '<node id="g"><graph><node id="g::0"><data key="d"><y:NodeLabel> </y:NodeLabel>'
            "<y:NodeLabel>a<y:LabelModel>\n</y:LabelModel>\n</y:NodeLabel></data></node></graph></node>"
            '<node id="b"/><node id="c"/><edge source="g::0" target="b"/><edge source="b" target="c"/>'
        ),
        'graph [ node [ id 9 isGroup 1 ] node [ id 0 label "a" gid 9 ] node [ id "b" ] node [ id "c" ]\n'
        'edge [ source 0 target "b" ] edge [ source "b" target "c" ] ]',
    ],
)
def test_yed_groups_are_no_nodes_and_labels_are_names(text, load):
    shape = load(text)
    assert (shape.size, links(shape)) == (3, PATH)


def test_a_group_with_an_edge_stays(load):
    shape = load(YED.format('<node id="g"><graph><node id="a"/></graph></node><edge source="g" target="a"/>'))
    assert links(shape) == [("g", "a")] and notes(shape, "Groups")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"nodes": ["a"],\n"links": [}', "line 2: The JSON is broken"),
        ('{"nodes": ["a"], "links": [["a", "b"]]}', "never defines"),
        ('{"nodes": ["a", "a"], "links": []}', "defined twice"),
        ('{"nodes": ["a"], "links": [{"source": "a"}]}', "Link 1 lacks an end"),
        ('{"nodes": ' + "[" * 100_000, "nested too deeply"),
        ("graph {\na -- b\n} c", "line 3: The DOT is broken"),
        ("graph { a } graph { b }", "2 graphs"),
        ("graph " + "{" * 30, "nested more than 6"),
        ("graph { " + " " * 1_000_000, "may have 1 MB"),
        ("*Vertices 2\n*Edges\n1 3", "line 3: '3' is no vertex"),
        ("*Vertices 2\n*Partition x", "no part of a network"),
        ("*Vertices 1000000000", "more than 1,000,000 nodes"),
        ("6 2 6\n4 5\n" + NS3_LINKS, "ends after 5 of its 6 links"),
        ("6 3 5\n4 5\n" + NS3_LINKS, "3 switches, but 2"),
        ("5 1 5\n4\n" + NS3_LINKS, "line 5: '5' is none of the nodes"),
        ("6 2 2 5\n4 5\n" + NS3_LINKS, "neither ASTRA-sim's nor SimAI's"),
        ("6000000000 2 5\n4 5\n" + NS3_LINKS, "more than 1,000,000 nodes"),
        (",a,b,c\na,0,1,0\nc,0,1,0\nb,1,0,1", "line 3: This is the row of 'c'"),
        (",a,b,c\na,0,1,0\nb,1,0,x\nc,0,1,0", "line 3: This row of the matrix is not 3 numbers"),
        (",a,b,c\na,0,n/a,0\nb,1,0,1\nc,0,1,0", "line 2: This row of the matrix"),
        ("0,1,0,1,a\n1,0,1,0,b\n0,1,0,1,c\n1,0,1,0,d", "line 1: This row of the matrix"),
        (",a,b,c\na,0,1,inf\nb,1,0,1\nc,inf,1,0", "infinite"),
        ("0 " * 5002, "5,000 columns"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 1", "3 columns and 2 rows"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 9000000000\n1 1", "4,000,000 links"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 2\n1 2", "is broken"),
        (gzip.compress(b"a b\n" * 100)[:-9], "incomplete gzip"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_file_gets_its_cause(text, message, load):
    with pytest.raises(InputError, match=message):
        load(text)


def test_the_size_limit_holds_for_what_is_packed(tmp_path):
    (path := tmp_path / "packed.gz").write_bytes(gzip.compress(b"a" * 1000))
    assert read_text(path, 1000) == "a" * 1000
    with pytest.raises(InputError, match=r"Unpacked, .* over the limit"):
        read_text(path, 999)
