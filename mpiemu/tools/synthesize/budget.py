"""The time and the memory that one call may spend."""

import resource
import sys
from time import monotonic

from mpiemu.mpi.resources import memory_limit, ranks_on_this_host
from mpiemu.mpi.world import Progress, no_progress

_SHARE_OF_MEMORY = 0.6  # a solver's tables double when they grow


class Exhausted(BaseException):
    """Its argument is "time" or "memory". It is no Exception, so that it passes through `verify`."""


class Budget:
    """All long work calls `check` now and then. The clock can only end the work, and never steers it."""

    def __init__(self, seconds: float, progress: Progress = no_progress) -> None:
        self.seconds, self.progress = seconds, progress
        self.doing = "looking for a rule"
        self._start = monotonic()
        self._most_bytes = _peak_bytes() + _SHARE_OF_MEMORY * memory_limit().bytes / ranks_on_this_host()

    @property
    def spent(self) -> float:
        return monotonic() - self._start

    def lacks(self, seconds_ahead: float = 0) -> str | None:
        if self.spent + seconds_ahead > self.seconds:
            return "time"
        return "memory" if _peak_bytes() > self._most_bytes else None

    def check(self) -> None:
        self.progress(self.doing, 0, 0)
        if lacking := self.lacks():
            raise Exhausted(lacking)


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
