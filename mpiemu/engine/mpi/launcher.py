"""Find the program that starts ranks, and the flags and environment that it needs."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from mpiemu.engine.mpi.environment import (
    MPICH_LAUNCHER,
    OPEN_MPI_LAUNCHER,
    SLURM_LAUNCHER,
    find_launch,
    in_slurm_allocation,
)
from mpiemu.engine.mpi.library import HOW_TO_INSTALL, Library, MpiSetupError

# The ranks fill the cores already, and a thread pool in each would fight over them.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# How the variables begin that tie a process to the launch that started it.
_LAUNCH_VARIABLES = ("OMPI_COMM_WORLD_", "OMPI_UNIVERSE_SIZE", "PMI_", "PMIX_", "PRTE_LAUNCHED")

_SECONDS_TO_ANSWER = 60


@dataclass(frozen=True)
class Launcher:
    name: str
    path: str

    def command(self, ranks: int) -> list[str]:
        """The words that go before a program to start it on that many ranks."""
        return [self.path, *self._flags(), "-n", str(ranks)]

    def _flags(self) -> list[str]:
        if self.name == OPEN_MPI_LAUNCHER:
            # Unbound, because two jobs on one machine would both be bound to its first cores.
            flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
            return flags + [word for name in ("PYTHONPATH", *_ONE_THREAD) for word in ("-x", name)]
        if self.name == SLURM_LAUNCHER:
            flags = ["--overcommit", "--kill-on-bad-exit", "--export=ALL"]
            library = None if "SLURM_MPI_TYPE" in os.environ else installed_library()
            return [*flags, f"--mpi={library.slurm_plugin}"] if library and library.slurm_plugin else flags
        return []


def find_launcher() -> Launcher:
    """srun in a Slurm allocation; otherwise the mpiexec beside this Python, or else the one on PATH."""
    if in_slurm_allocation() and (srun := shutil.which("srun")):
        return Launcher(SLURM_LAUNCHER, srun)
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if mpiexec is None:
        raise MpiSetupError("Running on ranks needs MPI, and there is no mpiexec on PATH.", HOW_TO_INSTALL)
    return identify_launcher(mpiexec)


def identify_launcher(mpiexec: str) -> Launcher:
    version = _output_of([mpiexec, "--version"])
    if "Open MPI" in version or "OpenRTE" in version:
        return Launcher(OPEN_MPI_LAUNCHER, mpiexec)
    return Launcher(MPICH_LAUNCHER if "HYDRA" in version else "mpiexec", mpiexec)


def installed_library() -> Library | None:
    """The library that ranks would load. A child process asks, to keep MPI out of this one."""
    question = "from mpiemu.engine.mpi.startup import load_library; print(load_library().description)"
    description = _output_of([sys.executable, "-P", "-c", question])
    return Library(description) if description else None


def rank_environment() -> dict[str, str]:
    """The environment in which new ranks import what this process would, and form a job of their own."""
    environment = _ONE_THREAD | dict(os.environ)
    if find_launch():
        environment = {
            name: value for name, value in environment.items() if not name.startswith(_LAUNCH_VARIABLES)
        }
    environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
    return environment


def _output_of(command: list[str]) -> str:
    try:
        finished = subprocess.run(
            command,
            env=rank_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_TO_ANSWER,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MpiSetupError(f"{command[0]} does not run: {error}.", "Reinstall it.") from error
    return finished.stdout.strip()
