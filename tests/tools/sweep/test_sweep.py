"""Sweeps and their result folders: rows, resuming, shards, refusals, and the stored format."""

import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import pytest
from support import command_json

import mpiemu
from mpiemu import InputError, ProtocolError
from mpiemu.runner.storage import locks
from mpiemu.runner.storage.folder import ResultFolder
from mpiemu.runner.storage.locks import Shard, has_other_writers
from mpiemu.tools.sweep.experiment_file import read_experiment, shipped_experiments

VERSION_1 = Path(__file__).parents[2] / "samples" / "results-v1"
GRID = """
protocol = ["ecube", "dfs"]
topology = "hypercube:4"
node-faults = ["10%", "30%"]
trials = 20
"""
OWN = """
import os, time
from mpiemu import Routing
from helper import STEP

class Own(Routing):
    variant: int = 0

    def assumes(self, case):
        while self.variant == 5 and os.path.exists(os.path.dirname(__file__) + "/gate"):
            time.sleep(0.05)
        return False

    def check(self, outcome):
        return True

    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        node.send(STEP - (node.address ^ message.dest).bit_length(), message)
"""


@pytest.fixture
def sweep(tmp_path):
    def go(text, out="out", **options):
        (tmp_path / "grid.toml").write_text(text)
        return mpiemu.sweep(tmp_path / "grid.toml", out=tmp_path / out, **options)

    return go


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "helper.py").write_text("STEP = 3\n")
    return 'protocol = "own.py:Own"\ntopology = "hypercube:3"\ntraffic = "uniform"\n'


def table(folder, name="results.csv"):
    with open(Path(folder, name), newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_each_row_is_what_the_command_gives(sweep, tmp_path):
    result, rows = sweep(GRID), table(tmp_path / "out")
    assert (result.points, result.finished, result.ran, result.verdict) == (4, 4, 4, "pass")
    assert [(row["protocol"], row["node-faults"]) for row in rows] == [
        (protocol, rate) for protocol in ("ecube", "dfs") for rate in ("10%", "30%")
    ]
    for row in rows:
        alone = mpiemu.run(row["protocol"], "hypercube:4", node_faults=row["node-faults"], trials=20)
        assert (row["digest"], float(row["success.low"])) == (alone.digest, alone.success.low)
        assert int(row["undelivered.stuck"]) == alone.undelivered.get("stuck", 0)


def test_tolerance_and_allocate(sweep):
    rows = sweep(
        'command = "allocate"\ntopology = "hypercube:4"\nnode-faults = [1, 3]\nworkload = "uniform"'
    ).rows
    alone = [mpiemu.allocate("hypercube:4", node_faults=count, workload="uniform") for count in (1, 3)]
    assert [row["completion"] for row in rows] == [each.completion for each in alone]
    rows = sweep('command = "tolerance"\ntopology = "torus:5"\nlink-faults = "1..2"', out="ring").rows
    assert [(row["link-faults"], row["not_tolerated"]) for row in rows] == [("1", 0), ("2", 10)]


def test_a_setting_goes_to_the_protocols_that_have_it(sweep):
    rows = sweep('protocol = ["ecube", "dfs"]\ntopology = "hypercube:3"\n[set]\nbudget = [1, 9]').rows
    assert [(row["protocol"], row["settings.budget"]) for row in rows] == [
        ("ecube", None),
        ("dfs", 1),
        ("dfs", 9),
    ]


def test_numbers_are_read_as_on_the_command_line(sweep):
    (row,) = sweep(
        'protocol = "dfs"\ntopology = "hypercube:4"\nfrom = 1000\nto = 1011\nfaults = [[1001, 1010]]'
    ).rows
    assert (row["source"], row["faults"], row["mean_hops"]) == ("1000", "1001,1010", 4)


def test_a_grown_grid_runs_only_its_new_points(sweep, tmp_path):
    sweep(GRID)
    assert sweep(GRID.replace("10%", "10 %").replace("node-faults", "Node_Faults")).ran == 0
    grown = GRID.replace('"30%"', '"20%", "30%"') + "seed = [0, 1]"
    assert sweep(grown).ran == 12 - 4
    sweep(grown, out="fresh")
    assert table(tmp_path / "out") == table(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (GRID.replace("20", "40"), "trials=20"),
        (GRID.replace("30%", "40%"), "node-faults=30%"),
        (GRID + "seed = 1", "no seed"),
        ('command = "allocate"\ntopology = "hypercube:4"', "its command is run"),
    ],
)
def test_another_experiment_is_not_mixed_in(sweep, tmp_path, changed, cause):
    sweep(GRID)
    before = table(tmp_path / "out")
    with pytest.raises(InputError, match=f"another experiment: .*{cause}"):
        sweep(changed)
    assert table(tmp_path / "out") == before


