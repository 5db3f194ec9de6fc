"""A job's success rate and the means of its report, against its trials run one at a time."""

from pathlib import Path
from statistics import fmean, stdev

import pytest
from scipy.stats import binomtest
from support import command_json, comparable

import mpiemu
from mpiemu.tools.plot.measures import Measure, with_derived
from mpiemu.workloads.job.workload import JobWorkload
from mpiemu.workloads.means import enter, mean_report

JOBS = Path(__file__).with_name("trial_jobs.py")
TRIALS = 20


def run(job, **options):
    return mpiemu.run(f"{JOBS}:{job}", "mesh:3x3", node_faults=3, backend="python", **options)


def test_means_are_those_of_the_single_trials():
    whole, singles = run("Reporting", trials=TRIALS), [run("Reporting", trial=n) for n in range(TRIALS)]
    keys = whole.to_dict()
    for name in ("leaders", "unique", "awkward", "second", "report_rounds"):
        values = [float(getattr(each, name)) for each in singles if hasattr(each, name)]
        assert keys[name] == pytest.approx(fmean(values))
        assert keys[f"{name}_error"] == pytest.approx(stdev(values) / len(values) ** 0.5)
        assert keys.get(f"{name}_trials", TRIALS) == len(values)
    assert 1 < whole.second_trials < TRIALS
    assert whole.time["last"] == pytest.approx(fmean(each.rounds for each in singles))
    assert whole.rounds == max(each.rounds for each in singles)
    assert not {"who", "undefined", "rounds_error"} & keys.keys()
    assert "undefined, who; see one trial" in repr(whole)
    wilson = binomtest(sum(each.verdict == "pass" for each in singles), TRIALS).proportion_ci(method="wilson")
    assert keys["success"] == pytest.approx({"rate": whole.unique, "low": wilson.low, "high": wilson.high})
    assert str(whole.success) in repr(whole)


def test_batches_change_no_digit(monkeypatch):
    together = run("Reporting", trials=TRIALS)
    monkeypatch.setattr(JobWorkload, "can_batch", False)
    assert [*comparable(run("Reporting", trials=TRIALS)).items()] == [*comparable(together).items()]


@pytest.mark.slow
def test_ranks_change_no_digit():
    line = "run", f"{JOBS}:Reporting", "mesh:3x3", "--link-faults", 1, "--trials", 41, "--backend", "python"
    alone, spread = command_json(*line), command_json(*line, "--ranks", 2)
    for keys in (alone, spread):
        del keys["seconds"], keys["ranks"]
    assert [*alone.items()] == [*spread.items()]


def test_only_trials_within_the_promise_count():
    singles = [run("Choosy", trial=n) for n in range(TRIALS)]
    held = [each.verdict == "pass" for each in singles if "(0,0)" not in each.faults]
    assert run("Choosy", trials=TRIALS).success.rate == fmean(held)
    assert len(held) < TRIALS
    assert run("Choosy", trials=3, faults="(0,0)").success is None


def test_a_job_without_a_promise_has_means_but_no_rate():
    class Silent(mpiemu.Protocol):
        def report(self, outcome):
            return {"alive": len(outcome.states)}

    result = mpiemu.run(Silent, "hypercube:2", node_faults=1, trials=4)
    assert (result.success, result.alive, result.alive_error) == (None, 3, 0)
    assert "Success" not in repr(result)


def test_a_job_keeps_its_own_keys():
    single, many = run("Naming"), run("Naming", trials=TRIALS)
    own = {"success": False, "states": 3, "replay": "mine", "trial": 5}
    assert own.items() <= single.to_dict().items()
    assert {name: getattr(single, name) for name in own} == own
    assert (many.success, many.states, many.check_success) == (0, 3, run("Election", trials=TRIALS).success)
    assert (run("Naming", trial=2).trial, run("Naming", trial=2).report_trial) == (2, 5)


def test_odd_reports():
    sums = {}
    enter(sums, {"a": 1, "b": 1e300, "c": 1, "c_error": 7, "notes": ["x"]}, 0)
    enter(sums, {"a": {2: True}, "b": -1e300, "c": 3, "c_error": 9}, 1)
    means = mean_report(sums, 2)
    assert (means["a"]["value"], means["a"][2], means["a"]["2_trials"]) == (1, 1, 1)
    assert (means["b"], means["b_error"], means["c_error"]) == (0, 1e300, 8)


def test_plot_draws_success_failure_and_means(tmp_path):
    (tmp_path / "a.toml").write_text(
        f'protocol = "{JOBS}:Reporting"\ntopology = "mesh:3x3"\nnode-faults = [0, 3]\ntrials = {TRIALS}\n'
        'backend = "python"\n'
    )
    sound, row = mpiemu.sweep(tmp_path / "a.toml", out=tmp_path).rows
    assert (sound["replay"], row["replay"]) == (None, run("Reporting", trials=TRIALS).replay)
    success, failure = (Measure(y).estimate([with_derived(row)]) for y in ("success.rate", "failure.rate"))
    assert failure == pytest.approx((100 - success.value, 100 - success.high, 100 - success.low))
    leaders = Measure("leaders").estimate([row])
    assert leaders.high - leaders.value == pytest.approx(1.96 * row["leaders_error"], rel=1e-3)
    assert mpiemu.plot(tmp_path, out=tmp_path / "a.svg").y[0] == "success.rate"
    assert mpiemu.plot(tmp_path, y="failure", out=tmp_path / "a.svg").y == ["failure.rate"]


def test_a_report_that_crashes_costs_only_its_own_trials():
    class Fragile(mpiemu.Protocol):
        def report(self, outcome):
            return {"share": 1 / outcome.case.is_healthy(0)}

    def run_fragile(**options):
        return mpiemu.run(Fragile, "mesh:3x3", node_faults=3, backend="python", **options)

    dead = [n for n in range(TRIALS) if "(0,0)" in run("Reporting", trial=n).faults]
    result = run_fragile(trials=TRIALS)
    assert (result.share, result.share_trials) == (1, TRIALS - len(dead))
    assert f"{len(dead)} trials in which report crashed. The first is --trial {dead[0]}:" in result.notes[0]
    with pytest.raises(mpiemu.ProtocolError, match="division by zero"):
        run_fragile(trial=dead[0])
