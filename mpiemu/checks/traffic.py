"""Workloads: who sends to whom, as functions of (seed, processor, index) that any rank can evaluate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mpiemu.engine.block import Block
from mpiemu.model import Case
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet
from mpiemu.network.hashing import Purpose, stream
from mpiemu.network.topology import Ints, Topology, chunks

MAX_PACKETS = (1 << 31) - 1  # from one processor


@dataclass(frozen=True)
class Trial:
    """One case to run: its faults, and its source and destination if it has just one of each."""

    number: int
    seed: int
    faults: FaultSet
    source: int = -1
    dest: int = -1

    def case(self, timing: str) -> Case:
        return Case(self.faults, timing, self.seed)


class Packets(NamedTuple):
    """Ordered by case, source and index."""

    case: Ints
    source: Ints
    dest: Ints
    index: Ints  # type: ignore[assignment]


@dataclass(frozen=True)
class Traffic(ABC):
    each: int = 1  # packets from a processor, or for all-pairs and files between a pair
    is_from_everyone = True

    def expected(self, shape: Topology) -> int:
        """The most packets that a trial can have."""
        return self.each * len(shape.endpoints)

    @abstractmethod
    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        """The case, source and destination of the packets that start in a block, by case and source."""

    def packets(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> Packets:
        case, source, dest = self.pairs(trials, oracle, block)
        starts = np.ones(len(case), bool)
        starts[1:] = (case[1:] != case[:-1]) | (source[1:] != source[:-1])
        serial = np.arange(len(case))
        return Packets(case, source, dest, serial - np.maximum.accumulate(serial * starts))

    def _repeated(self, *columns: Ints) -> tuple[Ints, Ints, Ints]:
        case, source, dest = (np.repeat(column, self.each) for column in columns)
        return case, source, dest


class Pair(Traffic):
    is_from_everyone = False

    def expected(self, shape: Topology) -> int:
        return self.each

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        here = [
            (case, trial.source, trial.dest)
            for case, trial in enumerate(trials)
            if trial.source >= 0 and trial.source in block
        ]
        return self._repeated(*np.array(here, np.int64).reshape(-1, 3).T)


class Pattern(Traffic):
    """Gives a destination to any packet of any source, so it can serve steady traffic too."""

    @abstractmethod
    def dests(
        self, trials: Sequence[Trial], oracle: FaultTable, case: Ints, source: Ints, index: Ints
    ) -> Ints:
        """-1 for all packets of a source that has nobody to send to."""

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        case, source = (np.repeat(column, self.each) for column in senders(oracle, block))
        dest = self.dests(trials, oracle, case, source, np.arange(len(case)) % self.each)
        return (
            (case, source, dest)
            if dest.min(initial=0) >= 0
            else (case[dest >= 0], source[dest >= 0], dest[dest >= 0])
        )

    def refusal(self, shape: Topology) -> str | None:
        """What a network lacks for this pattern."""
        return None


class AllPairs(Traffic):
    def expected(self, shape: Topology) -> int:
        return self.each * len(shape.endpoints) * (len(shape.endpoints) - 1)

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        case, source = senders(oracle, block)
        everyone = np.arange(len(oracle.shape.endpoints))
        healthy = oracle.is_healthy(*np.broadcast_arrays(np.arange(len(trials))[:, None], everyone.copy()))
        row, dest = np.nonzero(healthy[case] & (everyone != source[:, None]))
        return self._repeated(case[row], source[row], dest)


@dataclass(frozen=True)
class Listed(Traffic):
    """The pairs of a file. Those with a dead end are left out."""

    rows: Any = None  # source, destination and count, by source
    is_from_everyone = False

    def expected(self, shape: Topology) -> int:
        return self.each * int(self.rows[:, 2].sum())

    def pairs(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Ints, Ints, Ints]:
        rows = self.rows[block.holds(self.rows[:, 0])]
        case = np.repeat(np.arange(len(trials)), len(rows))
        source, dest, count = np.tile(rows.T, len(trials))
        count *= oracle.is_healthy(case, source) & oracle.is_healthy(case, dest)
        return self._repeated(*(np.repeat(column, count) for column in (case, source, dest)))


def senders(oracle: FaultTable, block: Block) -> tuple[Ints, Ints]:
    """Each case with each healthy endpoint of the block, if it has anyone to send to."""
    case, offset = np.divmod(np.arange(len(oracle.cases) * len(block)), len(block))
    address = block.address(offset)
    healthy = oracle.is_healthy(case, address) & (address < len(oracle.shape.endpoints))
    case, source = case[healthy], address[healthy]
    for lone in np.flatnonzero(np.bincount(case) == 1):
        if sum(oracle.is_healthy(lone, everyone).sum() for everyone in chunks(oracle.shape.endpoints)) == 1:
            case, source = case[case != lone], source[case != lone]
    return case, source


def traffic_keys(trials: Sequence[Trial]) -> Any:
    return np.array([stream(trial.seed, Purpose.TRAFFIC) for trial in trials], np.uint64)
