"""Measuring a command, and comparing it with a peer."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

PATIENCE = 900


class NotInstalled(Exception):
    """A peer is missing."""


def mpiemu(line, folder=None):
    """The JSON of a command, run as a user would run it. A folder may hold another version of the package."""
    command = [sys.executable, "-m", "mpiemu", *shlex.split(line), "--json"]
    return json.loads(subprocess.check_output(command, cwd=folder, timeout=PATIENCE))


def median_of(count, measure):
    """For runs so short that one hiccup of the machine would decide them."""
    return median(measure() for _ in range(count))


def run_seconds(line):
    return mpiemu(line)["seconds"]["run"]


def seconds_after_an_edit(protocol, line, folder=None):
    """The whole command, when the engine's code is in the cache and the handlers' is not."""
    source, hook = protocol.read_text(), "def on_message(self, node: Node, message: Message) -> None:\n"
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(2):
            edit = f"        if node.round == {-time.time_ns()}: return\n"
            (file := Path(scratch, "edited.py")).write_text(source.replace(hook, hook + edit))
            start = time.perf_counter()
            mpiemu(f"run {file} {line} --backend compiled", folder)
    return time.perf_counter() - start


def seconds_to_decide(line, verdict):
    """The whole command, which must come to that verdict."""
    start = time.perf_counter()
    assert mpiemu(line)["verdict"] == verdict
    return time.perf_counter() - start


def hops_per_second(line, folder=None):
    result = mpiemu(line, folder)
    return result["messages"] / result["seconds"]["run"]


def flits_per_second(line):
    result = mpiemu(line)
    return result["flits"] / result["seconds"]["run"]


def milliseconds_per_round(line):
    result = mpiemu(line)
    return result["seconds"]["run"] * 1000 / result["rounds"]


def verified_hops_per_second(line):
    result = mpiemu(line)
    return result["messages"] / result["seconds"]


def combinations_per_second(topology, faults):
    result = mpiemu(f"tolerance {topology} --link-faults {faults} --samples 100000 --threads 1")
    return result["combinations"] / result["seconds"]


def trials_per_second(line):
    result = mpiemu(line)
    return result["trials"] / result["seconds"]["run"]


def seconds_to_run(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True, timeout=PATIENCE)
    return time.perf_counter() - start


def peak_megabytes(line):
    """The peak resident memory of a command and of each process under it, added up. Linux only."""
    command, peaks = [sys.executable, "-m", "mpiemu", *shlex.split(line)], {}
    deadline = time.monotonic() + PATIENCE
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as running:
        while running.poll() is None:
            peaks.update(_peaks(running.pid))
            time.sleep(0.01)
            if time.monotonic() > deadline:
                running.kill()
    if running.returncode:
        raise subprocess.CalledProcessError(running.returncode, command)
    return sum(peaks.values()) / 1000


def _peaks(pid):
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        tasks = os.listdir(f"/proc/{pid}/task")
        children = " ".join(Path(f"/proc/{pid}/task/{task}/children").read_text() for task in tasks)
        yield pid, int(status.split("VmHWM:")[1].split()[0]) * 1.024
    except (OSError, IndexError):  # it has just ended
        return
    for child in children.split():
        yield from _peaks(int(child))


@dataclass(frozen=True)
class Row:
    """Ours divided by the peer's should be at least the target, or with `at_most` no more than it."""

    work: str
    unit: str
    ours: Callable[[], float]
    peer_name: str
    peer: Callable[[], float] | None  # without one, the target is for our own figure
    target: float | None
    at_most: bool = False

    def measure(self, repeats):
        """The medians of ours, the peer's and their ratio. They take turns, so a busy spell slows both."""
        pairs = [(self.ours(), self.peer() if self.peer else 1) for _ in range(repeats)]
        return *map(median, zip(*pairs, strict=True)), median(ours / peer for ours, peer in pairs)

    def is_met(self, ratio):
        return self.target is None or (ratio <= self.target if self.at_most else ratio >= self.target)
