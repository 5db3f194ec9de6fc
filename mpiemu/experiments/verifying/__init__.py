"""`verify`: is there any fault set that breaks it?"""

from mpiemu.experiments.verifying.command import verify

__all__ = ["verify"]
