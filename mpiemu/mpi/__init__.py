"""Jobs on MPI ranks. Importing this package does not load MPI."""

from mpiemu.mpi.jobs import calling, check_launcher, jobs_going_to, launched_rank, launched_size, on_ranks

__all__ = ["calling", "check_launcher", "jobs_going_to", "launched_rank", "launched_size", "on_ranks"]
