"""Any network as arrays of cables and hosts, and what is alive in it."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Flags, Ints, Topology
from mpiemu.tools.tolerance.ranking.records import LinkLoad, Place

Floats = NDArray[np.float64]

A_TO_B, B_TO_A = range(2)  # on a host cable: out of the adapter, and into it
NO_CABLE = -1
DIGITS = 9  # sums in another order must not tell alike failures apart


@dataclass(frozen=True)
class Health:
    devices: Flags
    cables: Flags  # by direction and cable; a cable to a dead device is dead


class Fabric:
    """An endpoint that forwards is a host, its one adapter and a switch at once."""

    def __init__(self, shape: Topology) -> None:
        self.shape, self.adapters = shape, len(shape.endpoints)
        addresses = np.arange(shape.size)
        self.forwards: Flags = shape.forwards(addresses)
        if shape.switches:  # an endpoint with one neighbour has nothing to forward, so it is a plain adapter
            self.forwards &= shape.junctions() | (addresses >= shape.size - shape.switches)
        self.relays: Ints = np.flatnonzero(self.forwards[: self.adapters])  # the endpoints that forward
        self._lay_cables()
        self._read_speeds()
        self._group_adapters()
        self.cable_name = cache(self._cable_name)

    def _lay_cables(self) -> None:
        """End a is the adapter of a host cable, and otherwise has the lower address."""
        shape = self.shape
        a, port = np.divmod(np.arange(shape.size * shape.degree), shape.degree)
        present = shape.has_port(a, port)
        a, port = a[present], port[present]
        b = np.asarray(shape.neighbor(a, port), np.int64)
        # No route uses an aggregator's link, or one that joins two adapters.
        kept = self.forwards[b] & np.where(self.forwards[a], a < b, a < self.adapters)
        self.a: Ints = a[kept]
        self.b: Ints = b[kept]
        self.a_port: Ints = port[kept]
        self.b_port: Ints = np.asarray(shape.arrival_port(self.a, self.a_port), np.int64)
        self.is_trunk: Flags = self.forwards[self.a]  # between switches

    def _read_speeds(self) -> None:
        """Also the numbers that the hardware gives to the ports."""
        self.port_numbers: dict[tuple[int, int], int | None] = {}
        speeds: dict[tuple[int, int], float | None] = {}
        if isinstance(shape := self.shape, Graph):
            for cable, (a_port, b_port) in zip(shape.cables, shape.cable_ports.tolist(), strict=True):
                self.port_numbers[cable.a, a_port] = cable.a_port
                self.port_numbers[cable.b, b_port] = cable.b_port
                speeds[cable.a, a_port] = speeds[cable.b, b_port] = cable.speed
        given = [speeds.get(end) for end in zip(self.a.tolist(), self.a_port.tolist(), strict=True)]
        known = Counter(speed for speed in given if speed)
        self.usual_speed = known.most_common(1)[0][0] if known else None
        self.guessed_speeds = len(given) - known.total() if known else 0
        self.speeds: Floats = np.array([speed or self.usual_speed or 1 for speed in given], np.float64)

    def _group_adapters(self) -> None:
        shape, places = self.shape, dict[str, int]()
        names = [
            (shape.devices[adapter].host if isinstance(shape, Graph) else "") or shape.format_address(adapter)
            for adapter in shape.endpoints
        ]
        self.host_of: Ints = np.array([places.setdefault(name, len(places)) for name in names], np.int64)
        self.hosts = list(places)

    def place(self, device: int, port: int = -1) -> Place:
        guid = self.shape.devices[device].guid if isinstance(self.shape, Graph) else ""
        return Place(self.shape.format_address(device), self.port_numbers.get((device, port)), guid or None)

    def _cable_name(self, cable: int) -> str:
        a, b, quote = int(self.a[cable]), int(self.b[cable]), self.shape.quote_address
        parallel = np.flatnonzero((self.a == a) & (self.b == b)).tolist()  # in the order of a's ports
        which = f"[{parallel.index(cable) + 1}]" if len(parallel) > 1 else ""
        return f"{quote(a)}--{quote(b)}{which}"

    def known_speed(self, speed: float) -> float | None:
        """Where no cable has a speed, the 1 that stands in for it is not worth reporting."""
        return speed if self.usual_speed else None

    def busiest(self, flows: Floats | Ints, among: Flags | bool = True) -> LinkLoad | None:
        """The cable with most flows for its speed."""
        loads = np.round(flows / self.speeds * among, DIGITS)
        return self.link_load(flows, int(loads.argmax())) if loads.any() else None

    def link_load(self, flows: Floats | Ints, cable: int) -> LinkLoad:
        carried, speed = flows[cable].item(), float(self.speeds[cable])
        load = float(np.round(carried / speed, DIGITS))
        return LinkLoad(self.cable_name(cable), round(carried, DIGITS), self.known_speed(speed), load)

    def health(self, faults: FaultSet) -> Health:
        table = FaultTable([faults])
        devices = table.is_healthy(0, np.arange(self.shape.size))
        cut = table.arc_is_dead(0, np.stack([self.a, self.b]), np.stack([self.a_port, self.b_port]))
        return Health(devices, ~cut & devices[self.a] & devices[self.b])

    def faultless(self) -> Health:
        return Health(np.ones(self.shape.size, bool), np.ones((2, len(self.a)), bool))

    def without_device(self, health: Health, device: int) -> Health:
        devices = health.devices.copy()
        devices[device] = False
        return Health(devices, health.cables & (self.a != device) & (self.b != device))

    def without_cable(self, health: Health, cable: int) -> Health:
        cables = health.cables.copy()
        cables[:, cable] = False
        return Health(health.devices, cables)

    def attachments(self, health: Health, direction: int = A_TO_B) -> tuple[Ints, Ints, Ints]:
        """An adapter, its switch and the cable, for every host cable that is live in that direction.

        An endpoint that forwards is its own switch, with NO_CABLE.
        """
        live = np.flatnonzero(health.cables[direction] & ~self.is_trunk)
        relays = self.relays[health.devices[self.relays]]
        cables = np.append(live, np.full_like(relays, NO_CABLE))
        return np.append(self.a[live], relays), np.append(self.b[live], relays), cables

    def trunks(self, health: Health) -> csr_array:
        """The live arcs between switches."""
        live, ends = health.cables & self.is_trunk, np.stack([self.a, self.b]).astype(np.int32)
        return csr_array((np.ones(live.sum()), (ends[live], ends[::-1][live])), shape=(self.shape.size,) * 2)

    def parts(self, health: Health) -> Ints:
        """A number for each device, the same for switches that can reach each other in both directions."""
        labels = connected_components(self.trunks(health), connection="strong")[1]
        return np.asarray(np.unique(labels, return_index=True)[1][labels], np.int64)  # the lowest address
