"""RAIL, after Yeh and Parhami: programs for fault-free meshes and tori, run on faulty ones."""

from mpiemu.protocols.rail.rail import Rail

__all__ = ["Rail"]
