"""The result of `scale`: a table, the charts of its plot, and the files of --out."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from mpiemu.errors import InputError
from mpiemu.formats.drafts import as_text, check_writable, explaining_failure, overwriting
from mpiemu.report.charts import FORMATS, Chart, Curve, is_figure_file, save_charts
from mpiemu.report.result import Line, Renderable, Result, counted, note_lines, sheet, styled, table, to_json
from mpiemu.runner.storage.table import flat_row, write_csv
from mpiemu.workloads.result import Broken, MpiCost


@dataclass(frozen=True)
class ScaleRow:
    ranks: int
    hosts: int
    oversubscribed: bool  # some host had more ranks than CPUs for them
    topology: str
    processors: int
    messages: int  # set-up included
    seconds: float  # the median of all_seconds
    all_seconds: list[float]  # `seconds.run` of each repeat
    speedup: float  # messages per second, over those of the first row
    efficiency: float  # the speed-up, over the growth in ranks
    digests: list[str]  # of each repeat
    mpi: MpiCost  # of the median repeat
    uncertainty: float | None = None  # of `seconds`, as a share of it; None if the repeats are too few
    noisy: bool | None = None


@dataclass(frozen=True, repr=False)
class ScaleResult(Result):
    protocol: str
    scaling: Literal["strong", "weak"]
    backend: str
    repeats: int
    rows: list[ScaleRow]
    digests_agree: bool | None  # None if no network was run twice
    broken: list[Broken]
    notes: list[str]
    files: list[str]
    noisy: bool | None = None  # whether any row is; None if the repeats are too few to tell

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        return "fail" if self.broken or self.digests_agree is False else "pass"

    @property
    def title(self) -> str:
        first, last = self.rows[0].topology, self.rows[-1].topology
        networks = first if self.scaling == "strong" else f"{first} to {last}"
        return f"{self.scaling.capitalize()} scaling of {self.protocol} on {networks}"

    def __rich__(self) -> Renderable:
        return sheet(self.title, self._facts(), table([*map(self._cells, self.rows)], is_tight=True))

    def _cells(self, row: ScaleRow) -> dict[str, str]:
        cells = {"Ranks": f"{'*' * row.oversubscribed}{row.ranks:,}"}
        if any(other.hosts > 1 for other in self.rows):
            cells["Hosts"] = f"{row.hosts:,}"
        if self.scaling == "weak":
            cells |= {"Topology": row.topology, "Messages": f"{row.messages:,}"}
        cells["Seconds"] = f"{row.seconds:.3f}"
        if self.repeats > 1:
            cells["Spread"] = f"{(max(row.all_seconds) - min(row.all_seconds)) / row.seconds:.0%}"
        return cells | {
            "Speed-up": f"{row.speedup:.2f}",
            "Efficiency": f"{row.efficiency:.0%}",
            "Cut links": "?" if row.mpi.cut_links is None else f"{row.mpi.cut_links:,}",
            "MPI MB": f"{row.mpi.bytes / 1e6:,.2f}",
            "Waiting s": f"{row.mpi.seconds_waiting:.3f}",
        }

    def _facts(self) -> Iterator[Line]:
        if any(row.oversubscribed for row in self.rows):
            yield (
                "*",
                styled("Oversubscribed: ranks shared CPUs, so this says little about scaling.", "yellow"),
            )
        yield "Digests", self._digests()
        for broken in self.broken:
            yield "Broken", styled(f"{broken.rule}\nBut {broken.example}.", "red")
        yield from note_lines(self.notes)
        yield "Verdict", styled(self.verdict, "bold green" if self.verdict == "pass" else "bold red")
        yield ("Files", "\n".join(self.files)) if self.files else ("Plot", "add --out scale.png")
        runs = f"the median of {self.repeats} runs" if self.repeats > 1 else "one run"
        yield "Run", styled(f"{self.backend} backend; {runs} in each row", "dim")

    def _digests(self) -> Any:
        if self.digests_agree is None:
            return "not compared, as no network ran twice"
        if self.digests_agree and self.scaling == "weak":
            return "the same in all runs of each network"
        if self.digests_agree:
            return f"{self.rows[0].digests[0]} in all {len(self.rows) * self.repeats} runs"
        lines = [
            f"{' '.join(dict.fromkeys(row.digests))} on {counted(row.ranks, 'rank')}" for row in self.rows
        ]
        advice = "They differ, so the protocol is not local or not repeatable. `mpiemu audit` looks for why."
        return styled("\n".join([*lines, advice]), "red")

    def charts(self) -> list[Chart]:
        """The time, and the speed-up. Error bars run from the fastest repeat to the slowest."""
        rows, first = self.rows, self.rows[0]
        ranks, shared = [row.ranks for row in rows], [row.oversubscribed for row in rows]
        growth = [count / first.ranks for count in ranks]
        ideal_seconds = [row.seconds * row.efficiency for row in rows]
        seconds = Curve(
            "measured",
            ranks,
            [row.seconds for row in rows],
            low=[min(row.all_seconds) for row in rows],
            high=[max(row.all_seconds) for row in rows],
            hollow=shared,
        )
        speedup = Curve(
            "measured",
            ranks,
            [row.speedup for row in rows],
            low=[row.speedup * row.seconds / max(row.all_seconds) for row in rows],
            high=[row.speedup * row.seconds / min(row.all_seconds) for row in rows],
            hollow=shared,
        )
        panels = (
            (seconds, ideal_seconds, "Seconds", self.title),
            (
                speedup,
                growth,
                f"Speed-up over {counted(first.ranks, 'rank')}",
                f"Messages per second, {self.backend} backend",
            ),
        )
        return [
            Chart(
                [curve, Curve("ideal", ranks, ideal, is_reference=True)],
                "Ranks",
                label,
                title,
                log_x=True,
                log_y=True,
                hollow_means="oversubscribed",
            )
            for curve, ideal, label, title in panels
        ]


def prepare_files(out: Path) -> list[Path]:
    """The files to write, once it is sure that they can be."""
    files = [out] if is_figure_file(out) else [out / f"scale.{kind}" for kind in ("json", "csv", *FORMATS)]
    try:
        files[0].parent.mkdir(parents=True, exist_ok=True)
        for file in files:
            check_writable(file)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another --out.") from None
    return files


def write_file(result: ScaleResult, path: Path) -> None:
    with explaining_failure(path, "Choose another --out."):
        if path.suffix == ".json":
            with overwriting(path) as file, as_text(file) as text:
                text.write(to_json(result.to_dict()) + "\n")
        elif path.suffix == ".csv":
            rows = [flat_row({}, asdict(row)) for row in result.rows]
            with overwriting(path) as file, as_text(file) as text:
                write_csv(text, list(rows[0]), (row.values() for row in rows))
        else:
            save_charts(result.charts(), path)
