"""`--out` keeps finished work. What a command gives in the end is held against one that was never stopped."""

import errno
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from argparse import Namespace
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from zlib import crc32

import numpy as np
import pytest
from interruptions import Stop, outcome, stopped, stopping_after
from support import command_json
from trial_jobs import Reporting

import mpiemu
from mpiemu import InputError, ProtocolError, Routing
from mpiemu.formats.drafts import DRAFT_PREFIX
from mpiemu.runner.storage import checkpoint, command_store, journal, locks
from mpiemu.runner.storage.folder import ResultFolder
from mpiemu.runner.storage.locks import Shard, has_other_writers

OWN = """
import os, time
from mpiemu import Routing

class Own(Routing):
    def assumes(self, case):
        with open("calls", "a") as file:
            file.write(".")
        if os.path.exists("slow"):
            time.sleep(0.01)
        if os.path.exists("crash"):
            raise ValueError
        return True

    def check(self, outcome):
        return True

    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        node.send(node.shape.degree - (node.address ^ message.dest).bit_length(), message)
"""
KEPT = Path("out/mpiemu.checkpoint")

run, verify = (partial(command, backend="python") for command in (mpiemu.run, mpiemu.verify))
own = partial(run, "own.py:Own", "hypercube:3", node_faults=1, trials=100, out="out")
WORMHOLE = {"timing": "wormhole", "rate": 0.9, "warmup": 5, "measure": 20, "channels": 1, "buffer": 1}
COMMANDS = {
    "packets": partial(run, "dfs", "mesh:3x3", node_faults="25%", packets=2, trials=80, per_packet=True),
    "broken": partial(run, "naive-broadcast", "hypercube:3", link_faults="5%", trials=80, ceiling=True),
    "steady": partial(run, "dimension-order", "torus:5", trials=10, **WORMHOLE),
    "job": partial(run, Reporting, "mesh:2x3", node_faults="25%", trials=80),
    "exhaustive": partial(verify, "dfs", "mesh:2x3", node_faults=1, link_faults=1),
    "counterexample": partial(verify, "f-routing", "hypercube:3", node_faults=3, promise="delivery"),
    "cycle": partial(verify, "f-routing", "hypercube:3", node_faults=2, deadlock=True),
    "sampled": partial(verify, "dfs", "mesh:2x2", node_faults=3, samples=20, timing="wormhole"),
    "jobs": partial(verify, Reporting, "mesh:3x3", node_faults=2),
    "levels": partial(verify, "ecube", "hypercube:2", delay=2, reorder=True, promise="delivery"),
    "company": partial(verify, "reliable-routing", "mesh:2", losses=1, promise="delivery"),
    "walks": partial(verify, "ecube", "hypercube:2", delay=2, samples=70, promise="delivery"),
    "schedule": partial(verify, "flood", "mesh:2x2", losses=2, promise="delivery"),
    "all": partial(mpiemu.tolerance, "mesh:3x3", node_faults="1..2", link_faults=1, threads=2),
    "samples": partial(mpiemu.tolerance, "mesh:3x3", link_faults=4, samples=500),
    "shaped": partial(mpiemu.tolerance, "mesh:4x4", node_faults=4, samples=80, fault_shape="clustered"),
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(_in_the_project, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)
    monkeypatch.setattr(locks, "_SECONDS_FOR_A_KILLED_WRITER_TO_GO", 0)


def calls():
    """Of `assumes`, since this was last asked."""
    count = len(Path("calls").read_text())
    Path("calls").write_text("")
    return count


def tables(folder):
    return {file.name: file.read_bytes() for file in Path(folder).glob("*.csv")}


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", COMMANDS)
def test_stopped_after_every_part_it_ends_the_same(name, monkeypatch):
    monkeypatch.setattr(journal, "_LINES_BEFORE_MERGING", 3)
    command, stops = COMMANDS[name], 0
    with stopping_after(0) as parts:
        calm = command(out="calm")
    assert calm.resumed is None and len(parts) > 1
    while True:
        try:
            with stopping_after(1 + stops):
                resumed = command(out="out")
            break
        except Stop:
            stops += 1
    assert stops and resumed.resumed.kept and "went on from" in resumed.notes[-1]
    assert outcome(resumed) == outcome(calm)
    assert tables("out") == tables("calm") and not KEPT.exists()
    if name != "packets":
        assert outcome(calm) == outcome(command())


@pytest.mark.parametrize(
    "command",
    [own, partial(verify, "own.py:Own", "hypercube:3", node_faults=3, out="out")],
    ids=["run", "verify"],
)
def test_kept_work_is_not_done_again(command):
    command(out=None)
    in_all = calls()
    stopped(command, 3)
    before = calls()
    assert command().resumed.kept == (1 + 8 + 64 if command is own else 1 + 8 + 28)
    assert 0 < calls() == in_all - before


def test_kept_combinations_are_not_judged_again(monkeypatch):
    from mpiemu.tools.tolerance import analysis

    stopped(partial(COMMANDS["samples"], out="out"), 3)
    tally_of, judged = analysis.tally_of, []
    monkeypatch.setattr(analysis, "tally_of", lambda *given: judged.extend(given[2]) or tally_of(*given))
    assert COMMANDS["samples"](out="out", threads=1).resumed.kept == 73
    assert judged == [0, 0, *range(73, 500)]  # the first two compile


def test_a_damaged_file_costs_only_the_work_from_there_on():
    calm = outcome(own(out=None))
    stopped(own, 3)
    shutil.copytree("out", "whole")
    heading, first, second, third = KEPT.read_bytes().splitlines(keepends=True)
    for lines, kept in (
        ([heading, first, second, third[:-1]], 9),
        ([heading, first, second, third[:99]], 9),
        ([heading, first, second, third, bytes(4096)], 73),
        ([heading, first, second.replace(b'"sent":8', b'"sent":9'), third], 1),
        ([heading, first, third], 1),
        ([heading, first, second, second, third], 9),
        ([heading[:50]], 0),
        ([first, second, third], 0),
    ):
        shutil.copytree("whole", "out", dirs_exist_ok=True)
        KEPT.write_bytes(b"".join(lines))
        shutil.copytree("out", "again", dirs_exist_ok=True)
        result = own()
        assert (result.resumed.kept if result.resumed else 0, outcome(result)) == (kept, calm)
        assert "damaged" in result.notes[-1]
        stopped(partial(own, out="again"), 1)
        again = own(out="again")
        assert again.resumed.kept == kept + 1 and "damaged" not in again.notes[-1]


def rewrite(old, new):
    """With good checksums, as someone else's program could."""
    checksum, lines = 0, []
    for line in KEPT.read_bytes().splitlines():
        checksum = crc32(text := line[9:].replace(old, new), checksum)
        lines.append(b"%08x %b\n" % (checksum, text))
    KEPT.write_bytes(b"".join(lines))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version":1', b'"version":2', "format version 2.*Upgrade"),
        (b'"sent":1', b'"sent":"os.system"', "not as mpiemu wrote it. Delete it"),
        (b'"totals":', b'"__class__":', "not as mpiemu wrote it. Delete it"),
    ],
)
def test_a_file_that_is_not_ours_is_refused(old, new, message):
    stopped(own, 1)
    rewrite(old, new)
    with pytest.raises(InputError, match=message):
        own()


