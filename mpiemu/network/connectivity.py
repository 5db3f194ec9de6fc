"""Who can reach whom in a faulty network. For checkers and reports, never for handlers."""

from collections.abc import Iterator
from heapq import heappop, heappush

import numpy as np

from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet, PortStatus
from mpiemu.network.topology import CHUNK, Flags, Ints, chunks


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
    shape = faults.shape
    frontier = [(0, start)]
    while frontier:
        _, here = heappop(frontier)
        yield here
        for port in shape.ports(here):
            there = int(shape.neighbor(here, port))
            if there in seen or not faults.is_healthy(there):
                continue
            if not faults.arc_is_dead(*(faults.reverse(here, port) if backwards else (here, port))):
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
            _, there = _live_arcs(table, frontier[start : start + CHUNK])
            found.append(np.unique(there[~seen[there]]))
            seen[found[-1]] = True
        frontier = np.concatenate(found)
    return seen


def component_sizes(faults: FaultSet) -> list[int]:
    """Sizes of the groups of healthy processors that can all reach one another, largest first."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    table, shape = FaultTable([faults]), faults.shape
    healthy, degrees, targets = [], [np.zeros(1, np.int64)], []
    for addresses in chunks(range(shape.size)):
        healthy.append(table.is_healthy(0, addresses))
        here, there = _live_arcs(table, addresses[healthy[-1]])
        degrees.append(np.bincount(here - addresses[0], minlength=len(addresses)))
        targets.append(there.astype(np.int32))
    ends = np.concatenate(targets)
    graph = csr_array(
        (np.ones(len(ends), np.int8), ends, np.cumsum(np.concatenate(degrees))), shape=(shape.size,) * 2
    )
    graph.sum_duplicates()  # the search for strong components cannot take parallel arcs
    _, labels = connected_components(graph, connection="strong")
    sizes = np.bincount(labels[np.concatenate(healthy)])
    return sorted(sizes[sizes > 0].tolist(), reverse=True)


def _live_arcs(table: FaultTable, addresses: Ints) -> tuple[Ints, Ints]:
    row, port = np.nonzero(table.port_status(0, addresses) == PortStatus.UP)
    return addresses[row], table.shape.neighbor(addresses[row], port)
