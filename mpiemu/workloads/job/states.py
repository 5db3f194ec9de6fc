"""The states that a job leaves behind, as `check` and `report` are given them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from mpiemu.engine.backend import Backend
from mpiemu.engine.machine import Machine
from mpiemu.model.fields import Field, Kind
from mpiemu.network.topology import Ints

States = dict[int, SimpleNamespace]  # by address


def final_states(machine: Machine) -> Iterator[States]:
    """Of this rank's healthy processors, for each replica. The machine is read now, and is free after."""
    processors, backend, fields = machine.processors, machine.backend, machine.program.state.fields
    keys = processors.healthy_keys()
    slots, (replicas, addresses) = processors.slots_of(keys), processors.locate(keys)
    if backend.name == "compiled":
        columns = [_column(backend, slots, field) for field in fields]
    else:  # a field holds whatever a handler has put there, which an array would convert
        objects = backend.states(slots)
        columns = [[*map(attrgetter(field.name), objects)] for field in fields]
    rows, as_states = zip(addresses.tolist(), *columns, strict=True), _reader(*(f.name for f in fields))
    counts = np.bincount(replicas, minlength=processors.replicas).tolist()
    return (as_states(islice(rows, count)) for count in counts)


def _column(backend: Backend, slots: Ints, field: Field) -> Sequence[Any]:
    column = backend.state_column(slots, field.name)
    if field.kind is not Kind.LIST:
        return column.tolist() if field.kind is Kind.NUMBER else [*column]
    lists: list[Any] = [[] for _ in range(len(slots))]
    filled = np.flatnonzero(column["length"])
    for index, state in zip(filled.tolist(), backend.states(slots[filled]), strict=True):
        lists[index] = getattr(state, field.name)
    return lists


@cache
def _reader(*names: str) -> Callable[[Iterator[tuple[Any, ...]]], States]:
    """With the fields spelt out, as `dataclasses` does it, since it runs for each processor of each trial."""
    keywords = ", ".join(f"{name}={name}" for name in names)
    source = f"lambda _rows: {{_at: _new({keywords}) for _at, {', '.join(names)} in _rows}}"
    return eval(source, {"_new": SimpleNamespace})  # type: ignore[no-any-return]
