"""`plot`: draw a result folder."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mpiemu.errors import InputError, suggest
from mpiemu.formats.drafts import explaining_failure
from mpiemu.formats.options import Options, argument, command, option
from mpiemu.formats.text_files import FilePath
from mpiemu.report.charts import FORMATS, Chart, is_figure_file, save_charts
from mpiemu.report.result import Line, Renderable, Result, counted, note_lines, sheet
from mpiemu.runner.storage.folder import ResultFolder
from mpiemu.runner.storage.table import COUNTS_BY_REASON
from mpiemu.tools.plot.arrangement import Arrangement
from mpiemu.tools.plot.measures import Measure, as_number, is_answer, usual_measures, with_derived

_NO_ZERO = "A logarithmic axis has no place for 0"


@dataclass(frozen=True, repr=False)
class PlotResult(Result):
    folder: str
    x: str
    y: list[str]
    lines: list[str]  # the options that tell lines apart,
    panels: list[str]  # and panels
    points: int
    files: list[str]
    notes: list[str]

    def __rich__(self) -> Renderable:
        lines: list[Line] = [("Drawn", f"{', '.join(self.y)} against {self.x}")]
        lines += [
            (label, ", ".join(by)) for label, by in (("Lines", self.lines), ("Panels", self.panels)) if by
        ]
        lines += note_lines(self.notes)
        return sheet(
            f"{self.folder} ({counted(self.points, 'point')})", [*lines, ("Files", "\n".join(self.files))]
        )


class PlotOptions(Options):
    folder: FilePath = argument("DIR", "A result folder.", kw_only=False)
    x: str | None = option(None, "COLUMN", "What to put on the x axis.")
    y: str | Iterable[str] | None = option(None, "COLUMN", "What to draw; may be repeated.", repeats=True)
    lines: str | Iterable[str] | None = option(
        None, "OPTION", "What tells lines apart; may be repeated.", repeats=True
    )
    log_x: bool | None = option(None, "", "The x scale; else by the data.", opposite="--linear-x")
    log_y: bool | None = option(None, "", "The y scale; else by the data.", opposite="--linear-y")
    out: FilePath | None = option(None, "PATH", "One .png, .svg or .pdf file, or a folder; else DIR.")


@command(PlotOptions)
def plot(options: PlotOptions) -> PlotResult:
    """Draw a result folder, finished or not. What is not asked for is chosen by the experiment.

    The arguments are the command's options. Raises InputError for bad input.
    """
    folder = ResultFolder(options.folder)
    experiment = folder.experiment()
    rows = [with_derived(row) for row in folder.rows(experiment) if "error" not in row]
    if not rows:
        raise InputError(f"{folder.path} has no finished point yet. Run the sweep first.")
    columns = list(dict.fromkeys(name for row in rows for name in row))
    rows = [{name: 0 for name in columns if name.startswith(COUNTS_BY_REASON)} | row for row in rows]
    numbers = [
        name
        for name in columns
        if any(as_number(row.get(name)) is not None or is_answer(row, name) for row in rows)
    ]
    ys = list(dict.fromkeys(_column("--y", name, numbers) for name in _names(options.y)))
    ys = ys or usual_measures(rows)
    if not ys:
        raise InputError(f"{folder.path} has nothing that is usually drawn. Name a column with --y.")
    arrangement = Arrangement.choose(
        experiment.axes,
        options.x and _column("--x", options.x, columns),
        [_column("--lines", name, experiment.axes) for name in _names(options.lines)] or None,
        options.log_x,
        options.log_y,
    )
    if options.x and arrangement.x in arrangement.lines:
        raise InputError(f"--x and --lines both name {arrangement.x}, so each line is a dot. Change one.")
    charts = {name: arrangement.charts(rows, Measure(name), experiment.title) for name in ys}
    notes = [note for panels in charts.values() for note in _off_the_scale(panels)]
    shown = arrangement.x, *arrangement.lines
    is_averaged = len(experiment.axes.get("seed", ())) > 1 and "seed" not in shown
    if not is_averaged and (bare := sum(any(Measure(y).lacks_interval(row) for y in ys) for row in rows)):
        notes.append(
            f"There is no error bar on {counted(bare, 'point')}, whose interval is over packets and does not"
            " cover the choice of faults. Run a new sweep with several trials, or several seeds."
        )
    if missing := len(experiment.points) - len(rows):
        notes.append(f"{missing:,} of the {len(experiment.points):,} points have no result yet.")
    return PlotResult(
        folder=str(folder.path),
        x=arrangement.x,
        y=ys,
        lines=arrangement.lines,
        panels=arrangement.panels,
        points=len(rows),
        files=_save(charts, folder.path if options.out is None else Path(options.out).expanduser()),
        notes=notes,
    )


def _names(given: str | Iterable[str] | None) -> list[str]:
    items = [given] if isinstance(given, str) else given or ()
    return [name for item in items for name in item.split(",") if name.strip()]


def _off_the_scale(panels: list[Chart]) -> Iterator[str]:
    hidden = sum(chart.count_hidden() for chart in panels)
    if hidden and hidden == sum(len(curve.x) for chart in panels for curve in chart.curves):
        raise InputError(f"{_NO_ZERO}, so {panels[0].y_label!r} would be empty. Use a linear one.")
    if hidden:
        yield f"{_NO_ZERO}, so {panels[0].y_label!r} lacks {counted(hidden, 'point')}."


def _column(flag_name: str, given: str, known: Iterable[str]) -> str:
    """success stands for success.rate, and latency for latency.mean."""
    spellings = {name.lower().replace("_", "-"): name for name in known}
    word = given.strip().lower().replace("_", "-").lstrip("-")
    for spelling in (word, f"{word}.rate", f"{word}.mean", f"set.{word}"):
        if spelling in spellings:
            return spellings[spelling]
    raise InputError(f"{flag_name} cannot be {given!r} in this folder. {suggest(word, spellings.values())}")


def _save(charts: dict[str, list[Chart]], out: Path) -> list[str]:
    """One file takes all charts as its panels. A folder gets each measure in each format."""
    if is_figure_file(out):
        figures = {out: [chart for panels in charts.values() for chart in panels]}
    else:
        stems = {name: re.sub(r"\W+", "-", re.sub(r"\.(rate|mean)$", "", name)) for name in charts}
        figures = {out / f"{stems[name]}.{kind}": charts[name] for name in charts for kind in FORMATS}
    for path, panels in figures.items():
        with explaining_failure(path, "Choose another --out."):
            path.parent.mkdir(parents=True, exist_ok=True)
            save_charts(panels, path)
    return [*map(str, figures)]
