"""`sweep`: a grid of runs, dealt out to ranks, into a result folder."""

from mpiemu.experiments.sweeping.command import sweep

__all__ = ["sweep"]
