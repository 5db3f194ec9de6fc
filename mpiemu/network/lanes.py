"""Running a function that was written for two integers over whole arrays of them, `if` and all.

The arrays go through it together, as a GPU's lanes do. Where they disagree about a branch, they part into
groups, and each group starts again. What cannot be done in that way is done by one call for each item.
"""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError, MpiemuError, describe_crash

Function = Callable[[Any, Any], Any]
Method = Callable[[Any, Any, Any], Any]
Ints = NDArray[np.int64]

_FEWEST_LANES = 64  # fewer are quicker one by one
_MOST_GROUPS = 256  # at one branch
_AT_ONCE = 1 << 16  # so that the arrays stay in the processor's cache
_OF_TRUTH_VALUES = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)


class _Divergence(BaseException):
    """Lanes differ in a value that has to be one. It is no Exception, so that a user's code lets it pass."""


class _Lanes(np.ndarray[Any, Any]):
    """An array that stands in for one integer."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Any:
        """Nothing changes in place, and truth values count as 0 and 1, as in Python."""
        if method != "__call__":
            raise TypeError("lanes must not be combined")
        plain = [np.asarray(each) if isinstance(each, _Lanes) else each for each in inputs]
        if ufunc not in _OF_TRUTH_VALUES:
            plain = [each.astype(np.int64) if getattr(each, "dtype", 0) == "?" else each for each in plain]
        found = ufunc(*plain)
        return tuple(map(_as_lanes, found)) if isinstance(found, tuple) else _as_lanes(found)

    def __bool__(self) -> bool:
        truth = np.asarray(self, bool)
        if 0 < (count := np.count_nonzero(truth)) < truth.size:
            raise _Divergence(truth)
        return bool(count)

    def __index__(self) -> int:
        values = np.asarray(self).astype(np.int64)
        if values.min() != values.max():
            raise _Divergence(values)
        return int(values.flat[0])

    __int__ = __index__

    def bit_count(self) -> Any:
        return np.bitwise_count(self).astype(np.int64)


def _as_lanes(value: Any) -> Any:
    return value.view(_Lanes) if isinstance(value, np.ndarray) else value


def elementwise(method: Method, kind: type = int, for_arrays: Method | None = None) -> Method:
    """A topology's method of two integers, made to take arrays too. numba compiles its `for_integers`."""

    @wraps(method)
    def either(shape: Any, a: Any, b: Any) -> Any:
        if not (isinstance(a, np.ndarray) or isinstance(b, np.ndarray)):
            try:
                return kind(method(shape, int(a), int(b)))
            except MpiemuError:
                raise
            except Exception as error:
                raise _failure(f"{shape}: {method.__name__}", a, b, error) from None
        if for_arrays:
            return for_arrays(shape, a, b)
        if isinstance(a, _Lanes) or isinstance(b, _Lanes):  # the caller is being run in lanes itself
            return method(shape, _as_lanes(a), _as_lanes(b))
        return over_arrays(partial(method, shape), f"{shape}: {method.__name__}", a, b).astype(
            kind, copy=False
        )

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
    waiting: list[Any] = [slice(None)]
    while waiting:
        places = waiting.pop()
        firsts, seconds = a[places], b[places]
        try:
            yield places, _in_lanes(function, firsts, seconds) if len(firsts) >= _FEWEST_LANES else None
        except _Divergence as divergence:
            (values,), places = divergence.args, np.arange(len(a))[places]
            kinds = (False, True) if values.dtype == bool else np.unique(values)
            if values.shape != places.shape or len(kinds) > _MOST_GROUPS:
                yield places, None
            else:
                waiting += [places[values == kind] for kind in kinds]


def _in_lanes(function: Function, a: Ints, b: Ints) -> Ints | None:
    try:
        with np.errstate(all="raise"):
            found = np.broadcast_to(function(a.view(_Lanes), b.view(_Lanes)), a.shape)
        # Code can treat an array in a way of its own, as `str` does, and not fail. A few items show that.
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
