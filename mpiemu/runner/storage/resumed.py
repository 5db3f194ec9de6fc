"""The key `resumed` of a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Resumed:
    """What earlier commands had done, and this one took over."""

    kept: int  # trials, fault sets and schedules, or combinations
    seconds: float
