"""Jobs on MPI ranks. Importing this package does not load MPI."""

from mpiemu.engine.mpi.environment import launched_rank, launched_size
from mpiemu.engine.mpi.jobs import on_ranks

__all__ = ["launched_rank", "launched_size", "on_ranks"]
