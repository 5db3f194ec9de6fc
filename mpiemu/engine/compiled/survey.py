"""Finding all that handlers can reach: functions, globals, and the attributes of read-only objects."""

import ast
import dis
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import chain, pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from mpiemu.engine.backend import NotCompilable
from mpiemu.errors import Line
from mpiemu.network.topology import Topology

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "numba", "scipy"} - {"__main__"}  # numba knows these, or not
_MISSING = object()
_LONGEST_TUPLE, _LONGEST_COMPILED_IN = 256, 1000


@dataclass(eq=False)
class Routine:
    """A plain Python function, with the values of the outside names that it uses."""

    code: CodeType
    defaults: tuple[Any, ...] | None
    scope: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Bound:
    routine: Routine
    is_property: bool


@dataclass(frozen=True)
class Numbers:
    """An object's list of numbers or, with two dimensions, its long list of equally long tuples."""

    items: np.ndarray[Any, Any]


@dataclass(eq=False)
class Holder:
    """An object, class or module, with those of its attributes that some routine names."""

    value: Any
    members: dict[str, Any] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)

    @property
    def is_namespace(self) -> bool:
        return isinstance(self.value, ModuleType | type)


class Read(NamedTuple):
    """An attribute or a global, as Python has it and as compiled code is given it."""

    name: str
    value: Any
    reached: Any
    is_attribute: bool


class Survey:
    """Reached values are Routines, Bounds, Holders and Numbers, or else stand for themselves."""

    def __init__(self, roots: Sequence[object], names: Sequence[str]) -> None:
        self.names = set(names)
        self.holders: dict[int, Holder] = {}
        self.routines: dict[tuple[FunctionType, type | None], Routine] = {}
        self.read: list[Read] = []
        self.lines: dict[str, Line] = {}  # where a name is first used
        self.roots = [self._holder(root) for root in roots]
        while pending := [holder for holder in self.holders.values() if self.names - holder.asked]:
            for holder in pending:
                for name in sorted(self.names - holder.asked):
                    holder.asked.add(name)
                    self._add_member(holder, name)

    @property
    def files(self) -> list[str]:
        return sorted({routine.code.co_filename for routine in self.routines.values()})

    @cached_property
    def fingerprint(self) -> str:
        """Changes with all that is compiled in. An object's numbers and arrays are not: they are read."""
        order: list[object] = [*self.holders.values(), *self.routines.values()]
        numbers = {id(item): number for number, item in enumerate(order)}

        def describe(value: Any, is_read: bool = False) -> Any:
            if isinstance(value, Bound):
                return describe(value.routine), value.is_property
            if isinstance(value, Routine | Holder):
                return "reached", numbers[id(value)]
            if isinstance(value, Numbers):
                return "list", value.items.dtype.str, value.items.shape[1:]
            if isinstance(value, np.ndarray):
                return value.dtype.str, value.ndim if is_read else (value.shape, value.tobytes())
            if isinstance(value, CodeType):
                signature = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
                place = value.co_filename, value.co_firstlineno, value.co_linetable, value.co_exceptiontable
                names = value.co_names, value.co_freevars
                return value.co_code, names, signature, place, describe(value.co_consts)
            if isinstance(value, tuple):
                return type(value).__name__, getattr(value, "_fields", ()), [describe(item) for item in value]
            if isinstance(value, type):
                members = [*value] if issubclass(value, Enum) else getattr(value, "_field_defaults", ())
                return value.__module__, value.__qualname__, getattr(value, "_fields", ()), members
            return (type(value).__name__, is_long(value)) if is_read and is_number(value) else repr(value)

        described = [
            {name: describe(member, not holder.is_namespace) for name, member in holder.members.items()}
            for holder in self.holders.values()
        ] + [
            {
                " ": describe((routine.code, routine.defaults)),
                **{n: describe(v) for n, v in routine.scope.items()},
            }
            for routine in self.routines.values()
        ]
        return hashlib.sha256(repr(described).encode()).hexdigest()

    def _holder(self, value: object) -> Holder:
        return self.holders.setdefault(id(value), Holder(value))

    def _add_member(self, holder: Holder, name: str) -> None:
        owner = holder.value
        static = inspect.getattr_static(owner, name, _MISSING)
        # `node.address` is not the topology's parser, whose messages would tie the code to one network size.
        if static is _MISSING or static is Topology.address or name.startswith("__"):
            return
        is_property = isinstance(static, property)
        function = static.fget if is_property else static
        is_bound = not holder.is_namespace and name not in getattr(owner, "__dict__", ())
        if is_bound and isinstance(function, FunctionType):
            holder.members[name] = Bound(self._routine(function, type(owner)), is_property)
        elif (value := getattr(owner, name, _MISSING)) is not _MISSING:
            holder.members[name] = self._reach(value, as_attribute=not holder.is_namespace)
            self.read.append(Read(name, value, holder.members[name], not holder.is_namespace))

    def _reach(self, value: Any, as_attribute: bool = False) -> Any:
        if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
            value = inspect.unwrap(value)  # a user's jitted function is compiled again, with bounds checks
        if _is_long_table(value):
            if as_attribute:
                return Numbers(np.array(value, np.int64))
            if len(value) > _LONGEST_COMPILED_IN:
                raise NotCompilable(f"a global list has {len(value):,} rows. Make it a numpy array")
        if isinstance(value, list | range):
            return _as_constant(value, as_attribute)
        if _is_from_library(value) or isinstance(value, Enum | tuple):
            return value
        if isinstance(value, FunctionType):
            return self._routine(value, None)
        if isinstance(value, type):
            return value if issubclass(value, Enum | tuple | BaseException) else self._holder(value)
        return self._holder(value) if as_attribute or isinstance(value, ModuleType) else value

    def _routine(self, function: FunctionType, owner: type | None) -> Routine:
        function = vars(function).get("for_integers", function)  # of a topology's method that takes arrays
        code = function.__code__
        key = function, owner if "__class__" in code.co_freevars else None
        if key in self.routines:
            return self.routines[key]
        outside = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        inherited: dict[str, str] = {}
        if "__class__" in code.co_freevars:
            code, inherited = _without_super(function)
        routine = self.routines[key] = Routine(*_without_keyword_only(code, function))
        for name, method in inherited.items():
            actual = owner or outside["__class__"]
            routine.scope[name] = self._routine(getattr(super(outside["__class__"], actual), method), actual)
        for before, instruction in pairwise(chain(*map(dis.get_instructions, codes_in(code)))):
            name = instruction.argval
            is_a_field = before.argval in ("state", "advice")
            if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and not is_a_field:
                self.names.update((name, "distance") if name == "status" else (name,))  # which measures it
                self._note_line(name, code, instruction)
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_CLOSURE") and name in outside:
                routine.scope[name] = self._reach(outside[name])
                self.read.append(Read(name, outside[name], routine.scope[name], False))
                self._note_line(name, code, instruction)
        return routine

    def _note_line(self, name: str, code: CodeType, instruction: dis.Instruction) -> None:
        line = instruction.positions and instruction.positions.lineno
        self.lines.setdefault(name, (code.co_filename, line or code.co_firstlineno))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_)


