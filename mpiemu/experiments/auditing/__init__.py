"""`audit`: is it really local?"""

from mpiemu.experiments.auditing.command import audit

__all__ = ["audit"]
