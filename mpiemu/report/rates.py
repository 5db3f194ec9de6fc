"""Rates and means, with how sure we are of them."""

from dataclasses import dataclass
from math import cos, pi, sin, sqrt, tan
from operator import add
from typing import NamedTuple

import numpy as np

from mpiemu.network.topology import Ints

_Z_95 = 1.959963984540054
_MANY_SAMPLES = 300  # from which a series gives Student's t to nine places
_BY_CHANCE_ALONE = 3  # how many times the variance of independent packets a few trials may show


class TrialSums(NamedTuple):
    """Sums over the trials that had packets, of each one's `hits` among its `size` packets."""

    trials: int = 0
    hits: int = 0
    size: int = 0
    hits_squared: int = 0
    hits_by_size: int = 0
    size_squared: int = 0

    @classmethod
    def of(cls, hits: Ints, sizes: Ints) -> "TrialSums":
        """From an item for each trial."""
        products = _dot(hits, hits), _dot(hits, sizes), _dot(sizes, sizes)
        return cls(int(np.count_nonzero(sizes)), int(hits.sum()), int(sizes.sum()), *products)

    @classmethod
    def of_singles(cls, hits: Ints, count: int) -> "TrialSums":
        """Of `count` trials of one packet. Those without hits may be left out."""
        total = int(hits.sum())
        return cls(count, total, count, _dot(hits, hits), total, count)

    def plus(self, other: "TrialSums") -> "TrialSums":
        return TrialSums(*map(add, self, other))

    @property
    def variance(self) -> float:
        """Of hits / size, judged by the spread between two trials or more."""
        trials, hits, size = self[:3]
        spread = (
            self.hits_squared * size**2 - 2 * self.hits_by_size * hits * size + self.size_squared * hits**2
        )
        return spread / size**4 * trials / (trials - 1)


@dataclass(frozen=True)
class Interval:
    """The 95% interval of a mean."""

    low: float
    high: float

    @classmethod
    def above(cls, floor: float, mean: float, error: float, samples: int) -> "Interval":
        """Of samples that are never below a floor, from the standard error of their mean.

        As in Wilson's interval, the variance is taken to grow with the height above the floor. So the
        interval leans upwards where few samples are above it.
        """
        height = mean - floor
        if height <= 0 or not error:
            return cls(mean, mean)
        weight = (students_t(samples) * error) ** 2 / height
        spread = sqrt(weight * height + weight**2 / 4)
        return cls(mean + weight / 2 - spread, mean + weight / 2 + spread)


@dataclass(frozen=True)
class Rate:
    """A share from 0 to 1, with its 95% interval."""

    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: int, samples: int) -> "Rate | None":
        """Of independent samples."""
        return cls._wilson(hits / samples, samples, _Z_95) if samples else None

    @classmethod
    def over_trials(cls, sums: TrialSums) -> "Rate | None":
        """The packets of a trial meet the same faults, so only the trials are independent.

        The spread between trials says how many independent packets the run is worth, as in a cluster sample.
        """
        trials, hits, size = sums[:3]
        if size == trials:
            return cls.of(hits, size)
        rate = hits / size
        if trials == 1 or not sums.variance:
            return cls.unanimous(rate, trials)
        worth = rate * (1 - rate) / sums.variance
        found = cls._wilson(rate, min(worth, size), students_t(trials))
        if worth * _BY_CHANCE_ALONE < size:
            return found
        room = cls.unanimous(rate, trials)  # The trials agree but for noise, so their faults have not shown.
        return cls(rate, min(found.low, room.low), max(found.high, room.high))

    @classmethod
    def unanimous(cls, rate: float, trials: int) -> "Rate":
        """All trials gave the same share. That leaves room for rare ones, which might give any."""
        rare = _Z_95**2 / (trials + _Z_95**2)
        return cls(rate, rate * (1 - rare), rate + (1 - rate) * rare)

    @classmethod
    def _wilson(cls, rate: float, samples: float, quantile: float) -> "Rate":
        weight = quantile**2 / samples
        centre, spread = rate + weight / 2, sqrt(weight * rate * (1 - rate) + weight**2 / 4)
        low, high = (centre - spread) / (1 + weight), (centre + spread) / (1 + weight)
        return cls(rate, low if rate else 0.0, high if rate < 1 else 1.0)

    def __str__(self) -> str:
        return f"{self.rate:.2%} (95% interval {self.low:.2%} to {self.high:.2%})"


def students_t(samples: int) -> float:
    """Student's t for a 95% interval. Loading scipy for it would take longer than many a run does."""
    freedom, z = samples - 1, _Z_95
    if freedom >= _MANY_SAMPLES:  # Abramowitz and Stegun, 26.7.5
        terms = (
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        )
        return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    low, high = 0.0, pi / 2
    while low < (angle := (low + high) / 2) < high:
        low, high = (angle, high) if _share_within(angle, freedom) < 0.95 else (low, angle)
    return sqrt(freedom) * tan(angle)


def _share_within(angle: float, freedom: int) -> float:
    """The chance that |t| < sqrt(freedom) * tan(angle): Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    is_odd = freedom % 2
    total, term = 0.0, sin(angle) * cos(angle) ** is_odd
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + total) * 2 / pi if is_odd else total


def _dot(one: Ints, other: Ints) -> int:
    """Exact: where 64 bits may not do, with Python's integers."""
    if int(np.abs(one).sum()) * int(np.abs(other).max(initial=0)) < 1 << 63:
        return int(one @ other)
    return int(one.astype(object) @ other.astype(object))
