"""Ordinary mpi4py scripts print the same under a real mpiexec and under `exec` on faulty machines."""

import inspect
import shlex
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import mpiemu
from mpiemu.mpi.launcher import find_launcher, rank_environment
from mpiemu.workloads.mpi_program import api

HERE = Path(__file__).parent
FOLDER, EXAMPLES = HERE / "scripts", HERE.parents[2] / "examples"
SCRIPTS = {path.name: path for path in sorted(FOLDER.glob("*.py")) if path.name != "tally.py"}
SCRIPTS |= {name: EXAMPLES / name for name in ("heat.py", "sample_sort.py", "ring_allreduce.py")}
ARGUMENTS = {
    "lifecycle.py": ["--help", "two words"],
    "task_farm.py": ["--tasks", "13"],
    "heat.py": ["--steps", "5", "--block", "4"],
    "ring_allreduce.py": ["--length", "3001"],
}
ABORT_CODE = 7

MACHINES = {
    "mesh:3x5": "(1,1) (0,3)",
    "hypercube:4": "0110 1001",
    "dualcube:2": "00001 00010 00111",
    "hyperbus:3": "00* 1*1",
    "fattree:2,3": "s0.0--s1.0 s0.1--s1.1",
}


def under_mpiexec(size):
    """By script, each rank's output. A process starts and ends MPI only once, so it takes two launches."""
    special = "lifecycle.py", "threads.py", "abort.py"
    launches = {0: ["lifecycle.py"], ABORT_CODE: ["threads.py", *sorted({*SCRIPTS} - {*special}), "abort.py"]}
    with TemporaryDirectory() as folder:
        for status, names in launches.items():
            lines = [shlex.join([str(SCRIPTS[name]), *ARGUMENTS.get(name, [])]) for name in names]
            command = [*find_launcher().command(size), sys.executable, HERE / "in_turn.py", folder, *lines]
            ended = subprocess.run(
                command, env=rank_environment(), capture_output=True, text=True, timeout=120
            )
            assert ended.returncode == status, ended.stderr
        return {
            name: [Path(folder, f"{name}.{rank}").read_text() for rank in range(size)] for name in SCRIPTS
        }


def under_exec(name, topology, size):
    return mpiemu.execute(topology, SCRIPTS[name], ARGUMENTS.get(name, []), faults=MACHINES[topology], n=size)


def differences(outputs, topology, size):
    """Each as the script, and either the verdict's cause or a rank's line on both sides."""
    for name, expected in outputs.items():
        assert expected[0], f"{name} prints nothing"
        result = under_exec(name, topology, size)
        errors = [f"called Abort({ABORT_CODE})"] * (name == "abort.py")
        if ([it.error for it in result.crashes], result.verdict) != (errors, "fail" if errors else "pass"):
            yield name, result.verdict, result.crashes, result.blocked
        for rank, both in enumerate(zip(expected, result.output, strict=True)):
            lines = zip_longest(*(output.split("\n") for output in both))
            yield from ((name, rank, real, ours) for real, ours in lines if real != ours)


# Many collectives take another course if the number of ranks is a power of two.
@pytest.mark.slow
@pytest.mark.parametrize(("size", "topologies"), [(6, MACHINES), (8, ["hypercube:4"])], ids=["6", "8"])
def test_every_script_prints_what_it_does_under_mpiexec(size, topologies):
    """One test for all machines, or else each of pytest's workers would launch mpiexec."""
    outputs = under_mpiexec(size)
    found = {topology: [*differences(outputs, topology, size)] for topology in topologies}
    assert not any(found.values()), "\n".join(f"{name} {it}" for name in found for it in found[name][:10])


@pytest.mark.parametrize("topology", MACHINES)
def test_the_faults_force_a_detour_or_a_stand_in(topology):
    faulty, whole = (
        mpiemu.execute(topology, SCRIPTS["sample_sort.py"], faults=faults, n=6)
        for faults in (MACHINES[topology], "")
    )
    assert faulty.packets == whole.packets
    assert faulty.messages > whole.messages or len({*faulty.hosts}) < faulty.size


class Watched:
    """Takes the place of a function, a method or a property, and notes when a script itself uses it."""

    def __init__(self, original):
        self.original, self.is_used = original, False

    def __call__(self, *arguments, **keywords):
        self._note()
        return self.original(*arguments, **keywords)

    def __get__(self, instance, owner):
        self._note()
        return self.original.__get__(instance, owner)

    def __set__(self, instance, value):
        self.original.__set__(instance, value)

    def _note(self):
        self.is_used |= Path(sys._getframe(2).f_code.co_filename).is_relative_to(FOLDER)


def test_the_scripts_use_every_call(monkeypatch):
    watched = {}
    for name, value in api._MPI.items():
        if inspect.isfunction(value):
            monkeypatch.setitem(api._MPI, name, watched.setdefault(name, Watched(value)))
    classes = {base for value in api._MPI.values() if inspect.isclass(value) for base in value.__mro__}
    for kind in classes - {*RuntimeError.__mro__}:
        for name, value in [*vars(kind).items()]:
            if not name.startswith("_"):
                monkeypatch.setattr(kind, name, watched.setdefault(f"{kind.__name__}.{name}", Watched(value)))

    for name, path in SCRIPTS.items():
        if path.parent == FOLDER:
            mpiemu.execute("hypercube:2", path, ARGUMENTS.get(name, []))

    assert {"Wtime", "Cartcomm.dims", "Request.testsome", "Status.tag"} <= {*watched}
    assert [name for name, each in watched.items() if not each.is_used] == []
