"""Every clause of every built-in's promise fails for a variant with a bug, where the built-in passes."""

from dataclasses import replace

import broken_built_ins as broken
import numpy as np
import pytest
from broken_built_ins import wandering, with_a_short_notebook
from released_runs import Smooth, Swap
from table_dumps import RING, RING_TABLES

import mpiemu
from mpiemu.protocols import BUILT_IN
from mpiemu.protocols.mesh import xy_plan, xy_routing
from mpiemu.workloads.delivery import DELIVERY


def case(topology, faults="", settings=(), **options):
    return {"topology": topology, "faults": faults, "settings": dict(settings), **options}


def pairs(topology, faults="", settings=()):
    return case(topology, faults, settings, traffic="all-pairs")


def shortest_paths(name, where):
    """For a promise of shortest paths, which a reported path must not be able to fake."""
    return {
        "by a shortest path": (wandering(BUILT_IN[name]), where),
        "whatever path it reports": (wandering(BUILT_IN[name], hides_it=True), where),
    }


def probe(name):
    where = pairs("dualcube:1")
    return {"arrives": (with_a_short_notebook(BUILT_IN[name]), where), **shortest_paths(name, where)}


DEAD_END = case("mesh:3x3", "(1,1) (2,1)", source="(0,0)", dest="(2,2)")
ON_HOSTS = {"subarray": "straight", "redistribute": False}
SHORT_JOB = {"job": "exchange", "steps": 6}
STAND_INS = case("hyperbus:3", "00* 0*1")
PIECES = case("hypercube:4", "0000 1111")

# By built-in and clause: the variant, and the case.
VARIANTS = {
    "ecube": {
        "arrives": (broken.ForgetsLastDimension, pairs("hypercube:2")),
        **shortest_paths("ecube", pairs("hypercube:2")),
    },
    # It makes no promise of its own, so it is held to the one that any protocol can be asked for.
    "naive-broadcast": {"delivery": (broken.ServesNoLastDimension, case("hypercube:3", promise="delivery"))},
    "f-routing": {
        "arrives": (broken.RoutesWithoutAgreeing, pairs("hypercube:3", "000 110")),
        "past dead links": (broken.RoutesWithoutDetours, pairs("hypercube:2", "00--01")),
        "2H+2": (wandering(BUILT_IN["f-routing"], 4), pairs("hypercube:2")),
        "2H+4": (wandering(BUILT_IN["f-routing"], 6), pairs("hypercube:2", "00--01")),
        "whatever path it reports": (
            wandering(BUILT_IN["f-routing"], 4, hides_it=True),
            pairs("hypercube:2"),
        ),
    },
    "f-broadcast": {
        "all": (broken.BroadcastsWithoutDetours, case("hypercube:2", "00--01", source="00")),
        "one copy": (broken.ServesBuddiesAgain, case("hypercube:3")),
        "n": (broken.StartsLate, case("hypercube:3")),
        "2n-2": (broken.StartsLate, case("hypercube:3", "011")),
        "3n-2": (broken.StartsLate, case("hypercube:3", "000--001")),
    },
    "f-partition": {
        "the first pair": (broken.VetoesTooMuch, case("hypercube:4", "0000 1100")),
        "a valid pair": (
            broken.ReportsOverLiveLinksOnly,
            case("hypercube:5", "00000--10000 00000--00100 10000--10100 00100--10100"),
        ),
    },
    "dualcube-adaptive": probe("dualcube-adaptive"),
    "dualcube-fixed": probe("dualcube-fixed"),
    "xy-routing": {"arrives": (broken.HasNoDirectory, pairs("mesh:3x3", "(1,1)"))},
    "dimension-order": {
        "the shorter way round": (broken.NeverWraps, pairs("torus:3x3")),
        **shortest_paths("dimension-order", pairs("mesh:2x2")),
    },
    "safety-level": {
        "by true levels": (broken.LevelsTooLow, pairs("hypercube:3", "011")),
        "arrives": (broken.IgnoresLevels, pairs("hypercube:3", "101 110")),
        **shortest_paths("safety-level", pairs("hypercube:2")),
    },
    "fault-ring": {"arrives": (broken.TurnsBackEarly, pairs("mesh:3x3", "(1,1)"))},
    "updown": {
        "arrives": (broken.ClimbsBlindly, pairs("fattree:2,2", "s1.0")),
        "by a shortest path": (broken.ClimbsToTheTop, pairs("fattree:2,2")),
        "whatever path it reports": (wandering(BUILT_IN["updown"], hides_it=True), pairs("fattree:2,2")),
    },
    "minimal": {
        "arrives": (broken.StopsAtAnyFault, pairs("torus:2x2", "(0,0)--(0,1)[1] (0,0)--(1,0)[2]")),
        **shortest_paths("minimal", pairs("mesh:2x2")),
    },
    "ugal": {
        "round a dead link": (broken.TakesNoDetour, pairs("dragonfly:1,2,1", "r0.0--r1.1")),
        "round a dead router": (broken.BlamesTheLink, pairs("dragonfly:1,2,3", "r0.0")),
    },
    "forwarding-tables": {"arrives": (broken.IgnoresItsTable, pairs(RING, "", RING_TABLES))},
    "dfs": {
        "gets through": (broken.NeverTurnsBack, DEAD_END),
        "uses its budget": (broken.GivesUpEarly, {**DEAD_END, "settings": {"budget": 8}}),
    },
    "detour": {"gets through": (broken.NeverGoesBack, DEAD_END)},
    "reliable-routing": {
        "retries": (broken.NeverRetries, {**pairs("mesh:2x2"), "loss": 0.2}),
        "gets through": (broken.RetriesButNeverTurnsBack, DEAD_END),
    },
    "flood": {
        "every processor": (broken.FloodsDownwardsOnly, case("mesh:3x3", source="(1,1)")),
        "one copy": (broken.DeliversEveryCopy, case("mesh:3x3")),
    },
    "rail": {
        "ends": (broken.NeverEnds, case("mesh:3x3", "(1,1)", ON_HOSTS)),
        "output": (broken.RelaysRound, case("mesh:3x3", "(1,1)", ON_HOSTS)),
        "output, without expected()": (broken.AlwaysRounds, case("mesh:3x3", "(1,1)", {"program": Smooth})),
        "output, on a timetable": (
            broken.HurriedWaves,
            case("mesh:4x7", "(0,1) (1,2) (2,3)", {"technique": "cet", "items": 2, **ON_HOSTS}),
        ),
        "output, where it belongs": (broken.ReturnsNothing, case("mesh:3x3", "(1,1)")),
    },
    "takeover": {
        "results": (broken.HasNoSpareInput, STAND_INS),
        "results, without expected()": (broken.HearsOneBus, case("hyperbus:3", "0*1", {"job": Swap})),
        "no bus conflict": (broken.DoesNotWaitItsTurn, case("hyperbus:3", "00* 0*1", SHORT_JOB)),
        "2 in computation": (broken.ComputesTheWardTwice, STAND_INS),
        "3 in communication": (broken.PacedTooSlowly, STAND_INS),
    },
    "subcube-jobs": {
        "the sum": (broken.SendsItsOwnNumber, PIECES),
        "ends": (broken.StopsAfterOneStep, PIECES),
        "every member": (broken.ForgetsAProcessor, PIECES),
        "no shared link": (broken.StraysInDisguise, PIECES),
    },
}


