"""Topologies from files and from networkx, and their export."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest
from mutants import outcomes_of_mutants
from topology_texts import counts

from mpiemu.errors import InputError
from mpiemu.formats.topologies import load_topology
from mpiemu.formats.topology_files.export import export_topology
from mpiemu.formats.topology_files.hostlist import expand_hostlist
from mpiemu.runner.storage.inputs import hash_inputs

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE_COUNTS = {  # nodes, switches, links
    "ring.csv": (4, 0, 5),
    "ring.gml": (4, 0, 5),
    "star.graphml": (4, 1, 2),
    "tree.conf": (11, 4, 11),
    "line.anynet": (6, 3, 5),
    "pair.ibnetdiscover": (7, 2, 7),
    "leaf.ports": (3, 1, 2),
    "leaves.cables": (4, 0, 4),
    "star.json": (4, 1, 3),
    "star.dot": (4, 1, 3),
    "ring.net": (4, 0, 4),
    "ring.matrix": (4, 0, 4),
    "ring.mtx": (4, 0, 4),
    "pair.ns3": (5, 2, 4),
}
FOLDER = os.environ.get("MPIEMU_FABRICS")
FABRICS = sorted(p for p in Path(FOLDER).iterdir() if p.is_file() and p.suffix != ".md") if FOLDER else []
PUBLIC_COUNTS = {
    "ndr-cluster": (622, 40, 1114),
    "plafrim": (134, 9, 201),
    "Geant2012": (40, 0, 61),
    "Cogentco": (197, 0, 245),
}


def wiring(shape):
    name = shape.format_address
    return {
        name(a): Counter(name(int(shape.neighbor(a, port))) for port in shape.ports(a))
        for a in range(shape.size)
    }


@pytest.mark.parametrize("name", SAMPLE_COUNTS)
def test_formats_are_known_by_content(name, load):
    text = (SAMPLES / name).read_text()
    assert (
        counts(load(text)) == counts(load(text.replace("\n", "\r\n").encode("utf-16"))) == SAMPLE_COUNTS[name]
    )


def test_ibnetdiscover_details():
    fabric = load_topology(SAMPLES / "pair.ibnetdiscover")
    assert [device.kind for device in fabric.devices] == ["adapter"] * 4 + ["aggregator"] + ["switch"] * 2
    assert sorted(Counter(device.host for device in fabric.devices[:4]).values()) == [1, 1, 2]
    assert fabric.address("0x00000000000000a2") == fabric.address("0xA2") == fabric.address("right # 2") == 6
    trunk = [
        (cable.a_port, cable.b_port, cable.speed) for cable in fabric.cables if min(cable.a, cable.b) > 4
    ]
    assert trunk == [(7, 8, 200), (8, 7, 100)]


def test_both_ports_of_a_card_belong_to_one_host():
    fabric = load_topology(SAMPLES / "leaf.ports")
    assert [device.host for device in fabric.devices] == ["elm", "elm", ""]
    assert [cable.speed for cable in fabric.cables] == [40, 20]


def test_repeated_labels_and_loops():
    ring = load_topology(SAMPLES / "ring.gml")
    assert ring.names == ["Zürich", "1", "2", "Le Havre"]
    assert ring.notes == ("1 self-loop is ignored.",)
    with pytest.raises(InputError, match="by its id: 1, 2"):
        ring.address("Newport")


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 2\n",
        "Our lab\n\nfrom;to;cost\n1;2;1,5\n0;1;2\n;;\n",
        "u v\n0\t1 # a remark\n'1' \"2\"",
        "0 1 {}\n1 2 {'weight': 3}",
        "```\ntarget,source\n1,0\n2,1\n```",
        "0--1\n1 -- 2",
    ],
)
def test_edge_lists_as_people_save_them(text, load):
    assert wiring(load(text)) == wiring(load_topology(nx.path_graph(3)))


@pytest.mark.parametrize(
    ("text", "note"), [("My lab\na b", "title"), ("01 2\n1 2", "alike"), ("a b\nb a", "parallel")]
)
def test_doubtful_edge_lists_get_a_note(text, note, load):
    assert note in " ".join(load(text).notes)


def test_names_with_spaces(load):
    assert load('New York,Rack 1\n"Rack 1" Oslo').names == ["New York", "Rack 1", "Oslo"]


def test_networkx_graphs():
    assert counts(load_topology(nx.MultiGraph([(0, 1), (0, 1), (1, 1)]))) == (2, 0, 2)
    assert counts(load_topology(nx.DiGraph([(0, 1), (1, 0), (1, 2)]))) == (3, 0, 2)
    for bad in nx.Graph(), nx.Graph([(1, "1")]), 4:
        with pytest.raises(InputError):
            load_topology(bad)


def test_built_in_names_import_no_reader():
    code = (
        "import sys; from mpiemu.formats.topologies import load_topology; load_topology('mesh:2x2');"
        "assert not {'networkx', 'mpiemu.formats.topology_files'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_hostlists():
    assert expand_hostlist("n[08-10,3],login r[1-2]x[0-1],login") == [
        *("n08", "n09", "n10", "n3", "login"),
        *("r1x0", "r1x1", "r2x0", "r2x1"),
    ]
    for bad in "n[1-1000000000]", "a[0-999]b[0-999]c[0-999]", "n[3-1]", "n[1", "n[]", "n[[1]]", "n[a]":
        with pytest.raises(InputError):
            expand_hostlist(bad)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a b\nb\n", 2, "no other end"),
        ("a b\nb c d\n", 2, "is no link"),
        (
            '<?xml version="1.0"?>\n<!DOCTYPE g [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml/>',
            2,
            "entities",
        ),
        ('<graphml><graph>\n<edge source="a" target="b"/></graph></graphml>', 2, "never defines"),
        ("<graphml><graph>\n</graphml>", 2, "mismatched tag"),
        ("graph [\nnode [ id 1 ]\nnode [ id 1 ] ]", 3, "defined twice"),
        ("graph [\n" + "a [ " * 200, 2, "nested"),
        ("SwitchName=a \\\n Nodes=n1\nSwitchName=b Switches=c", 3, "never defines"),
        ("SwitchName=a Nodes=n[1-1000000000]", 1, "more than 1,000,000"),
        ("BlockName=a Nodes=n[1-4]", 1, "tree form"),
        ("router 0 node 0\nrouter 1 node 0", 2, "second router"),
        ('Switch 2 "a"\n[1] "b"[1]\nCa 1 "b"\n[1] "a"[2]', 4, "on line 2"),
        ("SW 1 1 0x00000000000000a1 4x QDR - CA 2", 1, "no whole line"),
    ],
)
def test_a_malformed_file_gets_its_line_and_cause(text, line, cause, load):
    with pytest.raises(InputError, match=f"line {line}: .*{cause}"):
        load(text)


@pytest.mark.parametrize("name", SAMPLE_COUNTS)
def test_mutated_samples_give_a_network_or_our_error(name, load):
    outcomes = outcomes_of_mutants((SAMPLES / name).read_text(), load, 40 if name == "star.dot" else 200)
    assert outcomes == {"read", "refused"}


def check_export(shape, folder):
    for name in "copy.txt", "copy.graphml":
        export_topology(shape, folder / name)
        copy = load_topology(folder / name)
        assert wiring(copy) == wiring(shape)
    assert counts(copy) == counts(shape)
    assert nx.read_graphml(folder / name).number_of_edges() == shape.links
    return copy


@pytest.mark.parametrize("name", ["hypercube:3", "mesh:2x3", "torus:3x3", "hyperbus:3", "fattree:2,3"])
def test_built_in_networks_read_back(name, tmp_path):
    check_export(load_topology(name), tmp_path)


@pytest.mark.parametrize(
    "path", [*(SAMPLES / name for name in SAMPLE_COUNTS), *FABRICS], ids=lambda p: p.name
)
def test_files_open_and_read_back(path, tmp_path):
    shape = load_topology(path)
    assert counts(shape) == PUBLIC_COUNTS.get(path.stem, counts(shape))
    copy = check_export(shape, tmp_path)
    assert (copy.devices, copy.cables) == (shape.devices, shape.cables)


def test_a_failed_export_keeps_the_old_file(tmp_path):
    (path := tmp_path / "old.txt").write_text("a b\n")
    for given in "hypercube:30", nx.Graph([("a", "\"b' c")]):
        with pytest.raises(InputError):
            export_topology(load_topology(given), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["a b\n"]
    with pytest.raises(InputError, match="Cannot write"):
        export_topology(load_topology("mesh:2x2"), tmp_path / "missing" / "new.txt")


def test_a_stored_result_notices_a_change_in_an_included_file(tmp_path):
    (tmp_path / "top.conf").write_text("Include leaf.conf\n")
    (tmp_path / "leaf.conf").write_text("SwitchName=leaf Nodes=n[1-2]\n")
    before = hash_inputs({"topology": ["top.conf"]}, tmp_path)
    (tmp_path / "leaf.conf").write_text("SwitchName=leaf Nodes=n[1-3]\n")
    after = hash_inputs({"topology": ["top.conf"]}, tmp_path)
    assert [name for name in after if after[name] != before[name]] == ["leaf.conf"]
