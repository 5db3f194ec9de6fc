"""`tolerance --rank --faults`: before and after in one report."""

import json
from dataclasses import asdict

import pytest
from test_ranking import RING, TREE, enumerated_loads, fabric, rank

import mpiemu
from mpiemu.formats.fault_text import parse_faults


@pytest.mark.parametrize(("text", "faults"), [(TREE, "A C--T"), (TREE, "h4.0--C S->B"), (RING, "B--C")])
def test_before_is_the_ranking_without_the_faults(text, faults):
    shape = fabric(text)
    whole, faulty = rank(shape)[0], rank(shape, faults)[0]
    comparison = faulty.comparison
    assert whole.comparison is None
    loads = []
    for side, result, listed in (comparison.before, whole, ""), (comparison.after, faulty, faults):
        trunk, worst, hosts = enumerated_loads(shape, parse_faults(shape, listed), text == TREE)
        loads.append((trunk, worst))
        assert (side.busiest.load, side.busiest_link.load) == pytest.approx((trunk, worst))
        assert set(side.hosts_lost) == {"h1", "h2", "h3", "h4", "h5"} - hosts
        assert (side.short_leaves, side.worst_failure) == (result.short_leaves, result.failures[0])
    rises = [after / before - 1 for before, after in zip(*loads, strict=True)]
    assert [comparison.rise, comparison.rise_with_host_cables] == pytest.approx(rises, abs=1e-8)


def test_one_fault_costs_what_its_failure_was_said_to():
    shape = fabric(TREE)
    for fault, failure in list(rank(shape)[1].items())[::3]:
        found = rank(shape, fault)[0].comparison
        assert (found.after.hosts_lost, found.hosts_degraded) == (failure.hosts_lost, failure.hosts_degraded)
        assert (found.after.busiest, found.rise) == (failure.busiest, failure.rise)


def test_the_last_uplink_is_newly_at_risk():
    result = mpiemu.tolerance("fattree:2,2", rank=True, faults="s0.0--s1.0")
    before, after = result.comparison.before, result.comparison.after
    assert set(result.comparison.worsened_failures) == {"s1.1", "s0.0--s1.1", "s0.1--s1.1"}
    assert (before.worst_for_load.rise, after.worst_for_load) == (1, None)
    assert json.loads(json.dumps(result.to_dict()))["comparison"] == asdict(result.comparison)
    text = " ".join(repr(result).split())
    assert "before 2.0 flows: s0.0--s1.0 after 4.0 flows: s0.0--s1.1 load +100.0%" in text
    assert "Leaves short of uplinks 0 before, 1 after" in text
    assert "3 next failures would cut off more than before" in text


def test_a_failure_that_would_leave_pairs_unrouted_is_newly_at_risk():
    result, failures = rank(fabric("h1.0-A h2.0-B A-S A-T B-S B-T E-S E-T"), "A--S")
    assert failures["B--T"].hosts_lost == []
    assert "B--T" in result.comparison.worsened_failures
    assert "B--S" not in result.comparison.worsened_failures


def test_a_job_minds_only_the_faults_that_touch_it():
    comparison = rank(fabric(TREE), "B", hosts="h[1-2]")[0].comparison
    assert (comparison.after.hosts_lost, comparison.hosts_degraded) == ([], ["h1"])
