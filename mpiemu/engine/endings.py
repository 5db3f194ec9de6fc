"""Deliveries and losses, on their way from the round loop to the observers."""

from collections import Counter
from collections.abc import Sequence

from mpiemu.engine.arrays import occurrences
from mpiemu.engine.batch import Batch
from mpiemu.engine.layout import ENDING
from mpiemu.engine.observer import Observer
from mpiemu.engine.reasons import DELIVERED, name_code
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Struct, python_step
from mpiemu.network.topology import Ints, Topology

_MOST_LOGGED = 1 << 12
_MOST_AT_ONCE = 1 << 18  # so that what observers make of them stays small


class Endings(Struct):
    """Those of small rounds are logged until there are enough to be worth a call into Python."""

    fresh: Batch  # the handlers' own, of this round
    log: Batch
    room: int

    def __init__(self, fresh: Batch, shape: Topology, observers: Sequence[Observer]) -> None:
        self.fresh, self.log, self.shape, self.observers = fresh, Batch(ENDING), shape, observers
        self.room = _MOST_LOGGED if all(observer.can_wait for observer in observers) else 0
        self.lost: Counter[int] = Counter()

    def collect(self) -> None:
        fresh, log = self.fresh, self.log
        if log.count + fresh.count > self.room:
            self._pass_on_all()
        else:
            log.reserve(fresh.count)
            for i in range(fresh.count):
                log.append(fresh, i)

    @python_step
    def _pass_on_all(self) -> None:
        self.drain()
        self._pass_on(self.fresh.rows())

    def drain(self) -> None:
        if self.log.count:
            self._pass_on(self.log.rows())
            self.log.clear()

    def lose(self, rows: Rows, reason: str, now: int, way_out: Ints | int = 0) -> None:
        """Messages that the engine ends where they are."""
        if len(rows):
            envelope = {name: rows[name] for name in ("at", "replica", "hops", "source", "dest", "index")}
            how = {"round": now, "reason": name_code(reason), "way_out": way_out}
            self._pass_on(Rows.blank(ENDING, len(rows), **envelope, **how))

    def lose_at_senders(self, rows: Rows, reason: str, now: int) -> None:
        """Take back the hop of messages that will not arrive."""
        if len(rows):
            at, port = rows.ints("at"), rows.ints("port")
            rows["at"][:] = self.shape.neighbor(at, port)
            rows["hops"][:] -= 1
            self.lose(rows, reason, now, self.shape.arrival_port(at, port) + 1)

    def _pass_on(self, endings: Rows) -> None:
        for first in range(0, len(endings), _MOST_AT_ONCE):
            part = Rows(ENDING, endings.words[first : first + _MOST_AT_ONCE], endings.pool)
            if (reasons := part["reason"]).any():
                self.lost.update(occurrences(reasons[reasons != DELIVERED]))
            for observer in self.observers:
                observer.ended(part)
