"""How far the median of a few timings can be trusted."""

from collections.abc import Sequence
from math import comb
from statistics import median

MOST_UNCERTAINTY = 0.1
_CONFIDENCE = 0.75  # the most that the default of three repeats can give


def uncertainty(seconds: Sequence[float]) -> float | None:
    """The width of the sign test's confidence interval for the median, over the median.

    It assumes nothing about the shape of the noise. None if the timings are too few for an interval.
    """
    ordered, count = sorted(seconds), len(seconds)
    width, chance_to_miss = None, 0.0
    for left_out in range(count // 2):  # at each end
        chance_to_miss += 2 * comb(count, left_out) / 2**count
        if chance_to_miss > 1 - _CONFIDENCE:
            break
        width = (ordered[-1 - left_out] - ordered[left_out]) / median(ordered)
    return width
