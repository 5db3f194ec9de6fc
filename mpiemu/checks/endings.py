"""The endings of packets' copies, as compact columns that checkers can scan quickly."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.layout import PATH
from mpiemu.engine.rows import Rows

Column = NDArray[np.int32]


class Endings(NamedTuple):
    at: Column
    case: Column
    source: Column
    dest: Column
    index: Column  # type: ignore[assignment]
    walk: Column
    hops: Column  # of the reported path, if there is one
    round: Column
    reason: NDArray[np.uint32]

    @classmethod
    def of(cls, rows: Rows) -> "Endings":
        columns = {name: rows[name].copy() for name in cls._fields if name != "walk"}
        walk = columns["hops"]
        if rows["port"].any():
            columns["hops"] = np.where(rows["port"], rows.span(PATH)["length"] - 1, walk)
        return cls(**columns, walk=walk)

    @classmethod
    def joined(cls, parts: Sequence["Endings"]) -> "Endings":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: NDArray[Any]) -> "Endings":
        return Endings(*(column[chosen] for column in self))
