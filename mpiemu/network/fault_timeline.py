"""The fault oracle of a run under way: it moves on from round to round, at the cost of what changes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import NO_PORT, FaultSet, PortStatus
from mpiemu.network.topology import Flags, Ints


class FaultTimeline(FaultTable):
    """Answers as a `FaultTable` of each `FaultSet.at(round_)` would, for the last round moved to."""

    def __init__(self, replicas: Sequence[FaultSet]) -> None:
        super().__init__(replicas)  # of the faults that last
        shape, nodes, arcs = self.shape, [], []
        for replica, faults in enumerate(replicas):
            for address, port, start, end in faults.outages:
                key = replica * shape.size + address
                if port == NO_PORT:
                    nodes.append((key, start, end))
                else:
                    arcs.append((key * shape.degree + port, start, end))
        self._node_outages, self._arc_outages = _Downtimes(nodes), _Downtimes(arcs)
        self.replicas: Any = [
            _Replica(faults, self._node_outages, i * shape.size) for i, faults in enumerate(replicas)
        ]
        self.move_to(0)

    def move_to(self, round_: int) -> None:
        """It never goes back."""
        self._node_outages.move_to(round_)
        self._arc_outages.move_to(round_)

    def is_healthy(self, replica: Any, address: Ints) -> Flags:
        return super().is_healthy(replica, address) & ~self._is_out(replica, address)

    def arc_is_dead(self, replica: Any, address: Ints, port: Ints) -> Flags:
        return super().arc_is_dead(replica, address, port) | self._arc_is_out(replica, address, port)

    def port_status(self, replica: Any, address: Ints) -> NDArray[np.uint8]:
        status = super().port_status(replica, address)
        by_port, port = status.T, np.arange(self.shape.degree)[:, None]
        if self._arc_outages:
            is_cut = self._arc_is_out(replica, address, port)
            by_port[is_cut & (by_port == PortStatus.UP.value)] = PortStatus.LINK_DEAD.value
        if self._node_outages:
            is_dead = self._is_out(replica, self.shape.neighbor(address, port))
            by_port[is_dead & (by_port != PortStatus.ABSENT.value)] = PortStatus.NEIGHBOR_DEAD.value
        return status

    def _is_out(self, replica: Any, address: Ints) -> Flags:
        return self._node_outages.are_down(replica * self.shape.size + address)

    def _arc_is_out(self, replica: Any, address: Ints, port: Ints) -> Flags:
        return self._arc_outages.are_down((replica * self.shape.size + address) * self.shape.degree + port)


class _Downtimes:
    """Numbered things, each with spans of rounds in which it is down. The spans may overlap."""

    def __init__(self, spans: list[tuple[int, int, int]]) -> None:
        keys = sorted({key for key, _, _ in spans})
        self._keys, self._places = np.array(keys, np.int64), {key: place for place, key in enumerate(keys)}
        self._open_spans = np.zeros(len(keys), np.int64)
        steps = defaultdict(list)
        for key, start, end in spans:
            steps[start].append((self._places[key], 1))
            steps[end].append((self._places[key], -1))
        self._steps = sorted(steps.items(), reverse=True)

    def __len__(self) -> int:
        return len(self._places)

    def move_to(self, round_: int) -> None:
        while self._steps and self._steps[-1][0] <= round_:
            for place, step in self._steps.pop()[1]:
                self._open_spans[place] += step

    def is_down(self, key: int) -> bool:
        return key in self._places and bool(self._open_spans[self._places[key]])

    def are_down(self, keys: Ints) -> Flags:
        if not self:
            return np.zeros(keys.shape, bool)
        places = self._keys.searchsorted(keys)
        is_known: Flags = self._keys.take(places, mode="clip") == keys
        return is_known & (self._open_spans.take(places, mode="clip") > 0)


class _Replica(NamedTuple):
    """For single questions, which numpy would be slow to answer."""

    faults: FaultSet
    nodes: _Downtimes
    first_key: int

    def is_healthy(self, address: int) -> bool:
        return self.faults.is_healthy(address) and not self.nodes.is_down(self.first_key + address)
