"""The file of a rule: other commands take it, and its promise is the question."""

import runpy
import shlex
from dataclasses import replace
from itertools import combinations

import networkx as nx
import pytest
from every_rule import every_fault_set
from support import on_both_backends

import mpiemu
from mpiemu.cli.main import run_command
from mpiemu.formats.fault_text import parse_faults
from mpiemu.formats.topologies import load_topology
from mpiemu.model import Case
from mpiemu.network.faults import Conditions, FaultSet

DUAL_HOMED = (
    "SwitchName=left Nodes=a,dual\nSwitchName=right Nodes=b,dual\nSwitchName=top Switches=left,right\n"
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(_in_the_project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dual.conf").write_text(DUAL_HOMED)


def written(topology, **options):
    result = mpiemu.synthesize(topology, **options, out="rule.py", time_limit=800)
    assert result.verdict == "possible"
    return result


def pasted(command):
    program, *arguments = shlex.split(command)
    assert program == "mpiemu"
    return run_command(arguments)


@pytest.mark.parametrize(
    ("topology", "options"),
    [
        ("hypercube:3", {"node_faults": 2, "sees": "none", "radius": 2, "slack": 2}),
        ("torus:2x2", {"link_faults": 2, "dest": "(1,1)"}),
        ("hyperbus:2", {"node_faults": 1, "link_faults": 1, "dest": "0*"}),
        ("fattree:2,2", {"link_faults": 1}),
        ("dual.conf", {"link_faults": 1, "faults_on": "all", "header_bits": 1}),
        ("dual.conf", {"node_faults": 1, "endpoints_forward": True}),
        ("mesh:2x3", {"link_faults": 1, "faults": "(0,0)->(0,1)", "sees": "port,source"}),
    ],
)
def test_the_printed_command_verifies_the_file(topology, options, capsys):
    result = written(topology, **options)
    assert pasted(result.replay) == 0
    assert f"{result.verified_cases:,} cases" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("topology", "options"),
    [
        ("hypercube:3", {"node_faults": 2, "sees": "source", "radius": 2, "header_bits": 1, "slack": 2}),
        ("dual.conf", {"link_faults": 1, "dest": "b"}),
    ],
)
def test_it_compiles_and_is_local(topology, options):
    written(topology, **options)
    seen = {"radius": options.get("radius", 1)}
    ran = on_both_backends("rule.py:Rule", topology, node_faults=1, traffic="all-pairs", trials=5, **seen)
    assert (ran.verdict, [note for note in ran.notes if "--hop-limit" not in note]) == ("pass", [])
    audited = mpiemu.audit("rule.py:Rule", topology, **seen)
    assert (audited.verdict, audited.needs.advice_bits, audited.needs.state_bits) == ("pass", 0, 0)
    assert audited.needs.header_bits <= options.get("header_bits", 0)


def test_a_person_can_look_up_what_a_processor_does():
    result = written("hypercube:3", node_faults=2, sees="none", radius=2)
    table = runpy.run_path("rule.py")["TABLE"]
    lines = [(dest, *key, go_to) for dest in table for key, go_to in table[dest].items()]
    assert len(lines) == result.table_lines > 0
    for dest, at, _, dead, go_to in lines[::4]:
        ran = mpiemu.run("rule.py:Rule", "hypercube:3", faults=dead, source=at, dest=dest, radius=2)
        assert ran.walk[:2] == [at, go_to]


def has_idle_links(faults):
    """A dead link at a dead processor makes no other case."""
    return any(faults.nodes & {arc[0], faults.reverse(*arc)[0]} for arc in faults.arcs)


@pytest.mark.parametrize(
    ("topology", "listed", "nodes", "links"),
    [
        ("hypercube:2", "", 1, 1),
        ("hypercube:2", "00->01", 0, 1),
        ("mesh:2x3", "(0,0)", 1, 0),
        ("fattree:2,2", "", 0, 1),
    ],
)
def test_the_promise_applies_to_the_sets_that_were_asked_for_and_to_no_others(topology, listed, nodes, links):
    written(topology, faults=listed, node_faults=nodes, link_faults=links, header_bits=1)
    rule, shape = runpy.run_path("rule.py")["Rule"](), load_topology(topology)
    asked = list(every_fault_set(parse_faults(shape, listed), nodes, links))
    assert all(rule.assumes(Case(faults)) for faults in asked)
    assert not rule.assumes(Case(replace(asked[0], conditions=Conditions(loss=0.1))))

    arcs = [(a, port) for a in range(shape.size) for port in shape.ports(a)]
    singles = [FaultSet(shape, frozenset([a])) for a in range(shape.size)]
    singles += [FaultSet(shape, arcs=frozenset([arc])) for arc in arcs]
    singles += [FaultSet(shape, arcs=frozenset([arc, singles[0].reverse(*arc)])) for arc in arcs]
    for a, b in combinations([*singles, *asked], 2):
        both = FaultSet(shape, a.nodes | b.nodes, a.arcs | b.arcs)
        if not has_idle_links(both):
            assert rule.assumes(Case(both)) == (both in asked)


def test_the_promise_has_the_slack_and_the_destination(tmp_path):
    written("hypercube:3", link_faults=2, slack=4, dest="000")
    everywhere = mpiemu.run("rule.py:Rule", "hypercube:3", traffic="all-pairs")
    assert (everywhere.verdict, everywhere.delivered) == ("pass", 7)
    text = (tmp_path / "rule.py").read_text()
    (tmp_path / "tight.py").write_text(text.replace("SLACK = 4", "SLACK = 3"))
    assert mpiemu.verify("tight.py:Rule", "hypercube:3", link_faults=2).verdict == "fail"


def test_the_hop_limit_is_the_number_of_states_that_a_packet_can_have():
    """Such a limit cuts only loops, where the usual one of 1,000 might cut a long way round."""
    written("hypercube:2", faults="00--01,00--10", header_bits=7)
    ran = mpiemu.run("rule.py:Rule", "hypercube:2", faults="00--01,00--10", source="11", dest="00")
    assert (ran.verdict, ran.messages) == ("pass", (8 + 1) * 2**7)


def test_another_network_is_refused():
    written("dual.conf", link_faults=1)
    with pytest.raises(mpiemu.InputError, match=r"This rule is for dual\.conf"):
        mpiemu.run("rule.py:Rule", "mesh:2x3")
    with pytest.raises(mpiemu.InputError, match="--endpoints-forward"):
        mpiemu.run("rule.py:Rule", "dual.conf", endpoints_forward=True)


def test_names_stay_text(tmp_path):
    names = ['a"""b', "it's", "back\\", "$table", "x #y", "$(touch made)", "größe"]
    graph = nx.relabel_nodes(nx.cycle_graph(len(names)), dict(enumerate(names)))
    nx.write_graphml(graph, network := 'my """ $net.graphml')
    result = written(network, link_faults=1, dest=names[0])
    assert list(runpy.run_path("rule.py")["NEIGHBORS"]) == names
    assert pasted(result.replay) == 0
    for faults in mpiemu.synthesize(network, link_faults=1, sees="none").witness:
        assert len(mpiemu.run("dfs", network, faults=faults).faults) <= 1
