"""Shading the links of a picture by their load."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpiemu.network.topology import all_arcs
from mpiemu.report.links import LinkRow
from mpiemu.report.replay.painter import INK, WIRE, Painter

# ColorBrewer's YlGnBu, without the end that is too pale to see. No shade is near the orange of a fault.
_SHADES = ("#C7E9B4", "#7FCDBB", "#41B6C4", "#1D91C0", "#225EA8", "#253494", "#081D58")
_THINNEST, _WIDEST = 0.03, 0.115
_LOPSIDED = 1.5  # times the load of the way back, from which a link gets an arrow
_WORTH_AN_ARROW = 0.25  # of the highest load
_MOST_ARROWS = 300
_BAR_INCHES = 0.16, 2.6


class LoadShading:
    """Each link shows its busier direction. The busiest are painted last, so that no other hides them."""

    def __init__(self, painter: Painter, rows: Sequence[LinkRow]) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import LinearSegmentedColormap, Normalize

        self.painter, reverse = painter, painter.faults.reverse
        arcs = zip(*(column.tolist() for column in all_arcs(painter.drawing.shape)), strict=True)
        self.load = load = {arc: row["load"] for arc, row in zip(arcs, rows, strict=True)}
        busier = [arc for arc in load if (load[arc], arc) > (load[reverse(*arc)], reverse(*arc))]
        self.arcs = sorted(filter(load.get, busier), key=load.__getitem__)
        self.most = max(load.values(), default=0) or 1
        self.scale = ScalarMappable(Normalize(0, self.most), LinearSegmentedColormap.from_list("", _SHADES))

    def paint_links(self) -> None:
        from matplotlib.lines import Line2D

        painter, load = self.painter, self.load
        loads = np.array([load[arc] for arc in self.arcs])
        widths = _THINNEST + (_WIDEST - _THINNEST) * (loads / self.most) ** 1.5
        dead = painter.faults.at_any_time()
        is_marked = [dead.arc_is_dead(*arc) or dead.arc_is_dead(*dead.reverse(*arc)) for arc in self.arcs]
        widths[np.array(is_marked, bool)] = _WIDEST  # so that the shade shows on both sides of the dashes
        colours = self.scale.to_rgba(loads)
        painter.strokes([painter.arcs[arc] for arc in self.arcs], colours, widths)
        lopsided = [
            (arc, colour, width)
            for arc, colour, width in zip(self.arcs, colours, widths, strict=True)
            if load[arc] >= max(_LOPSIDED * load[painter.faults.reverse(*arc)], _WORTH_AN_ARROW * self.most)
            and not painter.arcs[arc].is_in_a_rack
        ]
        for arc, colour, width in lopsided[-_MOST_ARROWS:]:
            painter.arrow(painter.arcs[arc], colour, 0.05 + 0.75 * width)
        if lopsided:
            painter.legend["mostly this way"] = Line2D([], [], color=_SHADES[4], linewidth=2, marker=">")
        if any(not (load[arc] or load[dead.reverse(*arc)] or dead.arc_is_dead(*arc)) for arc in load):
            painter.legend["idle"] = Line2D([], [], color=WIRE, linewidth=1)

    def paint_bar(self, figure: Any, margin: float) -> None:
        """To the right of the network, `margin` inches away."""
        width, height = figure.get_size_inches()
        across, down = _BAR_INCHES[0], max(_BAR_INCHES[1], 0.45 * height)
        place = 1 + margin / width, (1 - down / height) / 2, across / width, down / height
        bar = figure.colorbar(self.scale, figure.add_axes(place))
        bar.set_label("Load per round, in the busier direction", color=INK)
        ticks = [tick for tick in bar.get_ticks() if tick < 0.94 * self.most] + [self.most]
        bar.set_ticks(ticks, labels=[f"{tick:.3g}" if tick < 1000 else f"{tick:,.0f}" for tick in ticks])
        bar.outline.set_visible(False)
