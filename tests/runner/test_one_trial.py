"""`--trial N`, and the commands that failures among trials print."""

import json
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import command_json

import mpiemu
from mpiemu import InputError, ProtocolError
from mpiemu.cli.main import run_command
from mpiemu.protocols import BUILT_IN

JOBS = Path(__file__).with_name("trial_jobs.py")
CLASSES = runpy.run_path(str(JOBS))
STEADY = {"rate": 0.3, "warmup": 0, "measure": 10}


@pytest.fixture
def paste(capsys):
    def paste(line, *more):
        name, *words = shlex.split(line)
        assert name == "mpiemu"
        capsys.readouterr()
        assert run_command([*words, *more, "--json"]) in (0, 1), capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return paste


@pytest.mark.parametrize(
    ("protocol", "topology", "options"),
    [
        (f"{JOBS}:Wander", "hypercube:3", {"node_faults": 1, "loss": "5%", "delay": 2}),
        ("ecube", "hypercube:3", {"link_faults": "10%", **STEADY}),
        ("flood", "mesh:3x3", {"node_faults": "30%"}),
        (f"{JOBS}:Election", "mesh:2x3", {"node_faults": 1, "faults": "(1,1)@2..3"}),
    ],
)
def test_single_trials_add_up_to_the_run(protocol, topology, options):
    def run(**more):
        return mpiemu.run(protocol, topology, seed=4, backend="python", **options, **more)

    whole, singles = run(trials=17), [run(trial=n, trials=n % 2 * 17 or None) for n in range(17)]
    assert sum(int(each.digest, 16) for each in singles) % 2**64 == int(whole.digest, 16)
    assert sum(each.messages for each in singles) == whole.messages
    assert (singles[3].trial, singles[3].trials, singles[0].digest) == (3, 1, run().digest)


def test_a_trial_beyond_the_last_is_refused():
    with pytest.raises(InputError, match="no trial 5, as they count from 0"):
        mpiemu.run("ecube", "hypercube:3", trials=5, trial=5)


@pytest.mark.parametrize(
    ("protocol", "options"),
    [
        (CLASSES["Election"], {"settings": {"loud": True, "name": "it's $HOME", "patience": 3}, "seed": -3}),
        (CLASSES["Election"], {"faults": [(0, 1), np.int64(8), "(1,0)--(2,0)@2 # late"], "loss": 0.05}),
        (CLASSES["Wander"], {"source": (0, 0), "dest": 8, "ceiling": True, "hop_limit": 30, "faults": []}),
        (BUILT_IN["dimension-order"], {"traffic": "uniform", "promise": "delivery", "timing": "wormhole"}),
        ("flood", {"endpoints_forward": True, "fault_shape": "clustered", "link_faults": "20%"}),
    ],
)
def test_a_replay_is_the_first_failing_trial(protocol, options, paste):
    def run(**more):
        return mpiemu.run(protocol, "mesh:3x3", node_faults=2, backend="python", **options, **more)

    result = run(trials=12)
    replayed = paste(result.replay, "--backend", "python")
    *earlier, failing = (run(trial=n) for n in range(replayed["trial"] + 1))
    assert replayed["digest"] == failing.digest
    assert replayed["settings"] == result.settings
    assert failing.broken or failing.missed
    assert not any(each.broken or getattr(each, "missed", None) for each in earlier)
    assert [each.replay for each in result.broken] == [result.replay] * len(result.broken)
    assert result.replay in repr(result).splitlines()


def test_paths_with_spaces_and_the_files_of_one_trial(tmp_path, paste):
    (folder := tmp_path / "my work").mkdir()
    (folder / "a line.edges").write_text("a b\nb c\nc d\nd e\n")
    (folder / "dead.txt").write_text("e\n")
    shutil.copy(JOBS, folder / "jobs.py")
    options = {"faults_file": folder / "dead.txt", "node_faults": 1, "trials": 9}
    result = mpiemu.run(f"{folder}/jobs.py:Election", folder / "a line.edges", **options)
    files = "--replay", tmp_path / "a.html", "--trace", tmp_path / "a.jsonl", "--out", tmp_path / "out"
    replayed = paste(result.replay, "--trials", "9", *map(str, files))
    assert replayed["verdict"] == "fail"
    assert all(replayed["digest"] in (tmp_path / name).read_text() for name in ("a.html", "a.jsonl"))


def test_each_rule_has_its_own_trial(paste):
    options = {"node_faults": 4, "promise": "delivery", "trials": 40, "backend": "python"}
    result = mpiemu.run(CLASSES["Wander"], "mesh:3x3", **options)
    assert len(result.broken) == 2
    assert paste(f"{result.replay.partition(' --trial ')[0]} --trials 40")["replay"] == result.replay
    for broken in result.broken:
        replayed = paste(broken.replay)
        assert broken.example.startswith(f"trial {replayed['trial']}:")
        assert broken.rule in [each["rule"] for each in replayed["broken"]]
        assert broken.replay in repr(result)


def test_an_undelivered_packet_among_trials(paste):
    def run(**options):
        return mpiemu.run("ecube", "hypercube:4", node_faults=2, backend="python", **options)

    result, first = run(trials=40), next(n for n in range(40) if not run(trial=n).delivered)
    assert (result.verdict, paste(result.replay)["trial"]) == ("pass", first)


def test_a_deadlock_among_trials(paste):
    options = {"timing": "wormhole", "channels": 1, "buffer": 1, "traffic": "uniform", "packets": 2}
    result = mpiemu.run("dimension-order", "torus:8", trials=12, backend="python", **options)
    assert paste(result.replay, "--backend", "python")["deadlock_cycle"]


def test_a_crash_names_its_trial():
    def crashes(**options):
        try:
            mpiemu.run(CLASSES["Brittle"], "hypercube:3", node_faults=2, backend="python", **options)
        except ProtocolError as error:
            return str(error)

    first = next(n for n in range(99) if crashes(trial=n))
    *said, _, line = crashes(trials=99).splitlines()
    assert first > 0
    assert line == f"mpiemu run {JOBS}:Brittle hypercube:3 --node-faults 2 --trial {first}"
    assert said == crashes(trial=first).splitlines()


def test_a_class_in_no_file_has_to_be_saved():
    class Local(CLASSES["Election"]):
        pass

    result = mpiemu.run(Local, "mesh:3x3", node_faults=3, trials=9)
    assert result.replay.startswith("mpiemu run protocol.py:Local ")
    assert "save Local at the top level of a file protocol.py" in result.notes[-1]
    assert mpiemu.run(Local, "mesh:3x3", trials=2).replay is None


@pytest.mark.slow
def test_a_trial_on_ranks():
    options = {"node_faults": 2, "traffic": "uniform", "trial": 6}
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    spread = command_json("run", "dfs", "hypercube:4", *flags, "--ranks", 2, "--backend", "python")
    assert spread["digest"] == mpiemu.run("dfs", "hypercube:4", **options).digest
