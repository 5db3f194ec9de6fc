"""The states that a job leaves behind, as `check` and `report` are given them."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from mpiemu.engine.machine import Machine

States = dict[int, SimpleNamespace]  # by address


def final_states(machine: Machine) -> Iterator[States]:
    """Of this rank's healthy processors, for each replica. The machine is read now, and is free after."""
    processors, backend, fields = machine.processors, machine.backend, machine.program.state.fields
    keys = processors.healthy_keys()
    slots, (replicas, addresses) = processors.slots_of(keys), processors.locate(keys)
    columns = [backend.state_values(slots, field) for field in fields]
    rows, as_states = zip(addresses.tolist(), *columns, strict=True), _reader(*(f.name for f in fields))
    counts = np.bincount(replicas, minlength=processors.replicas).tolist()
    return (as_states(islice(rows, count)) for count in counts)


@cache
def _reader(*names: str) -> Callable[[Iterator[tuple[Any, ...]]], States]:
    """With the fields spelt out, as `dataclasses` does it, since it runs for each processor of each trial."""
    keywords = ", ".join(f"{name}={name}" for name in names)
    source = f"lambda _rows: {{_at: _new({keywords}) for _at, {', '.join(names)} in _rows}}"
    return eval(source, {"_new": SimpleNamespace})  # type: ignore[no-any-return]
