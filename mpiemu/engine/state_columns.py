"""The states of many processors, field by field, which is far quicker than processor by processor."""

import ctypes
from operator import attrgetter
from typing import Any

import numpy as np

from mpiemu.engine.backend import Backend
from mpiemu.model.fields import Field, Kind
from mpiemu.network.topology import Ints


def state_columns(backend: Backend, slots: Ints) -> list[list[Any]]:
    """For each field of `node.state`, its Python value in each slot."""
    fields = backend.program.state.fields
    if backend.name == "compiled":
        return [_from_records(backend.state_column(slots, field.name), field) for field in fields]
    # A field holds whatever a handler has put there, which numpy would convert.
    states = backend.states(slots)
    return [[*map(attrgetter(field.name), states)] for field in fields]


def _from_records(column: Any, field: Field) -> list[Any]:
    if field.kind is not Kind.LIST:
        return [*column] if field.kind is Kind.ARRAY else [*column.tolist()]
    # A compiled list is its address and its length.
    sizes, ends = column["length"].astype(np.int64) * field.item.itemsize, column["length"].cumsum().tolist()
    raw = b"".join(map(ctypes.string_at, column["start"][sizes > 0].tolist(), sizes[sizes > 0].tolist()))
    items = np.frombuffer(raw, field.item).tolist()
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
