"""Stretch over the fault-free and the surviving shortest path, and how sure a result is of it."""

import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from support import command_json, comparable, graph_of, request

import mpiemu
from mpiemu.mpi.world import World
from mpiemu.report.rates import Interval, TrialSums, students_t
from mpiemu.runner import plan as planning
from mpiemu.runner.emulation import Emulator
from mpiemu.workloads.routing import checker

FAULTY = {"node_faults": 5, "link_faults": 4, "faults": "(0,1)->(1,1)", "ceiling": True, "backend": "python"}


def findings_of(**options):
    plan = planning.plan_run(request("dfs", "torus:5x5", **FAULTY | options))
    plan.workload.keep_packets()
    emulator, trials = Emulator(plan, World()), [*map(plan.trial, range(plan.trials))]
    plan.workload.prepare(emulator, 1)
    return emulator.run(trials), trials


@pytest.mark.parametrize("trials", [1, 7])
def test_means_and_errors_agree_with_networkx_and_numpy(trials):
    options = {"traffic": "uniform", "packets": 4, "trials": trials}
    findings, drawn = findings_of(**options)
    trial, source, _, dest, distance, _, _, fate, hops, _ = np.concatenate(findings.packets).T
    graphs, kept = [graph_of(each.faults) for each in drawn], fate == 0
    ends = zip(trial[kept], source[kept], dest[kept], strict=True)
    surviving = np.array([nx.shortest_path_length(graphs[number], a, b) for number, a, b in ends])
    result = mpiemu.run("dfs", "torus:5x5", **FAULTY, **options).to_dict()
    unit = trial[kept] if trials > 1 else np.arange(kept.sum())
    for name, shortest in (("stretch", distance[kept]), ("surviving_stretch", surviving)):
        stretch = hops[kept] / shortest
        residuals = np.bincount(unit, stretch - stretch.mean())
        error = residuals.std(ddof=1) * len(residuals) ** 0.5 / len(stretch)
        assert result[f"mean_{name}"] == pytest.approx(stretch.mean(), rel=1e-12)
        assert result[f"mean_{name}_error"] == pytest.approx(error, rel=1e-4)
        assert 1 < result[f"{name}_interval"]["low"] < stretch.mean() < result[f"{name}_interval"]["high"]
    assert result["mean_surviving_stretch"] < result["mean_stretch"]


@pytest.mark.parametrize(
    ("faults", "surviving"),
    [
        ("(0,1)", 1),
        ("(0,1)@0..99", 1),
        ("(0,1)@0..2", 2),
        ("(0,0)->(0,1)", 1),
        ("(0,1)->(0,2)@0..1 (0,0)->(0,1)@0..1", 2),
    ],
)
def test_only_what_is_dead_until_the_delivery_lengthens_the_shortest_path(faults, surviving):
    result = mpiemu.run("dfs", "mesh:2x3", source="(0,0)", dest="(0,2)", faults=faults, ceiling=True)
    assert (result.mean_stretch, result.mean_surviving_stretch) == (2, surviving)
    assert f"stretch 2.00; {surviving}.00 over the shortest surviving path" in repr(result)
    assert result.stretch_interval is result.mean_stretch_error is None


def test_each_packet_of_steady_traffic_is_measured_by_its_own_round():
    options = {"rate": 0.1, "warmup": 0, "measure": 60, "ceiling": True, "backend": "python"}
    lasting, mended = (
        mpiemu.run("dfs", "mesh:3x3", faults=f"(1,1)--(1,2){when}", **options) for when in ("", "@0..40")
    )
    for result in (lasting, mended):
        assert 1 <= result.mean_surviving_stretch < result.mean_stretch
    assert mended.mean_stretch < lasting.mean_stretch


def test_the_surviving_stretch_needs_the_ceiling():
    result = mpiemu.run("dfs", "mesh:4x4", node_faults=3, trials=30)
    assert result.mean_surviving_stretch is result.surviving_stretch_interval is None
    assert "surviving" not in repr(result)
    assert f"(95% interval {result.stretch_interval.low:.2f} to" in repr(result)


@pytest.mark.parametrize("trials", [1, 9])
def test_batches_change_nothing(trials, monkeypatch):
    options = FAULTY | {"traffic": "uniform", "trials": trials}
    whole = comparable(mpiemu.run("dfs", "torus:5x5", **options))
    monkeypatch.setattr(checker, "_BATCH", 7)
    monkeypatch.setattr(planning, "_BATCH_EVENTS", 50)
    assert comparable(mpiemu.run("dfs", "torus:5x5", **options)) == whole


@pytest.mark.slow
@pytest.mark.parametrize("trials", [1, 9])
def test_ranks_change_nothing(trials):
    line = f"run dfs torus:6x6 --node-faults 7 --traffic uniform --ceiling --trials {trials}".split()
    alone, spread = command_json(*line), command_json(*line, "--ranks", 2)
    keys = [key for key in alone if "stretch" in key]
    assert len(keys) == 6
    assert [alone[key] for key in keys] == [spread[key] for key in keys]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"trials": 60}, {"trials": 6, "traffic": "uniform"}])
def test_the_interval_covers_the_mean_of_all_seeds(options):
    shared = options | {"node_faults": 7, "ceiling": True, "backend": "python"}
    results = [mpiemu.run("dfs", "torus:6x6", **shared, seed=seed).to_dict() for seed in range(100)]
    for name in ("stretch", "surviving_stretch"):
        means = np.array([each[f"mean_{name}"] for each in results])
        low, high = np.array([[*each[f"{name}_interval"].values()] for each in results]).T
        assert np.mean((low <= means.mean()) & (means.mean() <= high)) > 0.88
        assert np.median(high - low) < 8 * means.std()  # so not by being far too wide


def test_the_first_trial_that_lost_a_packet_can_be_run_alone():
    options = {"trials": 30, "node_faults": 11}
    findings, _ = findings_of(**options)
    trial, *_, fate, _, _ = np.concatenate(findings.packets).T
    assert 0 < findings.first_undelivered == trial[fate != 0].min()
    assert f"--trial {findings.first_undelivered}" in repr(mpiemu.run("dfs", "torus:5x5", **FAULTY | options))


def test_students_t_agrees_with_scipy():
    for samples in (*range(2, 40), 300, 301, 302, 10**6):
        assert students_t(samples) == pytest.approx(stats.t.ppf(0.975, samples - 1), abs=2e-9)


def test_an_interval_is_students_far_above_its_floor_and_never_below_it():
    far, near = Interval.above(1, 1e6, 1, 10), Interval.above(1, 1.01, 0.01, 3)
    assert (far.low, far.high) == pytest.approx(stats.t.interval(0.95, 9, 1e6), abs=1e-4)
    assert 1 < near.low < 1.01 < near.high


def test_sums_of_squares_do_not_overflow():
    assert TrialSums.of(np.array([1 << 40, 3]), np.array([1, 1])).hits_squared == (1 << 80) + 9


def test_an_old_result_has_no_interval():
    stored = pickle.loads((Path(__file__).parents[1] / "samples/results-0679032.pickle").read_bytes())
    assert stored[0][0].to_dict()["stretch_interval"] is None
