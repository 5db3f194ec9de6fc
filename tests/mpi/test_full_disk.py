"""A disk that fills before, during or after a job on new ranks, tried on a real one of 8 MB."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import pytest

from mpiemu.errors import InputError, ProtocolError
from mpiemu.mpi import on_ranks
from mpiemu.mpi.launcher import find_launcher
from mpiemu.mpi.variables import OPEN_MPI_LAUNCHER

TOO_MUCH = 9 << 20
slow = pytest.mark.slow


@pytest.fixture
def disk(tmp_path, monkeypatch):
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "disk", tmp_path], capture_output=True)
    if mounted.returncode:
        pytest.skip("needs the right to mount a tmpfs")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def filler(disk):
    def fill():
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(TOO_MUCH))

    return fill


def refused(disk, fix="set TMPDIR"):
    return pytest.raises(InputError, match=f"^The ranks need space in {disk}, .* full .* or {fix}")


def test_full_from_the_start(disk):
    filler(disk)()
    if find_launcher().name != OPEN_MPI_LAUNCHER:  # Only it needs TMPDIR. Python falls back on /tmp.
        assert on_ranks(lambda world, progress: world.size, 2) == 2
        return
    with refused(disk):
        on_ranks(lambda world, progress: None, 2)


def test_no_room_for_the_job_in_the_working_folder(disk, monkeypatch):
    monkeypatch.delenv("TMPDIR")
    monkeypatch.setenv("PBS_NODEFILE", "hosts")
    monkeypatch.chdir(disk)
    luggage = bytes(TOO_MUCH)
    with refused(disk, "run from another folder"):
        on_ranks(lambda world, progress: luggage, 2)
    assert not list(disk.iterdir())


@pytest.mark.parametrize("step", ["result", "progress", "print"])
@slow
def test_it_fills_under_the_ranks(disk, step):
    fill = filler(disk)

    def job(world, progress):
        if step == "result":
            return bytes(TOO_MUCH)
        world.on_driver(fill)
        return progress("counting", 1, 2) if step == "progress" else print("x" * 10_000)

    with refused(disk):
        on_ranks(job, 2)
    assert not list(disk.glob("mpiemu-*"))


@slow
def test_another_full_disk_is_the_protocols_own_affair():
    def job(world, progress):
        raise ProtocolError("on_message raised OSError: No space left on device")

    with pytest.raises(ProtocolError):
        on_ranks(job, 1)


@pytest.mark.parametrize("options", [[], pytest.param(["--json"], marks=slow)])
def test_no_room_for_the_output(disk, options):
    filler(disk)()
    with (disk / "output").open("w") as output:
        line = [sys.executable, "-m", "mpiemu", "run", "ecube", "hypercube:2", *options]
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        ended = subprocess.run(
            line, stdout=output, stderr=subprocess.PIPE, text=True, env=buffered, timeout=60
        )
    (message,) = ended.stderr.splitlines()
    assert (ended.returncode, message.startswith("mpiemu: Cannot write the output: No space")) == (2, True)
