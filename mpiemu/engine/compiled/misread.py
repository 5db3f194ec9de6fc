"""Settings, attributes and tables that compiled code would not read as Python does."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mpiemu.engine.backend import Doubt
from mpiemu.engine.compiled.survey import Numbers, Survey, is_long, is_number
from mpiemu.engine.compiled.watch import Cause, Leak

_WIDE = (np.bool_, np.int64, np.float64, np.complex128)
_DISGUISES = (("b", Leak.BOOL_AS_INT), ("i", Leak.INT_AS_FLOAT), ("f", Leak.REAL_AS_COMPLEX))


def inspect_constants(survey: Survey) -> tuple[Leak, Doubt | None]:
    """What has leaked before any handler runs, and the first constant that loses something."""
    leaks, doubt = Leak(0), None
    for name, value, reached, is_attribute in survey.read:
        table = reached.items if isinstance(reached, Numbers) else reached
        numbers = [*_numbers(value)]
        if any(isinstance(number, np.generic) for number in numbers):
            leaks |= Leak.NUMPY
        if isinstance(value, list) and isinstance(table, np.ndarray):  # its items have been given one type
            leaks |= _disguised(numbers, table.dtype.kind)
            cause = _loss(numbers, table.dtype)
        else:
            cause = (
                _loss(numbers, np.dtype(np.int64)) if is_attribute and isinstance(value, np.generic) else None
            )
        if cause and not doubt:
            doubt = Doubt(cause.value, survey.lines.get(name))
    return leaks, doubt


def _numbers(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _numbers(item)
    elif is_number(value):
        yield value


def _disguised(numbers: list[Any], stored: str) -> Leak:
    order = "bifc"
    lowest = min((order.find(np.dtype(kind).kind) for kind in {*map(type, numbers)}), default=len(order))
    return Leak(sum(leak for kind, leak in _DISGUISES if lowest <= order.find(kind) < order.find(stored)))


def _loss(numbers: list[Any], stored: np.dtype[Any]) -> Cause | None:
    kinds = {*map(type, numbers)}
    if any(issubclass(kind, np.generic) and kind not in (*_WIDE, stored.type) for kind in kinds):
        return Cause.NUMPY
    if np.bool_ in kinds and len(kinds - {bool}) > 1:
        return Cause.BOOLEAN
    integers = [int(number) for number in numbers if isinstance(number, int | np.integer)]
    if any(map(is_long, integers)):
        return Cause.OVERFLOW
    return (
        Cause.ROUNDING if stored.kind in "fc" and any(abs(number) > 1 << 53 for number in integers) else None
    )
