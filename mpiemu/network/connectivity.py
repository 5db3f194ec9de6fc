"""Whom one processor can reach in a faulty network. For checkers and reports, never for handlers.

A healthy path takes each link in a direction that is alive, and has no barrier between its ends.
"""

from collections.abc import Iterator
from heapq import heappop, heappush

import numpy as np

from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet, PortStatus
from mpiemu.network.topology import CHUNK, Flags, Ints


def is_connected(faults: FaultSet, source: int, dest: int) -> bool:
    """Whether a healthy path leads from source to dest.

    Each end searches towards the other in turn, so the cost is that of a route or of the smaller
    side of a cut, and not that of the network.
    """
    if not (faults.is_healthy(source) and faults.is_healthy(dest)):
        return False
    forward, backward = {source}, {dest}
    steps = zip(
        _search(faults, source, dest, forward, False),
        _search(faults, dest, source, backward, True),
        strict=False,
    )
    return any(ahead in backward or behind in forward for ahead, behind in steps)


def _search(faults: FaultSet, start: int, goal: int, seen: set[int], backwards: bool) -> Iterator[int]:
    shape, may_be_cut = faults.shape, faults.may_have_dead_arcs
    frontier, closed = [(0, start)], {start}  # those that were seen, and those that cannot be entered at all

    def is_cut(address: int, port: int) -> bool:
        return faults.arc_is_dead(*(faults.reverse(address, port) if backwards else (address, port)))

    while frontier:
        _, here = heappop(frontier)
        yield here
        for port in shape.ports(here):
            there = int(shape.neighbor(here, port))
            if there in closed:
                continue
            if not faults.is_healthy(there) or (
                shape.has_barriers and there != goal and shape.is_barrier(there)
            ):
                closed.add(there)
            elif not (may_be_cut and is_cut(here, port)):
                closed.add(there)
                seen.add(there)
                heappush(frontier, (int(shape.distance(there, goal)), there))


def reachable(faults: FaultSet, source: int) -> Flags:
    """For every processor, whether a healthy path leads to it from source."""
    table, shape = FaultTable([faults]), faults.shape
    seen = np.zeros(shape.size, bool)
    seen[source] = faults.is_healthy(source)
    frontier = np.flatnonzero(seen)
    while len(frontier):
        found = []
        for start in range(0, len(frontier), CHUNK):
            _, there = live_arcs(table, frontier[start : start + CHUNK])
            found.append(np.unique(there[~seen[there]]))
            seen[found[-1]] = True
        frontier = np.concatenate(found)
        if shape.has_barriers:
            frontier = frontier[~shape.is_barrier(frontier)]
    return seen


def live_arcs(table: FaultTable, addresses: Ints) -> tuple[Ints, Ints]:
    """The two ends of each arc from these processors that is up, in the order of the addresses."""
    row, port = np.nonzero(table.port_status(0, addresses) == PortStatus.UP)
    return addresses[row], table.shape.neighbor(addresses[row], port)
