"""What `doctor` found out about this machine's MPI."""

from dataclasses import dataclass
from typing import Any, Literal

from mpiemu.report.result import Line, Renderable, Result, counted, sheet, styled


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
class Ulfm:
    """Whether the other ranks go on when one dies, as `run --live` needs."""

    available: bool
    reason: str


@dataclass(frozen=True, repr=False)
class DoctorResult(Result):
    library: str | None
    version: str | None
    launcher: str | None
    launcher_path: str | None  # Known only when mpiemu started the ranks itself.
    hosts: dict[str, int]  # How many ranks ran on each.
    ring: RingTest | None
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]  # Traps that did not spoil this test.
    ulfm: Ulfm | None = None  # None if the ranks did not start.

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        return "fail" if self.problems else "pass"

    def to_dict(self) -> dict[str, Any]:
        return {key: [] if value == () else value for key, value in super().to_dict().items()}

    def __rich__(self) -> Renderable:
        lines: list[Line] = [*self._facts().items(), None]
        for label, style, findings in (
            ("Problem", "red", self.problems),
            ("Warning", "yellow", self.warnings),
        ):
            for finding in findings:
                lines += [(label, styled(finding.cause, style)), ("Fix", finding.fix), None]
        if self.problems:
            lines.append(("Verdict", styled("fail: runs in one process need no MPI, and still work", "red")))
        else:
            lines.append(("Verdict", styled("pass: MPI is ready", "green")))
        return sheet("This machine's MPI", lines)

    def _facts(self) -> dict[str, str]:
        launcher = self.launcher or "none found"
        facts = {
            "Library": f"{self.library} {self.version}" if self.library else "none found",
            "Launcher": f"{launcher} ({self.launcher_path})" if self.launcher_path else launcher,
        }
        if self.ring is None:
            return facts | {"Ring test": "did not run"}
        facts |= {
            "Hosts": ", ".join(f"{host} ({counted(count, 'rank')})" for host, count in self.hosts.items()),
            "Ring test": f"{'passed' if self.ring.intact else 'failed'}"
            f" on {counted(self.ring.ranks, 'rank')}, "
            f"{self.ring.seconds_per_round * 1e6:,.0f} µs per round",
        }
        if self.ulfm:
            answer = "yes, so run --live works." if self.ulfm.available else "no."
            facts["ULFM"] = f"{answer} {self.ulfm.reason}"
        return facts
