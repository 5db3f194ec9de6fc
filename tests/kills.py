"""Killing the ranks of live runs from outside, and holding each run against its replay.

`python tests/kills.py 30` makes thirty tries on 16 ranks. The tests make a few.
"""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest import mock

import numpy as np

from mpiemu.cli.main import run_command
from mpiemu.engine.digest import Digest
from mpiemu.engine.interpreted.backend import PythonBackend
from mpiemu.formats.topologies import load_topology

MPIEMU = str(Path(sys.executable).with_name("mpiemu"))
PATIENCE = 120


GOSSIP = str(Path(__file__).with_name("gossip.py"))
# Each with the seconds for which its rounds last at least. A round outlasts the shortest pace, so most
# kills then fall in mid-round.
CASES = [
    (f"{GOSSIP} hypercube:4 --states --set rounds=150 --pace 0.006", 0.8),
    ("reliable-routing hypercube:4 --traffic all-pairs --timing link --detect-after 2 --pace 0.02", 1.0),
    ("dfs torus:4x4 --rate 0.3 --warmup 10 --measure 140 --pace 0.006", 0.8),
    ("flood mesh:4x4 --from (0,0) --pace 0.15", 1.0),
    (f"{GOSSIP} torus:4x4 --states --set rounds=100 --delay 2 --loss 5% --timing one-port --pace 0.006", 0.6),
    ("rail mesh:4x4 --set items=2 --pace 0.02", 0.6),
]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@contextmanager
def live_run(arguments, folder, start=(MPIEMU,), ranks=("--ranks", "all"), **variables):
    """The process, and the ranks' process ids by address, once round 0 has begun. None may outlive it."""
    file = Path(folder, "pids.json")
    command = [*start, "run", *arguments, *ranks, "--live", "--pids", str(file), "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | variables, cwd=folder, **pipes) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not file.exists():
                assert process.poll() is None and time.monotonic() < deadline, process.stderr.read()
                time.sleep(0.005)
            pids = {name: each["pid"] for name, each in json.loads(file.read_text()).items()}
            yield process, pids
            assert process.poll() is not None
            deadline = (
                time.monotonic() + 0.5
            )  # mpirun does not wait for the rest once a rank has a bad status
            while any(map(is_alive, pids.values())) and time.monotonic() < deadline:
                time.sleep(0.005)
            assert not [*filter(is_alive, pids.values())], "orphans"
        finally:
            process.terminate()


def killed_run(arguments, victims, folder, **how):
    """The result's keys. `victims` are ranks, each with the seconds to wait before its kill."""
    with live_run(arguments, folder, **how) as (process, pids):
        names = [*pids]
        for rank, seconds in victims:
            time.sleep(seconds)
            os.kill(pids[names[rank]], signal.SIGKILL)
        output, errors = process.communicate(timeout=PATIENCE)
    assert output, errors
    result = json.loads(output)
    assert process.returncode == {"pass": 0, "fail": 1}[result["verdict"]]
    assert set(result["live"]["killed"]) >= {names[rank] for rank, _ in victims}, errors
    assert all(errors.count(f"mpiemu: {name} (rank") >= 1 for name in result["live"]["killed"]), errors
    return result


def replay_of(result, *more):
    """The printed command's result, with a digest that leaves out what the forgotten did after set-up."""
    shape, add, handle = load_topology(result["topology"]), Digest.add, PythonBackend.handle
    forgotten = [shape.address(name) for name in result["live"]["forgotten"]]

    def add_survivors(digest, rows, salts):
        add(digest, rows.take(~np.isin(rows["at"], forgotten)), salts)

    def handle_round(backend, inbox, slots, round_):
        with mock.patch.object(Digest, "add", add if round_.phase.name else add_survivors):
            return handle(backend, inbox, slots, round_)

    program, *arguments = shlex.split(result["live"]["replay"])
    assert program == "mpiemu" and "--live" not in arguments
    with mock.patch.object(PythonBackend, "handle", handle_round), redirect_stdout(StringIO()) as output:
        assert run_command([*arguments, *more, "--backend", "python", "--json"]) in (0, 1)
    return json.loads(output.getvalue())


def assert_replay_agrees(result):
    """Each survivor has handled, delivered and dropped the same messages, in the same rounds and order."""
    replay = replay_of(result, *["--states"] * (result["states"] is not None))
    if result.get("restarts"):  # how far the ranks had come with the attempt that they gave up is left open
        same = ["restarts", "virtual_size", "rounds", "summary"]
    else:
        same = ["digest", "states", "missed", "sent"]
    for key in ["verdict", "faults", *same]:
        assert result.get(key) == replay.get(key), (key, result, replay)


def victims_of(number, seconds):
    """Rank 0 is a victim in two tries of five. Half of the tries have two, of which some die at once."""
    draw = random.Random(number)
    ranks = draw.sample(range(1, 16), 1 + number // 6 % 2)
    ranks[draw.randrange(len(ranks))] *= number % 5 not in (0, 3)
    return [
        (rank, draw.uniform(0, seconds / len(ranks)) * draw.choice([1, 1, not i]))
        for i, rank in enumerate(ranks)
    ]


def try_kills(number, folder, **how):
    line, seconds = CASES[number % len(CASES)]
    result = killed_run(shlex.split(line), victims_of(number, seconds), folder, **how)
    assert_replay_agrees(result)
    return result


if __name__ == "__main__":
    for number in range(*map(int, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as folder:
            result = try_kills(number, folder)
        print(number, result["protocol"], result["verdict"], *result["faults"], flush=True)
