"""From points and their results to tidy rows, and from rows to CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

Row = dict[str, Any]

# These tell of the machine and not of the experiment. Without them, equal experiments give equal tables.
_OF_THE_MACHINE = re.compile(r"(seconds|mpi|ranks|backend|notes)(\.|$)|resumed\.(kept|seconds)$")
COUNTS_BY_REASON = ("undelivered.", "lost.")
_LONGEST_LIST = 100


def flat_row(options: Row, result: Mapping[str, Any]) -> Row:
    """The options, then the JSON keys. Nested keys are joined by dots, and short lists by spaces."""
    keys = dict(result)
    for row in keys.get("rows", ()) if "combinations" in keys else ():  # tolerance has one
        keys |= {name: value for name, value in row.items() if not name.endswith("_faults")}
    if isinstance(keys.get("broken"), list):
        keys["broken"] = [broken["rule"] for broken in keys["broken"]]
    return options | {name: value for name, value in _flattened(keys, "") if name not in options}


def _flattened(keys: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in keys.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield prefix + name, value
        elif len(value) <= _LONGEST_LIST and not any(isinstance(item, dict | list) for item in value):
            yield prefix + name, " ".join(map(str, value)) or None


def tidy(rows: Sequence[Row], options: Sequence[str]) -> tuple[list[str], list[Row]]:
    """The columns that hold something, with related ones side by side, and the rows with just those."""
    filled = dict.fromkeys(name for row in rows for name, value in row.items() if value is not None)
    keys = [name for name in filled if name not in options and not _OF_THE_MACHINE.match(name)]
    families = list(dict.fromkeys(name.partition(".")[0] for name in keys))
    columns = [*options, *sorted(keys, key=lambda name: families.index(name.partition(".")[0]))]
    zeros = {name: 0 for name in keys if name.startswith(COUNTS_BY_REASON)}
    filled_in = (row if "error" in row else zeros | row for row in rows)
    return columns, [{name: row.get(name) for name in columns} for row in filled_in]


def write_csv(file: IO[str], columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_risky = isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if is_risky and not re.fullmatch(r"[-+]?[0-9.]+", cell) else cell
