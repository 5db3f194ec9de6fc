"""The numbers of a job's reports, averaged over its trials. Exact sums are the same in any order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import isfinite, isqrt
from numbers import Integral, Real
from operator import add
from typing import Any

import numpy as np

from mpiemu.engine.totals import Additive, joined
from mpiemu.report.result import counted, describe

Keys = tuple[str | int, ...]  # that lead to a value in nested dictionaries

_FOR_THE_READER = ("notes", "summary")
_MOST_LINES, _MOST_IN_A_LINE = 8, 24
_ROOT_BITS = 1100  # beyond the last digit of the smallest float


@dataclass
class Sums(Additive):
    """Of the values under one key."""

    first: tuple[int, int] = joined(min)  # the first trial that has the key, and its place in that report
    count: int = 0  # of those that were numbers
    total: int | Fraction = joined(add)
    squares: int | Fraction = joined(add)

    @property
    def mean(self) -> float:
        return float(Fraction(self.total, self.count))

    @property
    def error(self) -> float | None:
        """The standard error of the mean. Its square may be too large for a float."""
        if (count := self.count) < 2:
            return None
        variance = Fraction(count * self.squares - self.total**2, count**2 * (count - 1))
        return isqrt(int(variance * 4**_ROOT_BITS)) / (1 << _ROOT_BITS)

    def describe(self, trials: int) -> str:
        spread = f" ± {self.error:.2g}" if self.error else ""
        part = f" (in {self.count:,} of {counted(trials, 'trial')})" if self.count < trials else ""
        return describe(self.mean) + spread + part


def enter(sums: dict[Keys, Sums], report: Mapping[str, Any], trial: int) -> None:
    """Add one trial's report. Trials come in their order."""
    for place, (keys, value) in enumerate(_leaves(report, ())):
        if (known := sums.get(keys)) is None:
            known = sums[keys] = Sums((trial, place))
        if (number := _exact(value)) is not None:
            known.count += 1
            known.total += number
            known.squares += number * number


def mean_report(sums: Mapping[Keys, Sums], trials: int) -> dict[str, Any]:
    """Nested as the reports are. Beside KEY stands KEY_error, and KEY_trials unless all trials had it."""
    numbers, report = _numbers(sums), dict[Any, Any]()
    taken = {*numbers, *_parents(numbers)}
    for keys, each in numbers.items():
        level = report
        for key in keys[:-1]:
            level = level.setdefault(key, {})
        level[keys[-1]] = each.mean
        beside = {f"{keys[-1]}_error": each.error}
        if each.count < trials:
            beside[f"{keys[-1]}_trials"] = each.count
        level |= {name: value for name, value in beside.items() if (*keys[:-1], name) not in taken}
    return report


def mean_lines(sums: Mapping[Keys, Sums], trials: int) -> dict[str, str]:
    """For the text, by their labels. Of many numbers, it shows only those that vary."""
    numbers = _numbers(sums)
    named = {" ".join(map(str, keys)).replace("_", " "): each for keys, each in numbers.items()}
    if len(named) > _MOST_LINES:
        shown = [f"{name} {each.describe(trials)}" for name, each in named.items() if each.error]
        del shown[_MOST_IN_A_LINE:]
        return {"means": "; ".join(filter(None, [", ".join(shown), f"--json has all {len(named):,}"]))}
    lines = {name: f"mean {each.describe(trials)}" for name, each in named.items()}
    if others := sorted({str(keys[0]) for keys in sums} - {str(keys[0]) for keys in numbers}):
        lines["not averaged"] = f"{', '.join(others)}; see one trial with --trial N"
    return lines


def _numbers(sums: Mapping[Keys, Sums]) -> dict[Keys, Sums]:
    """In the order of the reports. A number where other trials have more keys goes under `value`."""
    found = sorted((item for item in sums.items() if item[1].count), key=lambda item: item[1].first)
    parents = _parents(dict(found))
    return {(*keys, "value") if keys in parents else keys: each for keys, each in found}


def _parents(sums: Mapping[Keys, Sums]) -> set[Keys]:
    return {keys[:depth] for keys in sums for depth in range(len(keys))}


def _leaves(report: Mapping[Any, Any], above: Keys) -> Iterator[tuple[Keys, Any]]:
    for key, value in report.items():
        keys = *above, key if type(key) in (str, int) else str(key)
        if not above and key in _FOR_THE_READER:
            continue
        if isinstance(value, dict):
            yield from _leaves(value, keys)
        else:
            yield keys, value


def _exact(value: Any) -> int | Fraction | None:
    if isinstance(value, int | np.bool_ | Integral):
        return int(value)
    return Fraction(float(value)) if isinstance(value, Real) and isfinite(value) else None
