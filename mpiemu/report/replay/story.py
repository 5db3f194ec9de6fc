"""The replay page: the frames as compact JSON, inlined with the page's own files."""

import json
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from mpiemu.engine.reasons import DELIVERED
from mpiemu.engine.rows import Rows
from mpiemu.formats.drafts import explaining_failure, overwriting
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import NEVER, NO_PORT, FaultSet
from mpiemu.network.topology import Ints, Topology, all_arcs
from mpiemu.report.replay.frames import Attempt, Caption, Frame, Sink, as_text, field_values, senders
from mpiemu.report.replay.geometry import NODE_HEIGHT, Drawing
from mpiemu.report.replay.layouts import draw_network
from mpiemu.report.replay.palette import SCALE, Palette

MOST_EVENTS = 250_000
MOST_ROUNDS = 20_000
MOST_BYTES = 40_000_000
_SCRIPTS = ("story", "paths", "stage", "panel", "timeline", "main")
_ENVELOPE = ("hops", "source", "dest", "index")


class Page(Sink):
    """Values are kept as text, each text once. assets/story.js reads what this writes."""

    def __init__(self, path: Path, shape: Topology) -> None:
        super().__init__(path, shape)
        self.texts: dict[str, int] = {}
        self.attempts: list[dict[str, Any]] = []
        self.phases: list[dict[str, Any]] = []
        self.frames: list[dict[str, Any]] = []
        self.events = self.bytes = 0
        self.notice = ""

    def begin(self, attempt: Attempt) -> None:
        overlay, self.colouring = attempt.overlay, attempt.colouring
        subarray = overlay and {"sides": overlay.sides, "hosts": overlay.hosts, "lines": overlay.links}
        self.attempts.append(
            {
                "faults": _outages(attempt.faults),
                "impairments": _impairments(attempt.faults),
                "radius": attempt.faults.conditions.radius,
                "detectAfter": attempt.faults.conditions.detect_after,
                "subarray": subarray,
                "stateFields": attempt.state_fields,
                "blankState": self._numbered(attempt.blank_state),
                "adviceFields": attempt.advice_fields,
                "advice": [self._numbered(share) for share in attempt.advice],
            }
        )

    def add(self, frame: Frame) -> None:
        header = [field.name for field in frame.events.layout.fields]
        phase = {"name": frame.phase, "attempt": len(self.attempts) - 1, "header": header}
        is_same_phase = bool(self.phases) and self.phases[-1] == phase
        if is_same_phase and self.frames[-1]["round"] == frame.round:
            self.frames[-1]["endings"] += self._endings(frame)
            return
        self.events += max(len(frame.events), len(frame.leaving))
        if limit := self._broken_limit():
            self.is_full = True
            self.notice = (
                f"The replay stops before round {frame.round:,} of the {frame.phase}, at its limit of"
                f" {limit}. --trace FILE.jsonl has no limit."
            )
            if self.frames:
                return
        if not is_same_phase:
            self.phases.append(phase)
        shown = {
            "phase": len(self.phases) - 1,
            "round": frame.round,
            "changes": [(address, item, self._number(text)) for address, item, text in frame.changes],
            "events": self._messages(frame.events, frame.events.ints("at"), frame.events.ints("port")),
            "leaving": self._messages(frame.leaving, *senders(self.shape, frame.leaving)),
            "endings": self._endings(frame),
        }
        self.bytes += len(_compact(shown))
        self.frames.append(shown)

    def finish(self, caption: Caption) -> str:
        story = {
            **vars(caption),
            "notice": self.notice,
            "drawing": _drawing(draw_network(self.shape)),
            "colouring": self._palette(self.colouring.field) if self.colouring else None,
            "texts": [*self.texts],
            "attempts": self.attempts,
            "phases": self.phases,
            "frames": self.frames,
        }
        page = Template(_asset("page.html")).substitute(
            title=escape(caption.title),
            style=_asset("page.css"),
            script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
            story=_compact(story).replace("<", "\\u003c"),  # so that no name can end the script element
        )
        with explaining_failure(self.path), overwriting(self.path) as file:
            file.write(page.encode(errors="replace"))
        return f"The replay is in {self.path}. {self.notice}".strip()

    def _palette(self, field: str) -> dict[str, Any]:
        """One for all rounds, so that a colour keeps its meaning. `looks` go by the value's text."""
        texts, items = [*self.texts], [each["stateFields"].index(field) for each in self.attempts]
        blanks = [texts[each["blankState"][item]] for each, item in zip(self.attempts, items, strict=True)]
        values = [
            texts[text]
            for frame in self.frames
            for _, item, text in frame["changes"]
            if item == items[self.phases[frame["phase"]]["attempt"]]
        ]
        palette = Palette.of(field, [*blanks, *values], blanks[0])
        looks = [(value, palette.look(value)) for value in sorted(palette.fills)]
        return {
            "field": field,
            "looks": looks,
            "swatches": palette.swatches,
            "ends": palette.ends,
            "scale": SCALE,
        }

    def _broken_limit(self) -> str | None:
        if self.events > MOST_EVENTS:
            return f"{MOST_EVENTS:,} events"
        if len(self.frames) >= MOST_ROUNDS:
            return f"{MOST_ROUNDS:,} busy rounds"
        return f"{MOST_BYTES // 10**6} MB" if self.bytes > MOST_BYTES else None

    def _messages(self, rows: Rows, at: Ints, port: Ints) -> list[list[int]]:
        if self.is_full:  # even the first round is too much, but the page still shows the network
            return []
        envelopes = np.column_stack([at, port, *map(rows.ints, _ENVELOPE)]).tolist()
        return [
            envelope + self._numbered(map(as_text, values))
            for envelope, values in zip(envelopes, field_values(rows), strict=True)
        ]

    def _endings(self, frame: Frame) -> list[list[int]]:
        """In place of a port, each has its reason: a text, or -1 if it was delivered."""
        rows = frame.endings
        if self.is_full:
            return []
        reasons = [
            -1 if code == DELIVERED else self._number(frame.reasons[code]) for code in rows["reason"].tolist()
        ]
        columns = [rows.ints("at"), np.array(reasons, np.int64), *map(rows.ints, _ENVELOPE)]
        return list(np.column_stack(columns).tolist())

    def _numbered(self, texts: Iterable[str]) -> list[int]:
        return [self._number(text) for text in texts]

    def _number(self, text: str) -> int:
        if text not in self.texts:
            self.texts[text] = len(self.texts)
            self.bytes += len(text)
        return self.texts[text]


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _outages(faults: FaultSet) -> list[tuple[int, int, int, int | None]]:
    """Every fault: a processor, its port or -1, the round of its start, and that of its end if it has one."""
    address, port = all_arcs(faults.shape)
    is_cut = FaultTable([faults]).arc_is_dead(np.zeros_like(address), address, port)
    arcs = np.column_stack([address, port])[is_cut].tolist()
    return [
        *((dead, NO_PORT, 0, None) for dead in faults.dead_nodes()),
        *((sender, its_port, 0, None) for sender, its_port in arcs),
        *((int(a), int(p), start, None if end == NEVER else end) for a, p, start, end in faults.outages),
    ]


def _impairments(faults: FaultSet) -> list[tuple[int, int, int, int | None, float, int]]:
    """Likewise with the loss and the delay. A job that has started again counts its rounds from there."""
    first = faults.conditions.first_round
    return [
        (int(address), int(port), start - first, None if end == NEVER else end - first, loss, delay)
        for address, port, start, end, loss, delay in faults.impairments
    ]


def _drawing(drawing: Drawing) -> dict[str, Any]:
    shape = drawing.shape
    return {
        "names": drawing.names,
        "labels": drawing.labels,
        "places": drawing.places.round(2).tolist(),
        "firstSwitch": shape.size - shape.switches,
        "degree": shape.degree,
        "font": drawing.font,
        "nodeSize": (drawing.node_width, NODE_HEIGHT),
        "bounds": np.round(drawing.bounds[:4], 2).tolist(),
        "links": [
            [*link[:4], link.points.round(2).ravel().tolist(), int(link.is_faint), int(link.wraps)]
            for link in drawing.links
        ],
        "groups": drawing.groups,
        "buses": drawing.buses,
    }
