"""Fault sets as arrays, a batch at a time, and what each processor sees of them."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.topology import Flags
from mpiemu.tools.synthesize.question import Question
from mpiemu.tools.verify.fault_space import Chosen

_PORTS_IN_A_BATCH = 1 << 17


class View(NamedTuple):
    """All that one processor sees of the faults."""

    at: int
    up: tuple[int, ...]  # its ports
    dead: tuple[int, ...]  # the processors within the radius


@dataclass(frozen=True, eq=False)
class Batch:
    chosen: Sequence[Chosen]
    is_healthy: Flags  # by fault set and address
    views: NDArray[np.int32]  # likewise, their numbers

    def only(self, kept: Container[Chosen]) -> "Batch":
        rows = [row for row, chosen in enumerate(self.chosen) if chosen in kept]
        return Batch([self.chosen[row] for row in rows], self.is_healthy[rows], self.views[rows])


class FaultSets:
    """Makes batches when they are first asked for, and numbers the views in them."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.views: list[View] = []
        self._numbers: dict[View, int] = {}
        self._is_up = np.zeros((0, question.shape.degree), bool)
        self._batches: dict[int, list[Batch]] = {size: [] for size in question.space.sizes}
        self._unmade = {size: question.space.every(size) for size in question.space.sizes}

    def of_size(self, size: int) -> Iterator[Batch]:
        shape, made = self.question.shape, self._batches[size]
        count = _PORTS_IN_A_BATCH // (shape.size * shape.degree)
        number = 0
        while True:  # several tasks may be at different places in the same list
            if number == len(made):
                if not (chosen := list(islice(self._unmade[size], count))):
                    return
                made.append(self.batch(chosen))
            yield made[number]
            number += 1

    def batch(self, chosen: Sequence[Chosen]) -> Batch:
        is_healthy, is_up = self._status(chosen)
        views = np.empty(is_healthy.shape, np.int32)
        for at, distances in enumerate(self.question.network.distance):
            near = np.flatnonzero((distances > 0) & (distances <= self.question.radius))
            is_dead = ~is_healthy[:, near]
            examples, kinds = _distinct_rows(np.hstack([is_up[:, at], is_dead]))
            numbers = []
            for row in examples:
                up, dead = np.flatnonzero(is_up[row, at]), near[is_dead[row]]
                numbers.append(self._number(View(at, tuple(up.tolist()), tuple(dead.tolist()))))
            views[:, at] = np.array(numbers)[kinds]
        return Batch(chosen, is_healthy, views)

    def _number(self, view: View) -> int:
        if view not in self._numbers:
            self._numbers[view] = len(self.views)
            self.views.append(view)
        return self._numbers[view]

    @property
    def is_up(self) -> Flags:
        """By view and port."""
        if new := self.views[len(self._is_up) :]:
            self._is_up = np.vstack([self._is_up, ports_up(new, self.question.shape.degree)])
        return self._is_up

    def _status(self, chosen: Sequence[Chosen]) -> tuple[Flags, Flags]:
        """For each fault set, which processors are healthy and which of their ports are up."""
        shape, network, listed = self.question.shape, self.question.network, self.question.space.listed
        is_healthy = np.ones((len(chosen), shape.size), bool)
        is_healthy[:, list(listed.nodes)] = False
        dead = [(row, address) for row, (nodes, _) in enumerate(chosen) for address in nodes]
        row, address = np.array(dead, np.int64).reshape(-1, 2).T
        is_healthy[row, address] = False

        is_up = is_healthy[:, network.neighbor] & (network.neighbor >= 0) & is_healthy[:, :, None]
        for arc in listed.arcs:
            is_up[:, *arc] = False
        cut = [(row, *arc) for row, (_, arcs) in enumerate(chosen) for arc in arcs]
        row, address, port = np.array(cut, np.int64).reshape(-1, 3).T
        is_up[row, address, port] = False
        if not shape.links_fail_one_way:
            is_up[row, network.neighbor[address, port], network.arrival_port[address, port]] = False
        return is_healthy, is_up


def ports_up(views: Sequence[View], degree: int) -> Flags:
    is_up = np.zeros((len(views), degree), bool)
    rows = [row for row, view in enumerate(views) for _ in view.up]
    is_up[rows, [port for view in views for port in view.up]] = True
    return is_up


def _distinct_rows(flags: Flags) -> tuple[list[int], NDArray[np.intp]]:
    """A row of each kind, and the kind of each row."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    rows = packed.view(f"S{packed.shape[1]}").ravel()
    _, examples, kinds = np.unique(rows, return_index=True, return_inverse=True)
    return examples.tolist(), kinds
