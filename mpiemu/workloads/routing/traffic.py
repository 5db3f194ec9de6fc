"""Traffic: who sends to whom, as functions of (seed, processor, index) that any rank can evaluate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mpiemu.engine.arrays import places_in_groups
from mpiemu.engine.block import Block
from mpiemu.engine.rows import Rows
from mpiemu.network.fault_batch import FaultBatch
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.hashing import Purpose, streams
from mpiemu.network.topology import Ints, Topology, chunks
from mpiemu.workloads.trials import Trial, Trials

MAX_PACKETS = (1 << 31) - 1  # from one processor
MAX_RATE = 1000  # flits a round, likewise
LAST_START = 2_000_000_000  # which leaves rounds to arrive in, below the 2^31 that are counted


class Packets(NamedTuple):
    """Ordered by replica, source and index."""

    replica: Ints
    source: Ints
    dest: Ints
    index: Ints  # type: ignore[assignment]

    @classmethod
    def of(cls, rows: Rows) -> "Packets":
        return cls(*map(rows.ints, cls._fields))

    @classmethod
    def numbered(cls, replica: Ints, source: Ints, dest: Ints) -> "Packets":
        is_first = np.ones(len(replica), bool)
        is_first[1:] = (replica[1:] != replica[:-1]) | (source[1:] != source[:-1])
        return cls(replica, source, dest, places_in_groups(is_first))

    @classmethod
    def joined(cls, parts: Sequence["Packets"]) -> "Packets":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Any) -> "Packets":
        return Packets(*(column[chosen] for column in self))


@dataclass(frozen=True)
class Traffic(ABC):
    each: int = 1  # packets from a processor, or for all-pairs and files between a pair
    is_from_everyone = True

    def expected(self, shape: Topology) -> int:
        """The most packets that a trial can have."""
        return self.each * len(shape.endpoints)

    @abstractmethod
    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        """The replica, source and destination of the packets that start in a block, by replica and source."""

    def packets(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> Packets:
        return Packets.numbered(*self.pairs(trials, oracle, block))

    def born(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Packets, Ints]:
        """The packets, each with the round of its birth."""
        packets = self.packets(trials, oracle, block)
        return packets, np.broadcast_to(np.int64(0), len(packets.index))

    def _repeated(self, *columns: Ints) -> tuple[Ints, Ints, Ints]:
        replica, source, dest = (
            columns if self.each == 1 else (column.repeat(self.each) for column in columns)
        )
        return replica, source, dest


class Pair(Traffic):
    is_from_everyone = False

    def expected(self, shape: Topology) -> int:
        return self.each

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        batch = Trials.of(trials)
        replica = np.flatnonzero(batch.sources >= 0)
        replica = replica[block.holds(batch.sources[replica])]
        return self._repeated(replica, batch.sources[replica], batch.dests[replica])


class Pattern(Traffic):
    """Gives a destination to any packet of any source, so it can serve steady traffic too."""

    @abstractmethod
    def dests(
        self, trials: Sequence[Trial], oracle: FaultTable, replica: Ints, source: Ints, index: Ints
    ) -> Ints:
        """-1 for all packets of a source that has nobody to send to."""

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        replica, source = (np.repeat(column, self.each) for column in senders(oracle, block))
        dest = self.dests(trials, oracle, replica, source, np.arange(len(replica)) % self.each)
        return (
            (replica, source, dest)
            if dest.min(initial=0) >= 0
            else (replica[dest >= 0], source[dest >= 0], dest[dest >= 0])
        )

    def refusal(self, shape: Topology) -> str | None:
        """What a network lacks for this pattern."""
        return None


class AllPairs(Traffic):
    def expected(self, shape: Topology) -> int:
        return self.each * len(shape.endpoints) * (len(shape.endpoints) - 1)

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        replica, source = senders(oracle, block)
        everyone = np.arange(len(oracle.shape.endpoints))
        healthy = oracle.is_healthy(*np.broadcast_arrays(np.arange(len(trials))[:, None], everyone.copy()))
        is_pair = healthy[replica] & (everyone != source[:, None])
        counts, dest = healthy.sum(axis=1)[replica] - 1, np.broadcast_to(everyone, is_pair.shape)[is_pair]
        return self._repeated(replica.repeat(counts), source.repeat(counts), dest)


@dataclass(frozen=True)
class Listed(Traffic):
    """The pairs of a file. Those with a dead end are left out."""

    rows: Any = None  # source, destination and count, by source
    notes: tuple[str, ...] = ()  # on how the file was read
    is_from_everyone = False

    def expected(self, shape: Topology) -> int:
        return self.each * int(self.rows[:, 2].sum(dtype=np.int64))

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        rows = self.rows[block.holds(self.rows[:, 0])].astype(np.int64)
        replica = np.repeat(np.arange(len(trials)), len(rows))
        source, dest, count = np.tile(rows.T, len(trials))
        count *= oracle.is_healthy(replica, source) & oracle.is_healthy(replica, dest)
        return self._repeated(*(np.repeat(column, count) for column in (replica, source, dest)))


def senders(oracle: FaultTable, block: Block) -> tuple[Ints, Ints]:
    """Each replica with each healthy endpoint of the block, if it has anyone to send to."""
    replica, offset = np.divmod(np.arange(len(oracle.replicas) * len(block)), len(block))
    address = block.address(offset)
    healthy = oracle.is_healthy(replica, address) & (address < len(oracle.shape.endpoints))
    replica, source = replica[healthy], address[healthy]
    for lone in np.flatnonzero(np.bincount(replica) == 1):
        if sum(oracle.is_healthy(lone, everyone).sum() for everyone in chunks(oracle.shape.endpoints)) == 1:
            replica, source = replica[replica != lone], source[replica != lone]
    return replica, source


def repairs(faults: FaultBatch) -> Ints:
    """The rounds in which something comes back that was dead at the start."""
    sets = faults if faults.has_outages else ()
    return np.array(sorted({each.end for one in sets for each in one.outages if not each.start}), np.int64)


def traffic_keys(trials: Sequence[Trial]) -> Any:
    return streams(Trials.of(trials).seeds, Purpose.TRAFFIC)
