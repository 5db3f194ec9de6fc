"""`plot`: from a result folder to figures."""

from mpiemu.experiments.plotting.command import plot

__all__ = ["plot"]
