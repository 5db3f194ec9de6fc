"""The wheel works outside the checkout. To be quick, it borrows this environment's dependencies and MPI."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
MAIN_JOB = "run f-routing hypercube:4 --faults 1010,1001,1111 --from 1000 --to 1011 --set partition=veto"

# As in a notebook, the class is in __main__ and has no file.
CELL = """
import mpiemu

class Lowest(mpiemu.Routing):
    def on_message(self, node, message):
        for port in node.ports:
            if (node.address ^ message.dest) & node.shape.bit(port):
                return node.send(port, message)
        node.deliver(message)

alone = mpiemu.run(Lowest, "hypercube:3", traffic="all-pairs")
spread = mpiemu.run(Lowest, "hypercube:3", traffic="all-pairs", ranks=2)
assert (spread.ranks, spread.digest) == (2, alone.digest)
print(mpiemu.__file__, repr(spread))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An environment with the wheel in it."""
    home = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", home, ROOT], check=True)
    venv.create(home, symlinks=True)
    install = [*pip, "--python", home / "bin/python", "install", "--no-deps", *home.glob("*.whl")]
    subprocess.run(install, check=True, env=outside_the_checkout())
    # Python does not read the .pth files of a folder named in one, so the editable install stays hidden.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return home


def outside_the_checkout(**variables):
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables


@pytest.fixture
def installed(home, tmp_path):
    borrowed = {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
    if libraries := sorted(Path(sys.prefix).glob("lib/libmpi.*[0-9]*")):
        borrowed["MPI4PY_LIBMPI"] = str(libraries[0])

    def run(line, status=0, stdin=None, **variables):
        program, *arguments = line.split()
        finished = subprocess.run(
            [home / "bin" / program, *arguments],
            cwd=tmp_path,
            env=outside_the_checkout(**borrowed | variables),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert finished.returncode == status, finished.stderr
        return finished.stderr if status else finished.stdout

    return run


def test_every_file_of_the_package_is_shipped(home):
    files = [
        path for path in (ROOT / "mpiemu").rglob("*") if path.is_file() and "__pycache__" not in path.parts
    ]
    with zipfile.ZipFile(*home.glob("*.whl")) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert shipped == {str(path.relative_to(ROOT)) for path in files}
    assert "mpiemu/py.typed" in shipped


def test_the_main_job_on_16_ranks_with_its_replay(installed, tmp_path):
    result = json.loads(installed(f"mpiemu {MAIN_JOB} --ranks all --replay run.html --json"))
    assert (result["ranks"], result["path"]) == (16, ["1000", "0000", "0010", "0011", "1011"])
    assert "<script" in (tmp_path / "run.html").read_text()


def test_commands_find_their_shipped_files(installed, tmp_path):
    installed("mpiemu sweep hypercube-load --out load --shard 1/1000")
    assert (tmp_path / "load/experiment.json").exists()
    installed("mpiemu reproduce allocation --out claims")
    assert list((tmp_path / "claims").glob("*.html"))


def test_a_protocol_without_a_file_runs_on_ranks(installed, home):
    printed = installed("python -", stdin=CELL)
    assert printed.startswith(str(home))
    assert "56 of 56 packets" in printed


def test_without_mpi_one_process_runs_and_ranks_say_what_to_install(installed):
    no_mpi = {"PATH": "/nonexistent", "MPI4PY_LIBMPI": "/nonexistent/libmpi.so"}
    assert "1000 0000 0010 0011 1011" in installed(f"mpiemu {MAIN_JOB}", **no_mpi)
    assert "pip install" in installed(f"mpiemu {MAIN_JOB} --ranks 2", status=2, **no_mpi)
