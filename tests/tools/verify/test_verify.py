"""`verify` finds what is there to find, and its counterexamples replay."""

import shlex

import networkx as nx
import pytest
from sample_protocols import Greedy
from support import fault_sets

import mpiemu
from mpiemu import InputError, Protocol, ProtocolError
from mpiemu.cli.main import run_command
from mpiemu.network.hypercube import Hypercube


def counterexample(*arguments, **options):
    result = mpiemu.verify(*arguments, **options)
    name, *words = shlex.split(result.counterexample.replay)
    assert (result.verdict, name, run_command(words)) == ("fail", "mpiemu", 1)
    return result.counterexample


@pytest.mark.parametrize(
    ("protocol", "n", "nodes", "links"),
    [("f-routing", 4, 3, 0), ("f-broadcast", 4, 3, 0), ("f-routing", 3, 0, 2)],
)
def test_the_promises_hold_exhaustively(protocol, n, nodes, links):
    result = mpiemu.verify(
        protocol, f"hypercube:{n}", node_faults=nodes, link_faults=links, backend="compiled"
    )
    every = [
        faults
        for faults in fault_sets(Hypercube(n), nodes + links, links=bool(links))
        if len(faults.nodes) <= nodes
    ]
    healthy = [2**n - len(faults.nodes) for faults in every]
    assert (result.verdict, result.exhaustive, result.fault_sets, result.skipped) == (
        "pass",
        True,
        len(every),
        0,
    )
    assert result.cases == sum(count * (count - 1 if protocol == "f-routing" else 1) for count in healthy)


def test_the_one_link_failure_of_the_paper_s_rules():
    options = {"link_faults": 1, "settings": {"repair": False}}
    assert mpiemu.verify("f-routing", "hypercube:2", **options).skipped == 4
    (fault,) = counterexample("f-routing", "hypercube:2", promise="delivery", **options).faults
    assert "--" in fault


def test_smallest_failures():
    assert len(counterexample("naive-broadcast", "hypercube:4", node_faults=3).faults) == 1
    stuck = counterexample(Greedy, "hypercube:4", node_faults=3)
    assert (len(stuck.faults), stuck.walk) == (2, [stuck.source])
    assert mpiemu.verify(Greedy, "hypercube:4", node_faults=1).verdict == "pass"
    assert len(counterexample(Greedy, "mesh:3x3", node_faults=2, link_faults=2).faults) == 1


def test_a_sample_finds_clustered_faults_and_shrinks_them():
    assert len(counterexample(Greedy, "hypercube:24", node_faults=8, link_faults=2, samples=300).faults) <= 2
    result = mpiemu.verify(
        "f-routing", "hypercube:20", node_faults=9, settings=["partition=install"], samples=50
    )
    assert (result.verdict, result.exhaustive, result.cases) == ("pass", False, 50)
    assert "not exhaustive" in str(result)
    with pytest.raises(InputError, match="days"):
        mpiemu.verify("ecube", "hypercube:8", node_faults=9, exhaustive=True, backend="python")


def test_a_channel_cycle():
    found = counterexample("f-routing", "hypercube:3", node_faults=2, deadlock=True)
    ring = ["001", "011", "010", "110", "100", "101"]
    assert found.faults == ["000", "111"]
    assert {(channel["from"], channel["to"]) for channel in found.cycle} == set(
        nx.utils.pairwise(ring, cyclic=True)
    )


def test_buffer_classes_break_cycles():
    assert mpiemu.verify("xy-routing", "torus:4x5", node_faults=1, deadlock=True).verdict == "pass"
    assert mpiemu.verify("ecube", "hypercube:4", deadlock=True).verdict == "pass"
    assert len(counterexample(Greedy, "torus:5", deadlock=True).cycle) == 5


class Jealous(Greedy):
    class State:
        has_forwarded: bool

    def on_message(self, node, message):
        if node.state.has_forwarded and message.hops == 0:
            return node.drop(message, "busy")
        node.state.has_forwarded = True
        super().on_message(node, message)


def test_a_failure_that_needs_company_is_replayed_in_company():
    assert "--traffic all-pairs" in counterexample(Jealous, "hypercube:2").replay


