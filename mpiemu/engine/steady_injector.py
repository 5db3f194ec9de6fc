"""Steady traffic at its sources: a stock of the next packets, which is renewed before it can run out."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from mpiemu.engine.arrays import copy_words
from mpiemu.engine.batch import Batch
from mpiemu.engine.injector import Injector, UnderWay
from mpiemu.engine.processors import Processors
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Table, step
from mpiemu.mpi.world import World
from mpiemu.network.faults import NEVER
from mpiemu.network.topology import Flags, Ints


class Stock(NamedTuple):
    packets: Rows  # by replica, source and index
    births: Ints
    is_complete: Flags  # for each, whether its source has no packets beyond this stock


class Supplier(Protocol):
    def supply(self, now: int, heads: Rows, under_way: UnderWay) -> Stock:
        """Called on every rank. The new stock starts with `heads`, each source's next packet."""


class SteadyInjector(Injector):
    """Each source's packets enter in order, once they are born and there is room, and only before `until`."""

    packets: Batch
    births: Table
    until: int
    # By source.
    slots: Table
    next: Table  # its next packet
    end: Table
    due: Table  # when that one is born
    is_healthy: Table

    def __init__(
        self, world: World, processors: Processors, supplier: Supplier, first: Stock, until: int, intake: int
    ) -> None:
        """`intake` is the most packets that a source may take on in one round."""
        super().__init__(Rows.blank(first.packets.layout), processors)
        self.world, self.supplier, self.until, self.intake = world, supplier, until, intake
        self.packets = Batch(self.layout)
        self._take(first, 0)
        self.horizon = self._runs_out(0)

    @step
    def inject(self, now: int) -> None:
        entering, size, count = self.mail.packets, self.packets.size, 0
        entering.reserve(self.packets.count)
        words, stock, births, links, slots = (
            entering.words,
            self.packets.words,
            self.births,
            self.links,
            self.slots,
        )
        next_, end, due, is_healthy, soonest = self.next, self.end, self.due, self.is_healthy, NEVER
        for source in range(len(due)):
            if due[source] <= now and is_healthy[source]:
                packet = next_[source]
                stop = min(end[source], packet + links.room(slots[source]))
                while packet < stop and births[packet] <= now:
                    copy_words(words, count * size, stock, packet * size, size)  # its lists are empty
                    packet, count = packet + 1, count + 1
                next_[source], due[source] = packet, births[packet] if packet < end[source] else NEVER
            if due[source] < soonest:
                soonest = due[source]
        entering.count = count
        self._wake(max(now + 1, soonest))

    def part(self, processors: Processors) -> Injector:
        packets, births = self.stock()
        assert self.is_complete.all(), "a part cannot be restocked"
        own = processors.block.holds(packets.ints("at"))
        stock = Stock(packets.take(own), births[own], np.ones(np.count_nonzero(own), bool))
        return SteadyInjector(self.world, processors, self.supplier, stock, self.until, self.intake)

    def stock(self) -> tuple[Rows, Ints]:
        return self.packets.rows(), np.asarray(self.births)

    def restock(self, now: int, under_way: UnderWay) -> None:
        if now < self.until and (horizon := self._runs_out(now)) <= now:
            self._take(self.supplier.supply(now, self._heads(), under_way), now)
            horizon = self._runs_out(now)
        self.horizon = horizon if now < self.until else NEVER

    def notice_outages(self) -> None:
        where = self.processors.locate(self.processors.keys_of(np.asarray(self.slots)))
        self.is_healthy = self.processors.faults.is_healthy(*where).astype(np.int64)

    def rest(self) -> Iterator[Rows]:
        while True:
            next_, end = np.asarray(self.next), np.asarray(self.end)
            yield self.packets.rows().take(
                np.arange(self.packets.count) >= np.repeat(next_, np.diff(end, prepend=0))
            )
            if not self.world.largest(not self.is_complete.all()):
                return
            nothing = partial(Rows.blank, self.layout)
            self._take(self.supplier.supply(self.until, nothing(), nothing), self.until)

    def _take(self, stock: Stock, now: int) -> None:
        packets, self.births, is_complete = stock
        keys = self.processors.key(packets.ints("replica"), packets.ints("at"))
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        self.packets.hold(packets)
        self.end = np.append(firsts[1:], len(keys))[: len(firsts)]
        self.slots, self.due = self.processors.slots_of(keys[firsts]), stock.births[firsts]
        self.next, self.is_complete = firsts, is_complete[firsts]
        self.notice_outages()
        self._wake(max(now, int(stock.births.min(initial=NEVER))))

    def _wake(self, round_: int) -> None:
        self.next_round = round_ if round_ < self.until else NEVER

    def _heads(self) -> Rows:
        next_ = np.asarray(self.next)
        return self.packets.rows().take(next_[next_ < self.end])

    def _runs_out(self, now: int) -> int:
        """The first round in which a source on any rank might use up a stock that is not complete."""
        next_, end = np.asarray(self.next), np.asarray(self.end)
        soonest = np.maximum(np.asarray(self.births)[end - 1], now + (end - next_ - 1) // self.intake)
        return -self.world.largest(-int(soonest[~self.is_complete].min(initial=NEVER)))
