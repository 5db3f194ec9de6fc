"""Measuring what a protocol had to know and to carry."""

import pickle
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mpiemu.engine.layout import Layout
from mpiemu.tools.audit.result import Needs


@dataclass
class Gauge:
    """The widest value that each field has held, over all runs."""

    advice_bits: int = 0
    input_bits: int = 0
    input_depends_on_faults: bool | None = None
    view_radius: int = 0
    headers: dict[str, Counter[str]] = field(default_factory=dict)  # by phase
    state: Counter[str] = field(default_factory=Counter)

    def needs(self, influence_radius: int | None) -> Needs:
        header = max((widths.total() for widths in self.headers.values()), default=0)
        return Needs(
            self.advice_bits,
            header,
            self.state.total(),
            self.view_radius,
            self.input_bits,
            self.input_depends_on_faults,
            influence_radius,
        )


def measure(widths: Counter[str], record: Any, layout: Layout) -> None:
    for declared in layout.fields:
        widths[declared.name] = max(widths[declared.name], _bits(getattr(record, declared.name, None)))


def _bits(value: Any) -> int:
    if isinstance(value, int):
        return max(1, (value if value >= 0 else ~value).bit_length() + (value < 0))
    if isinstance(value, np.ndarray | np.generic):
        return _bits(value.ravel().tolist())
    if isinstance(value, float | complex):
        return 64 if isinstance(value, float) else 128
    if isinstance(value, dict):
        return _bits([*value]) + _bits([*value.values()])
    if isinstance(value, list | tuple | set | frozenset):
        return len(value) * max(map(_bits, value), default=0)
    if isinstance(value, str | bytes):
        return 8 * len(value)
    try:
        return 0 if value is None else 8 * len(pickle.dumps(value))
    except Exception:  # state never travels, so it need not be picklable
        return 0
