"""The result of `tolerance`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mpiemu.report.rates import Rate
from mpiemu.report.result import (
    Line,
    Renderable,
    Result,
    counted,
    describe_faults,
    note_lines,
    sheet,
    shortened,
    styled,
    table,
)
from mpiemu.runner.storage.resumed import Resumed

_MOST_GROUPS_SHOWN = 12
_OVER_ALL_ROWS = ("combinations", "not_tolerated", "disconnected_pairs", "exact", "seconds")


@dataclass(frozen=True)
class ToleranceRow:
    node_faults: int
    link_faults: int
    combinations: int
    not_tolerated: int
    disconnected_pairs: int  # ordered, and summed over the combinations
    exact: bool
    seconds: float
    interval: Rate | None  # of the share that is not tolerated, if sampled
    mean_pairs: float
    mean_pairs_error: float | None  # its standard error, if sampled
    exact_mean_pairs: float | None  # from a closed form


@dataclass(frozen=True)
class CutOff:
    sources: list[str]
    cannot_reach: list[str]


@dataclass(frozen=True, repr=False)
class ToleranceResult(Result):
    topology: str
    method: str
    endpoints: int
    combinations: int  # these five are over all rows
    not_tolerated: int
    disconnected_pairs: int
    exact: bool
    seconds: float
    rows: list[ToleranceRow]
    disconnected_before: int
    ranks: int
    notes: list[str]
    smallest_failing_set: list[str] | None = None
    none_is_smaller: bool | None = None
    faults: list[str] | None = None  # these two for one listed case
    cut_off: list[CutOff] | None = None
    resumed: Resumed | None = None

    def by_row(self) -> Iterator["ToleranceResult"]:
        """A result for each row, as the points of a sweep have."""
        for row in self.rows:
            own = {name: getattr(row, name) for name in _OVER_ALL_ROWS}
            if not row.not_tolerated:
                own |= {"smallest_failing_set": None, "none_is_smaller": None}
            yield replace(self, rows=[row], **own)

    def __rich__(self) -> Renderable:
        title = f"{self.topology} ({counted(self.endpoints, 'endpoint')}), judged by {self.method}"
        notes = note_lines(self.notes)
        if self.cut_off is not None:
            return sheet(title, [*self._one_case(self.cut_off), *notes])
        timing = ("Run", styled(f"{counted(self.ranks, 'rank')}, {self.seconds:.2f} s", "dim"))
        return sheet(title, [*self._smallest(), *notes, timing], table([*map(_cells, self.rows)]))

    def _one_case(self, groups: list[CutOff]) -> Iterator[Line]:
        yield "Faults", describe_faults(self.faults)
        yield (
            "Tolerated",
            f"no: {counted(self.disconnected_pairs, 'ordered pair')} disconnected"
            if self.not_tolerated
            else "yes",
        )
        for group in sorted(groups, key=lambda group: len(group.sources))[:_MOST_GROUPS_SHOWN]:
            yield "Cut off", f"{shortened(group.sources, 8)} cannot reach {shortened(group.cannot_reach, 8)}"
        if len(groups) > _MOST_GROUPS_SHOWN:
            yield "", f"and {len(groups) - _MOST_GROUPS_SHOWN:,} more groups, which --json lists"

    def _smallest(self) -> Iterator[Line]:
        if self.smallest_failing_set:
            caveat = (
                "" if self.none_is_smaller else " (the smallest found; none of its faults can be dropped)"
            )
            yield "Smallest failing set", " ".join(self.smallest_failing_set) + caveat


def _cells(row: ToleranceRow) -> dict[str, str]:
    share, within = f"{100 * row.not_tolerated / row.combinations:.3g}%", row.interval
    interval = f" ({100 * within.low:.3g} to {100 * within.high:.3g})" if within else ""
    error = "" if row.mean_pairs_error is None else f" ± {row.mean_pairs_error:.2g}"
    return {
        "Nodes": f"{row.node_faults:,}",
        "Links": f"{row.link_faults:,}",
        "Combinations": f"{'all ' if row.exact else ''}{row.combinations:,}",
        "Not tolerated": f"{row.not_tolerated:,}",
        "Share (95% interval)": share + interval,
        "Mean pairs cut": f"{row.mean_pairs:.6g}{error}",
        "Exact mean": "" if row.exact_mean_pairs is None else f"{row.exact_mean_pairs:.6g}",
    }
