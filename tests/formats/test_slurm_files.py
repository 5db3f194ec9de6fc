"""Slurm's topology.conf, topology.yaml, and what scontrol shows."""

import gzip
import json
import random
import re

import pytest
import yaml
from mutants import outcomes_of_mutants

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.slurm import conf, included_files, topology_yaml

LEAVES = "SwitchName=leaf1 Nodes=n[1-2]\nSwitchName=leaf2 Nodes=n[3-4]\n"
TOP = "SwitchName=top Switches=leaf[1-2]\n"
SHOWN = """\
SwitchName=leaf1 Level=0 LinkSpeed=1 Nodes=n[1-2]
SwitchName=leaf2 Level=0 LinkSpeed=1 Nodes=n[3-4]
SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-4] Switches=leaf[1-2]
"""
YAML = """\
- topology: mine
  tree:
    switches:
      - switch: top
        children: leaf[1-2]
      - switch: leaf1
        nodes: n[1-2]
      - switch: leaf2
        nodes: n[3-4]
"""
FLAT = "- topology: plain\n  cluster_default: true\n  flat: true\n"
OTHER_TREE = "- topology: other\n  tree: {switches: [{switch: s, nodes: x}]}\n"
LINKS = ["leaf1 n1", "leaf1 n2", "leaf2 n3", "leaf2 n4", "top leaf1", "top leaf2"]


def links(fabric):
    return sorted(f"{fabric.names[cable.a]} {fabric.names[cable.b]}" for cable in fabric.cables)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (SHOWN, ""),
        (f"$ scontrol show topology\n{SHOWN}", ""),
        (f"[root@head ~]# scontrol show topo\n{SHOWN}[root@head ~]# ", ""),
        (re.sub(r"Level=\d", "", SHOWN), "no cable is added: top"),
        (SHOWN + "SwitchName=cloud Level=0 LinkSpeed=1 Nodes=\n", "nothing below them: cloud"),
        (SHOWN + "SwitchName=cloud Level=0 Nodes= Switches=(null)\n", "nothing below them: cloud"),
        (LEAVES + TOP + "SwitchName=cloud\n", "nothing below them: cloud"),
        (YAML, ""),
        (YAML.replace(" ", "\xa0"), ""),
        (f"%YAML 1.1\n# ours\n---\n{YAML}...\n", ""),
        (json.dumps(yaml.safe_load(YAML)), ""),
        (
            yaml.dump(yaml.safe_load(YAML), canonical=True).replace("? ", "", 1).replace('"\n    :', '":', 1),
            "",
        ),
        (
            YAML + "      - switch: cloud\n        nodes:\n        children: null\n",
            "nothing below them: cloud",
        ),
        (FLAT + YAML, "Of 2 topologies, mine is read: the only tree"),
        (OTHER_TREE + YAML + "  cluster_default: True\n", "mine is read: the cluster's default"),
    ],
    ids=range(15),
)
def test_every_form_gives_the_same_tree(text, note, load):
    fabric = load(text)
    assert links(fabric) == LINKS
    assert note in " ".join(fabric.notes) and len(fabric.notes) == bool(note)


def test_a_switch_may_have_nodes_of_its_own_beside_switches(load):
    fabric = load(LEAVES + "SwitchName=top Nodes=login,n1 Switches=leaf[1-2]")
    assert links(fabric) == [*LINKS, "top login", "top n1"]
    assert "both nodes and switches, which Slurm does not allow: top" in fabric.notes[0]


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_in_every_form(seed, load):
    draw = random.Random(seed)
    nodes = {f"s{i}": {f"n{draw.randrange(9)}" for _ in range(3)} for i in range(4)}
    below = dict(nodes)
    for i in range(4, 9):
        below[f"s{i}"] = set(draw.sample(sorted(below), 2))
        nodes[f"s{i}"] = set().union(*(nodes[child] for child in below[f"s{i}"]))
    shown, entries = "", []
    for name in draw.sample(sorted(below), len(below)):
        is_upper, listed = name >= "s4", ",".join(sorted(below[name]))
        shown += f"SwitchName={name} Level={is_upper:d} Nodes={','.join(sorted(nodes[name]))}"
        shown += f" Switches={listed}" * is_upper + "\n"
        entries.append({"switch": name, "children" if is_upper else "nodes": listed})
    for text in shown, re.sub(r"Level=\d", "", shown), yaml.dump([{"tree": {"switches": entries}}]):
        assert links(load(text)) == sorted(f"{name} {child}" for name in below for child in below[name])


@pytest.mark.parametrize("name", ["010", "no", "1:2", "1e3", "0x1F", "2026-01-01", "1_000"])
def test_yaml_names_stay_text(name, load):
    assert load(YAML.replace("n[1-2]", name)).names[0] == name