def test_other_work_is_neither_mixed_in_nor_lost(monkeypatch):
    def refused(cause, command=own, **changes):
        before = contents("out")
        with pytest.raises(
            InputError, match=f"unfinished work of another command: {cause}.*or delete {KEPT}"
        ):
            command(**changes)
        assert contents("out") == before

    stopped(own, 2)
    refused("it has trials=100, and this one does not", trials=101)
    refused("it was given no seed", seed=1)
    refused("the choice of --per-packet has changed", per_packet=True)
    refused("its command is run, not verify", partial(verify, "ecube", "hypercube:2", out="out"))
    refused("it has protocol", partial(mpiemu.sweep, {"protocol": "dfs", "topology": "mesh:2"}, out="out"))
    Path("own.py").write_text(OWN + "# edited")
    refused("own.py has changed")
    Path("own.py").write_text(OWN)
    with monkeypatch.context() as patch:
        patch.setattr(command_store, "_hash_of_mpiemu", lambda: "another")
        refused("mpiemu has changed")
    assert own(progress=print).resumed.kept == 9


def test_an_edited_network_is_other_work():
    count = partial(mpiemu.tolerance, "ring.edges", link_faults=2, out="out")
    Path("ring.edges").write_text("a b\nb c\nc d\nd a\n")
    stopped(count, 1)
    Path("ring.edges").write_text("a b\nb c\nc d\nd b\n")
    with pytest.raises(InputError, match=r"ring\.edges has changed"):
        count()
    KEPT.unlink()
    assert count().not_tolerated == 6


