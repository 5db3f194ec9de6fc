"""UGAL on the dragonfly: its choices, its detours and its buffer classes."""

import csv
import re

import pytest
from support import comparable

import mpiemu
from mpiemu.protocols.fabrics.ugal import Ugal
from mpiemu.tools.sweep.experiment_file import find_experiment

ADVERSARIAL = {"traffic": "next-group", "rate": 0.4, "warmup": 30, "measure": 60}
SATURATED = {"timing": "wormhole", "buffer": 2, "rate": 0.95, "warmup": 0, "measure": 400, "link_faults": 2}


def run(topology, protocol="ugal", backend="python", **options):
    return mpiemu.run(protocol, topology, backend=backend, **options)


def verify(topology, protocol="ugal", backend="python", **options):
    return mpiemu.verify(protocol, topology, backend=backend, **options)


@pytest.mark.parametrize(("route", "most"), [("adaptive", 5), ("direct", 5), ("valiant", 7)])
def test_without_queues_only_valiant_leaves_the_direct_route(route, most):
    result = run("dragonfly:1,3,2", traffic="all-pairs", timing="free", settings={"route": route})
    assert (result.delivered, result.max_hops) == (21 * 20, most)
    assert result.figures.get("valiant_routes", 0) == (21 * 18 if route == "valiant" else 0)


def test_it_accepts_what_one_global_link_cannot_carry():
    def accepted(protocol, **settings):
        return run("dragonfly:2,4,1", protocol, settings=settings, **ADVERSARIAL).accepted

    assert accepted("ugal", route="direct") == pytest.approx(1 / 8, abs=0.01)
    assert accepted("ugal") > 1.3 * accepted("minimal")
    assert accepted("ugal", threshold=10**6) == pytest.approx(1 / 8, abs=0.01)


@pytest.mark.slow
def test_it_goes_round_any_two_faults_that_leave_a_route_through_a_waypoint():
    """There are 12 local links and 6 global ones. Two dead local links could split a group."""
    result = verify("dragonfly:1,3,1", link_faults=2)
    assert (result.verdict, result.fault_sets, result.skipped) == ("pass", 1 + 18 + 153 - 66, 66)


def test_a_dead_router_and_a_dead_link_that_split_a_group_are_outside_the_promise():
    result = run("dragonfly:1,3,1", faults="r0.0 r0.1--r0.2", source="n0.1.0", dest="n0.2.0")
    assert (result.lost, result.promise.checked) == ({"no-detour": 1}, 0)


def test_each_fault_that_is_met_takes_one_detour():
    def lost(detours):
        faults = "r0.0--r1.2 r2.2--r1.0"  # group 1 is left with a link to group 3 alone
        options = {"source": "n0.0.0", "dest": "n1.0.0", "packets": 20, "timing": "free"}
        return run("dragonfly:1,3,1", faults=faults, settings={"detours": detours}, **options).lost

    assert lost(0) == {"out-of-detours": 20}
    assert 0 < lost(1)["out-of-detours"] < 20
    assert lost(2) == {}


def test_a_packet_that_has_no_way_is_dropped_with_the_reason():
    pair = {"source": "n0.0.0", "dest": "n1.0.0"}
    assert run("dragonfly:1,2,1", faults="r0.0--r1.1 r2.1--r1.0", **pair).lost == {"no-detour": 1}
    result = run("dragonfly:1,2,1", faults="r1.0--n1.0.0", **pair)
    assert (result.lost, result.verdict, result.promise.checked) == ({"cut-off": 1}, "pass", 1)


@pytest.mark.parametrize("settings", [{}, {"progressive": False, "detours": 1}, {"route": "valiant"}])
def test_no_faults_close_a_cycle(settings):
    result = verify("dragonfly:1,2,1", link_faults=2, deadlock=True, settings=settings)
    assert (result.verdict, result.fault_sets) == ("pass", 22)


def test_with_too_few_classes_there_is_a_cycle():
    class TwoClasses(Ugal):
        def prepare(self, shape):
            super().prepare(shape)
            self.channel_classes = 2

    assert verify("dragonfly:1,2,1", TwoClasses, deadlock=True).counterexample.cycle
    assert verify("dragonfly:1,2,1", deadlock=True, channels=1).counterexample.cycle


@pytest.mark.parametrize("settings", [{"detours": -1}, {"detours": 101}, {"threshold": -1}])
def test_settings_out_of_range(settings):
    with pytest.raises(mpiemu.InputError, match="cannot be"):
        run("dragonfly:1,2,1", settings=settings)


@pytest.mark.slow
def test_random_faults_within_the_promise_lose_no_packet_and_need_no_further_class():
    class Watched(Ugal):
        def on_message(self, node, message):
            node.record("class", message.channel)
            super().on_message(node, message)

    options = {"node_faults": 1, "link_faults": 2, "traffic": "all-pairs", "trials": 12}
    result = run("dragonfly:1,5,1", Watched, settings={"detours": 3}, **options)
    assert (result.verdict, result.promise.checked) == ("pass", result.sent)
    assert 4 < result.figures["class"]["max"] < 4 + 2 * 3


@pytest.mark.slow
def test_saturated_buffers_deadlock_only_without_the_classes_and_alike_on_any_placement():
    spread = run("dragonfly:2,4,2", backend="compiled", ranks=2, **SATURATED | {"measure": 60})
    assert comparable(spread) == comparable(run("dragonfly:2,4,2", **SATURATED | {"measure": 60}))
    assert not run("dragonfly:2,4,2", backend="compiled", **SATURATED).deadlock
    assert run("dragonfly:2,4,2", backend="compiled", channels=1, **SATURATED).deadlock


@pytest.mark.slow
def test_in_the_shipped_sweep_it_accepts_far_more_than_minimal(tmp_path):
    text = find_experiment("dragonfly-adversarial").read_text()
    (file := tmp_path / "top.toml").write_text(re.sub(r"(?m)^(rate|seed) = \[.*, (.*)\]", r"\1 = \2", text))
    mpiemu.sweep(file, out=tmp_path / "out")
    with (tmp_path / "out" / "results.csv").open() as rows:
        accepted = {row["protocol"]: float(row["accepted"]) for row in csv.DictReader(rows)}
    assert accepted["ugal"] > 1.5 * accepted["minimal"]