def test_yaml_without_its_c_loader(load, monkeypatch):
    monkeypatch.delattr(yaml, "CSafeLoader", raising=False)
    assert links(load(YAML)) == LINKS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SHOWN.replace("leaf[1-2]", "leaf1"), "line 3: n3 is below top, but below none"),
        (SHOWN.replace(" Switches=leaf[1-2]", ""), "line 3: n1 is below top, .* SLURM_TOPO_LEN"),
        (SHOWN.replace("Level=1", "Level=one"), "line 3: The level 'one'"),
        ("BlockName=b1 BlockIndex=0 Nodes=n[1-4] BlockSize=4", "line 1: Blocks .* not which switches"),
        ("AggregatedBlock=b[1-2] BlockIndex=2 Nodes=n[1-8]", "line 1: Blocks"),
        ('SwitchName="top Switches=a"', "line 1: The quotes hold more"),
        ("RingName=r0 Nodes=n[1-8]", "line 1: Rings .* torus:8"),
        ("# ours\nAuthType=auth/munge\nInclude absent\nClusterName=lab", "line 4: .* settings of slurm.conf"),
        (FLAT, "network: A flat topology has no switches"),
        ("- topology: b\n  flat: false\n  block: {blocks: [{block: b1, nodes: n1}]}", "network: Blocks"),
        ("- topology: t\n  torus3d: {toruses: [{name: pod}]}", "network: A torus3d"),
        ("- cluster_default: true\n  topology: t\n  tree: {switches: []}", "No topology has switches"),
        (YAML + OTHER_TREE, "2 trees, such as mine and other, and none is the default"),
        (YAML.replace("children", "childs"), "line 5: A switch has no 'childs'. Did you mean children"),
        (YAML.replace("- switch: leaf2", "  switch: leaf2"), "line 8: A switch has 'switch' twice"),
        (YAML.replace("n[3-4]", "[3-4]"), "line 9: Slurm takes a name or a hostlist here, not a list"),
        (YAML.replace("leaf[1-2]", "leaf[1-3]"), "line 4: This links to 'leaf3'"),
        (YAML.replace("        nodes: n[3", "\tnodes: n[3"), "line 9: This is not valid YAML"),
        (YAML.replace("n[3-4]", "n\x07"), "line 9: YAML cannot hold"),
        (YAML.replace("n[3-4]", "n[1-9999999999]"), "line 8: .* more than 1,000,000 names"),
        (YAML + "- &a [x, x]\n- &b [*a, *a]\n", "line 11: Slurm follows no YAML aliases"),
        (YAML + "- " + "[" * 100_000, "line 10: .* nest"),
        (YAML + "- " * 200, "line 10: .* nested 100 deep"),
        ("Include %c/leaves.conf", "line 1: %c stands for a ClusterName"),
        ("Include racks/*.conf", "line 1: Slurm skips patterns"),
        ("\nInclude absent.conf", r"network, line 2: There is no file \S+absent.conf"),
        ("Include .", "There is no file"),
        ("Include network", "line 1: .* included twice, or by itself"),
    ],
    ids=range(28),
)
def test_refusals_name_the_cause(text, cause, load):
    with pytest.raises(InputError, match=cause):
        load(text)


@pytest.mark.parametrize(("limit", "cause"), [("MAX_YAML_BYTES", "MB for YAML"), ("MAX_YAML_ITEMS", "items")])
def test_yaml_has_limits(limit, cause, load, monkeypatch):
    monkeypatch.setattr(topology_yaml, limit, 20)
    with pytest.raises(InputError, match=cause):
        load(YAML)


@pytest.fixture
def racks(tmp_path):
    """A folder whose all.conf includes two files beside itself."""
    (folder := tmp_path / "racks").mkdir()
    (folder / "all.conf").write_text("include one.conf  # the first rack\nINCLUDE two.gz\n")
    (folder / "one.conf").write_text(LEAVES.splitlines()[0])
    (folder / "two.gz").write_bytes(gzip.compress(LEAVES.splitlines()[1].encode()))
    return folder


def test_includes_are_relative_to_the_including_file(racks, load):
    assert load("Include racks/all.conf\n" + TOP).cables == load(LEAVES + TOP).cables
    assert links(load(f"# only this\nInclude {racks}/all.conf\n")) == LINKS[:4]
    assert included_files(racks.parent / "network") == [racks / n for n in ("all.conf", "one.conf", "two.gz")]


@pytest.mark.parametrize(
    ("inner", "outer", "cause"),
    [
        ("\nSwitchName=a Node=n1", "", "one.conf, line 2: Unknown setting"),
        ("\nSwitchName=a Switches=b", "", "one.conf, line 2: This links to 'b'"),
        ("Include ../racks/all.conf", "", "one.conf, line 1: .* included twice"),
        ("", "SwitchName=leaf2", "network, line 2: 'leaf2' is defined twice"),
        ("", "SwitchName=a Switches=b", "network, line 2: This links to 'b'"),
    ],
)
def test_a_fault_names_the_file_that_holds_it(inner, outer, cause, racks, load):
    (racks / "one.conf").write_text(inner)
    with pytest.raises(InputError, match=cause):
        load(f"Include racks/all.conf\n{outer}")
    assert racks / "one.conf" in included_files(racks.parent / "network")


@pytest.mark.parametrize(
    ("limit", "most", "cause"), [("MAX_BYTES", 90, "over the"), ("MAX_NESTING", 1, "deep")]
)
def test_includes_have_limits(limit, most, cause, racks, load, monkeypatch):
    monkeypatch.setattr(conf, limit, most)
    with pytest.raises(InputError, match=f"all.conf, line 1: .*{cause}"):
        load("Include racks/all.conf")


def test_an_edge_list_includes_nothing(racks, load):
    assert load("include racks/one.conf\na include").names == ["include", "racks/one.conf", "a"]
    assert included_files(racks.parent / "network") == included_files(racks / "absent") == []


@pytest.mark.parametrize("sample", [SHOWN, FLAT + YAML, "Include racks/all.conf\n" + TOP], ids=range(3))
def test_mutated_samples_give_a_network_or_our_error(sample, racks, load):
    assert outcomes_of_mutants(sample, load, 150) == {"read", "refused"}
