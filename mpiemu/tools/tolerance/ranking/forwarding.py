"""Following forwarding tables, from each adapter to each adapter of every other host."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet
from mpiemu.network.topology import Flags, Ints, all_arcs
from mpiemu.tools.tolerance.jit import compiled
from mpiemu.tools.tolerance.ranking.fabric import Fabric

CUT, HOLE, LOOP = range(3)  # how a route ends, if it does not arrive
_NOWHERE = -1


@dataclass(frozen=True)
class Walk:
    """Only routes that arrive are counted on cables and devices."""

    flows: Ints  # by direction and cable
    crossing: Ints  # the routes that touch each site: the devices, and after them the cables
    lengths: Ints  # the routes by their hops
    ends: Ints  # by CUT, HOLE or LOOP and device: the routes that end there, and the first one's two adapters

    @property
    def cut(self) -> int:
        return int(self.ends[CUT, :, 0].sum())


class Forwarding:
    """Tables under some faults. Its arcs are all the network's, as a table can point to any port."""

    def __init__(self, fabric: Fabric, ports: NDArray[np.int16], faults: FaultSet) -> None:
        self.fabric, self.ports = fabric, ports
        shape, table = fabric.shape, FaultTable([faults])
        tails, out = all_arcs(shape)
        self._arcs = np.zeros((shape.size, shape.degree), np.int64)  # by device and port
        self._arcs[tails, out] = np.arange(len(tails))
        heads = np.asarray(shape.neighbor(tails, out), np.int64)
        is_alive = table.is_healthy(0, tails) & table.is_healthy(0, heads) & ~table.arc_is_dead(0, tails, out)
        self._heads = np.where(is_alive, heads, _NOWHERE)
        self._forwards = np.array(shape.forwards(np.arange(shape.size)), bool)
        self._cables = self._arcs[[fabric.a, fabric.b], [fabric.a_port, fabric.b_port]]

    def follow(self, *blocks: tuple[Flags, Flags]) -> Walk:
        """Each block is the pairs from some adapters to some others."""
        size, network = self.fabric.shape.size, (self._arcs, self._heads, self._forwards, self.fabric.host_of)
        flows, visits, lengths = (np.zeros(count, np.int64) for count in (len(self._heads), size, size))
        ends = np.zeros((3, size, 3), np.int64)
        for sources, sinks in blocks:
            pairs = np.flatnonzero(sources), np.flatnonzero(sinks)
            _follow(self.ports, *network, *pairs, flows, visits, lengths, ends)
        on_cables = flows[self._cables]  # no route that arrives takes both directions of one
        return Walk(on_cables, np.append(visits, on_cables.sum(axis=0)), lengths, ends)


@compiled
def _follow(
    ports: NDArray[np.int16],
    arcs: Ints,
    heads: Ints,
    forwards: Flags,
    host_of: Ints,
    sources: Ints,
    sinks: Ints,
    flows: Ints,
    visits: Ints,
    lengths: Ints,
    ends: Ints,
) -> None:
    """It adds to `flows` by arc, `visits` by device, and the `lengths` and `ends` of a `Walk`.

    A table's choice depends on the destination alone, so a route that meets a device twice never ends.
    """
    route, last_met, pair = np.empty(len(visits), np.int64), np.zeros(len(visits), np.int64), 0
    for source in sources:
        for sink in sinks:
            if host_of[source] == host_of[sink]:
                continue
            here, hops, fate, pair = source, 0, CUT, pair + 1
            while here != sink:
                if ports[here, sink] < 0 or (hops and not forwards[here]):
                    fate = HOLE
                    break
                if last_met[here] == pair:
                    fate = LOOP
                    break
                arc = arcs[here, ports[here, sink]]
                if heads[arc] == _NOWHERE:
                    break
                last_met[here], route[hops] = pair, arc
                here, hops = heads[arc], hops + 1
            if here == sink:
                lengths[hops] += 1
                visits[source] += 1
                for hop in range(hops):
                    flows[route[hop]] += 1
                    visits[heads[route[hop]]] += 1
            else:
                if not ends[fate, here, 0]:
                    ends[fate, here, 1], ends[fate, here, 2] = source, sink
                ends[fate, here, 0] += 1
