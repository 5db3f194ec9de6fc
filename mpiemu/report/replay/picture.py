"""The still picture: the network, its faults, and the links that the protocol's own phase used."""

import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from mpiemu.engine.reasons import DELIVERED
from mpiemu.formats.drafts import explaining_failure
from mpiemu.network.faults import Arc
from mpiemu.network.topology import Topology
from mpiemu.report.charts import FIGURE_STYLE, save_figure
from mpiemu.report.replay.frames import MAIN, Attempt, Caption, Frame, Sink, senders
from mpiemu.report.replay.geometry import NODE_HEIGHT, Drawing, Link, Points
from mpiemu.report.replay.layouts import draw_network
from mpiemu.report.replay.palette import SCALE, Palette

# Okabe and Ito's colours, as on the page.
_INK, _WIRE, _BLUE, _RED, _GREEN, _AMBER = "#1c2433", "#b9c2d0", "#0072B2", "#D55E00", "#009E73", "#E69F00"
_OUTLINE = "#8793a6"
_LINES = ("#CC79A7", "#56B4E9", "#009E73", "#E69F00")
_MOST_INCHES, _INCHES_PER_UNIT = 16, 0.75
_LEAST_FONT = 3.5  # in points; smaller print is only a smudge
_MOST_BOLD, _MOST_ARROWS = 30, 300


