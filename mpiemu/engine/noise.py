"""Links that lose, delay and reorder messages: as a schedule says, and otherwise by chance.

Chance is a hash of the seed, the link, the round and the message's turn.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.arrays import places_in_groups
from mpiemu.engine.calendar import Calendar
from mpiemu.engine.impairments import ImpairedLinks
from mpiemu.engine.layout import Layout
from mpiemu.engine.rows import Rows, Words
from mpiemu.network.faults import Conditions, Impairment, either, falls
from mpiemu.network.hashing import below, draw, threshold
from mpiemu.network.schedule import Disturbance, Effect, Schedule
from mpiemu.network.topology import Flags, Ints, Topology

_LINKS = 1 << 32  # past every address, so that no processor's stream is a link's
_FOR_LOSS, _FOR_DELAY, _FOR_ORDER = range(3)  # the words of a message's stream

_Entries = list[tuple[int, Disturbance]]  # each with its replica


class Noise:
    """It acts at the receiver, whose rank sees all that crosses a link, in order."""

    def __init__(
        self,
        shape: Topology,
        layout: Layout,
        conditions: Conditions,
        impairments: Sequence[Impairment],
        schedules: Mapping[int, Schedule],
        keys: Words,
    ) -> None:
        """There are `schedules` for the replicas that have one."""
        self.shape, self.layout, self.conditions, self.keys = shape, layout, conditions, draw(keys, _LINKS)
        self.exists, self.delayed = conditions.is_noisy or bool(schedules or impairments), Calendar(layout)
        self.impaired = ImpairedLinks(shape, impairments) if impairments else None
        self.followed: set[Disturbance] = set()  # the entries that have met their messages
        self._fates: dict[int, _Entries] = defaultdict(list)  # these two by round
        self._orders: dict[int, _Entries] = defaultdict(list)
        for replica, schedule in schedules.items():
            for entry in schedule:
                by_round = self._orders if entry.effect is Effect.ORDER else self._fates
                by_round[entry.round - conditions.first_round].append((replica, entry))

    def disturb(self, arriving: Rows, round_: int) -> tuple[Rows, Rows]:
        """What arrives in this round, earlier delayed messages included, and what is lost."""
        is_lost, delay = np.zeros(len(arriving), bool), np.zeros(len(arriving), np.int64)
        if self.conditions.loss or self.conditions.delay:
            key = self._streams(arriving, round_)
            is_lost = falls(key, _FOR_LOSS, np.uint64(threshold(self.conditions.loss)))
            delay = below(draw(key, _FOR_DELAY), self.conditions.delay + 1).view(np.int64)
        if self.impaired:
            loss, slowness = self.impaired.look_up(arriving, self.conditions.first_round + round_)
            delay += slowness
            if len(lossy := np.flatnonzero(loss)):
                is_lost[lossy] = self._are_lost(arriving.take(lossy), loss[lossy], round_)
        for entry, rows in self._rows_of(self._fates.pop(round_, []), arriving, by_port=True):
            if entry.turn < len(rows):
                is_lost[rows[entry.turn]] = entry.effect is Effect.LOSS
                delay[rows[entry.turn]] = entry.late
                self.followed.add(entry)
        self.delayed.add(arriving.take(~is_lost), round_ + delay[~is_lost])
        due = Rows.join(self.layout, self.delayed.pop(round_))
        return by_sender(due, self.shape), arriving.take(is_lost)

    def reorder(self, arriving: Rows, round_: int) -> Rows:
        """From the usual order to the one in which each processor is to get them."""
        entries = self._orders.pop(round_, [])
        if not (entries or self.conditions.reorder):
            return arriving
        position = np.arange(len(arriving))
        if self.conditions.reorder:
            position = (draw(self._streams(arriving, round_), _FOR_ORDER) >> 1).view(np.int64)
        for entry, rows in self._rows_of(entries, arriving, by_port=False):
            ahead = [place for place in entry.places if place < len(rows)]
            position[rows] = rows
            position[rows[ahead]] = np.arange(-len(ahead), 0)
            if len(ahead) == len(entry.places):
                self.followed.add(entry)
        return arriving.take(position.argsort(kind="stable"))

    def _are_lost(self, rows: Rows, loss: NDArray[np.float64], round_: int) -> Flags:
        """By the same draw as on any other link, so a higher rate loses all that a lower one does."""
        limits = np.rint(either(self.conditions.loss, loss) * threshold(1)).astype(np.uint64)
        return np.asarray(falls(self._streams(rows, round_), _FOR_LOSS, limits))

    def _streams(self, rows: Rows, round_: int) -> Words:
        replica, link = rows.ints("replica"), rows.ints("at") * self.shape.degree + rows["port"]
        turn = turns(replica * self.shape.size * self.shape.degree + link).view(np.uint64)
        return np.asarray(draw(draw(draw(self.keys[replica], link.view("u8")), round_), turn))

    def _rows_of(self, entries: _Entries, rows: Rows, by_port: bool) -> Iterator[tuple[Disturbance, Ints]]:
        """For each entry, the rows that are for its processor, or for its port, in their order."""
        if not entries:
            return
        size, degree = self.shape.size, self.shape.degree
        keys = (rows.ints("replica") * size + rows["at"]) * degree + (rows["port"] if by_port else 0)
        wanted = [(replica * size + entry.at) * degree + entry.port for replica, entry in entries]
        order = keys.argsort(kind="stable")
        starts, stops = (keys[order].searchsorted(wanted, side).tolist() for side in ("left", "right"))
        for (_, entry), start, stop in zip(entries, starts, stops, strict=True):
            yield entry, order[start:stop]


def turns(links: Ints) -> Ints:
    """For each message, how many before it have the same link."""
    order, turn = links.argsort(kind="stable"), np.empty(len(links), np.int64)
    turn[order] = places_in_groups(np.diff(links[order], prepend=-1) != 0)
    return turn


def by_sender(rows: Rows, shape: Topology) -> Rows:
    """By sender, then sender's port, and otherwise as they come."""
    at, port = rows.ints("at"), rows.ints("port")
    sender = rows.ints("replica") * shape.size + shape.neighbor(at, port)
    return rows.take(np.argsort(sender * shape.degree + shape.arrival_port(at, port), kind="stable"))
