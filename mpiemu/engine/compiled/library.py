"""The functions and methods of Python and numpy whose compiled form is known to agree, given the guards.

Whatever is not listed here still compiles, but `auto` turns to Python when a handler calls it.
"""

import cmath
import math
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

# Functions of numbers
TO_INTEGER = {int, round, math.floor, math.ceil, math.trunc}
CONVERSIONS = {np.bool_, np.float32, np.float64, np.complex128}
CONVERSIONS |= {np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64}
HARMLESS = {bool, float, complex, math.isnan, math.isinf, math.isfinite, math.fabs, math.copysign}
HARMLESS |= {np.isnan, np.isinf, np.isfinite}
# Both sides leave these to the C library or the processor, but Python raises where the result is not finite.
IF_FINITE = {math.sqrt, math.exp, math.log, math.log2, math.log10, math.log1p, math.expm1, np.sqrt, cmath.exp}
IF_FINITE |= {math.sin, math.cos, math.tan, math.asin, math.acos, math.atan, math.atan2, math.tanh}
BIT_LENGTH, BIT_COUNT, CONJUGATE = map(methodcaller, ("bit_length", "bit_count", "conjugate"))
_OF_A_NUMBER = {"bit_length": BIT_LENGTH, "bit_count": BIT_COUNT, "conjugate": CONJUGATE}
NUMERIC: set[Any] = {abs, np.abs, np.minimum, np.maximum, pow, math.pow, math.gcd, *_OF_A_NUMBER.values()}
NUMERIC |= TO_INTEGER | CONVERSIONS | HARMLESS | IF_FINITE

# Functions of collections. A method goes by its name.
SUMS = {sum, np.sum, "sum", np.cumsum, "cumsum"}
ORDERINGS: set[Any] = {min, max, sorted, np.min, np.max, np.argmin, np.argmax}
ORDERINGS |= {"min", "max", "argmin", "argmax", "sort"}
MOVES: set[Any] = {len, bool, enumerate, zip, reversed, iter, next, any, all}
MOVES |= {list, set, dict, slice, ord, chr}
MOVES |= {np.empty, np.zeros, np.ones, np.empty_like, np.zeros_like, np.ones_like, np.copy, np.sort}
MOVES |= {np.any, np.all, np.count_nonzero, np.nonzero, np.flatnonzero}
MOVES |= {"copy", "clear", "reverse", "reshape", "ravel", "flatten", "any", "all", "nonzero"}
MOVES |= {"keys", "values", "items", "startswith", "endswith"}
WITH_AN_ITEM = {"append", "insert", "add", "remove", "discard", "count", "index"}  # as their last argument
IN_ANY_ORDER = {len, bool, sorted, min, max, "clear", *WITH_AN_ITEM}  # so these may be given a set


def callee(
    call: Any, typeof: Callable[[str], Any], definition: Callable[[str], Any]
) -> tuple[Any, list[Any]]:
    """The library function or the name of the method that is called, and the variables that it is given.

    A method's owner comes first among them.
    """
    called, given = typeof(call.func.name), [*call.args, *(variable for _, variable in call.kws)]
    if isinstance(called, types.NumberClass):
        return as_dtype(called.instance_type).type, given
    if isinstance(called, types.Function):
        return called.typing_key, given
    lookup = definition(call.func.name)
    if isinstance(called, types.BoundFunction) and getattr(lookup, "op", None) == "getattr":
        return _OF_A_NUMBER.get(lookup.attr, lookup.attr), [lookup.value, *given]
    return None, given
