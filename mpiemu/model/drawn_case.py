"""The cases of a batch of trials, at next to no cost each."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, repeat
from typing import Any

import numpy as np

from mpiemu.model.case import Case
from mpiemu.network.fault_batch import DrawnFaults, FaultBatch
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import FaultSet

_SAMPLE = 32  # processors that are looked at for percentage faults


def each_case(
    batch: FaultBatch, timing: str, seeds: Iterable[int], is_all_port: bool, has_one_round_hops: bool
) -> Iterator[Case]:
    """Made as they are read."""
    if not isinstance(batch, DrawnFaults) or batch.has_outages or batch.may_have_dead_arcs:
        for faults, seed in zip(batch, seeds, strict=True):
            yield Case(faults, timing, seed, is_all_port, has_one_round_hops)
        return
    shared = vars(Case(batch.common, timing, 0, is_all_port, has_one_round_hops)) | {"_batch": batch}
    del shared["faults"], shared["_all_faults"]
    for replica, (seed, (least, dead)) in enumerate(zip(seeds, _count_and_list(batch), strict=True)):
        case = object.__new__(_DrawnCase)
        case.__dict__ = own = shared.copy()
        own["seed"], own["_replica"], own["_least_dead"], own["_dead"] = seed, replica, least, dead
        yield case


def _count_and_list(batch: DrawnFaults) -> Iterable[tuple[int, tuple[int, ...] | None]]:
    """For each trial, at least how many processors are dead, and all of them in order if they are stored."""
    if batch.common.node_rate:
        sample = np.array(batch.shape.fallible[:_SAMPLE])[:, None].repeat(len(batch), axis=1)
        is_dead = ~FaultTable(batch).is_healthy(np.arange(len(batch)), sample)
        return zip(is_dead.sum(axis=0).tolist(), repeat(None))
    dead = np.sort(batch.node_keys().reshape(len(batch), -1) % batch.shape.size)
    rows = zip(*dead.T.tolist(), strict=True) if dead.size else repeat((), len(batch))
    return zip(repeat(dead.shape[1]), rows)


class _DrawnCase(Case):
    """Only processors are dead in it, and for good. Most hooks ask no more than which, or how many.

    The batch knows that for all trials at once, so the fault set is made only for other questions.
    """

    _batch: DrawnFaults
    _replica: int
    _least_dead: int
    _dead: tuple[int, ...] | None

    @cached_property
    def faults(self) -> FaultSet:  # type: ignore[override]
        return self._batch.make(self._replica)

    @property
    def _all_faults(self) -> FaultSet:  # type: ignore[override]
        return self.faults

    @property
    def has_dead_links(self) -> bool:
        return False

    def dead_nodes(self) -> Iterator[int]:
        return super().dead_nodes() if self._dead is None else iter(self._dead)

    def has_at_most(self, faults: int) -> bool:
        if next(islice(range(self._least_dead), faults, None), None) is not None:
            return False
        return super().has_at_most(faults) if self._dead is None else self.has_plain_faults

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in advice, is of this case alone."""
        return Case, (self.faults, self.timing, self.seed, self.is_all_port, self.has_one_round_hops)


_DrawnCase.__name__ = Case.__name__  # for Python's messages about a hook's mistakes