@pytest.mark.parametrize("edited", ["own.py", "helper.py"])
def test_an_edited_protocol_is_another_experiment(sweep, own, tmp_path, edited):
    assert sweep(own).rows[0]["delivered"] == 8  # its path is relative to the file
    with (tmp_path / edited).open("a") as file:
        file.write("EDITED = True\n")
    with pytest.raises(InputError, match=f"{edited} has changed"):
        sweep(own)


def test_a_protocol_that_crashed_can_be_mended_in_place(sweep, own, tmp_path):
    (tmp_path / "own.py").write_text(OWN.replace("STEP -", "9 +"))
    with pytest.raises(ProtocolError, match=r"At protocol=own\.py:Own"):
        sweep(own)
    (tmp_path / "own.py").write_text(OWN)
    assert sweep(own).finished == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID + "node-fault = 1", "no option 'node-fault'. Did you mean node-faults"),
        (GRID + "[set]\nbugdet = 1", "no setting 'bugdet'"),
        (GRID + 'timing = ["free", "lnk"]', "Did you mean link"),
        (GRID + "ranks = 2", "on the command line"),
        (GRID + 'replay = "a.html"', "a file of one run"),
        (GRID + "seed = []", "empty list"),
        (GRID + "seed = 1.5", "a whole number"),
        (GRID + "traffic = uniform", "line 6"),
        (GRID + f"seed = {[*range(999)]}\nradius = {[*range(1, 99)]}", "limit is 100,000"),
        ('protocol = "dfs"', "topology is missing"),
        ('command = "verify"', "Choose from: run, tolerance, allocate"),
        ('command = "tolerance"\ntopology = "mesh:3"\nnode-faults = [1, 9]', "more than the network's 3"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(sweep, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sweep(text)
    assert not (tmp_path / "out").exists()


def test_a_point_that_is_refused_costs_only_its_row(sweep):
    result = sweep('protocol = "rail"\ntopology = "mesh:3x3"\nnode-faults = ["100%", 0]')
    assert (result.finished, result.refused, result.verdict) == (1, 1, "fail")
    assert ["no usable subarray" in (row["error"] or "") for row in result.rows] == [True, False]


@pytest.mark.parametrize("numbers", [(0, 1, 2), (3, 1, 2)])
def test_shards_fill_one_folder(sweep, tmp_path, numbers):
    assert sorted(sweep(GRID, shard=f"{number}/3").ran for number in numbers) == [1, 1, 2]
    sweep(GRID, out="whole")
    assert table(tmp_path / "out") == table(tmp_path / "whole")


def test_a_second_writer_of_a_shard_is_refused(sweep, tmp_path, monkeypatch):
    monkeypatch.setattr("mpiemu.runner.storage.locks._SECONDS_FOR_A_KILLED_WRITER_TO_GO", 0)
    (tmp_path / "grid.toml").write_text(GRID)
    with ResultFolder(tmp_path / "out").writing(read_experiment(tmp_path / "grid.toml"), Shard(1, 2)):
        for overlapping in ("1/2", "1/3", None):
            with pytest.raises(InputError, match="Another process is writing shard 1 of 2"):
                sweep(GRID, shard=overlapping)
        assert sweep(GRID, shard="2/2").ran == 2


def test_a_sweep_that_waited_for_the_lock_does_not_redo_finished_points(sweep, tmp_path, monkeypatch):
    sweep(GRID, out="calm")
    points, done = tmp_path / "out" / "points", sorted((tmp_path / "calm" / "points").iterdir())[:3]
    with ExitStack() as rival:
        experiment = read_experiment(tmp_path / "grid.toml")
        rival.enter_context(ResultFolder(tmp_path / "out").writing(experiment, Shard()))

        def finish_meanwhile(_):
            for file in done:
                shutil.copy(file, points)
            rival.close()

        monkeypatch.setattr(locks, "time", SimpleNamespace(monotonic=lambda: 0, sleep=finish_meanwhile))
        result = sweep(GRID)
    assert (result.ran, result.finished) == (1, 4)
    assert [(points / file.name).read_bytes() for file in done] == [file.read_bytes() for file in done]


def test_a_full_disk_and_a_damaged_point_lose_nothing_else(sweep, tmp_path, monkeypatch):
    def fsync(_):
        if len([*(tmp_path / "out" / "points").glob("*.json")]) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space left.*are kept"):
        patch.setattr(os, "fsync", fsync)
        sweep(GRID)
    kept = sorted((tmp_path / "out" / "points").iterdir())
    assert len(kept) == 2
    kept[0].write_text(kept[0].read_text()[:50])
    assert sweep(GRID).ran == 3
    sweep(GRID, out="calm")
    assert table(tmp_path / "out") == table(tmp_path / "calm")


@pytest.mark.slow
def test_killed_on_two_ranks_and_resumed_on_three(sweep, own, tmp_path):
    sweep(own + f"set.variant = {[*range(12)]}", out="calm")
    (gate := tmp_path / "gate").touch()  # it holds up one point
    arguments, out = ["sweep", tmp_path / "grid.toml", "--out", tmp_path / "out"], tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "mpiemu", *arguments, "--ranks", "2"]) as victim:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not ((out / "results.csv").exists() and len(table(out)) == 11):
            time.sleep(0.05)
        victim.send_signal(signal.SIGKILL)
    assert [int(row["set.variant"]) for row in table(out)] == [*range(5), *range(6, 12)]
    for point in sorted((out / "points").iterdir())[:5]:  # so that all three ranks get some work
        point.unlink()
    while time.monotonic() < deadline and has_other_writers(out / ".locks", Shard(1, 2)):
        time.sleep(0.05)  # the ranks go down after their parent
    gate.unlink()
    assert command_json(*arguments, "--ranks", 3)["ran"] == 6
    assert (out / "results.csv").read_bytes() == (tmp_path / "calm" / "results.csv").read_bytes()