def test_a_crash_names_its_faults():
    class Fragile(Greedy):
        def on_message(self, node, message):
            node.count("share", 1 // node.is_up(1))
            super().on_message(node, message)

    with pytest.raises(ProtocolError, match="The faults were: 00"):
        mpiemu.verify(Fragile, "hypercube:2", node_faults=1)


def test_jobs_are_verified_too():
    result = mpiemu.verify("takeover", "hyperbus:2", node_faults=2)
    assert (result.verdict, result.cases, result.skipped) == ("pass", 5, 6)


@pytest.mark.slow
def test_ranks_change_nothing():
    alone, spread = (
        mpiemu.verify(Greedy, "hypercube:6", node_faults=2, backend="compiled", ranks=ranks).to_dict()
        for ranks in (None, 2)
    )
    assert {key: alone[key] for key in ("cases", "counterexample")} == {
        key: spread[key] for key in ("cases", "counterexample")
    }
    assert {"faults", "from", "to", "broken", "replay"} <= set(alone["counterexample"])


@pytest.mark.parametrize("given", ["0.2", "20 %"])
def test_a_rate_of_faults_is_refused_with_the_reason(given):
    with pytest.raises(mpiemu.InputError, match="cannot be the rate"):
        mpiemu.verify("ecube", "hypercube:3", node_faults=given)


def test_a_class_without_a_file_is_replayed_from_one_that_the_user_saves():
    scope = {"__name__": "prompt"}
    exec("import mpiemu\nclass Idle(mpiemu.Routing):\n    def on_message(self, node, message): pass", scope)
    assert " protocol.py:Idle " in mpiemu.verify(scope["Idle"], "hypercube:2").counterexample.replay


def test_a_sampled_broadcast_that_fails_gets_its_counterexample():
    found = counterexample("naive-broadcast", "hypercube:5", node_faults=2, samples=30)
    assert (len(found.faults), found.dest, "--to" in found.replay) == (1, None, False)


def test_sampled_pairs_run_under_wormhole_timing_too():
    result = mpiemu.verify("dfs", "mesh:4x4", node_faults=1, samples=10, timing="wormhole")
    assert (result.verdict, result.cases) == ("pass", 10)


def test_a_printed_command_passes_on_the_options_that_matter():
    options = {"hop_limit": 20, "radius": 2, "seed": 3, "timing": "link", "backend": "python"}
    assert counterexample("ecube", "hypercube:3", node_faults=1, promise="delivery", **options).replay == (
        "mpiemu run ecube hypercube:3 --faults 000 --from 010 --to 001 --promise delivery --timing link"
        " --seed 3 --radius 2 --hop-limit 20"
    )


def test_a_job_gets_more_rounds_than_a_run_would_give_it():
    class Late(Protocol):
        class State:
            woke: bool

        def on_start(self, node):
            node.set_timer(101_010)

        def on_timer(self, node, message):
            node.state.woke = True

        def check(self, outcome):
            return all(state.woke for state in outcome.states.values())

    assert (mpiemu.run(Late, "hypercube:2").verdict, mpiemu.verify(Late, "hypercube:2").verdict) == (
        "fail",
        "pass",
    )


@pytest.mark.parametrize(("source", "dest"), [(0, 7), (0, 1), (None, 5), (6, None)])
def test_from_and_to_fix_the_pair(source, dest):
    pairs = [
        (a, b) for a in range(8) for b in range(8) if a != b and source in (a, None) and dest in (b, None)
    ]
    sets = [faults.nodes for faults in fault_sets(Hypercube(3), 2, 0) if not faults.nodes & {source, dest}]
    result = mpiemu.verify("dfs", "hypercube:3", node_faults=2, source=source, dest=dest)
    assert (result.verdict, result.exhaustive, result.fault_sets) == ("pass", True, len(sets))
    assert result.cases == sum(dead.isdisjoint(pair) for dead in sets for pair in pairs)


@pytest.mark.parametrize("search", [{}, {"samples": 300}, {"samples": 300, "fault_shape": "uniform"}])
def test_a_fixed_pair_has_only_its_own_counterexamples(search):
    assert mpiemu.verify(Greedy, "hypercube:3", node_faults=2, source=0, dest=1, **search).verdict == "pass"
    found = counterexample(Greedy, "hypercube:3", node_faults=2, source=0, dest=3, **search)
    assert (found.faults, found.source, found.dest) == (["001", "010"], "000", "011")


def test_from_fixes_the_source_of_a_broadcast():
    found = counterexample("naive-broadcast", "hypercube:3", node_faults=1, source="101")
    assert found.source == "101"
    assert mpiemu.verify("flood", "hypercube:3", node_faults=1, source="101").cases == 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": 1, "dest": 1}, "both 001"),
        ({"dest": 1, "faults": "001"}, "destination 001 is among the faults"),
        ({"source": 1, "faults": "001"}, "source 001 is among the faults"),
        ({"dest": 1, "deadlock": True}, "leave out --from and --to"),
    ],
)
def test_a_pair_that_cannot_be_tried_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        mpiemu.verify("dfs", "hypercube:3", **options)
