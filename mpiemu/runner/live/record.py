"""What a live rank remembers of a phase, for the checkers to judge after it. It dies with the rank."""

from dataclasses import dataclass, field
from typing import Any

from mpiemu.engine.observer import Observer
from mpiemu.engine.rows import Rows, Words
from mpiemu.engine.timing.timing import Links
from mpiemu.engine.totals import Totals

Log = list[tuple[int, Words, Words]]  # the round, the words and the pool of some rows


@dataclass
class Record(Observer):
    events: Log = field(default_factory=list)
    leaving: Log = field(default_factory=list)
    endings: Log = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)  # at the end
    totals: Totals = field(default_factory=Totals)  # of this phase and those before it

    def handling(self, round_: int, events: Rows) -> None:
        _enter(self.events, round_, events)

    def round_ended(self, round_: int, leaving: Rows, links: Links) -> None:
        _enter(self.leaving, round_, leaving)

    def ended(self, endings: Rows) -> None:
        _enter(self.endings, int(endings["round"][0]), endings)


def _enter(log: Log, round_: int, rows: Rows) -> None:
    if len(rows):
        kept = rows.copy()
        log.append((round_, kept.words, kept.pool))
