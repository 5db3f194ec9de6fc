"""Running a function that was written for two integers over whole arrays of them, `if` and all.

The arrays go through it together, as a GPU's lanes do. Where they disagree about a branch, they part into
groups, and each group starts again. What cannot be done in that way is done by one call for each item.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial, wraps
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from mpiemu.errors import InputError, MpiemuError, describe_crash

Function = Callable[[Any, Any], Any]
Method = Callable[[Any, Any, Any], Any]
Ints = NDArray[np.int64]

_FEWEST_LANES = 64  # fewer are quicker one by one
_MOST_GROUPS = 256  # at one branch
_MOST_PARTINGS, _MOST_STEPS = 24, 2000  # of one group; a search of a long range would take far more
_AT_ONCE = 1 << 16  # so that the arrays stay in the processor's cache
_OF_TRUTH_VALUES = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_GROWING = {np.multiply: operator.mul, np.left_shift: lambda a, b: a * 2.0**b, np.power: operator.pow}


class _Divergence(BaseException):
    """Lanes differ in a value that has to be one. It is no Exception, so that a user's code lets it pass."""


class _Lanes(NDArrayOperatorsMixin):
    """Stands in for one number. It is no array, so that nothing can combine one lane with another."""

    def __init__(self, values: Any, steps: Iterator[int]) -> None:
        self.values, self.steps = values, steps

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        """Nothing changes in place, nothing wraps, and truth values count as 0 and 1, as in Python."""
        if method != "__call__" or keywords.keys() - {"out"} or next(self.steps) > _MOST_STEPS:
            raise TypeError
        plain = [*map(_values_of, inputs)]
        if ufunc not in _OF_TRUTH_VALUES:
            plain = [each.astype(np.int64) if getattr(each, "dtype", 0) == "?" else each for each in plain]
        if ufunc in _GROWING and _GROWING[ufunc](*map(_magnitude, plain)) >= 1 << 60:
            raise OverflowError
        found = ufunc(*plain)
        return tuple(map(self.beside, found)) if isinstance(found, tuple) else self.beside(found)

    def __array_function__(self, function: Any, _: Any, inputs: Any, keywords: Any) -> Any:
        is_choice = function is np.where and len(inputs) == 3
        return self.beside(np.where(*map(_values_of, inputs))) if is_choice else NotImplemented

    def beside(self, values: Any) -> "_Lanes":
        return _Lanes(values, self.steps)

    def __bool__(self) -> bool:
        truth = np.asarray(self.values, bool)
        if 0 < (true := np.count_nonzero(truth)) < truth.size:
            raise _Divergence(truth)
        return bool(true)

    def __int__(self) -> int:
        values = self.values.astype(np.int64, copy=False)
        if values.min() != values.max():
            raise _Divergence(values)
        return int(values[0])

    __index__ = __int__

    def __array__(self, *_: Any, **__: Any) -> Any:
        return np.array(int(self) if self.values.dtype.kind == "i" else None)

    def __repr__(self) -> str:
        raise TypeError

    def bit_count(self) -> Any:
        return self.beside(np.bitwise_count(self.values).astype(np.int64))


def _values_of(operand: Any) -> Any:
    if not isinstance(operand, _Lanes | int | float | np.generic):
        raise TypeError
    return operand.values if isinstance(operand, _Lanes) else operand


def _magnitude(values: Any) -> float:
    return float(max(values.max(), -values.min()) if isinstance(values, np.ndarray) else abs(values))


def elementwise(method: Method, kind: type = int, for_arrays: Method | None = None) -> Method:
    """A topology's method of two integers, made to take arrays too. numba compiles its `for_integers`."""

    @wraps(method)
    def either(shape: Any, a: Any, b: Any) -> Any:
        if isinstance(a, _Lanes) or isinstance(b, _Lanes):  # the caller is being run in lanes itself
            return (a if isinstance(a, _Lanes) else b).beside(either(shape, _values_of(a), _values_of(b)))
        if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
            if for_arrays:
                return for_arrays(shape, a, b)
            found = over_arrays(partial(method, shape), f"{shape}: {method.__name__}", a, b)
            return found.astype(kind, copy=False)
        try:
            return kind(method(shape, int(a), int(b)))
        except MpiemuError:
            raise
        except Exception as error:
            raise _failure(f"{shape}: {method.__name__}", a, b, error) from None

    vars(either)["for_integers"] = method
    return either


