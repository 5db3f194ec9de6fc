"""The batches that the steps of a round hand to one another."""

from collections.abc import Sequence

import numpy as np

from mpiemu.engine.batch import LOW_HALF, Batch, Pool
from mpiemu.engine.block import SHIFT
from mpiemu.engine.digest import REPLICA_SHIFT
from mpiemu.engine.layout import ENDING, Event, Layout
from mpiemu.engine.processors import Processors
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Struct, Table, Table32
from mpiemu.network.topology import Ints

TICKET = 3  # words
LINK, PRIORITY, CAME_BY = range(TICKET)  # slot * degree + port, the priority, and message.port


class Mail(Struct):
    # The events of a round, in the order in which a processor gets them.
    notices: Batch  # starts, and changes of ports
    from_below: Batch  # messages from lower ranks
    wire: Batch  # from this rank; at the end of a round, all that leave
    from_above: Batch
    packets: Batch
    alarms: Batch  # timers that are due

    inbox: Batch  # all of those, by processor
    slots: Table  # of each one's processor, in a sparse run
    queued: Table32  # by slot and port, what `node.queue_length` says; empty if links have no queues

    # What the handlers have done.
    sent: Batch  # in send order, each as it will arrive
    tickets: Table  # one for each, if links have queues
    timers: Batch
    due: Table  # the round of each
    endings: Batch

    # For `key_of`, from the rank's Block.
    block_rows: Table
    block_width: int
    block_size: int

    def __init__(self, layout: Layout, processors: Processors) -> None:
        self.layout, self.processors, block, pool = layout, processors, processors.block, Pool()
        self.notices, self.from_below, self.from_above = Batch(layout), Batch(layout), Batch(layout)
        self.packets, self.alarms, self.inbox = Batch(layout), Batch(layout), Batch(layout)
        self.sent, self.timers, self.endings = Batch(layout, pool), Batch(layout, pool), Batch(ENDING, pool)
        self.wire = self.sent  # unless the timing holds messages back
        self.block_rows, self.block_width, self.block_size = block.rows, block.width, len(block)

    def key_of(self, first_word: int) -> int:
        """`Processors.key` of an event."""
        at = first_word & LOW_HALF
        row = at // self.block_width if self.block_width else 0
        shift: int = self.block_rows[3 * row + SHIFT]
        return (first_word >> REPLICA_SHIFT & 0xFFFF) * self.block_size + at - shift

    def arrivals(self) -> tuple[Batch, Batch, Batch]:
        return self.from_below, self.wire, self.from_above

    def events(self) -> tuple[Batch, ...]:
        return self.notices, self.from_below, self.wire, self.from_above, self.packets, self.alarms

    def count_arrivals(self) -> int:
        return self.from_below.count + self.wire.count + self.from_above.count

    def count_events(self) -> int:
        return self.notices.count + self.count_arrivals() + self.packets.count + self.alarms.count

    def clear(self) -> None:
        """All but the inbox."""
        for batch in self.events():
            batch.clear()
        self.sent.clear()
        self.timers.count = self.endings.count = 0

    # For Python steps.

    def starts(self, keys: Ints) -> Rows:
        replica, address = self.processors.locate(keys)
        return Rows.blank(self.layout, len(keys), at=address, replica=replica, kind=Event.START, index=-1)

    def take_arrivals(self) -> Rows:
        arrivals = Rows.join(self.layout, rows_of(self.arrivals()))
        for batch in self.arrivals():
            batch.clear()
        return arrivals

    def ticket_table(self) -> Ints:
        return np.asarray(self.tickets)[: self.sent.count * TICKET].reshape(-1, TICKET)


def rows_of(batches: Sequence[Batch]) -> list[Rows]:
    return [batch.rows() for batch in batches if batch.count]
