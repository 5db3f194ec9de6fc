"""The lines of a rule's table: where a packet of the promise makes a processor leave its usual way."""

from typing import NamedTuple

import numpy as np

from mpiemu.network.topology import Flags, Ints
from mpiemu.tools.synthesize.budget import Budget
from mpiemu.tools.synthesize.fault_sets import FaultSets, View, ports_up
from mpiemu.tools.synthesize.question import ANY_SOURCE, Question, Task
from mpiemu.tools.synthesize.symmetry import Symmetry
from mpiemu.tools.synthesize.table import NO_PORT, Choice, Key, Table, Usage, usual_ports


class Line(NamedTuple):
    view: View
    port: int
    header: int
    choice: Choice

    def mapped(self, symmetry: Symmetry) -> "Line":
        ports = symmetry.port[self.view.at]
        port = NO_PORT if self.port == NO_PORT else ports[self.port]
        choice = Choice(ports[self.choice.port], self.choice.header)
        return Line(symmetry.of_view(self.view), port, self.header, choice)


def used_lines(table: Table, budget: Budget) -> tuple[list[Line], int]:
    """All that some packet reads, and the hops of the longest walk.

    The usual lines are among them, since a symmetry may break ties in another way.
    """
    usage = Usage.of(table)
    for size in table.question.space.sizes:
        for batch in table.sets.of_size(size):
            budget.check()
            table.losses(batch, usage)
    keys = (Key(view, arrival - 1, header) for view, arrival, header in np.argwhere(usage.is_read).tolist())
    lines = [Line(table.sets.views[key.view], key.port, key.header, table[key]) for key in keys]
    return lines, int(usage.hops.max())


def unusual(question: Question, dest: int, lines: list[Line]) -> list[Line]:
    views = [line.view for line in lines]
    at = np.array([view.at for view in views], np.int64)
    usual = usual_ports(question, dest, at, ports_up(views, question.shape.degree)).tolist()
    return sorted(
        line
        for line, ports in zip(lines, usual, strict=True)
        if line.choice != Choice(ports[line.port + 1], line.header)
    )


class UsualRule:
    """The rule without any line. It ignores the source, so one trial serves all tasks of a destination.

    It is asked only after a search has passed all fault sets, and so has numbered all views.
    """

    def __init__(self, sets: FaultSets, budget: Budget) -> None:
        self._sets, self._budget = sets, budget
        self._trials: dict[int, tuple[Flags, Ints]] = {}

    def longest_walk(self, task: Task) -> int | None:
        """None if it loses a packet of the task."""
        if task.dest not in self._trials:
            self._trials[task.dest] = self._try(task.dest)
        is_lost, hops = self._trials[task.dest]
        sources = slice(None) if task.source == ANY_SOURCE else [task.source]
        return None if is_lost[sources].any() else int(hops[sources].max())

    def _try(self, dest: int) -> tuple[Flags, Ints]:
        """By source, whether a packet is lost, and the longest walk."""
        question = self._sets.question
        table = Table(question, Task(dest), self._sets)
        usage, is_lost = Usage.of(table), np.zeros(question.shape.size, bool)
        losses_that_settle = len(question.endpoints) - 1 if question.sees_source else 1
        for size in reversed(question.space.sizes):  # the largest sets show a loss soonest
            for batch in self._sets.of_size(size):
                self._budget.check()
                is_lost |= table.losses(batch, usage).any(axis=0)
                if is_lost.sum() >= losses_that_settle:
                    return is_lost, usage.hops
                table.leave_out(is_lost)
        return is_lost, usage.hops
