"""This process's place among the ranks. MPI is loaded for it only if a launcher has left the size open."""

from mpiemu.mpi.startup import ask_mpi, running_world
from mpiemu.mpi.variables import Launch, announced_launch


def find_launch() -> Launch | None:
    """The launch that started this process, or None if no launcher did."""
    launch = _known_launch()
    return ask_mpi(launch) if launch and launch.may_be_larger else launch


def launched_rank() -> int:
    """This process's rank, or 0 without a launcher."""
    launch = _known_launch()
    return launch.rank if launch else 0


def launched_size() -> int:
    """How many processes the launcher started, or 1 without a launcher."""
    launch = find_launch()
    return launch.size if launch else 1


def _known_launch() -> Launch | None:
    """A running MPI knows best, unless it is alone: that is also what the wrong launcher makes of it."""
    launch = announced_launch()
    rank, size = running_world()
    return Launch(launch.launcher if launch else "a launcher", rank, size) if size > 1 else launch
