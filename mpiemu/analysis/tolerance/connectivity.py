"""Judging any network by plain connectivity, with two-way link faults. Adapters never forward."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from mpiemu.analysis.jit import compiled
from mpiemu.analysis.tolerance.judge import Ids, Judge
from mpiemu.errors import InputError
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import Arc, FaultSet, PortStatus
from mpiemu.network.topology import Ints, Topology, chunks

MAX_LINKS = 30_000_000


class ConnectivityJudge(Judge):
    """Two endpoints are connected if some component of the forwarders touches both.

    Forwarders are the switches, or all nodes where there are none.
    """

    method = "connectivity"

    def __init__(self, shape: Topology) -> None:
        if shape.links > MAX_LINKS:
            raise InputError(
                f"{shape} has {shape.links:,} links, and tolerance takes up to {MAX_LINKS:,}."
                " Use a smaller one."
            )
        self.shape = shape
        self._arcs = np.concatenate([_lower_arcs(shape, addresses) for addresses in chunks(shape.fallible)])
        ends = np.column_stack([self._arcs[:, 0], shape.neighbor(*self._arcs.T)])
        self._ends = (ends - shape.fallible.start).astype(np.int32)
        self.links = len(self._ends)
        self.least_links = self.least_nodes = max(1, shape.connectivity)
        self.nanoseconds = 8 * (self.links + len(shape.fallible))
        self.batch_ids = min(1 << 17, 1 + (1 << 26) // (1 + self.links))  # a batch ends soon, for Ctrl-C

        # Endpoints on the same switches share their fate.
        # A cable between two adapters is a switch that never fails.
        groups: Counter[frozenset[int]] = Counter()
        names = {}
        if shape.switches:
            groups.update(self._attachments(FaultSet(shape), endpoint) for endpoint in shape.endpoints)
            names = {name: i for i, name in enumerate(sorted(set(shape.fallible).union(*groups)))}
        self._forwarders = max(len(names), len(shape.fallible))
        self._weights = np.array(list(groups.values()), np.int64)
        self._bounds = np.cumsum([0, *map(len, groups)])
        self._members = np.array([names[name] for group in groups for name in group], np.int64)

    def _attachments(self, faults: FaultSet, endpoint: int) -> frozenset[int]:
        shape, found = self.shape, set()
        for port in shape.ports(endpoint):
            there = int(shape.neighbor(endpoint, port))
            is_up = faults.status(endpoint, port) == PortStatus.UP
            if is_up and not faults.arc_is_dead(*faults.reverse(endpoint, port)):
                if there in shape.fallible:
                    found.add(there)
                elif there in shape.endpoints:
                    found.add(shape.size + min(endpoint, there) * shape.size + max(endpoint, there))
        return frozenset(found)

    def count(self, nodes: Ids, links: Ids) -> Ints:
        if nodes.shape[1] + links.shape[1] < self.shape.connectivity:
            return np.zeros(len(nodes), np.int64)
        groups = self._weights, self._bounds, self._members
        counts: Ints = _count(nodes, links, self._ends, self._forwarders, bool(self.shape.switches), *groups)
        return counts

    def arcs(self, link: int) -> Sequence[Arc]:
        address, port = self._arcs[link].tolist()
        return (address, port), FaultSet(self.shape).reverse(address, port)

    def likely_cut(self, of_links: bool) -> list[int]:
        """All round the forwarder with the fewest links, or the switches of some endpoints."""
        if self.shape.switches and not of_links and len(self._weights):
            group = int(np.argmin(np.diff(self._bounds)))
            members = self._members[self._bounds[group] : self._bounds[group + 1]]
            return [i for i in members.tolist() if i < self.shape.switches]
        degrees = np.bincount(self._ends.ravel(), minlength=self._forwarders)
        candidates = self._members if len(self._members) else np.arange(len(degrees))
        link, end = np.nonzero(self._ends == candidates[np.argmin(degrees[candidates])])
        return sorted(set((link if of_links else self._ends[link, 1 - end]).tolist()))

    def cut_off(self, faults: FaultSet) -> Iterator[tuple[list[int], list[int]]]:
        shape = self.shape
        first = shape.fallible.start
        oracle = FaultTable([faults])
        here, port = self._arcs.T
        there, back = shape.neighbor(here, port), shape.arrival_port(here, port)
        is_cut = oracle.arc_is_dead(0, here, port) | oracle.arc_is_dead(0, there, back)
        is_dead = ~oracle.is_healthy(0, np.arange(first, shape.size))
        roots = np.empty(len(is_dead), np.int32)
        _join(roots, self._ends, is_dead, is_cut)
        component = (roots + first).tolist()
        groups: dict[frozenset[int], list[int]] = defaultdict(list)
        for endpoint in filter(faults.is_healthy, shape.endpoints):
            names = self._attachments(faults, endpoint) if shape.switches else (endpoint,)
            touched = frozenset(component[name - first] if name < shape.size else name for name in names)
            groups[touched].append(endpoint)
        for touched, sources in groups.items():
            strangers = sorted(x for other, members in groups.items() if not touched & other for x in members)
            if touched and strangers:
                yield sources, strangers
            elif not touched and len(strangers) > 1:  # they cannot even reach one another
                for source in sources:
                    yield [source], [x for x in strangers if x != source]


def _lower_arcs(shape: Topology, addresses: Ints) -> Ints:
    """The links that can fail, each from its lower end."""
    here, port = np.broadcast_arrays(addresses[:, None], np.arange(shape.degree))
    chosen = shape.link_can_fail(here, port) & (here < shape.neighbor(here, port))
    return np.column_stack([here[chosen], port[chosen]])


@compiled
def _join(roots: Ids, ends: Ids, is_dead: Ids, is_cut: Ids) -> int:
    """Give each forwarder the lowest one of its component. Returns how many times two were joined."""
    joins = 0
    for i in range(len(roots)):
        roots[i] = i
    for link in range(len(ends)):
        a, b = np.uint32(ends[link, 0]), np.uint32(ends[link, 1])  # unsigned indices need no test of sign
        if is_cut[link] or is_dead[a] or is_dead[b]:
            continue
        while roots[a] != roots[b]:  # Rem's union, which shortens both paths as it climbs
            if roots[a] < roots[b]:
                a, b = b, a
            above, roots[a] = np.uint32(roots[a]), roots[b]
            joins += above == a
            a = above
    for i in range(len(roots)):
        roots[i] = roots[np.uint32(roots[i])]
    return joins


@compiled
def _count(
    nodes: Ids,
    links: Ids,
    ends: Ids,
    forwarders: int,
    has_switches: bool,
    weights: Ints,
    bounds: Ints,
    members: Ints,
) -> Ints:
    counts = np.zeros(len(nodes), np.int64)
    roots = np.empty(forwarders, np.int32)
    sizes = np.empty(forwarders, np.int64)
    is_dead, is_cut = np.zeros(forwarders, np.bool_), np.zeros(len(ends), np.bool_)
    for row in range(len(nodes)):
        _mark(is_dead, nodes[row], is_cut, links[row], True)
        components = forwarders - nodes.shape[1] - _join(roots, ends, is_dead, is_cut)
        sizes[:] = 0
        if has_switches:
            counts[row] = _pairs_apart(roots, is_dead, sizes, weights, bounds, members)
        elif components > 1:
            for i in range(forwarders):
                sizes[roots[i]] += not is_dead[i]
            for size in sizes:
                counts[row] += size * (forwarders - nodes.shape[1] - size)
        _mark(is_dead, nodes[row], is_cut, links[row], False)
    return counts


@compiled
def _mark(is_dead: Ids, nodes: Ids, is_cut: Ids, links: Ids, value: bool) -> None:
    for node in nodes:
        is_dead[node] = value
    for link in links:
        is_cut[link] = value


@compiled
def _pairs_apart(roots: Ids, is_dead: Ids, sizes: Ints, weights: Ints, bounds: Ints, members: Ints) -> int:
    """All ordered pairs of endpoints, less those that some component joins."""
    total = joined = 0
    straddling = [0 for _ in range(0)]  # an empty list whose type numba can tell
    for group in range(len(weights)):
        total += weights[group]
        root, is_single = -1, True
        for switch in members[bounds[group] : bounds[group + 1]]:
            if not is_dead[switch]:
                if root >= 0 and root != roots[switch]:
                    is_single = False
                root = roots[switch]
        if not is_single:
            straddling.append(group)
        elif root >= 0:
            sizes[root] += weights[group]
    for size in sizes:
        joined += size * (size - 1)
    for group in straddling:  # on several components at once, which is rare
        touched = np.zeros(len(roots), np.bool_)
        for switch in members[bounds[group] : bounds[group + 1]]:
            if not is_dead[switch] and not touched[roots[switch]]:
                touched[roots[switch]] = True
                joined += 2 * weights[group] * sizes[roots[switch]]
        for other in straddling:
            for switch in members[bounds[other] : bounds[other + 1]]:
                if touched[roots[switch]]:
                    joined += weights[group] * (weights[other] - (other == group))
                    break
    return total * (total - 1) - joined
