"""Trials, and the faults from which they are drawn."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import numpy as np

from mpiemu.network.fault_batch import FaultBatch
from mpiemu.network.fault_draw import Amount, draw_fault_batch, draw_faults
from mpiemu.network.faults import FaultSet, Outage
from mpiemu.network.hashing import WORD, Words, trial_seed, trial_seeds
from mpiemu.network.topology import Ints

EVERYONE = -1  # in place of a source or a destination, where there is not just one


@dataclass(frozen=True)
class Trial:
    """One run of the protocol: its faults, its seed, and its source and destination if it has one of each."""

    number: int
    seed: int
    faults: FaultSet
    source: int = EVERYONE
    dest: int = EVERYONE

    def with_outages(self, outages: Collection[Outage]) -> "Trial":
        return replace(self, faults=self.faults.with_outages(outages)) if outages else self


@dataclass(frozen=True, eq=False)
class Trials(Sequence[Trial]):
    """A batch of trials as columns, with an item for each replica. A `Trial` is made only when it is read."""

    numbers: Ints
    seeds: Words
    faults: FaultBatch
    sources: Ints
    dests: Ints

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Trials":
        if isinstance(trials, Trials):
            return trials
        rows = np.array([(trial.number, trial.source, trial.dest) for trial in trials], np.int64)
        numbers, sources, dests = rows.reshape(-1, 3).T.copy()
        seeds = np.array([trial.seed & WORD for trial in trials], np.uint64)
        return cls(numbers, seeds, FaultBatch([trial.faults for trial in trials]), sources, dests)

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, replica: int) -> Trial: ...
    @overload
    def __getitem__(self, replica: slice) -> list[Trial]: ...
    def __getitem__(self, replica: int | slice) -> Trial | list[Trial]:
        if isinstance(replica, slice):
            return [self[each] for each in range(len(self))[replica]]
        number, seed = self.numbers.item(replica), self.seeds.item(replica)
        return Trial(number, seed, self.faults[replica], self.sources.item(replica), self.dests.item(replica))

    def __iter__(self) -> Iterator[Trial]:
        ends = self.sources.tolist(), self.dests.tolist()
        return map(Trial, self.numbers.tolist(), self.seeds.tolist(), self.faults, *ends)


@dataclass(frozen=True)
class FaultModel:
    """The listed faults, and the random ones that each trial adds to them."""

    listed: FaultSet
    node_faults: Amount = field(default_factory=Amount)
    link_faults: Amount = field(default_factory=Amount)
    fault_shape: str = "uniform"
    seed: int = 0

    def trial(self, number: int, source: int = EVERYONE, dest: int = EVERYONE) -> Trial:
        """Depends on the seed and the number alone. The faults spare the ends."""
        seed, spared = trial_seed(self.seed, number), tuple(end for end in (source, dest) if end != EVERYONE)
        faults = draw_faults(self.listed, self.node_faults, self.link_faults, seed, spared, self.fault_shape)
        return Trial(number, seed, faults, source, dest)

    def trials(self, numbers: range, sources: Ints | int = EVERYONE, dests: Ints | int = EVERYONE) -> Trials:
        """The same trials as `trial` gives, drawn side by side. An end is EVERYONE in all, or in none."""
        ends = np.empty((2, len(numbers)), np.int64)
        ends[0], ends[1] = sources, dests
        seeds, spared = self.seeds(numbers), ends[ends[:, 0] != EVERYONE].T
        faults = draw_fault_batch(
            self.listed, self.node_faults, self.link_faults, seeds, spared, self.fault_shape
        )
        return Trials(_as_column(numbers), seeds, faults, *ends)

    def seeds(self, numbers: range) -> Words:
        return trial_seeds(self.seed, _as_column(numbers))


def _as_column(numbers: range) -> Ints:
    return np.arange(numbers.start, numbers.stop, numbers.step)
