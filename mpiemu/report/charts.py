"""Line charts fit for a paper. Lines differ in colour, marker and dashes, so they also survive grey print."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from textwrap import fill
from typing import Any

from mpiemu.errors import InputError
from mpiemu.formats.drafts import overwriting

FORMATS = ("png", "svg", "pdf")

# The palette of Okabe and Ito, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv<>PX"
_DASHES = ("-", "--", "-.", (0, (3, 1, 1, 1, 1, 1)))
_PANEL_INCHES = 4.8, 3.4
_LEVEL_STEP, _LEVEL_BAND = 0.12, 0.6  # between two curves on one level, and for all of them
FIGURE_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a user's name stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "mpiemu",  # the same data gives the same file
}
_STYLE = FIGURE_STYLE | {
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Curve:
    label: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]
    low: Sequence[float] | None = None  # the ends of the error bars
    high: Sequence[float] | None = None
    is_reference: bool = False  # a bound or an ideal, drawn as a broad grey line behind the others
    hollow: Sequence[bool] | None = None  # points to be read with care


@dataclass(frozen=True)
class Chart:
    curves: Sequence[Curve]
    x_label: str
    y_label: str
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    hollow_means: str = ""
    levels: Mapping[int, str] | None = None  # if y is one of a few answers, their places and names

    def count_hidden(self) -> int:
        """The points for which a logarithmic axis has no place."""
        points: list[Any] = [point for curve in self.curves for point in zip(curve.x, curve.y, strict=True)]
        return sum((self.log_x and x <= 0) or (self.log_y and y <= 0) for x, y in points)


def is_figure_file(out: Path) -> bool:
    """Whether --out names one figure, and not a folder for several."""
    if out.suffix[1:].lower() in FORMATS:
        return True
    if re.fullmatch(r"\.[a-zA-Z]{3,4}", out.suffix) and not os.path.isdir(out):
        raise InputError(
            f"Cannot write a figure as {out.suffix}. End --out in .png, .svg or .pdf, or give a folder."
        )
    return False


def save_charts(charts: Sequence[Chart], path: Path) -> None:
    """One figure with a panel for each chart, in the format of the path's suffix."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    columns = 2 if len(charts) == 4 else min(len(charts), 3)
    rows, (width, height) = ceil(len(charts) / columns), _PANEL_INCHES
    labels = list(dict.fromkeys(c.label for chart in charts for c in chart.curves if not c.is_reference))
    with rc_context(_STYLE):
        figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
        for number, chart in enumerate(charts, 1):
            _draw(figure.add_subplot(rows, columns, number), chart, labels)
        save_figure(figure, path, dpi=200)


def save_figure(figure: Any, path: Path, **options: Any) -> None:
    """In the format of the path's ending, and without a date, so that the same data gives the same file."""
    kind = path.name.rpartition(".")[2].lower()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with overwriting(path) as file:
        figure.savefig(file, format=kind, metadata=undated, **options)


def _draw(axes: Any, chart: Chart, labels: list[str]) -> None:
    """A label has the same look in every panel."""
    curves = [_set_apart(curve, labels) for curve in chart.curves] if chart.levels else chart.curves
    handles = [
        axes.plot(curve.x, curve.y, color="0.75", linewidth=4, zorder=1)[0]
        if curve.is_reference
        else _draw_curve(axes, curve, labels.index(curve.label), is_joined=not chart.levels)
        for curve in curves
    ]
    names = [curve.label for curve in chart.curves]
    if chart.hollow_means and any(any(curve.hollow or ()) for curve in chart.curves):
        handles += axes.plot([], [], "o", color="0.3", markerfacecolor="white", markersize=4.5)
        names.append(chart.hollow_means)
    y_label = chart.y_label if len(chart.y_label) < 44 else chart.y_label.replace(" (", "\n(", 1)
    axes.set(xlabel=chart.x_label, ylabel=y_label, title=fill(chart.title, 64))
    _set_scales(axes, chart)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    if any(names) and chart.levels:  # inside, its markers would look like answers
        axes.legend(handles, names, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    elif any(names):
        axes.legend(handles, names, fontsize=8, ncols=1 + len(names) // 9)


def _set_apart(curve: Curve, labels: list[str]) -> Curve:
    """Curves often give the same answer. Each gets a height of its own, in the order of the legend."""
    step = min(_LEVEL_STEP, _LEVEL_BAND / len(labels))
    shift = step * ((len(labels) - 1) / 2 - labels.index(curve.label))
    low, high = (ends and [end + shift for end in ends] for ends in (curve.low, curve.high))
    return replace(curve, y=[y + shift for y in curve.y], low=low, high=high)


def _draw_curve(axes: Any, curve: Curve, number: int, is_joined: bool) -> Any:
    colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
    look = {"color": colour, "marker": marker, "markersize": 4.5}
    has_order = not any(isinstance(x, str) for x in curve.x)
    dashes = _DASHES[number % len(_DASHES)] if is_joined and has_order else "none"
    (line,) = axes.plot(curve.x, curve.y, linestyle=dashes, linewidth=1.3, **look)
    if curve.low is not None and curve.high is not None:
        below = [max(0.0, y - low) for y, low in zip(curve.y, curve.low, strict=True)]
        above = [max(0.0, high - y) for y, high in zip(curve.y, curve.high, strict=True)]
        axes.errorbar(curve.x, curve.y, [below, above], fmt="none", ecolor=colour, elinewidth=0.8, capsize=2)
    hollow = [
        (x, y) for x, y, is_hollow in zip(curve.x, curve.y, curve.hollow or (), strict=False) if is_hollow
    ]
    if hollow:
        axes.plot(*zip(*hollow, strict=True), linestyle="none", markerfacecolor="white", **look)
    return line


def _set_scales(axes: Any, chart: Chart) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    xs: list[Any] = list(dict.fromkeys(x for curve in chart.curves for x in curve.x))
    ys = [y for curve in chart.curves for y in curve.y]
    plain = FuncFormatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e7 else f"{value:g}")
    if any(isinstance(x, str) for x in xs):
        axes.margins(x=0.15)
        if sum(len(str(x)) for x in xs) > 50:
            axes.tick_params("x", labelrotation=30)
    elif chart.log_x:
        axes.set_xscale("log", nonpositive="mask")
        axes.xaxis.set(major_formatter=plain, minor_formatter=NullFormatter())
        if len(xs) <= 10:
            axes.set_xticks([x for x in xs if x > 0])
            axes.set_xticks([], minor=True)
    elif all(x == int(x) for x in xs):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if chart.levels:
        axes.set_yticks(list(chart.levels), list(chart.levels.values()))
        axes.set_ylim(min(chart.levels) - 0.5, max(chart.levels) + 0.5)
    elif chart.log_y and max(ys, default=0) > 0:
        axes.set_yscale("log", nonpositive="mask")
        is_narrow = max(ys, default=1) < 300 * min((y for y in ys if y > 0), default=1)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
        axes.yaxis.set(major_formatter=plain, minor_formatter=NullFormatter())
    elif ys and 0 <= min(ys) < max(ys) / 2:
        axes.set_ylim(bottom=-0.02 * max(ys))
