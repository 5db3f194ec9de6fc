"""The result of `audit`."""

import linecache
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mpiemu.report.result import Line, Result, counted, sheet, styled

if TYPE_CHECKING:
    from rich.console import RenderableType

# Each check's label, and what there is to say if it passes, fails or is skipped.
CHECKS = {
    "watch": ("Handlers", "share nothing, and use no clock or file", "leak", ""),
    "order": ("Order", "same in any order of turns", "changes with the order of turns", "not tried"),
    "placement": ("Placement", "same with memory kept apart", "changes with memory kept apart", "not tried"),
    "ranks": ("MPI", "same on real ranks", "changes on real ranks", "not tried; --ranks adds it"),
    "interference": (
        "Unseen faults",
        "change nothing",
        "change the run",
        "not tried, as no run left a fault unseen",
    ),
}
_STYLES = {"pass": "green", "fail": "red", "skipped": "dim"}


@dataclass(frozen=True)
class Leak:
    file: str
    line: int
    kind: str
    message: str


@dataclass(frozen=True)
class Needs:
    """The most that one processor or message needed in the audited runs."""

    advice_bits: int
    header_bits: int
    state_bits: int
    view_radius: int


@dataclass(frozen=True)
class Check:
    name: str
    runs: int
    verdict: str  # "pass", "fail" or "skipped"


@dataclass(frozen=True, repr=False)
class AuditResult(Result):
    verdict: Literal["pass", "fail"]
    protocol: str
    topology: str
    cases: int
    refused: int  # further cases, whose faults the protocol or the network had no room for
    leaks: list[Leak]
    needs: Needs
    checks: list[Check]

    def __rich__(self) -> "RenderableType":
        needs, refused = self.needs, f"; {self.refused} more refused" if self.refused else ""
        found = counted(len(self.leaks), "leak") if self.leaks else "no leak found"
        lines: list[Line] = [("Cases", f"{self.cases}{refused}"), *map(_describe_check, self.checks), None]
        lines += [
            ("Advice", f"{counted(needs.advice_bits, 'bit')} per processor"),
            ("Header", f"{counted(needs.header_bits, 'bit')} per message"),
            ("State", f"{counted(needs.state_bits, 'bit')} per processor"),
            ("View radius", counted(needs.view_radius, "hop")),
            None,
        ]
        for leak in self.leaks:
            lines.append(("Leak", styled(f"{_short(leak.file)}:{leak.line} ({leak.kind})", "red")))
            if source := linecache.getline(leak.file, leak.line).strip():
                lines.append(("", styled(f"    {source}", "cyan")))
            lines += [("", leak.message), None]
        lines.append(("Verdict", styled(f"{self.verdict}: {found}", f"bold {_STYLES[self.verdict]}")))
        return sheet(f"Audit of {self.protocol} on {self.topology}", lines)


def _describe_check(check: Check) -> Line:
    label, *texts = CHECKS[check.name]
    text = texts[list(_STYLES).index(check.verdict)]
    if check.runs:
        text += f" ({counted(check.runs, 'run')})"
    return label, styled(text, _STYLES[check.verdict])


def _short(file: str) -> str:
    path = Path(file)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file
