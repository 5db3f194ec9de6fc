"""All that a run found. Findings from any ranks and batches add up, in any order, to the same."""

from collections import Counter
from dataclasses import dataclass
from operator import add, or_
from typing import Any

from mpiemu.engine.totals import Additive, Totals, by_key, first, joined
from mpiemu.model import Case, RunOutcome
from mpiemu.workloads.means import Keys, Sums
from mpiemu.workloads.timeline import Timeline


@dataclass(frozen=True)
class Violation:
    """How often one promise or rule was broken, and the first time that it was."""

    count: int
    first: tuple[int, ...]  # the trial's number, and then whatever orders violations within a trial
    example: str

    def __add__(self, other: "Violation") -> "Violation":
        earlier = min(self, other, key=lambda violation: (violation.first, violation.example))
        return Violation(self.count + other.count, earlier.first, earlier.example)


def _earliest(one: int | None, other: int | None) -> int | None:
    return other if one is None else one if other is None else min(one, other)


@dataclass
class Findings(Additive):
    """The engine's totals, and what every checker finds. A workload extends this with what its own does."""

    totals: Totals = joined(add, Totals)
    violations: dict[str, Violation] = joined(by_key, dict)  # by the rule's text
    promised: int = 0  # outcomes to which the protocol's promise applied
    disagreements: Counter[str] = joined(add, Counter)  # trials in which set-up left them, by state field
    double_bookings: int = 0  # of buses
    reported: dict[Keys, Sums] = joined(by_key, dict)  # by a job, over many trials
    timelines: dict[int, Timeline] = joined(or_, dict)  # by the trial's number, if they were asked for

    # The numbers of the first trials that went wrong, whether or not that broke a rule.
    first_deadlock: int | None = joined(_earliest, type(None))
    first_undelivered: int | None = joined(_earliest, type(None))

    # These four are of a single trial.
    agreed: dict[str, list[Any]] = joined(first, dict)
    report: dict[str, Any] = joined(first, dict)  # the protocol's own
    states: dict[int, dict[str, Any]] = joined(or_, dict)  # by address, if they were asked for
    input_depends_on_faults: bool | None = joined(first, type(None))

    @property
    def bus_conflicts(self) -> int:
        """Requests that had to wait for a bus or, under a timing without arbitration, would have had to."""
        return self.totals.waited + self.double_bookings

    def note(self, rule: str, violation: Violation) -> None:
        self.violations = by_key(self.violations, {rule: violation})

    def note_undelivered(self, trial: int) -> None:
        self.first_undelivered = _earliest(self.first_undelivered, trial)

    def outcome(self, case: Case) -> RunOutcome:
        totals = self.totals
        figures = totals.figures()
        return RunOutcome(case, self.agreed, totals.rounds, totals.stage_rounds, figures, self.bus_conflicts)
