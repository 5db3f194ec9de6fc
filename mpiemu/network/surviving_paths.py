"""The lengths of shortest healthy paths, as `connectivity` defines them, for whole arrays of pairs."""

from typing import NamedTuple

import numpy as np

from mpiemu.network.distances import MAX_TABLE
from mpiemu.network.fault_table import FaultTable, distinct
from mpiemu.network.faults import PortStatus
from mpiemu.network.topology import CHUNK, Flags, Ints

_FIRST_WIDTH, _WIDENING = 4, 4
_MOST_CELLS = 1 << 21  # in the table of a flood
_MOST_ARCS = 1 << 20  # in a step of the beams, unless one alone is wider


class Routes(NamedTuple):
    """Pairs between which a healthy path is known."""

    replica: Ints
    source: Ints
    dest: Ints
    distance: Ints  # without faults
    hops: Ints  # of the known path

    def take(self, chosen: Ints | Flags) -> "Routes":
        return Routes(*(column[chosen] for column in self))


def surviving_distances(oracle: FaultTable, routes: Routes) -> Ints:
    """Only a route that is longer than its fault-free distance needs a search.

    Those of one source share a flood of the network, if their own searches would cost more.
    """
    shape, lengths = oracle.shape, routes.hops.astype(np.int64)
    is_blind = shape.size > MAX_TABLE and not shape.gives("distance")  # so each distance is itself a search
    longer = np.flatnonzero(routes.hops > routes.distance)
    _, sender = np.unique(routes.replica[longer] * shape.size + routes.source[longer], return_inverse=True)
    steps = np.bincount(sender, routes.distance[longer])[sender]
    shares = (steps * _FIRST_WIDTH * _WIDENING >= shape.size) | is_blind
    for chosen, search in ((longer[shares], _by_floods), (longer[~shares], _by_beams)):
        if len(chosen):
            lengths[chosen] = search(oracle, routes.take(chosen))
    return lengths


def _by_floods(oracle: FaultTable, routes: Routes) -> Ints:
    size, lengths = oracle.shape.size, np.empty(len(routes.hops), np.int64)
    senders, sender = np.unique(routes.replica * size + routes.source, return_inverse=True)
    at_once = max(1, _MOST_CELLS // size)
    for first in range(0, len(senders), at_once):
        chosen = (sender >= first) & (sender < first + at_once)
        wanted = (sender[chosen] - first) * size + routes.dest[chosen]
        lengths[chosen] = _flood(oracle, *np.divmod(senders[first : first + at_once], size), wanted)
    return lengths


def _flood(oracle: FaultTable, replica: Ints, source: Ints, wanted: Ints) -> Ints:
    """Breadth-first searches side by side, until each wanted `search * size + address` is reached."""
    shape = oracle.shape
    levels = np.full(len(source) * shape.size, -1, np.int32)
    frontier, level = np.arange(len(source)) * shape.size + source, 0
    levels[frontier] = 0
    while len(frontier) and len(wanted[levels[wanted] < 0]):
        level, found = level + 1, []
        for start in range(0, len(frontier), CHUNK):
            search, here = np.divmod(frontier[start : start + CHUNK], shape.size)
            row, there = _steps(oracle, replica[search], here)
            cells = search[row] * shape.size + there
            found.append(distinct(cells[levels[cells] < 0]))
            levels[found[-1]] = level
        frontier = np.concatenate(found)
        if shape.has_barriers:
            frontier = frontier[~shape.is_barrier(frontier % shape.size)]
    return levels[wanted].astype(np.int64)


def _by_beams(oracle: FaultTable, routes: Routes) -> Ints:
    """Close in on each length from both sides.

    A beam that arrives lowers the upper bound, and one that left nothing out raises the lower bound. Beams
    grow wider, and start from each end in turn, as faults round one end are soonest seen from there.
    """
    low, high = routes.distance.astype(np.int64), routes.hops.astype(np.int64)
    width, backwards = _FIRST_WIDTH, False
    while len(unsettled := np.flatnonzero(low < high)):
        at_once, is_too_narrow = max(1, _MOST_ARCS // (width * oracle.shape.degree)), False
        for first in range(0, len(unsettled), at_once):
            some = unsettled[first : first + at_once]
            limit = np.minimum(high[some] - 1, 2 * low[some] - routes.distance[some] + 1)
            length, is_exact = _beam(oracle, routes.take(some), limit, width, backwards)
            high[some] = np.where(length <= limit, length, high[some])
            low[some] = np.where(is_exact, length, low[some])
            is_too_narrow |= not is_exact.all()
        if is_too_narrow:
            width, backwards = width * _WIDENING, not backwards
    return high


def _beam(oracle: FaultTable, routes: Routes, limit: Ints, width: int, backwards: bool) -> tuple[Ints, Flags]:
    """Breadth-first searches among the processors from which the goal may yet be reached within the limit.

    Each level keeps the `width` that are nearest to the goal. Returns the length that each search found, or
    limit + 1, and whether it kept all.
    """
    shape = oracle.shape
    here, goal = (routes.dest, routes.source) if backwards else (routes.source, routes.dest)
    search, length, is_exact = np.arange(len(here)), limit + 1, np.ones(len(here), bool)
    level, behind = 0, np.zeros(0, np.int64)
    while len(search):
        level += 1
        row, there = _steps(oracle, routes.replica[search], here, backwards)
        onward = search[row]
        length[onward[there == goal[onward]]] = level
        is_open = level + shape.distance(there, goal[onward]) < length[onward]
        if shape.has_barriers:
            is_open &= ~shape.is_barrier(there)
        # Over two-way links, the last two levels are all that a search could come back to.
        left, cells = search * shape.size + here, distinct((onward * shape.size + there)[is_open])
        cells, behind = cells[~np.isin(cells, np.concatenate([left, behind]), kind="sort")], left
        search, here = np.divmod(cells, shape.size)
        if (is_crowded := np.bincount(search, minlength=len(length)) > width).any():
            is_exact &= ~is_crowded
            order = np.lexsort((shape.distance(here, goal[search]), search))
            kept = order[np.arange(len(search)) - np.searchsorted(search, search) < width]
            search, here = search[kept], here[kept]
    return length, is_exact


def _steps(oracle: FaultTable, replica: Ints, here: Ints, backwards: bool = False) -> tuple[Ints, Ints]:
    """For each live arc from these processors, or to them: the processor's place, and the other end."""
    shape = oracle.shape
    status = oracle.port_status(replica, here)
    is_usable = status == PortStatus.UP
    if backwards:
        is_usable |= status == PortStatus.LINK_DEAD  # perhaps only in the other direction
    row, port = np.nonzero(is_usable)
    there = shape.neighbor(here[row], port)
    if backwards and oracle.may_have_dead_arcs:
        is_alive = ~oracle.arc_is_dead(replica[row], there, shape.arrival_port(here[row], port))
        return row[is_alive], there[is_alive]
    return row, there
