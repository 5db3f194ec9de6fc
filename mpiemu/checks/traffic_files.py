"""Reading traffic from a file: a source, a destination and perhaps a count on each line."""

import re
from functools import partial

import numpy as np

from mpiemu.checks.traffic import Listed
from mpiemu.errors import InputError
from mpiemu.network.tables import is_prose, read_rows
from mpiemu.network.text_files import FilePath, split_items, unquote
from mpiemu.network.topology import Topology


def load_pairs(path: FilePath, each: int, shape: Topology) -> Listed:
    rows = np.array(
        [*read_rows(path, partial(_parse_row, shape), partial(_is_heading, shape))], np.int64
    ).reshape(-1, 3)
    if not len(rows):
        raise InputError(f"{path} lists no packets. Write a source and a destination on each line.")
    return Listed(each, rows[np.argsort(rows[:, 0], kind="stable")])


def _parse_row(shape: Topology, line: str) -> tuple[int, int, int]:
    cells = [cell for cell in map(unquote, split_items(line)) if cell]
    count = re.fullmatch(r"([0-9]{1,9})([.,]0+)?", cells[2] if len(cells) == 3 else "1")
    if len(cells) not in (2, 3) or count is None:
        raise InputError(
            f"Cannot read {line.strip()[:60]!r}. Write a source, a destination and, if not 1, a whole count."
        )
    return shape.address(cells[0]), shape.address(cells[1]), int(count[1])


def _is_heading(shape: Topology, line: str) -> bool:
    if re.match(
        r"\W*(to|dest|dst|target|receiver|count|packets)\w*\W+\w*(from|source|src|sender|dest)",
        line,
        re.IGNORECASE,
    ):
        raise InputError(
            f"The columns {line.strip()!r} are in another order. Put source, destination, then count."
        )
    return is_prose(line, shape)
