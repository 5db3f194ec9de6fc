"""The processors' final states as a table: cut to fit a screen, or whole for a CSV file."""

import json
from collections.abc import Iterator, Mapping
from itertools import accumulate, islice
from typing import Any

from mpiemu.report.result import Renderable, counted, stacked, styled, table

States = Mapping[str, Mapping[str, Any]]  # by address, then by field

_MOST_ROWS, _WIDEST_CELL, _WIDEST_TABLE = 64, 40, 100
_ROWS_OF_MANY = 16


def state_table(states: States) -> Renderable:
    if not states:
        return styled("\nNo processor is healthy at the end, so there are no states.")
    shown = dict(islice(states.items(), _ROWS_OF_MANY if len(states) > _MOST_ROWS else None))
    rows = [
        {"Processor": address} | {name: _cell(value) for name, value in state.items()}
        for address, state in shown.items()
    ]
    widths = (2 + max(len(name), *(len(row[name]) for row in rows)) for name in rows[0])
    names = [*rows[0]][: max(2, sum(total <= _WIDEST_TABLE for total in accumulate(widths)))]
    rows, hidden = [{name: row[name] for name in names} for row in rows], [*rows[0]][len(names) :]
    lacks = []
    if len(states) > len(rows):
        lacks.append(counted(len(states) - len(rows), "more processor"))
    if hidden:
        lacks.append(f"the {'fields' if len(hidden) > 1 else 'field'} {', '.join(hidden)}")
    if any(cell.endswith("...") for row in rows for cell in row.values()):
        lacks.append("the ends of long values")
    rest = f"Not shown: {'; '.join(lacks)}. --json has it all, and --out DIR writes it to states.csv."
    return stacked(styled("\nFinal states", "bold"), table(rows), *[styled(rest, "dim")] * bool(lacks))


def state_rows(states: States) -> Iterator[list[Any]]:
    """A header, and a row for each processor. A list stands in its cell as JSON."""
    yield ["address", *next(iter(states.values()), ())]
    for address, state in states.items():
        yield [address, *(json.dumps(v) if isinstance(v, list | dict) else v for v in state.values())]


def _cell(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."
