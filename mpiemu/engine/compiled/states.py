"""`node.state` on the compiled backend: a record for each slot."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.arrays import grown
from mpiemu.engine.layout import Layout, column_of
from mpiemu.engine.rows import Rows
from mpiemu.model.fields import Field, Kind
from mpiemu.network.topology import CHUNK, Ints


class StateRecords:
    """Records that have stayed zero take no memory, so none is written without need."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.rows = layout, Rows.blank(layout)

    def fit(self, capacity: int) -> None:
        if (known := len(self.rows)) < capacity:
            self.rows.words = grown(self.rows.words, capacity)
            if self.layout.blank.any():
                self.rows.words[known:] = self.layout.blank

    def column(self, slots: Ints, field: Field) -> NDArray[Any]:
        return self.rows[column_of(field)][slots]

    def values(self, slots: Ints, field: Field) -> list[Any]:
        """As Python would have them."""
        column = self.column(slots, field)
        if field.kind is not Kind.LIST:
            return [*column] if field.kind is Kind.ARRAY else [*column.tolist()]
        # A list is the address of its items, and their number.
        sizes, ends = (
            column["length"].astype(np.int64) * field.item.itemsize,
            column["length"].cumsum().tolist(),
        )
        raw = b"".join(map(ctypes.string_at, column["start"][sizes > 0].tolist(), sizes[sizes > 0].tolist()))
        items = np.frombuffer(raw, field.item).tolist()
        return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def reset(self, slots: Ints) -> None:
        self.rows.words[slots] = self.layout.blank

    def forget(self, fields: Sequence[Field]) -> None:
        for field in fields:
            column, blank = self.rows[column_of(field)], Rows.blank(self.layout, 1)[column_of(field)]
            for start in range(0, len(column), CHUNK):
                part = column[start : start + CHUNK]
                part[np.nonzero(part != blank)[0]] = blank
