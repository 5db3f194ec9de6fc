"""Combination number i of some node and link faults: the i-th of all, or a sample that only (seed, i)
decides.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np
from numba import njit

from mpiemu.analysis.jit import compiled
from mpiemu.analysis.tolerance.judge import Ids
from mpiemu.network.hashing import GOLDEN, Purpose, mix, stream

_mix = njit(inline="always")(mix)


@dataclass(frozen=True)
class Combinations:
    nodes: int  # how many can fail
    links: int
    node_faults: int
    link_faults: int
    seed: int | None  # None for all of them, in order

    def batches(self, numbers: range, size: int) -> Iterator[tuple[Ids, Ids]]:
        """The node and link ids of these combinations, in arrays that are used again for each batch."""
        nodes, links = (
            np.empty((min(size, len(numbers)), count), np.int32)
            for count in (self.node_faults, self.link_faults)
        )
        if self.seed is None:
            node_number, link_number = divmod(numbers.start, comb(self.links, self.link_faults))
            state = (
                _unrank(node_number, self.nodes, self.node_faults),
                _unrank(link_number, self.links, self.link_faults),
            )
        else:
            state = tuple(
                np.arange(total * bool(ids.size), dtype=np.int32)
                for total, ids in ((self.nodes, nodes), (self.links, links))
            )  # type: ignore[assignment]
            keys = [
                np.uint64(stream(self.seed, purpose)) for purpose in (Purpose.NODE_FAULT, Purpose.LINK_FAULT)
            ]
        for first in numbers[::size]:
            batch = nodes[: numbers.stop - first], links[: numbers.stop - first]
            if self.seed is None:
                _enumerate(*batch, *state, self.nodes, self.links)
            else:
                for ids, deck, key in zip(batch, state, keys, strict=True):
                    _sample(ids, deck, key, first)
            yield batch


def _unrank(number: int, total: int, count: int) -> Ids:
    """The combination with this number, when they are ordered by their highest id first."""
    ids = np.empty(count, np.int32)
    for place in range(count, 0, -1):
        low, high = place - 1, total
        while high - low > 1:
            low, high = (
                ((low + high) // 2, high)
                if comb((low + high) // 2, place) <= number
                else (low, (low + high) // 2)
            )
        ids[place - 1], number, total = low, number - comb(low, place), low
    return ids


@compiled
def _advance(ids: Ids, total: int) -> bool:
    """Step to the next combination. After the last, start again and return False."""
    for place in range(len(ids)):
        if ids[place] + 1 < (ids[place + 1] if place + 1 < len(ids) else total):
            ids[place] += 1
            return True
        ids[place] = place
    return False


@compiled
def _enumerate(
    nodes: Ids, links: Ids, next_nodes: Ids, next_links: Ids, node_total: int, link_total: int
) -> None:
    for row in range(len(links)):
        for i in range(len(next_nodes)):
            nodes[row, i] = next_nodes[i]
        for i in range(len(next_links)):
            links[row, i] = next_links[i]
        if not _advance(next_links, link_total):
            _advance(next_nodes, node_total)


@compiled
def _sample(ids: Ids, deck: Ids, key: np.uint64, first: int) -> None:
    """A partial shuffle for each row. The deck is put back in order, so no row depends on the one before."""
    count = ids.shape[1]
    places = np.empty(count, np.uint32)
    for row in range(len(ids) if count else 0):
        own_key = _mix(key + np.uint64(first + row + 1) * GOLDEN)
        for i in range(count):
            places[i] = np.uint64(i) + (
                (_mix(own_key + np.uint64(i) * GOLDEN) >> 32) * np.uint64(len(deck) - i) >> 32
            )
        for i in range(count):
            ids[row, i] = deck[places[i]]
            deck[places[i]] = deck[i]
        for place in places:
            deck[place] = place