class Picture(Sink):
    def __init__(self, path: Path, shape: Topology) -> None:
        super().__init__(path, shape)
        self.crossings, self.reached, self.losers = Counter[Arc](), set[int](), set[int]()

    def begin(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.values: Mapping[int, str] = {}
        for tally in (self.crossings, self.reached, self.losers):
            tally.clear()

    def add(self, frame: Frame) -> None:
        if frame.phase == MAIN:
            sender, port = senders(self.shape, frame.leaving)
            self.crossings.update(zip(sender.tolist(), port.tolist(), strict=True))
            at, is_delivered = frame.endings["at"], frame.endings["reason"] == DELIVERED
            self.reached.update(at[is_delivered].tolist())
            self.losers.update(at[~is_delivered].tolist())

    def take_final(self, values: Mapping[int, str]) -> None:
        self.values = values

    def finish(self, caption: Caption) -> str:
        from matplotlib import rc_context

        with rc_context(FIGURE_STYLE), warnings.catch_warnings(), explaining_failure(self.path):
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
            figure = _Painter(self, draw_network(self.shape), caption).paint()
            save_figure(figure, self.path, dpi=150, bbox_inches="tight", pad_inches=0.15)
        return f"The picture is in {self.path}."


class _Painter:
    def __init__(self, seen: Picture, drawing: Drawing, caption: Caption) -> None:
        from matplotlib.figure import Figure

        self.seen, self.drawing, self.caption = seen, drawing, caption
        self.faults, self.legend = seen.attempt.faults, dict[str, Any]()
        colouring = seen.attempt.colouring
        self.palette = colouring and Palette.of(colouring.field, seen.values.values(), colouring.default)
        left, top, right, bottom, _ = drawing.bounds
        inches = min(_INCHES_PER_UNIT, _MOST_INCHES / max(right - left, bottom - top))
        self.unit = 72 * inches  # in points
        self.has_labels = drawing.font * self.unit >= _LEAST_FONT  # without them, colour has to tell it all
        self.figure = Figure(figsize=(inches * (right - left), inches * (bottom - top)))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
        self.axes.set_axis_off()
        self.arcs = {(link.a, link.a_port): link for link in drawing.links}
        for a, a_port, b, b_port, points, *style in drawing.links:
            self.arcs[b, b_port] = Link(b, b_port, a, a_port, points[::-1], *style)

    def paint(self) -> Any:
        self._boxes()
        self._links()
        self._traffic()
        self._dead_links()
        self._nodes()
        facts = dict(self.caption.facts)
        outcome = fill(facts.get("Broken") or facts["Outcome"], 80, max_lines=3)
        self.axes.set_title(f"{self.caption.title}\n{outcome}", color=_INK, linespacing=1.5)
        if self.palette:
            self._colour_key(self.palette)
        if self.legend:
            place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 5, "frameon": False}
            self.axes.legend(self.legend.values(), self.legend.keys(), **place)
        return self.figure

    def _colour_key(self, palette: Palette) -> None:
        """To the right of the network: swatches, and under them any scale."""
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import LinearSegmentedColormap
        from matplotlib.patches import Patch

        width, height = self.figure.get_size_inches()
        key = self.figure.add_axes((1 + 0.15 / width, 1 - 2.2 / height, 1 / width, 2 / height))
        key.set_axis_off()
        key.set_title(palette.field, loc="left", color=_INK, fontsize=9, fontweight="bold")
        if palette.swatches:
            labels, fills = zip(*palette.swatches, strict=True)
            swatches = [Patch(facecolor=colour, edgecolor=_OUTLINE) for colour in fills]
            key.legend(swatches, labels, loc="upper left", frameon=False, borderaxespad=0, borderpad=0)
        if palette.ends:
            scale = ScalarMappable(cmap=LinearSegmentedColormap.from_list("scale", SCALE))
            bar = self.figure.colorbar(scale, key.inset_axes((0, 0, 0.2, 0.85 if palette.swatches else 0.97)))
            bar.set_ticks([0, 1], labels=palette.ends)

    def _boxes(self) -> None:
        for left, top, right, bottom, label in self.drawing.groups:
            self._rectangle(left, top, right, bottom, 0.2, facecolor="#f1f4f9", edgecolor="none", zorder=0)
            self._text(left + 0.18, top + 0.24, label, 0.17, color="#667085", ha="left")
        for left, top, right, bottom, label in self.drawing.buses:
            self._rectangle(left, top, right, bottom, 0.04, facecolor="#475467", edgecolor="none", zorder=5)
            self._text((left + right) / 2, (top + bottom) / 2, label, 0.15, color="white")

    def _links(self) -> None:
        links = self.drawing.links
        self._strokes([link for link in links if link.is_faint], _WIRE, 0.014, alpha=0.55)
        self._strokes([link for link in links if not link.is_faint], _WIRE, 0.025)
        if overlay := self.seen.attempt.overlay:
            count = len(overlay.sides)
            for dimension in range(count):
                line = [self.arcs[link[:2]] for link in overlay.links if link[2] == dimension]
                label = ("virtual columns", "virtual rows")[dimension] if count == 2 else "virtual lines"
                self._strokes(line, _LINES[dimension % len(_LINES)], 0.2, label, alpha=0.5)

    def _traffic(self) -> None:
        crossings = self.seen.crossings
        arcs, most = sorted(crossings), max(crossings.values(), default=1)
        widest = 0.03 if self.seen.attempt.overlay or (most == 1 and len(arcs) > _MOST_BOLD) else 0.07
        widths = np.array([widest * (0.25 + 0.75 * crossings[arc] / most) for arc in arcs])
        label = "messages" if most == 1 else f"messages (widest: {most:,})"
        links = [self.arcs[arc] for arc in arcs]
        if self.has_labels or len(arcs) > _MOST_ARROWS:
            self._strokes(links, _BLUE, widths, label)
        else:  # a few routes would be lost in a large network
            self._strokes(links, _BLUE, 2 / self.unit, label, zorder=6)
        is_directed = self.caption.source is not None and len(arcs) <= _MOST_ARROWS
        for arc in arcs if is_directed else ():
            self._arrow(self.arcs[arc], _BLUE)
        cycle = [self.arcs[a, self.drawing.shape.ports_between(a, b)[0]] for a, b in self.caption.cycle]
        self._strokes(cycle, _AMBER, 0.11, "deadlock cycle")
        for link in cycle:
            self._arrow(link, _AMBER, 0.18)

    def _dead_links(self) -> None:
        for faults, colour, label in (
            (self.faults.at_any_time(), _AMBER, "link dead for a time"),
            (self.faults, _RED, "dead link"),
        ):
            dead = {arc for arc in self.arcs if faults.arc_is_dead(*arc)}
            if colour == _AMBER:
                dead = {arc for arc in dead if not self.faults.arc_is_dead(*arc)}
            one_way = sorted(arc for arc in dead if faults.reverse(*arc) not in dead)
            both_ways = sorted(arc for arc in dead - {*one_way} if arc < faults.reverse(*arc))
            self._strokes(
                [self.arcs[arc] for arc in both_ways], colour, 0.045, label, linestyle=(0, (2, 1.5))
            )
            one_way_links = [self.arcs[arc] for arc in one_way]
            self._strokes(one_way_links, colour, 0.04, f"{label}, one way", linestyle=(0, (0.8, 1.4)))
            for link in one_way_links:
                self._arrow(link, colour)

    def _nodes(self) -> None:
        from matplotlib.patches import Patch

        drawing, shape = self.drawing, self.drawing.shape
        ever, overlay = self.faults.at_any_time(), self.seen.attempt.overlay
        losers = set() if self.palette else self.seen.losers  # a red edge round a colour would look dead
        roles = (  # the first that fits
            ("dead", "#fbe3d5", _RED, set(self.faults.dead_nodes())),
            ("dead for a time", "#fdf0d0", _AMBER, set(ever.dead_nodes())),
            ("source", "#cfe6f5", _BLUE, {self.caption.source}),
            ("delivered here", "#d2f0e6", _GREEN, self.seen.reached),
            ("destination, not reached", "white", _GREEN, {self.caption.dest}),
            ("lost a message", "white", _RED, losers),
            ("host", "#e6ebf5", _INK, set(overlay.hosts if overlay else ())),
        )
        across, down = drawing.node_width / 2, NODE_HEIGHT / 2
        for address, (x, y) in enumerate(drawing.places.tolist()):
            role, face, edge, _ = next((r for r in roles if address in r[3]), ("", "white", _OUTLINE, None))
            if not self.has_labels and edge in (_RED, _AMBER, _BLUE, _GREEN) and face != "white":
                face = edge
            is_dead, value = role.startswith("dead"), self.seen.values.get(address)
            ink, swatch = _RED if is_dead else _INK, face
            if self.palette and value is not None:  # only the edge is left to tell of its role
                (face, ink), swatch = self.palette.look(value), "white"
            if role:
                patch = Patch(facecolor=swatch, edgecolor=edge, linestyle="--" if is_dead else "-")
                self.legend.setdefault(role, patch)
            corner = 0.05 if address >= shape.size - shape.switches else down
            style = {"facecolor": face, "edgecolor": edge, "linewidth": self.unit * (0.03 if role else 0.018)}
            style["linestyle"] = (0, (2, 1.2)) if is_dead else "solid"
            self._rectangle(x - across, y - down, x + across, y + down, corner, zorder=5, **style)
            self._text(x, y, drawing.labels[address], drawing.font, color=ink)

    def _strokes(self, links: list[Link], colour: str, width: Any, label: str = "", **style: Any) -> None:
        from matplotlib.collections import LineCollection
        from matplotlib.lines import Line2D

        if not links:
            return
        widths = np.repeat(np.broadcast_to(width, len(links)), [1 + link.wraps for link in links])
        pieces = [piece for link in links for piece in link.pieces()]
        lines = LineCollection(pieces, colors=colour, linewidths=widths * self.unit, **style)
        self.axes.add_collection(lines, autolim=False)
        if label:
            self.legend.setdefault(label, Line2D([], [], color=colour, linewidth=2, **style))

    def _arrow(self, link: Link, colour: str, size: float = 0.1) -> None:
        tip, heading = _point_on(link.pieces()[0], 0.9 if link.wraps else 0.7 if self.drawing.buses else 0.6)
        side = np.array([-heading[1], heading[0]])
        corners = np.array([heading, side - 1.2 * heading, -side - 1.2 * heading]) * size + tip
        self.axes.fill(*corners.T, color=colour, linewidth=0, zorder=4)

    def _rectangle(
        self, left: float, top: float, right: float, bottom: float, corner: float, **style: Any
    ) -> None:
        from matplotlib.patches import FancyBboxPatch

        outline = f"round,pad=0,rounding_size={corner}"
        self.axes.add_artist(FancyBboxPatch((left, top), right - left, bottom - top, outline, **style))

    def _text(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        if size * self.unit >= _LEAST_FONT:
            style.setdefault("ha", "center")
            style |= {"va": "center_baseline", "family": "monospace", "zorder": 7}
            self.axes.text(x, y, text, fontsize=size * self.unit, **style)


def _point_on(points: Points, share: float) -> tuple[Points, Points]:
    """A point part of the way along a line, and the line's direction there."""
    steps = np.diff(points, axis=0)
    lengths = np.maximum(np.hypot(*steps.T), 1e-9)
    ends = lengths.cumsum()
    step = int(np.searchsorted(ends, share * ends[-1]))
    heading = steps[step] / lengths[step]
    return points[step + 1] - heading * (ends[step] - share * ends[-1]), heading
