"""The lines of a rule's table: where a packet of the promise makes a processor leave its usual way."""

from typing import NamedTuple

import numpy as np

from mpiemu.tools.synthesize.budget import Budget
from mpiemu.tools.synthesize.fault_sets import View, ports_up
from mpiemu.tools.synthesize.question import Question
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
    usage = Usage(np.zeros(table.choices.shape, bool))
    for size in table.question.space.sizes:
        for batch in table.sets.of_size(size):
            budget.check()
            table.losses(batch, usage)
    keys = (Key(view, arrival - 1, header) for view, arrival, header in np.argwhere(usage.is_read).tolist())
    lines = [Line(table.sets.views[key.view], key.port, key.header, table[key]) for key in keys]
    return lines, usage.most_hops


def unusual(question: Question, dest: int, lines: list[Line]) -> list[Line]:
    views = [line.view for line in lines]
    at = np.array([view.at for view in views], np.int64)
    usual = usual_ports(question, dest, at, ports_up(views, question.shape.degree)).tolist()
    return sorted(
        line
        for line, ports in zip(lines, usual, strict=True)
        if line.choice != Choice(ports[line.port + 1], line.header)
    )
