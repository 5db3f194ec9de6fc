"""The fault sets of many trials: one by one for hooks, and as columns for `FaultTable`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import numpy as np

from mpiemu.network.faults import FaultSet
from mpiemu.network.hashing import Purpose, Words, streams, threshold
from mpiemu.network.schedule import Schedule
from mpiemu.network.topology import Ints, Topology

NOBODY = -1  # in a column of spared processors


class FaultBatch(Sequence[FaultSet]):
    """A fault set for each replica. Its columns are about the faults that last for the whole run."""

    def __init__(self, sets: Sequence[FaultSet]) -> None:
        self._sets = sets

    @staticmethod
    def of(sets: Sequence[FaultSet]) -> "FaultBatch":
        return sets if isinstance(sets, FaultBatch) else FaultBatch(sets)

    def __len__(self) -> int:
        return len(self._sets)

    @overload
    def __getitem__(self, replica: int) -> FaultSet: ...
    @overload
    def __getitem__(self, replica: slice) -> list[FaultSet]: ...
    def __getitem__(self, replica: int | slice) -> FaultSet | list[FaultSet]:
        chosen = range(len(self))[replica]
        return [*map(self._one, chosen)] if isinstance(chosen, range) else self._one(chosen)

    def __iter__(self) -> Iterator[FaultSet]:
        return iter(self._sets)

    def _one(self, replica: int) -> FaultSet:
        return self._sets[replica]

    @property
    def shape(self) -> Topology:
        return self._sets[0].shape

    @property
    def has_outages(self) -> bool:
        return any(faults.outages for faults in self)

    def schedules(self) -> dict[int, Schedule]:
        """Of the replicas that have one."""
        return {i: faults.conditions.schedule for i, faults in enumerate(self) if faults.conditions.schedule}

    def at(self, round_: int) -> "FaultBatch":
        return self._settled(lambda faults: faults.at(round_))

    def at_any_time(self) -> "FaultBatch":
        return self._settled(FaultSet.at_any_time)

    def throughout(self, until: int) -> "FaultBatch":
        return self._settled(lambda faults: faults.throughout(until))

    def seen_from(self, block: Collection[int]) -> "FaultBatch":
        return self if len(block) == self.shape.size else FaultBatch([each.seen_from(block) for each in self])

    def _settled(self, settle: Callable[[FaultSet], FaultSet]) -> "FaultBatch":
        """With each outage made a lasting fault, or none."""
        return FaultBatch([*map(settle, self)]) if self.has_outages else self

    def node_keys(self) -> Ints:
        """replica * size + address, of each dead processor that is stored."""
        size = self.shape.size
        return np.array([i * size + node for i, faults in enumerate(self) for node in faults.nodes], np.int64)

    def arc_keys(self) -> Ints:
        """Likewise (replica * size + address) * degree + port."""
        size, degree = self.shape.size, self.shape.degree
        keys = [(i * size + at) * degree + port for i, faults in enumerate(self) for at, port in faults.arcs]
        return np.array(keys, np.int64)

    def node_hashes(self) -> Words | None:
        """`FaultSet.node_hash` as two rows, if there are percentage faults."""
        if not any(faults.node_rate for faults in self):
            return None
        return np.array([faults.node_hash for faults in self], np.uint64).T

    def link_hashes(self) -> Words | None:
        if not any(faults.link_rate for faults in self):
            return None
        return np.array([faults.link_hash for faults in self], np.uint64).T

    def spared(self) -> Ints:
        """`FaultSet.spared` as two rows."""
        return np.array([(*faults.spared, NOBODY, NOBODY)[:2] for faults in self]).T


@dataclass(frozen=True, eq=False)
class DrawnFaults(FaultBatch):
    """What all trials have in common, and a row for each with the faults that were drawn for it."""

    common: FaultSet  # the listed faults, and the rates
    seeds: Words
    ends: Ints  # none, one or two in each row, which are spared
    nodes: Ints
    arcs: Ints  # address * degree + port
    _read: dict[int, FaultSet] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.seeds)

    def __iter__(self) -> Iterator[FaultSet]:
        """They are not kept: the garbage collector would spend more on them than it takes to make them."""
        return map(self.make, range(len(self)))

    def _one(self, replica: int) -> FaultSet:
        if replica not in self._read:
            self._read[replica] = self.make(replica)
        return self._read[replica]

    def make(self, replica: int) -> FaultSet:
        common, arcs = self.common, self.common.arcs
        # By way of a set, as in `draw_faults`, so that a hook meets them in the same order.
        nodes = common.nodes.union(iter(set(self.nodes[replica].tolist())))
        if self.arcs.size:
            arcs = arcs.union(divmod(arc, self.shape.degree) for arc in self.arcs[replica].tolist())
        seed, spared = self.seeds.item(replica), tuple(self.ends[replica].tolist())
        rates, noise = (common.node_rate, common.link_rate), (common.conditions, common.impairments)
        return FaultSet(common.shape, nodes, arcs, common.outages, *rates, seed, spared, *noise)

    @property
    def shape(self) -> Topology:
        return self.common.shape

    @property
    def has_outages(self) -> bool:
        return bool(self.common.outages)

    def schedules(self) -> dict[int, Schedule]:
        schedule = self.common.conditions.schedule
        return dict.fromkeys(range(len(self)), schedule) if schedule else {}

    @property
    def may_have_dead_arcs(self) -> bool:
        return self.common.may_have_dead_arcs or bool(self.arcs.size)

    def _settled(self, settle: Callable[[FaultSet], FaultSet]) -> FaultBatch:
        return replace(self, common=settle(self.common)) if self.has_outages else self

    def node_keys(self) -> Ints:
        return self._keys(FaultBatch([self.common]).node_keys(), self.nodes, self.shape.size)

    def arc_keys(self) -> Ints:
        return self._keys(
            FaultBatch([self.common]).arc_keys(), self.arcs, self.shape.size * self.shape.degree
        )

    def node_hashes(self) -> Words | None:
        return self._hashes(Purpose.NODE_FAULT, self.common.node_rate)

    def link_hashes(self) -> Words | None:
        return self._hashes(Purpose.LINK_FAULT, self.common.link_rate)

    def spared(self) -> Ints:
        return np.vstack([self.ends.T, np.full((2, len(self)), NOBODY)])[:2]

    def _keys(self, listed: Ints, drawn: Ints, stride: int) -> Ints:
        starts = np.arange(len(self))[:, None] * stride
        return np.hstack([starts + listed, starts + drawn]).ravel()

    def _hashes(self, purpose: Purpose, rate: float) -> Words | None:
        if not rate:
            return None
        return np.stack([streams(self.seeds, purpose), np.full(len(self), threshold(rate), np.uint64)])
