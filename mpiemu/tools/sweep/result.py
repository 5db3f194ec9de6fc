"""The result of `sweep`."""

import shlex
from dataclasses import dataclass
from typing import Any, Literal

from mpiemu.report.result import Line, Renderable, Result, counted, duration, sheet, styled


@dataclass(frozen=True, repr=False)
class SweepResult(Result):
    title: str
    folder: str
    points: int
    finished: int  # now or earlier, by any shard
    ran: int  # in this call
    failed: int  # with a broken promise or check
    refused: int
    first_refusal: str | None
    ranks: int
    seconds: float
    rows: list[dict[str, Any]]  # those of results.csv

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        return "fail" if self.failed or self.refused else "pass"

    def __rich__(self) -> Renderable:
        lines: list[Line] = [
            ("Finished", f"{self.finished:,} of {counted(self.points, 'point')}"),
            ("Ran now", f"{self.ran:,}, on {counted(self.ranks, 'rank')} in {duration(self.seconds)}"),
        ]
        if self.failed:
            lines.append(
                ("Broken", styled(f"at {counted(self.failed, 'point')}; see the column broken", "red"))
            )
        if open_ := sum(row.get("verdict") == "inconclusive" for row in self.rows):
            lines.append(
                ("Inconclusive", styled(f"at {counted(open_, 'point')}; see the column cause", "yellow"))
            )
        if self.refused:
            lines.append(("Refused", styled(f"{self.refused:,}. The first: {self.first_refusal}", "red")))
        lines += [
            ("Table", f"{self.folder}/results.csv"),
            ("Figures", f"mpiemu plot {shlex.quote(self.folder)}"),
        ]
        return sheet(self.title, lines)
