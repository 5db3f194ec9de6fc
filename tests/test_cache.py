"""Compiled code on disk is used again, but never once anything that went into it has changed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import request

import mpiemu
from mpiemu.engine.compiled import cache
from mpiemu.engine.compiled.kernel import Kernel
from mpiemu.experiments.plan import plan_run

PROTOCOL = """
from mpiemu import Routing
import helper

class Own(Routing):
    def on_message(self, node, message):
        if message.hops >= helper.patience() + 0:
            return node.drop(message, "tired")
        node.send(0, message)
"""
PRINT_KEY = """
from mpiemu.engine.compiled.kernel import Kernel
from mpiemu.experiments.plan import plan_run
from mpiemu.experiments.request import Request
program = plan_run(Request("own.py", "hypercube:3"), 1)[0]
print(Kernel(program, program.main).key)
"""


@pytest.mark.slow
def test_an_edit_to_the_protocol_a_helper_or_the_engine_is_noticed(tmp_path):
    shutil.copytree(Path(mpiemu.__file__).parent, tmp_path / "mpiemu")
    (tmp_path / "own.py").write_text(PROTOCOL)
    (tmp_path / "helper.py").write_text("LIMIT = 3\ndef patience():\n    return LIMIT * 1\n")

    def key():
        return subprocess.check_output([sys.executable, "-B", "-c", PRINT_KEY], cwd=tmp_path, timeout=120)

    keys = [key(), key()]
    for file, old, new in (
        ("own.py", "+ 0", "+ 1"),
        ("helper.py", "* 1", "* 2"),
        ("helper.py", "= 3", "= 4"),
        ("mpiemu/engine/compiled/node.py", "hops + 1", "hops + 1 + 0"),
        ("mpiemu/network/hypercube.py", "^ self.size >> port + 1", "^ self.size >> 1 + port"),
    ):
        (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
        keys.append(key())
    assert keys[0] == keys[1] and len(set(keys)) == 6


def compiled_anew(name, monkeypatch):
    """Whether a small function had to be built, in a process that has not met it."""
    built = []
    monkeypatch.setattr(cache, "_loaded", {})
    function = cache.compile_cached(name, lambda: built.append(1) or (lambda: 7), ())
    assert function() == 7
    return bool(built)


def test_a_damaged_file_only_costs_time(tmp_path, monkeypatch):
    monkeypatch.setenv("MPIEMU_CACHE", str(tmp_path))
    assert [compiled_anew("seven", monkeypatch) for _ in range(2)] == [True, False]
    os.truncate(tmp_path / "seven", 100)
    assert [compiled_anew("seven", monkeypatch) for _ in range(2)] == [True, False]


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MPIEMU_CACHE", str(tmp_path / "file" / "cache"))
    assert [compiled_anew("unkept", monkeypatch) for _ in range(2)] == [True, True]


def test_one_compilation_serves_every_size_of_a_network():
    programs = [plan_run(request("dfs", f"dualcube:{m}"), 1)[0] for m in (2, 7)]
    assert len({Kernel(program, program.main).key for program in programs}) == 1
