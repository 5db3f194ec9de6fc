"""What a rank knows of its own processors: a slot for each, with the status of its ports."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mpiemu.engine.arrays import grown
from mpiemu.engine.block import Block
from mpiemu.engine.slot_index import SlotIndex
from mpiemu.network.fault_batch import FaultBatch
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet
from mpiemu.network.topology import CHUNK, Ints, chunks


class Processors:
    """Dense: every processor of the block has its slot from the start. Sparse: only once it is met."""

    def __init__(self, block: Block, faults: Sequence[FaultSet], dense: bool) -> None:
        self.block, self.dense, self.replicas = block, dense, len(faults)
        # What is dead now, and what has been noticed to be.
        self.faults = self.noticed = FaultTable(FaultBatch.of(faults).at(0))
        self.conditions = faults[0].conditions
        self.shape = self.faults.shape
        self.index = SlotIndex()
        self.keys = np.zeros(0, np.int64) if dense else self.index.keys  # by slot, if sparse
        self.capacity = self.replicas * len(block) if dense else len(self.keys)
        self.status = np.zeros((self.capacity, self.shape.degree), np.uint8)
        if dense:
            self._fill_status()

    def key(self, replica: Any, address: Any) -> Any:
        """A number that orders processors by replica, then address. In a dense run it is the slot."""
        return replica * len(self.block) + self.block.offset(address)

    def keys_of(self, slots: Ints) -> Ints:
        return slots if self.dense else self.keys[slots]

    def locate(self, keys: Ints) -> tuple[Ints, Ints]:
        """The replicas and addresses of keys."""
        replica, offset = np.divmod(keys, len(self.block))
        return replica, self.block.address(offset)

    def slots_of(self, keys: Ints) -> Ints:
        if self.dense:
            return keys
        known, slots = len(self.index), self.index.enter(keys)
        if len(self.index) > known:
            self.keys, new = self.index.keys, slice(known, len(self.index))
            self.capacity, self.status = len(self.keys), grown(self.status, len(self.keys))
            self.status[new] = self.noticed.port_status(*self.locate(self.keys[new]))
        return slots

    def looks_healthy(self, replica: int, address: int) -> bool:
        return self.noticed.replicas[replica].is_healthy(address)

    def healthy_keys(self) -> Ints:
        return np.concatenate([*self.healthy_stretches()])

    def healthy_stretches(self) -> Iterator[Ints]:
        """The same a part at a time, which takes no memory to speak of."""
        everyone = self.replicas * len(self.block)
        for start in range(0, everyone, CHUNK):
            keys = np.arange(start, min(start + CHUNK, everyone))
            yield keys[self.faults.is_healthy(*self.locate(keys))]

    def _fill_status(self) -> None:
        touched = self.faults.touched()
        if touched is None:
            batches = list(chunks(range(self.capacity)))
        else:  # the other rows stay zero, and so take no memory
            replica, address = touched
            batches = [self.key(replica, address)[self.block.holds(address)]]
        for keys in batches:
            self.status[keys] = self.faults.port_status(*self.locate(keys))
