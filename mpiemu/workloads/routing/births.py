"""Drawing steady traffic a stretch at a time. A packet depends only on the seed, its source and its round."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np

from mpiemu.engine.arrays import places_in_groups
from mpiemu.engine.block import Block
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import falls
from mpiemu.network.hashing import draw, threshold
from mpiemu.network.topology import Flags, Ints
from mpiemu.workloads.routing.load import Load
from mpiemu.workloads.routing.traffic import Packets, Pattern, senders, traffic_keys
from mpiemu.workloads.trials import Trial

_BIRTHS = 1 << 32  # past every address, whose streams draw destinations
_PACKETS_AHEAD, _LEAST_FROM_EACH = 1 << 16, 32
_DRAWS_AT_ONCE = 1 << 18


def packets_ahead(sources: int) -> int:
    """About how many packets of each source are drawn before they are born."""
    return max(_LEAST_FROM_EACH, _PACKETS_AHEAD // max(1, sources))


class Births(ABC):
    """Each sender has its own place in time, so one that cannot get rid of its packets draws no more."""

    endpoints: int  # that are healthy, to which the load is related
    expected: int  # about how many packets there are, at most

    def __init__(self, load: Load, trials: Sequence[Trial], replica: Ints, source: Ints, intake: int) -> None:
        self.load, self.trials, self.replica, self.source = load, trials, replica, source
        self.keys = draw(draw(traffic_keys(trials), _BIRTHS)[self.replica], self.source.view("u8"))
        # By sender: the packets that have been drawn, the last one's round, and the first round not drawn.
        self.drawn, self.latest, self.reached = np.zeros((3, len(self.keys)), np.int64)
        self.intake = intake

    @property
    def is_complete(self) -> Flags:
        return self.reached >= self.load.until

    def more(self, now: int, entered: Ints, least: int) -> list[tuple[Packets, Ints]]:
        """Packets with their rounds, until each sender has plenty waiting, or one that is still far off.

        That is at least about `least` packets for each.
        """
        ahead = max(least, packets_ahead(len(self.keys)))
        span = min(ceil(ahead / self.load.packets_per_round), self.load.until)
        rounds, plenty = min(span // 2 + 1, _DRAWS_AT_ONCE), max(2 * ahead, 4 * self.intake)
        found = list[tuple[Packets, Ints]]()
        while True:
            is_short = (self.latest < now + span) & (self.drawn - entered < plenty)
            if not len(short := np.flatnonzero(is_short & ~self.is_complete)):
                return found
            for first in range(0, len(short), _DRAWS_AT_ONCE // rounds):
                chosen = short[first : first + _DRAWS_AT_ONCE // rounds]
                found.append(self._draw(chosen, rounds))
                self.reached[chosen] += rounds

    @abstractmethod
    def _draw(self, chosen: Ints, rounds: int) -> tuple[Packets, Ints]:
        """These senders' packets of their next rounds."""

    def _create(self, chosen: Ints, rounds: int, whole: Any, limit: Any) -> tuple[Ints, Ints]:
        """Senders and rounds: a rate's whole part in each round, and one more by chance."""
        when = self.reached[chosen, None] + np.arange(rounds)
        counts = whole + falls(self.keys[chosen, None], when.view("u8"), limit)
        created = np.flatnonzero(counts * (when < self.load.until))
        created = np.repeat(created, counts.ravel()[created])
        return chosen[created // rounds], when.ravel()[created]

    def _number(self, sender: Ints, birth: Ints) -> Ints:
        """The index of each of the next packets."""
        index = self.drawn[sender] + places_in_groups(np.diff(sender, prepend=-1) != 0)
        is_last = np.diff(sender, append=-1) != 0
        self.drawn[sender[is_last]], self.latest[sender[is_last]] = index[is_last] + 1, birth[is_last]
        return index


class PatternBirths(Births):
    """All healthy endpoints at one rate."""

    def __init__(
        self,
        load: Load,
        pattern: Pattern,
        trials: Sequence[Trial],
        oracle: FaultTable,
        block: Block,
        intake: int,
    ) -> None:
        super().__init__(load, trials, *senders(oracle, block), intake)
        self.pattern, self.oracle, self.endpoints = pattern, oracle, len(self.keys)
        self.expected = round(self.endpoints * load.packets_per_round * load.until)

    def _draw(self, chosen: Ints, rounds: int) -> tuple[Packets, Ints]:
        whole, part = divmod(self.load.packets_per_round, 1)
        sender, birth = self._create(chosen, rounds, int(whole), np.uint64(threshold(part)))
        replica, source, index = self.replica[sender], self.source[sender], self._number(sender, birth)
        dest = self.pattern.dests(self.trials, self.oracle, replica, source, index)
        has_dest = dest >= 0  # for all of a source's packets, or none
        self.reached[sender[~has_dest]] = self.load.until
        return Packets(replica, source, dest, index).take(has_dest), birth[has_dest]
