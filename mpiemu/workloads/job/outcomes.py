"""Each trial's own outcome, from the findings of trials that ran side by side."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn

from mpiemu.model import Case, RunOutcome
from mpiemu.workloads.job.checker import JobFindings


class Unbatchable(BaseException):
    """These trials have to run one by one. It is no Exception, so that a job's own code lets it pass."""


class _Summed:
    """Stands for a field of which only the whole batch's value is known, unless an outcome has its own."""

    def __get__(self, outcome: Any, owner: type) -> NoReturn:
        vars(outcome)["_was_missed"] = True  # a bare `except` may swallow the exception
        raise Unbatchable


class _Outcome(RunOutcome):
    rounds = busy_rounds = stage_rounds = figures = bus_conflicts = _Summed()  # type: ignore[assignment]


def outcomes(findings: JobFindings, cases: Sequence[Case]) -> list[RunOutcome]:
    if len(cases) == 1:
        return [findings.outcome(cases[0])]
    totals, columns = findings.totals, {"case": cases, **findings.by_replica}
    # What is nothing for the batch is nothing for each of its trials.
    for name, total, nothing in (
        ("agreed", "agreed" in columns, dict),
        ("stage_rounds", +totals.stage_rounds, Counter),
        ("figures", totals.figures(), dict),
        ("bus_conflicts", findings.bus_conflicts, int),
    ):
        if not total:
            columns[name] = [nothing() for _ in cases]
    made: list[RunOutcome] = [object.__new__(_Outcome) for _ in cases]
    fields = [*map(vars, made)]
    for name, values in columns.items():
        for own, value in zip(fields, values, strict=True):
            own[name] = value
    return made


def set_reference(outcome: RunOutcome, reference: RunOutcome) -> None:
    vars(outcome)["reference"] = reference


def was_missed(outcome: RunOutcome | None) -> bool:
    """Whether something was asked of it, or of its reference, that it cannot tell."""
    return outcome is not None and ("_was_missed" in vars(outcome) or was_missed(outcome.reference))
