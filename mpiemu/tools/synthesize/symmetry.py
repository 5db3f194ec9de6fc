"""The symmetries of a question, found from the wiring itself and never from a family's name.

Processors and ports are the vertices of one coloured graph. Its automorphisms are found in the usual way:
single out a vertex, refine the colours by those of the neighbours, and go on until all differ.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.hashing import draw
from mpiemu.network.topology import Ints
from mpiemu.tools.synthesize.budget import Budget
from mpiemu.tools.synthesize.fault_sets import View
from mpiemu.tools.synthesize.question import ANY_SOURCE, Question, Task

Colours = NDArray[np.uint64]  # by vertex: the processors, and then the ports

_MOST_DEAD_ENDS = 200  # in one search. To miss a symmetry only costs time.


class Symmetry(NamedTuple):
    address: list[int]  # the image of each
    port: list[list[int]]  # by address and port, the image's number at the image of the address

    def of_view(self, view: View) -> View:
        up = sorted(self.port[view.at][port] for port in view.up)
        dead = sorted(self.address[address] for address in view.dead)
        return View(self.address[view.at], tuple(up), tuple(dead))


class Symmetries:
    def __init__(self, question: Question, budget: Budget) -> None:
        shape, network, listed = question.shape, question.network, question.space.listed
        self._question, self._budget = question, budget
        self._owner, self._port = np.nonzero(network.neighbor >= 0)
        vertex = np.full(network.neighbor.shape, -1)
        vertex[self._owner, self._port] = shape.size + np.arange(len(self._owner))
        self._far_end = vertex[network.neighbor, network.arrival_port][self._owner, self._port]
        self._numbers = [-1] * shape.size + self._port.tolist()
        roles = [
            (a in shape.endpoints, a in shape.fallible, is_barrier, a in listed.nodes, a == question.dest)
            for a, is_barrier in enumerate(network.is_barrier.tolist())
        ]
        arcs = zip(self._owner.tolist(), self._port.tolist(), strict=True)
        kinds = [*roles, *((arc in listed.arcs,) for arc in arcs)]
        numbers = {kind: number for number, kind in enumerate(sorted(set(kinds)))}
        self._kinds = np.array([numbers[kind] for kind in kinds], np.uint64)
        self._automorphisms: list[Ints] = []
        self._steps: dict[Task, tuple[Task, Ints] | None] = {}  # from which task, and by which of those

    def classes(self) -> dict[Task, list[Task]]:
        """The tasks that are alike, by the first of each class."""
        classes: dict[Task, list[Task]] = {}
        firsts: dict[int, list[Task]] = {}  # by the sum of their colours
        for task in self._question.tasks():
            if task in self._steps:
                continue
            colours = self._with_ends(task)
            alike = firsts.setdefault(int(colours.sum()), [])
            images = (self._automorphism(self._with_ends(first), colours) for first in alike)
            if (image := next((image for image in images if image is not None), None)) is not None:
                self._automorphisms.append(image)
                for members in classes.values():
                    self._extend(members)
            if task not in self._steps:
                alike.append(task)
                classes[task], self._steps[task] = [task], None
                self._extend(classes[task])
        return classes

    def onto(self, task: Task) -> Symmetry:
        """What maps the first of its class onto a task."""
        shape, image = self._question.shape, np.arange(len(self._kinds))
        while step := self._steps[task]:
            task, automorphism = step
            image = image[automorphism]
        port = np.full((shape.size, shape.degree), -1)
        port[self._owner, self._port] = self._port[image[shape.size :] - shape.size]
        return Symmetry(image[: shape.size].tolist(), port.tolist())

    def _extend(self, members: list[Task]) -> None:
        """Add all that the known automorphisms lead to, so that few have to be searched for."""
        for member in members:
            self._budget.check()
            for image in self._automorphisms:
                task = Task(*(end if end == ANY_SOURCE else int(image[end]) for end in member))
                if task not in self._steps:
                    self._steps[task] = member, image
                    members.append(task)

    def _with_ends(self, task: Task) -> Colours:
        colours = self._singling_out(self._kinds, task.dest)
        return colours if task.source == ANY_SOURCE else self._singling_out(colours, task.source)

    def _singling_out(self, colours: Colours, vertex: int) -> Colours:
        """Colours are hashes, so that those of two searches can be compared."""
        self._budget.check()
        size, count = self._question.shape.size, 0
        colours = draw(colours, (np.arange(len(colours)) == vertex).astype(np.uint64))
        while (finer := len(np.unique(colours))) > count:
            count = finer
            around = np.zeros_like(colours)
            np.add.at(around, self._owner, colours[size:])
            around[size:] = colours[self._owner] + np.uint64(3) * colours[self._far_end]
            colours = draw(colours, around)
        return np.asarray(colours)

    def _automorphism(self, these: Colours, those: Colours) -> Ints | None:
        """One that turns these colours into those, as the image of every vertex."""
        dead_ends = 0
        stack = [iter([(these, those)])]
        while stack and dead_ends < _MOST_DEAD_ENDS:
            if (pair := next(stack[-1], None)) is None:
                stack.pop()
                continue
            these, those = pair
            if not np.array_equal(np.sort(these), np.sort(those)):
                dead_ends += 1
                continue
            # Vertices of one colour are paired in their order, which is often right already.
            image = np.empty(len(these), np.int64)
            image[these.argsort(kind="stable")] = those.argsort(kind="stable")
            if self._is_automorphism(image):
                return image
            _, cell, counts = np.unique(these, return_inverse=True, return_counts=True)
            is_open = counts[cell] > 1
            if is_open.any():
                # Ports come last. To start with them keeps their numbers where that can be done.
                stack.append(self._branches(these, those, int(np.flatnonzero(is_open)[-1])))
        return None

    def _branches(self, these: Colours, those: Colours, vertex: int) -> Iterator[tuple[Colours, Colours]]:
        singled_out, numbers = self._singling_out(these, vertex), self._numbers
        images = np.flatnonzero(those == these[vertex]).tolist()
        for image in sorted(images, key=lambda image: numbers[image] != numbers[vertex]):
            yield singled_out, self._singling_out(those, image)

    def _is_automorphism(self, image: Ints) -> bool:
        """Checked in full, as hashes can collide."""
        size, distance = self._question.shape.size, self._question.network.distance
        addresses, ports = image[:size], image[size:] - size
        return (
            np.array_equal(self._kinds[image], self._kinds)
            and np.array_equal(self._owner[ports], addresses[self._owner])
            and np.array_equal(self._far_end[ports], image[self._far_end])
            and np.array_equal(distance[np.ix_(addresses, addresses)], distance)
        )
