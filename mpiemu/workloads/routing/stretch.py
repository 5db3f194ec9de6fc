"""Stretch: a delivered packet's hops over those of a shortest path."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from operator import add

import numpy as np

from mpiemu.engine.totals import Additive, joined
from mpiemu.network.topology import Flags, Ints
from mpiemu.report.rates import Interval, TrialSums

_UNIT = 1 << 20  # For its spread, a packet's stretch beyond 1 is rounded to a whole number of 1 / _UNIT.


@dataclass
class Stretch(Additive):
    direct: int = 0  # packets that took a shortest path
    hops_by_shortest: Counter[int] = joined(add, Counter)  # of the others
    excess: TrialSums = joined(TrialSums.plus, TrialSums)  # over trials, or over the packets of a single one

    @property
    def mean(self) -> float | None:
        total = self.direct + sum(Fraction(hops, least) for least, hops in self.hops_by_shortest.items())
        return float(total / self.excess.size) if self.excess.size else None

    @property
    def error(self) -> float | None:
        """The standard error of the mean."""
        return self.excess.variance**0.5 / _UNIT if self.excess.trials > 1 else None

    @property
    def interval(self) -> Interval | None:
        mean, error = self.mean, self.error
        return None if mean is None or error is None else Interval.above(1, mean, error, self.excess.trials)


class StretchCounter:
    """Only the packets that took a detour cost more than a comparison."""

    def __init__(self, replicas: int, is_single: bool) -> None:
        self.is_single, self._found = is_single, Stretch()
        self._excess, self._sizes = np.zeros((2, replicas), np.int64)

    def add(self, replica: Ints, hops: Ints, shortest: Ints, is_counted: Flags) -> None:
        count, others = int(np.count_nonzero(is_counted)), np.flatnonzero(is_counted & (hops != shortest))
        hops, shortest, found = hops[others], shortest[others], self._found
        found.direct += count - len(others)
        by_shortest = np.bincount(shortest, hops).tolist()
        found.hops_by_shortest.update({least: int(total) for least, total in enumerate(by_shortest) if total})
        excess = ((hops / shortest - 1) * _UNIT + 0.5).astype(np.int64)
        if self.is_single:
            found.excess = found.excess.plus(TrialSums.of_singles(excess, count))
        else:
            np.add.at(self._excess, replica[others], excess)
            np.add.at(self._sizes, replica, is_counted.astype(np.int64))

    def sums(self) -> Stretch:
        return self._found + Stretch(excess=TrialSums.of(self._excess, self._sizes))