def is_long(value: Any) -> bool:
    return isinstance(value, int) and not -(1 << 63) <= value < 1 << 63


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _is_from_library(value: Any) -> bool:
    if isinstance(value, ModuleType):
        module = value.__name__
    else:
        module = value.__module__ if isinstance(value, type | FunctionType) else type(value).__module__
    return (module or "").partition(".")[0] in _LIBRARIES


def _is_long_table(rows: Any) -> bool:
    """Such as a network's coordinates. As a tuple of tuples, they would take minutes to compile."""
    if type(rows) not in (list, tuple) or len(rows) <= _LONGEST_TUPLE:
        return False
    if not all(type(row) in (list, tuple) and 0 < len(row) == len(rows[0]) <= _LONGEST_TUPLE for row in rows):
        return False
    return all(type(item) is int and not is_long(item) for item in chain.from_iterable(rows))


def _as_constant(items: Sequence[Any], as_attribute: bool) -> Any:
    """A list in a form that numba can index, and in which + and * are Python's or do not compile."""
    if all(map(is_number, items)) and (as_attribute or len(items) > _LONGEST_TUPLE):
        table = np.array(items) if len(items) else np.zeros(0, np.int64)
        if table.dtype.kind in "bifc":
            return Numbers(table) if as_attribute else table
    return tuple(_as_constant(item, False) if isinstance(item, list) else item for item in items)


def _without_keyword_only(code: CodeType, function: FunctionType) -> tuple[CodeType, tuple[Any, ...] | None]:
    """The code and defaults, with keyword-only parameters, which numba lacks, made ordinary."""
    names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    if not names:
        return code, function.__defaults__
    defaults = (*(function.__defaults__ or ()), *map((function.__kwdefaults__ or {}).get, names))
    return code.replace(co_argcount=code.co_argcount + len(names), co_kwonlyargcount=0), defaults


def _without_super(function: FunctionType) -> tuple[CodeType, dict[str, str]]:
    """The function with `super().m(...)`, which numba cannot read, turned into `super_m(self, ...)`."""
    code, inherited = function.__code__, {}
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return code, {}
    for call in ast.walk(tree):
        match call:
            case ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=method)):
                inherited[name := f"super_{method}"] = method
                call.func = ast.Name(name, ast.Load())
                call.args.insert(0, ast.Name(code.co_varnames[0], ast.Load()))
    ast.increment_lineno(ast.fix_missing_locations(tree), code.co_firstlineno - 1)
    module = compile(tree, code.co_filename, "exec")
    return next(each for each in codes_in(module) if each.co_qualname == code.co_name), inherited