@pytest.mark.slow
def test_points_spread_over_groups_of_ranks(sweep, tmp_path):
    text = 'protocol = ["rail", "flood"]\ntopology = "mesh:4x4"\nnode-faults = [1, 2, 16]'
    assert sweep(text, ranks=4, ranks_per_point=2).rows == sweep(text, out="alone").rows
    points = [json.loads(path.read_text()) for path in (tmp_path / "out" / "points").iterdir()]
    assert {point["result"].get("ranks") for point in points} == {2, None}
    assert all(point["versions"]["mpi"] for point in points)


def test_a_version_1_folder_opens_and_grows(tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "old")
    stored = table(folder)
    assert mpiemu.sweep(folder / "grid.toml", out=folder).ran == 0
    assert table(folder) == stored and [row["delivered"] for row in stored] == ["19", "17", "20", "20"]
    (folder / "grid.toml").write_text((folder / "grid.toml").read_text().replace('"30%"', '"30%", "50%"'))
    assert mpiemu.sweep(folder / "grid.toml", out=folder).ran == 2
    assert mpiemu.plot(folder, out=tmp_path / "figure.svg").points == 6


@pytest.mark.parametrize(
    ("manifest", "message"),
    [('{"format": "mpiemu-results", "version": 2}', "Upgrade"), ("[]", "damaged"), ('{"forma', "damaged")],
)
def test_a_folder_that_we_cannot_read_is_left_alone(sweep, tmp_path, manifest, message):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "experiment.json").write_text(manifest)
    with pytest.raises(InputError, match=message):
        sweep(GRID)
    assert (tmp_path / "out" / "experiment.json").read_text() == manifest


def test_a_stranger_s_table_is_not_overwritten(sweep, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        sweep(GRID, out=".")


def test_run_stores_a_row_for_each_packet(tmp_path):
    options = {"node_faults": 3, "traffic": "uniform", "trials": 3, "out": tmp_path, "per_packet": True}
    result, packets = mpiemu.run("ecube", "hypercube:4", **options), table(tmp_path, "packets.csv")
    delivered = [row for row in packets if row["fate"] == "delivered"]
    assert (len(packets), len(delivered)) == (result.sent, result.delivered)
    assert all(
        int(row["hops"]) == (int(row["source"], 2) ^ int(row["dest"], 2)).bit_count() for row in delivered
    )
    assert table(tmp_path)[0]["digest"] == result.digest
    with pytest.raises(InputError, match="another experiment"):
        mpiemu.run("dfs", "hypercube:4", **options)


def test_a_sweep_grows_from_a_run(sweep, tmp_path):
    mpiemu.run("dfs", "hypercube:4", node_faults="10%", trials=20, out=tmp_path / "out")
    assert sweep(GRID).ran == 3


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    graph = nx.path_graph(["=1+1", "b", "@c"])
    mpiemu.run("dfs", graph, source="=1+1", dest="b", out=tmp_path, per_packet=True)
    assert table(tmp_path)[0]["path"] == "'=1+1 b"
    assert table(tmp_path, "packets.csv")[0]["source"] == "'=1+1"


def test_the_shipped_experiments_are_sound():
    assert [len(read_experiment(path).points) for path in shipped_experiments().values()] == [36, 30, 105]
    with pytest.raises(InputError, match="Did you mean dualcube-faults"):
        mpiemu.sweep("dualcube-fault", out="unused")
