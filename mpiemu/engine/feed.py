"""New packets, which enter the network in order at each source once they exist and there is room."""

import numpy as np

from mpiemu.engine.processors import Processors
from mpiemu.engine.rows import Rows
from mpiemu.engine.timing import Timing
from mpiemu.network.faults import NEVER


class Feed:
    """The packets come by source, each with the round of its creation in `hops`. None enters from `until`
    on.
    """

    def __init__(
        self, packets: Rows, until: int, processors: Processors, timing: Timing, may_die: bool
    ) -> None:
        self.packets, self.until, self.timing = packets, until, timing
        self.births = np.append(packets.ints("hops"), NEVER)
        packets["hops"][:] = 0
        keys = processors.key(packets.ints("case"), packets.ints("at"))
        self.next = np.flatnonzero(np.diff(keys, prepend=-1))  # for each source
        self.end = np.append(self.next[1:], len(keys))[: len(self.next)]
        self.slots = processors.slots_of(keys[self.next])
        self.processors, self.may_die = processors, may_die

    def next_round(self, now: int) -> int:
        soonest = max(now + 1, int(self.births[self.next[self.next < self.end]].min(initial=NEVER)))
        return soonest if soonest < self.until else NEVER

    def pop(self, now: int) -> list[Rows]:
        sources = np.flatnonzero(
            (self.next < self.end) & (self.births[self.next] <= now) & (now < self.until)
        )
        taken = []
        room, processors = self.timing.room(slots := self.slots[sources]), self.processors
        if self.may_die:
            room *= processors.faults.is_healthy(*processors.locate(processors.keys_of(slots)))
        while len(sources := sources[room > 0]):
            taken.append(self.next[sources])
            self.next[sources] += 1
            room = (room[room > 0] - 1) * (
                (self.next[sources] < self.end[sources]) & (self.births[self.next[sources]] <= now)
            )
        return [self.packets.take(np.concatenate(taken))] if taken else []

    def rest(self) -> Rows:
        """Those that never entered."""
        edges = np.zeros(len(self.births), np.int64)
        np.add.at(edges, self.next, 1)
        np.add.at(edges, self.end, -1)
        return self.packets.take(edges.cumsum()[:-1] > 0)
