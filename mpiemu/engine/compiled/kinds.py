"""Which types a compiled function's numbers would have on the python backend.

numba gives a variable one type. In Python the same `int64` may be an int, a bool or a numpy `uint8`, each
with arithmetic of its own. Within a function the possible types are followed exactly. What comes from outside
is taken to be `plain`, and the guards see to it that nothing else gets out.
"""

import operator
import warnings
from collections.abc import Callable, Iterable
from enum import IntFlag, auto
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.np.numpy_support import as_dtype

from mpiemu.engine.compiled.library import NUMERIC, callee
from mpiemu.engine.compiled.views import is_engines


class Escape(IntFlag):
    """A value of this sort has left a function, so from now on any argument or field may hold one."""

    NUMPY = auto()  # an int64, float64, complex128 or bool of numpy's
    BOOL_AS_INT = auto()
    INT_AS_FLOAT = auto()
    REAL_AS_COMPLEX = auto()


# Each possible type, with the escapes that must have happened first. Exception stands for "Python raises".
Kinds = dict[type, Escape]
ALWAYS = Escape(0)
OPERATORS = ("binop", "inplace_binop", "unary")  # as numba names such expressions

_WIDENINGS = (
    (types.boolean, bool, np.bool_, ALWAYS),
    (types.int64, int, np.int64, Escape.BOOL_AS_INT),
    (types.float64, float, np.float64, Escape.INT_AS_FLOAT),
    (types.complex128, complex, np.complex128, Escape.REAL_AS_COMPLEX),
)


def scalar(declared: Any) -> Any:
    """The type of number that numba's type holds, or None."""
    declared = types.unliteral(declared.type if isinstance(declared, types.Optional) else declared)
    declared = declared.dtype if isinstance(declared, types.IntEnumMember) else declared
    return declared if isinstance(declared, types.Number | types.Boolean) else None


@cache
def plain(number: Any) -> Kinds:
    """What an argument, a field or an item of this type may be."""
    narrower: Kinds = {}
    for declared, own, numpys, escape in _WIDENINGS:
        kinds = {kind: escapes | escape for kind, escapes in narrower.items() if kind is not np.bool_}
        narrower = kinds | {own: ALWAYS, numpys: Escape.NUMPY}
        if declared == number:
            return narrower
    return {_pythons(number): ALWAYS, as_dtype(number).type: ALWAYS}


def outcomes(function: Callable[..., Any], *operands: Kinds) -> Kinds:
    """What Python makes of such operands. The way to know numpy's rules is to try them."""
    found: list[Kinds] = []
    for chosen in product(*(kinds.items() for kinds in operands)):
        escapes = ALWAYS
        for _, needed in chosen:
            escapes |= needed
        found.append({_outcome(function, *(kind for kind, _ in chosen)): escapes})
    return merged(found)


def merged(several: Iterable[Kinds]) -> Kinds:
    union: Kinds = {}
    for kinds in several:
        for kind, escapes in kinds.items():
            union[kind] = union.get(kind, escapes) & escapes
    return union


def variables_in(source: Any) -> list[Any]:
    """Those that an instruction, or the right side of an assignment, reads."""
    if isinstance(source, ir.Var):
        return [source]
    return source.list_vars() if isinstance(source, ir.Inst) else []


def operation(expression: Any) -> tuple[Callable[..., Any], list[Any]]:
    """The function and the operands of an operator. `a += b` counts as `a + b`."""
    if expression.op == "unary":
        return expression.fn, [expression.value]
    function = expression.immutable_fn if expression.op == "inplace_binop" else expression.fn
    return function, [expression.lhs, expression.rhs]


class Inference:
    """The kinds of all the variables of one typed function."""

    def __init__(self, assignments: list[Any], typeof: Callable[[str], Any]) -> None:
        self._typeof, self._kinds = typeof, dict[str, Kinds]()
        self.assigned: dict[str, list[Any]] = {}
        for each in assignments:
            self.assigned.setdefault(each.target.name, []).append(each.value)
        numbers = [each for each in assignments if scalar(typeof(each.target.name))]
        known = None
        while known != self._kinds:
            known = dict(self._kinds)
            for each in numbers:
                kinds = merged([self[each.target], self._of(each.value, scalar(typeof(each.target.name)))])
                kinds.pop(Exception, None)
                self._kinds[each.target.name] = kinds

    def __getitem__(self, variable: Any) -> Kinds:
        return self._kinds.get(variable.name, {})

    def definition(self, name: str) -> Any:
        """The expression that a variable holds, or None if it has several.

        Copies are seen through, as numba copies a method into both arms of an `if` among its arguments.
        """
        names, found = [name], []
        for each in names:
            for value in self.assigned.get(each, ()):
                if not isinstance(value, ir.Var):
                    found.append(value)
                elif value.name not in names:
                    names.append(value.name)
        return found[0] if len(found) == 1 else None

    def _of(self, value: Any, number: Any) -> Kinds:
        if isinstance(value, ir.Var):
            return self[value]
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
            is_numpys = isinstance(value.value, np.generic)
            return {type(value.value) if is_numpys else _pythons(number): ALWAYS}
        if isinstance(value, ir.Arg):
            return plain(scalar(self._typeof(f"arg.{value.name}")) or number)
        return self._of_expression(value, number) if isinstance(value, ir.Expr) else plain(number)

    def _of_expression(self, expression: Any, number: Any) -> Kinds:
        own = {_pythons(number): ALWAYS}
        match expression.op:
            case "null" | "undef":
                return {}
            case "cast":
                return self[expression.value]
            case "binop" | "inplace_binop" | "unary":
                function, operands = operation(expression)
                if not self._are_numbers(operands):
                    return own
                return outcomes(function, *map(self.__getitem__, operands))
            case "getitem" | "static_getitem":
                if isinstance(table := self._typeof(expression.value.name), types.Array):
                    return {as_dtype(table.dtype).type: ALWAYS}
            case "pair_first":
                iterator = self.definition(expression.value.name).value
                if isinstance(self._typeof(iterator.name), types.RangeIteratorType):
                    return own
            case "getattr":
                owner = self._typeof(expression.value.name)
                if scalar(owner) and expression.attr in ("real", "imag"):
                    return outcomes(operator.attrgetter(expression.attr), self[expression.value])
                if is_engines(owner) and not owner.members[expression.attr].is_writable:
                    return own
            case "call":
                function, operands = callee(expression, self._typeof, self.definition)
                if function in (min, max) and self._are_numbers(operands):
                    return merged(map(self.__getitem__, operands))
                if function in NUMERIC and self._are_numbers(operands):
                    return outcomes(function, *map(self.__getitem__, operands))
                owner = getattr(self._typeof(expression.func.name), "this", None)
                if function is len or is_engines(owner):
                    return own
        return plain(number)

    def _are_numbers(self, variables: list[Any]) -> bool:
        return all(scalar(self._typeof(variable.name)) for variable in variables)


def _pythons(number: Any) -> type:
    return {"b": bool, "f": float, "c": complex}.get(as_dtype(number).kind, int)


@cache
def _outcome(function: Callable[..., Any], *kinds: type) -> type:
    try:
        with warnings.catch_warnings(action="ignore"):
            return type(function(*(kind(1) for kind in kinds)))
    except (TypeError, AttributeError):
        return Exception
    except ValueError:  # 1 is outside the domain of a function of `math`
        return float
