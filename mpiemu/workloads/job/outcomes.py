"""Each trial's own outcome, from the findings of trials that ran side by side."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from mpiemu.engine.records import BoundedList
from mpiemu.model import Case, RunOutcome
from mpiemu.workloads.job.checker import JobFindings

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_CONTAINERS = {list, BoundedList, tuple, set, frozenset, dict}


class Unbatchable(BaseException):
    """These trials have to run one by one. It is no Exception, so that a job's own code lets it pass."""


class _Summed:
    """Stands for a field of which only the whole batch's value is known, unless an outcome has its own."""

    def __get__(self, outcome: Any, owner: type) -> NoReturn:
        vars(outcome)["_was_missed"] = True  # a bare `except` may swallow the exception
        raise Unbatchable


class _Outcome(RunOutcome):
    rounds = busy_rounds = stage_rounds = figures = bus_conflicts = _Summed()


class Outcomes:
    """They are made as they are judged. If all were kept, the garbage collector would cost as much again."""

    def __init__(self, findings: JobFindings, replicas: int) -> None:
        self._alone = findings if replicas == 1 else None
        totals, columns = findings.totals, dict[str, Iterable[Any]](findings.by_replica)
        # What is nothing for the batch is nothing for each of its trials.
        for name, total, nothing in (
            ("agreed", "agreed" in columns, dict),
            ("stage_rounds", +totals.stage_rounds, _no_rounds),
            ("figures", totals.figures(), dict),
            ("bus_conflicts", findings.bus_conflicts, int),
        ):
            if not total:
                columns[name] = iter(nothing, None)
        self._names, self._rows = [*columns], zip(*columns.values(), strict=False)

    def next(self, case: Case, reference: RunOutcome | None = None) -> RunOutcome:
        """Replica after replica."""
        if self._alone:
            return replace(self._alone.outcome(case), reference=reference)
        outcome = object.__new__(_Outcome)
        vars(outcome).update(zip(self._names, next(self._rows), strict=True), case=case, reference=reference)
        return outcome


def was_missed(outcome: RunOutcome | None) -> bool:
    """Whether something was asked of it, or of its reference, that it cannot tell."""
    return outcome is not None and ("_was_missed" in vars(outcome) or was_missed(outcome.reference))


def is_plain(value: Any) -> bool:
    """Whether it is only numbers and text in the usual containers, which mean the same in any file."""
    if type(value) in _CONTAINERS:
        return all(map(is_plain, value.items() if isinstance(value, dict) else value))
    if isinstance(value, np.ndarray | np.generic):
        return not value.dtype.hasobject
    return type(value) in _SCALARS


def _no_rounds() -> Counter[str]:
    return Counter.__new__(Counter)  # as its __init__ takes longer than many a check
