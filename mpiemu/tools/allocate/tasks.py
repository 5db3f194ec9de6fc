"""Queues of tasks: Chang and Bhuyan's random ones, and those of a file."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from mpiemu.formats.numerals import parse_whole
from mpiemu.formats.tables import Column, Table
from mpiemu.formats.text_files import FilePath
from mpiemu.network.hashing import Purpose, below, draw, stream

DISTRIBUTIONS = ("uniform", "normal")
TASKS_DRAWN = 100
_DURATIONS = range(5, 12)
_NORMAL_BOUNDS = list(accumulate((228, 440, 919, 1498, 3830, 1498, 919, 440, 228)))
MAX_DURATION = 10**15

_COLUMNS = (
    Column("dimension", r"((task|job|subcube|cube)[ _-]?)?(dimensions?|dims?)"),
    Column("duration", r"((task|job)[ _-]?)?(durations?|dur|(run[ _-]?)?time|ticks)([ _]ticks)?"),
)
_ADVICE = "Write a dimension and a duration on each line, such as 3,10, or name those columns in a header."


class Task(NamedTuple):
    dimension: int
    duration: int


def draw_tasks(distribution: str, n: int, seed: int) -> list[Task]:
    key, tasks = stream(seed, Purpose.TRAFFIC), []
    for number in range(TASKS_DRAWN):
        own = draw(key, number)
        dimension = below(draw(own, 0), n + 1)
        if distribution == "normal":
            # The nine weights are for an 8-cube. Each covers a ninth of any other cube's dimensions.
            ninth = bisect_right(_NORMAL_BOUNDS, below(draw(own, 1), _NORMAL_BOUNDS[-1]))
            dimension = (ninth * (n + 1) + dimension) // len(_NORMAL_BOUNDS)
        tasks.append(Task(dimension, _DURATIONS[below(draw(own, 2), len(_DURATIONS))]))
    return tasks


def read_tasks(path: FilePath, n: int, notes: list[str] | None = None) -> list[Task]:
    """What was passed over in the file is added to `notes`."""

    def parse(dimension: str, duration: str) -> Task:
        return Task(
            parse_whole(dimension, "dimension", 0, n), parse_whole(duration, "duration", 1, MAX_DURATION)
        )

    tasks = [*(sheet := Table(_COLUMNS, parse, _is_title, _ADVICE).open(path))]
    if notes is not None:
        notes += sheet.notes("the task file")
    return tasks


def _is_title(line: str) -> bool:
    """No cell starts with a number."""
    return not re.search(r"""(^|[,;|\t])[ "']*+[-+.]?\d|^\s*+\S++ +\d+\s*$""", line)
