"""Packets that are all known before the run, each with the round in which it enters."""

from collections.abc import Iterator

import numpy as np

from mpiemu.engine.arrays import copy_words
from mpiemu.engine.batch import Batch
from mpiemu.engine.injector import Injector
from mpiemu.engine.processors import Processors
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Table, python_step, step
from mpiemu.network.faults import NEVER
from mpiemu.network.topology import Ints


class TimedInjector(Injector):
    """Those of a round enter as a burst does, however full the queues are. At a dead source, none do."""

    packets: Batch  # by round
    births: Table
    next: int  # packet
    has_seen_outages: bool

    def __init__(self, packets: Rows, births: Ints, processors: Processors) -> None:
        """`packets` are by replica, source and index."""
        super().__init__(Rows.blank(packets.layout), processors)
        order = births.argsort(kind="stable")
        self.packets, self.births = Batch(self.layout), births[order]
        self.packets.hold(packets.take(order))
        self.next_round = int(births.min(initial=NEVER))

    @step
    def inject(self, now: int) -> None:
        entering, births, size, stop = self.mail.packets, self.births, self.packets.size, self.next
        while stop < len(births) and births[stop] <= now:
            stop += 1
        count = stop - self.next
        entering.reserve(count)
        copy_words(entering.words, 0, self.packets.words, self.next * size, count * size)  # lists are empty
        entering.count, self.next = count, stop
        self.next_round = births[stop] if stop < len(births) else NEVER
        if self.has_seen_outages:
            self._hold_back()

    @python_step
    def _hold_back(self) -> None:
        packets = self.mail.packets.rows()
        can_enter = self.processors.faults.is_healthy(packets.ints("replica"), packets.ints("at"))
        if not can_enter.all():
            self._unsent.append(packets.take(~can_enter))
            self.mail.packets.hold(packets.take(can_enter))

    def part(self, processors: Processors) -> Injector:
        packets, births = self.stock()
        own = processors.block.holds(packets.ints("at"))
        return TimedInjector(packets.take(own), births[own], processors)

    def stock(self) -> tuple[Rows, Ints]:
        return self.packets.rows(), np.asarray(self.births)

    def notice_outages(self) -> None:
        self.has_seen_outages = True

    def rest(self) -> Iterator[Rows]:
        late = self.packets.rows().take(np.arange(self.next, self.packets.count))
        yield Rows.join(self.layout, [*self._unsent, late])
