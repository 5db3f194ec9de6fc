"""What `doctor` found out about this machine's MPI."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str


@dataclass(frozen=True)
class RingTest:
    """Words passed from each rank to the next, all the way round."""

    ranks: int
    intact: bool
    seconds_per_round: float


@dataclass(frozen=True)
class DoctorResult:
    library: str | None
    version: str | None
    launcher: str | None
    launcher_path: str | None  # Known only when mpiemu started the ranks itself.
    hosts: dict[str, int]  # How many ranks ran on each.
    ring: RingTest | None
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]  # Traps that did not spoil this test.

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        return "fail" if self.problems else "pass"

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            **asdict(self),
            "problems": [asdict(problem) for problem in self.problems],
            "warnings": [asdict(warning) for warning in self.warnings],
        }

    def __rich__(self) -> "RenderableType":
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        table.add_column(style="bold", no_wrap=True)
        table.add_column(overflow="fold")
        for label, fact in self._facts().items():
            table.add_row(label, Text(fact))
        for label, style, findings in (
            ("Problem", "red", self.problems),
            ("Warning", "yellow", self.warnings),
        ):
            for finding in findings:
                table.add_row()
                table.add_row(Text(label, style), Text(finding.cause))
                table.add_row("Fix", Text(finding.fix))
        table.add_row()
        if self.problems:
            table.add_row("Verdict", Text("fail: runs in one process need no MPI, and still work", "red"))
        else:
            table.add_row("Verdict", Text("pass: MPI is ready", "green"))
        return table

    def _facts(self) -> dict[str, str]:
        launcher = self.launcher or "none found"
        facts = {
            "Library": f"{self.library} {self.version}" if self.library else "none found",
            "Launcher": f"{launcher} ({self.launcher_path})" if self.launcher_path else launcher,
        }
        if self.ring is None:
            return facts | {"Ring test": "did not run"}
        return facts | {
            "Hosts": ", ".join(f"{host} ({_ranks(count)})" for host, count in self.hosts.items()),
            "Ring test": f"{'passed' if self.ring.intact else 'failed'} on {_ranks(self.ring.ranks)}, "
            f"{self.ring.seconds_per_round * 1e6:,.0f} µs per round",
        }


def _ranks(count: int) -> str:
    return "1 rank" if count == 1 else f"{count} ranks"