def long_chain(value):
    return value, reduce(lambda rest, _: Namespace(next=rest), range(2000), None)


def module_with(value):
    vars(module := ModuleType("settings")).update(VALUE=value)
    return module


@pytest.mark.parametrize(
    "holding",
    [int, lambda value: [{"a": {value}}], np.ones, module_with, lambda value: Namespace(k=value), long_chain],
)
def test_a_class_that_reads_another_value_is_other_work(holding):
    def reading(value):
        def helper():
            return value

        class Dropping(Routing):
            def on_message(self, node, message):
                node.drop(message, type(helper()).__name__)

        return partial(run, Dropping, "mesh:2", trials=20, out="out")

    stopped(earlier := reading(holding(1)), 1)
    with pytest.raises(InputError, match="a value that Dropping reads has changed"):
        reading(holding(2))()
    stopped(earlier, 1)
    assert reading(holding(1))().resumed.kept == 2


def test_a_protocol_that_crashed_can_still_be_mended_in_place():
    stopped(own, 2)
    Path("crash").touch()
    with pytest.raises(ProtocolError):
        own()
    Path("crash").unlink()
    shutil.copytree("out", "unmended")
    assert own(out="unmended").resumed.kept == 9
    Path("own.py").write_text(OWN + "# mended")
    stopped(own, 1)
    with pytest.raises(InputError, match="unfinished work"):
        own(seed=1)
    assert own().resumed.kept == 1


