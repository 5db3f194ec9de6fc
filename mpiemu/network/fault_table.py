"""The fault oracle for whole arrays of questions, over several replicas at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.fault_batch import FaultBatch
from mpiemu.network.faults import FaultSet, PortStatus, falls
from mpiemu.network.topology import Flags, Ints

_MANY, _LARGEST_SIEVE = 256, 1 << 24


class FaultTable:
    """Answers as `FaultSet` does. `replica` is an index into the fault sets: one, or one per question."""

    def __init__(self, replicas: Sequence[FaultSet]) -> None:
        self.replicas = batch = FaultBatch.of(replicas)
        self.shape = batch.shape
        self._nodes, self._arcs = _Keys(batch.node_keys()), _Keys(batch.arc_keys())
        self._node_hash, self._link_hash = batch.node_hashes(), batch.link_hashes()
        self.may_have_dead_arcs = bool(len(self._arcs)) or self._link_hash is not None  # for the whole run
        if self._node_hash is not None:
            self._spared = batch.spared()

    def is_healthy(self, replica: Any, address: Ints) -> Flags:
        if self._node_hash is None:
            return ~self._is_stored(replica, address) if len(self._nodes) else np.ones(address.shape, bool)
        (key, limit), (one, other) = self._node_hash, self._spared
        dead: Flags = falls(key[replica], address.view("u8"), limit[replica])
        dead &= (address != one[replica]) & (address != other[replica])
        if first := self.shape.fallible.start:
            dead &= address >= first
        if len(self._nodes):
            dead |= self._is_stored(replica, address)
        return ~dead

    def _is_stored(self, replica: Any, address: Ints) -> Flags:
        return self._nodes.hold(replica * self.shape.size + address)

    def arc_is_dead(self, replica: Any, address: Ints, port: Ints) -> Flags:
        dead = self._arcs.hold((replica * self.shape.size + address) * self.shape.degree + port)
        if self._link_hash is not None:
            key, limit = self._link_hash
            fallen = falls(key[replica], self.shape.fault_id(address, port).view("u8"), limit[replica])
            dead |= fallen & self.shape.link_can_fail(address, port) if self.shape.switches else fallen
        return dead

    def port_status(self, replica: Any, address: Ints) -> NDArray[np.uint8]:
        """A row of PortStatus for each address."""
        # Worked out with a row for each port, as numpy is slow on many short rows.
        shape, port = self.shape, np.arange(self.shape.degree)[:, None]
        status = np.zeros((shape.degree, len(address)), np.uint8)
        if self.may_have_dead_arcs:
            status[self.arc_is_dead(replica, address, port)] = PortStatus.LINK_DEAD
        if len(self._nodes) or self._node_hash is not None:
            is_dead = ~self.is_healthy(replica, shape.neighbor(address, port))
            np.copyto(status, PortStatus.NEIGHBOR_DEAD.value, where=is_dead)
        if not shape.regular:
            np.copyto(status, PortStatus.ABSENT.value, where=~shape.has_port(address, port))
        return np.ascontiguousarray(status.T)

    def touched(self) -> tuple[Ints, Ints] | None:
        """The replicas and processors with a port that may not be up; None if only a scan can tell."""
        shape = self.shape
        if self._node_hash is not None or self._link_hash is not None or not shape.regular:
            return None
        replica, dead = np.divmod(self._nodes.ordered[:, None], shape.size)
        beside = replica * shape.size + shape.neighbor(dead, np.arange(shape.degree))
        return np.divmod(distinct(np.append(beside, self._arcs.ordered // shape.degree)), shape.size)


def distinct(numbers: Ints) -> Ints:
    """Sorted. None may be negative."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=-1) > 0]  # np.unique is several times slower


class _Keys:
    """A set of numbers, of which whole arrays can be asked."""

    def __init__(self, keys: Ints) -> None:
        self.ordered = np.sort(keys)

    def __len__(self) -> int:
        return len(self.ordered)

    def hold(self, values: Ints) -> Flags:
        if not len(self):
            return np.zeros(values.shape, bool)
        if values.size < _MANY:
            return self._search(values)
        found = self._sieve.take(values & len(self._sieve) - 1)
        likely = np.flatnonzero(found)
        found.put(likely, self._search(values.take(likely)))
        return found

    def _search(self, values: Ints) -> Flags:
        found: Flags = self.ordered.take(self.ordered.searchsorted(values), mode="clip") == values
        return found

    @cached_property
    def _sieve(self) -> Flags:
        """By their low bits. It rules out most other numbers, several times as fast as a search."""
        sieve = np.zeros(min(32 << len(self).bit_length(), _LARGEST_SIEVE), bool)
        sieve[self.ordered & len(sieve) - 1] = True
        return sieve