def run(protocol, where):
    return mpiemu.run(protocol, **where, backend="python")


def assert_breaks_the_promise(result, sound):
    assert sound.verdict == "pass"
    assert sound.promise is None or sound.promise.checked
    assert result.verdict == "fail"
    assert (sound.promise.text if sound.promise else DELIVERY) in [breach.rule for breach in result.broken]


@pytest.mark.parametrize(("name", "clause"), [(name, each) for name in VARIANTS for each in VARIANTS[name]])
def test_a_bug_breaks_the_promise(name, clause):
    variant, where = VARIANTS[name][clause]
    assert_breaks_the_promise(run(variant, where), run(name, where))


def test_every_built_in_has_a_variant_that_keeps_its_judge():
    assert set(VARIANTS) == set(BUILT_IN)
    for name, kind in BUILT_IN.items():
        assert VARIANTS[name]
        for variant, _ in VARIANTS[name].values():
            assert issubclass(variant, kind)
            assert (variant.check, variant.assumes) == (kind.check, kind.assumes)


def test_each_of_takeover_s_clauses_fails_alone():
    right = run("takeover", STAND_INS).output

    def facts(clause):
        result = run(*VARIANTS["takeover"][clause])
        return result.output == right, result.bus_conflicts, *result.slowdown.values()

    assert facts("results") == (False, 0, 2, 3)
    assert facts("2 in computation") == (True, 0, 3, 3)
    assert facts("3 in communication") == (True, 0, 2, pytest.approx(4, abs=0.2))
    variant, where = VARIANTS["takeover"]["no bus conflict"]
    crowded = run(variant, where)
    assert (crowded.output, crowded.bus_conflicts > 0) == (run("takeover", where).output, True)


def test_a_stray_message_is_seen_whatever_its_header_says():
    stray, sound = run(broken.StraysInDisguise, PIECES), run("subcube-jobs", PIECES)
    assert (stray.shared_links, sound.shared_links) == (1, 0)
    assert [piece["sum"] for piece in stray.pieces] == [piece["sum"] for piece in sound.pieces]


def test_xy_routing_s_planner_cannot_excuse_a_processor_that_it_overlooks(monkeypatch):
    def hosts_only(network, choice):
        plan = xy_plan.plan_xy(network, choice)
        is_host = np.isin(np.arange(network.shape.size), plan.subarray.hosts)
        roots, ports = np.where(is_host, plan.roots, xy_plan.NO_HOST), np.full_like(plan.parent_ports, -1)
        return replace(plan, roots=roots, parent_ports=ports)

    where = pairs("mesh:3x3", "(1,1)")
    sound = run("xy-routing", where)
    monkeypatch.setattr(xy_routing, "plan_xy", hosts_only)
    assert_breaks_the_promise(run("xy-routing", where), sound)
