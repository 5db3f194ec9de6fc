"""What each direction of each link has carried and lost."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mpiemu.network.topology import Ints


class Fate(IntEnum):
    """Of a message that was meant to cross a link."""

    CARRIED = 0
    LOSS = 1
    DEAD_LINK = 2
    DEAD_PROCESSOR = 3
    DROPPED = 4  # by a handler that had found the port down


@dataclass(frozen=True, eq=False)
class LinkCounts:
    """Only those above 0 are kept, so a rank or a batch pays for the links that it has used."""

    keys: Ints  # in order: (sender * degree + port) * len(Fate) + fate
    counts: Ints
    rounds: int = 0  # summed over trials that ran whole on one rank

    @classmethod
    def of(cls, keys: Ints, counts: Ints, rounds: int = 0) -> "LinkCounts":
        """From keys in any order, which may repeat."""
        order = keys.argsort(kind="stable")  # which merges two sorted halves in one pass
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        return cls(keys[order[firsts]], np.add.reduceat(counts[order], firsts), rounds)

    def __add__(self, other: "LinkCounts") -> "LinkCounts":
        keys, counts = np.append(self.keys, other.keys), np.append(self.counts, other.counts)
        return LinkCounts.of(keys, counts, self.rounds + other.rounds)

    def by_fate(self, arcs: Ints) -> Ints:
        """A row for each fate, and a column for each arc. The arcs are in order, and none is left out."""
        table, (arc, fate) = np.zeros((len(Fate), len(arcs)), np.int64), np.divmod(self.keys, len(Fate))
        table[fate, arcs.searchsorted(arc)] = self.counts
        return table


def added(one: LinkCounts | None, other: LinkCounts | None) -> LinkCounts | None:
    return one + other if one and other else one or other
