"""A timing from outside the package, in one file: every link takes the same number of rounds to cross."""

from dataclasses import dataclass

import numpy as np

from mpiemu import InputError
from mpiemu.engine.calendar import Calendar
from mpiemu.engine.rows import Rows
from mpiemu.engine.timing import TIMINGS
from mpiemu.engine.timing.timing import Links, Timing
from mpiemu.formats.options import Options, option
from mpiemu.network.faults import NEVER


class LongOptions(Options):
    latency: int = option(2, "N", "Rounds that a link takes.", within=(1, 1000))


class Pipes(Links):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.under_way = Calendar(self.layout)

    def release(self, now):
        super().release(now)
        sent = self.mail.sent.rows()
        self.under_way.add(sent, np.full(len(sent), now + self.timing.latency - 1))
        self.mail.wire.hold(self.take(now))

    def remove(self, slots=None):
        return self.take(NEVER)

    def take(self, round_):
        rows = Rows.join(self.layout, self.under_way.pop(round_))
        self.waiting = self.under_way.waiting
        return rows


@dataclass
class LongTiming(Timing):
    name, takes, links, has_one_round_hops = "long", LongOptions, Pipes, False
    latency: int

    @classmethod
    def plan(cls, options, program, listed, usual_packet_length):
        if listed.outages:
            raise InputError("A long link cannot fail on the way. Leave out the @ times.")
        return cls(options.latency)

    def memory(self, packets, message_bytes):
        return packets * message_bytes * self.latency


TIMINGS[LongTiming.name] = LongTiming
