"""The result of `verify`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mpiemu.report.result import (
    Line,
    Renderable,
    Result,
    command_lines,
    counted,
    describe_faults,
    note_lines,
    sheet,
    shortened,
    stacked,
    styled,
)
from mpiemu.report.verdict import COLOURS, Verdict, doubt_lines


@dataclass(frozen=True)
class Counterexample:
    faults: list[str]
    source: str | None  # in JSON, "from" and "to"
    dest: str | None
    broken: str
    example: str
    walk: list[str] | None
    cycle: list[dict[str, Any]] | None  # channels, each with "from", "to" and "class"
    replay: str


@dataclass(frozen=True, repr=False)
class VerifyResult(Result):
    protocol: str
    topology: str
    node_faults: int
    link_faults: int
    promises: list[str]
    cases: int  # routes, broadcasts or jobs
    fault_sets: int
    skipped: int  # fault sets outside the promise, or that the protocol refuses
    promised: int | None  # those of the tried sets to which the protocol's own promise applied, if it has one
    messages: int
    most_faults_tried: int  # in one set, besides the listed ones
    sampled: bool
    exhaustive: bool  # every fault set was tried, up to a counterexample
    cause: str | None  # these two if it is inconclusive
    fix: str | None
    counterexample: Counterexample | None
    ranks: int
    backend: str
    seconds: float
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        if self.counterexample:
            return "fail"
        return "inconclusive" if self.cause else "pass"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The first release pickled none of these."""
        unknown = dict.fromkeys(("promised", "most_faults_tried", "cause", "fix"))
        vars(self).update(unknown | {"sampled": not state["exhaustive"]} | state)

    def to_dict(self) -> dict[str, Any]:
        keys = super().to_dict()
        if found := keys["counterexample"]:
            found["from"], found["to"] = found.pop("source"), found.pop("dest")
        return keys

    def __rich__(self) -> Renderable:
        faults = f"{counted(self.node_faults, 'dead processor')} and {counted(self.link_faults, 'dead link')}"
        facts = sheet(f"{self.protocol} on {self.topology}, with up to {faults}", self._lines())
        if not self.counterexample:
            return facts
        return stacked(facts, *command_lines("To replay it:", self.counterexample.replay))

    def _lines(self) -> Iterator[Line]:
        yield "Required", "\n".join(self.promises)
        how = "among them random samples" if self.sampled else "smallest first"
        yield "Tried", f"{counted(self.cases, 'case')} in {counted(self.fault_sets, 'fault set')}, {how}"
        if self.skipped:
            yield (
                "Skipped",
                f"{counted(self.skipped, 'fault set')} that the protocol does not promise to stand",
            )
        yield None
        if found := self.counterexample:
            yield "Faults", describe_faults(found.faults)
            yield "Broken", styled(f"{found.broken}\nBut {found.example}.", "red")
            if found.walk:
                yield "Walk", shortened(found.walk, 60)
            if found.cycle:
                has_classes = any(channel["class"] for channel in found.cycle)
                form = "{from}->{to}[class {class}]" if has_classes else "{from}->{to}"
                yield "Cycle", " ".join(map(form.format_map, found.cycle))
        yield from note_lines(self.notes)
        yield from doubt_lines(self.cause, self.fix)
        yield "Verdict", styled(self._verdict_line(), f"bold {COLOURS[self.verdict]}")
        yield (
            "Run",
            styled(f"{counted(self.ranks, 'rank')}, {self.backend} backend, {self.seconds:.2f} s", "dim"),
        )

    def _verdict_line(self) -> str:
        if self.counterexample:
            return "fail"
        limits = ["the search was not exhaustive"] if self.sampled else []
        if self.skipped:
            limits.append(
                f"{self.skipped:,} of {counted(self.skipped + self.fault_sets, 'fault set')} skipped"
            )
        if self.verdict == "inconclusive":
            return ": ".join(["inconclusive", "; ".join(limits)] if limits else ["inconclusive"])
        if self.promised is not None and self.promised < self.fault_sets:
            limits.append(
                f"its own promise applied to {self.promised:,} of {counted(self.fault_sets, 'fault set')}"
            )
        if not self.exhaustive and self.most_faults_tried in range(self.node_faults + self.link_faults):
            limits.append(f"no case had more than {counted(self.most_faults_tried, 'fault')}")
        return f"pass for what was tried: {'; '.join(limits)}" if limits else "pass: every case holds"