def over_arrays(function: Function, name: str, a: Any, b: Any) -> Ints:
    """The function's whole number for each pair of items, and -1 for None. `name` is for messages."""
    a, b = np.asarray(a, np.int64), np.asarray(b, np.int64)
    found = np.empty(np.broadcast_shapes(a.shape, b.shape), np.int64)
    firsts, seconds = (np.broadcast_to(each, found.shape).ravel() for each in (a, b))
    results = found.reshape(-1)
    for start in range(0, found.size, _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        for places, values in _in_groups(function, firsts[part], seconds[part]):
            if values is None:
                results[part][places] = _one_by_one(
                    function, name, firsts[part][places], seconds[part][places]
                )
            else:
                results[part][places] = values
    return found


def is_arithmetic(function: Function, a: Ints, b: Ints) -> bool:
    """Whether most of these items get through the function in lanes."""
    left = sum(len(a[places]) for places, values in _in_groups(function, a, b) if values is None)
    return 2 * left < len(a)


def _in_groups(function: Function, a: Ints, b: Ints) -> Iterator[tuple[Any, Ints | None]]:
    """The places of each group of items, with their results, or with None if they must go one by one."""
    waiting: list[tuple[Any, int]] = [(slice(None), 0)]
    while waiting:
        places, partings = waiting.pop()
        firsts, seconds = a[places], b[places]
        is_worthwhile = len(firsts) >= _FEWEST_LANES and partings <= _MOST_PARTINGS
        try:
            found = _in_lanes(function, firsts, seconds) if is_worthwhile else None
        except _Divergence as divergence:
            if groups := _parted(np.arange(len(a))[places], divergence.args[0]):
                waiting += [(group, partings + 1) for group in groups]
                continue
            found = None
        yield places, found


def _parted(places: Ints, values: Any) -> list[Ints]:
    """By their values. No groups if they would be too many."""
    if values.dtype == bool:
        return [places[values], places[~values]]
    order = np.argsort(values, kind="stable")
    starts = np.flatnonzero(np.diff(values[order])) + 1
    return np.split(places[order], starts) if len(starts) < _MOST_GROUPS else []


def _in_lanes(function: Function, a: Ints, b: Ints) -> Ints | None:
    try:
        with np.errstate(all="raise"):
            steps = count()
            found = np.broadcast_to(_values_of(function(_Lanes(a, steps), _Lanes(b, steps))), a.shape)
        # Code that asks for a type, or that catches our errors, goes another way. A few items show that.
        spots = (0, len(a) // 3, 2 * len(a) // 3, -1)
        agrees = found.dtype.kind in "biu" and all(function(a.item(i), b.item(i)) == found[i] for i in spots)
    except Exception:
        return None
    return found if agrees else None


def _one_by_one(function: Function, name: str, a: Ints, b: Ints) -> list[int]:
    found = []
    for first, second in zip(a.tolist(), b.tolist(), strict=True):
        try:
            value = function(first, second)
        except MpiemuError:
            raise
        except Exception as error:
            raise _failure(name, first, second, error) from None
        if type(value) is not int:
            value = -1 if value is None else value
            if not isinstance(value, Integral | np.bool_):
                raise InputError(
                    f"{name}({first}, {second}) gives {value!r:.60}. Make it give a whole number."
                )
        found.append(value if -(1 << 62) < value < 1 << 62 else 1 << 62)
    return found


def _failure(name: str, a: int, b: int, error: Exception) -> InputError:
    return InputError(describe_crash(f"{name}({a}, {b}) fails", error))