def test_a_full_disk_loses_no_work(monkeypatch):
    def write_csv(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, stopping_after(0), pytest.raises(InputError, match="No space left"):
        patch.setattr("mpiemu.runner.storage.folder.write_csv", write_csv)
        own()
    calls()
    assert own().resumed.kept == 100 and calls() == 0


def test_the_file_stays_small_and_short_work_writes_none(monkeypatch):
    monkeypatch.setattr(checkpoint._Legs, "took", lambda *_: None)
    monkeypatch.setattr(journal, "_LINES_BEFORE_MERGING", 5)
    stopped(own, 30)
    assert len(KEPT.read_bytes().splitlines()) <= 6 and own().resumed.kept == 30
    monkeypatch.setattr(journal, "_SECONDS_BETWEEN_LINES", 1e9)
    monkeypatch.setattr(journal.Journal, "_write", None)
    assert own(out="quick", trials=5).trials == 5


@pytest.mark.parametrize(
    ("seconds", "last"),
    [(lambda share: share / 1000, 2000), (lambda share: 60 * share, 2), (lambda share: 9 + share / 1e9, 100)],
    ids=["quick trials", "slow trials", "slow batches"],
)
def test_a_leg_takes_some_seconds_or_else_is_a_whole_batch(seconds, last):
    (single := checkpoint._Legs(batch=1)).took(60)
    assert single.share == 1
    legs = checkpoint._Legs(batch=100)
    for _ in range(30):
        legs.took(sum(seconds(min(100, legs.share - first)) for first in range(0, legs.share, 100)))
    assert last <= legs.share <= 2 * last and (legs.share < 100 or legs.share % 100 == 0)


@pytest.mark.parametrize("name", ["broken", "cycle", "all"])
def test_a_second_command_on_the_folder_is_refused(name):
    stopped(command := partial(COMMANDS[name], out="out"), 1)
    with locks.hold_shard(Path("out/.locks"), Shard()), pytest.raises(InputError, match="Another process"):
        command()
    assert command().resumed.kept == 1


def test_without_locks_it_says_so_and_spares_the_drafts_of_others(monkeypatch, capsys):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    stopped(own, 1)
    assert not capsys.readouterr().err
    (draft := Path("out", DRAFT_PREFIX + "of-a-living-shard")).touch()
    monkeypatch.setattr(fcntl, "flock", flock)
    assert own().resumed.kept == 1 and draft.exists()
    assert "The file system of out has no locks" in capsys.readouterr().err


def test_tolerance_stores_what_a_sweep_would():
    mpiemu.tolerance("mesh:3x3", node_faults=range(1, 4), out="out")
    grid = {"topology": "mesh:3x3", "node_faults": range(1, 4), "command": "tolerance"}
    mpiemu.sweep(grid, out="swept")
    assert tables("out") == tables("swept") and mpiemu.sweep(grid, out="out").ran == 0


@pytest.mark.parametrize(
    "command",
    [
        partial(mpiemu.tolerance, "mesh:2x2", rank=True),
        partial(mpiemu.tolerance, "mesh:2x2", faults=[(0, 1), (1, 0)]),
        COMMANDS["counterexample"],
    ],
)
def test_the_stored_result_is_the_printed_one(command):
    printed = json.loads(json.dumps(command(out="out").to_dict()))
    assert [*ResultFolder("out").results().values()] == [printed]


def killed(arguments, how):
    """Once it has kept more than there was."""
    Path("slow").touch()
    size, deadline = KEPT.stat().st_size if KEPT.exists() else 0, time.monotonic() + 200
    with subprocess.Popen([sys.executable, "-m", "mpiemu", *map(str, arguments)]) as victim:
        while victim.poll() is None and not (KEPT.exists() and KEPT.stat().st_size > size):
            time.sleep(0.02)
        victim.send_signal(how)
    assert victim.returncode == -how
    while time.monotonic() < deadline and has_other_writers(Path("out/.locks"), Shard(1, 2)):
        time.sleep(0.05)  # the ranks go down after their parent
    Path("slow").unlink()
    calls()


@pytest.mark.slow
def test_a_run_survives_real_signals_and_other_ranks():
    calm = own(trials=5000, per_packet=True, out="calm")
    each = calls() // 5000
    line = "run own.py:Own hypercube:3 --node-faults 1 --trials 5000 --backend python --per-packet --out out"
    killed(line.split(), signal.SIGTERM)
    killed([*line.split(), "--ranks", 2], signal.SIGKILL)
    keys = command_json(*line.split(), "--ranks", 3)
    assert 0 < calls() == each * (5000 - keys["resumed"]["kept"]) < each * 5000
    assert outcome(keys) == outcome(calm) and tables("out") == tables("calm")


@pytest.mark.slow
def test_a_search_survives_a_real_kill():
    calm = verify("own.py:Own", "hypercube:4", node_faults=3)
    in_all, line = calls(), "verify own.py:Own hypercube:4 --node-faults 3 --backend python --out out"
    killed(line.split(), signal.SIGKILL)
    keys = command_json(*line.split())
    assert 0 < calls() == in_all // calm.fault_sets * (calm.fault_sets - keys["resumed"]["kept"]) < in_all
    assert outcome(keys) == outcome(calm)
