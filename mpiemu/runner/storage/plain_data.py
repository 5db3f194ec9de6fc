"""Records as JSON, and back. The reader goes by the declared types, so the data can name no class."""

import json
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cache
from types import NoneType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from mpiemu.network.topology import Ints

Reader = Callable[[Any], Any]

MISFITS = (TypeError, ValueError, LookupError, ArithmeticError, RecursionError)  # of data that is no record
_SCALARS: dict[Any, Any] = {
    Any: object,
    NoneType: NoneType,
    bool: int,
    int: int,
    float: int | float,
    str: str,
}


def to_data(record: Any) -> bytes:
    """One line."""
    return json.dumps(record, default=_simpler, separators=(",", ":"), check_circular=False).encode()


def _simpler(value: Any) -> Any:
    if is_dataclass(value):  # a dictionary becomes pairs, as JSON's keys are text
        parts = ((field.name, getattr(value, field.name)) for field in fields(value))
        return {name: [*part.items()] if isinstance(part, dict) else part for name, part in parts}
    if isinstance(value, np.ndarray):
        return value.shape, b64encode(value.astype("<i8", casting="safe").tobytes()).decode()
    if isinstance(value, Fraction):
        return value.as_integer_ratio()
    return value.item() if isinstance(value, np.generic) else [*value]


@cache
def reader_of(kind: Any) -> Reader:
    """What makes a value of that type from parsed JSON, or raises one of the MISFITS."""
    if kind in _SCALARS:
        return lambda data: _checked(data, _SCALARS[kind])
    if kind == Ints:
        return lambda data: np.frombuffer(b64decode(data[1], validate=True), "<i8").reshape(data[0])
    if kind is Fraction:
        return lambda data: Fraction(*_items(int)(data))
    if origin := get_origin(kind):
        return _generic(origin, get_args(kind))
    if issubclass(kind, IntEnum):
        return kind  # type: ignore[no-any-return]
    hints = get_type_hints(kind)
    if issubclass(kind, tuple):
        read = _fixed(*hints.values())
        return lambda data: kind(*read(data))
    return lambda data: kind(
        **{each.name: reader_of(hints[each.name])(data[each.name]) for each in fields(kind)}
    )


def _generic(origin: Any, parts: tuple[Any, ...]) -> Reader:
    if origin in (dict, Counter):
        pairs = _items(tuple[parts[0], int if origin is Counter else parts[1]])  # type: ignore[misc,valid-type]
        return lambda data: origin(
            dict(pairs([*map(list, data.items())] if isinstance(data, dict) else data))
        )
    if origin in (Union, type(int | None)):
        return lambda data: _first_fit(parts, data)
    if origin is tuple and parts[-1] is not ...:
        return _fixed(*parts)
    items = _items(parts[0])
    return lambda data: origin(items(data))


def _items(kind: Any) -> Reader:
    return lambda data: map(reader_of(kind), _checked(data, list))


def _fixed(*kinds: Any) -> Reader:
    readers = [*map(reader_of, kinds)]
    return lambda data: tuple(read(item) for read, item in zip(readers, _checked(data, list), strict=True))


def _first_fit(kinds: tuple[Any, ...], data: Any) -> Any:
    for kind in kinds[:-1]:
        with suppress(*MISFITS):
            return reader_of(kind)(data)
    return reader_of(kinds[-1])(data)


def _checked(data: Any, kind: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"{type(data).__name__} is not {kind}")
    return data
