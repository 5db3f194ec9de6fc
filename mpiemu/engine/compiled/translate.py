"""Turning what the survey found, and the layouts, into numba's functions and types."""

import builtins
import dis
from itertools import count
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import from_dtype, njit, types
from numba.core.dispatcher import Dispatcher

from mpiemu.engine.compiled.constants import Constants, stored_type
from mpiemu.engine.compiled.guards import TRUSTED
from mpiemu.engine.compiled.lists import list_view
from mpiemu.engine.compiled.memory import INTERNAL, Buffer, inlined
from mpiemu.engine.compiled.pipeline import Pipeline
from mpiemu.engine.compiled.survey import Bound, Holder, Numbers, Routine, is_long
from mpiemu.engine.compiled.views import (
    Known,
    Member,
    Method,
    Number,
    Part,
    Property,
    StateArray,
    Table,
    View,
)
from mpiemu.engine.layout import VISIBLE, WORD_BYTES, Layout, column_of
from mpiemu.model.fields import Kind
from mpiemu.network.topology import count_ones

# Helpers that ask what type they were given have a compiled form for integers.
_REPLACED = {count_ones.__code__: inlined(lambda bits: bits.bit_count())}
setattr(_REPLACED[count_ones.__code__], TRUSTED, True)
_serial = count()
_MOST_INLINED = 40  # bytecode instructions


class Translator:
    def __init__(self, constants: Constants, key: str) -> None:
        # The key goes into every name, as code from the cache must not share a symbol with other code.
        # So does a serial number, as numba remembers the types of an attempt that failed.
        self.constants, self.key = constants, f"{key[:16]}_{next(_serial)}"
        self._made: dict[Routine | Holder, Any] = {}

    def function(self, routine: Routine, inline: bool = False) -> Any:
        code = routine.code
        if code in _REPLACED or routine in self._made:
            return _REPLACED.get(code) or self._made[routine]
        scope: dict[str, Any] = {"__name__": __name__, "__builtins__": builtins}
        cells = {name: CellType(None) for name in code.co_freevars}
        copy = FunctionType(code, scope, code.co_name, routine.defaults, tuple(cells.values()))
        copy.__qualname__ = f"{code.co_name}_{len(self._made)}_{self.key}"
        options = {**INTERNAL, "forceinline": inline or _is_small(code)}
        self._made[routine] = njit(copy, boundscheck=True, pipeline_class=Pipeline, **options)
        setattr(self._made[routine], TRUSTED, True)
        for name, value in routine.scope.items():
            scope[name] = self._value(value)
            if name in cells:
                cells[name].cell_contents = scope[name]
        return self._made[routine]

    def object_view(self, holder: Holder) -> View:
        if holder not in self._made:
            view = self._made[holder] = View(f"{type(holder.value).__name__} #{len(self._made)}{self.key}")
            for name, value in holder.members.items():
                if member := self._member(holder, name, value):
                    view.members[name] = member
        return self._made[holder]

    def record_view(self, name: str, layout: Layout, arena: Buffer | None) -> View:
        """The type of a message, state or advice. Without an arena it is read-only."""
        view, is_writable, entry = self.new_view(name), arena is not None, 0
        for column in VISIBLE if layout.has_envelope else ():
            view.members[column] = Number(layout.offsets[column], from_dtype(layout.dtype[column]))
        for field in layout.fields:
            offset, item = layout.offsets[column_of(field)], from_dtype(field.item)
            if field.kind is Kind.NUMBER:
                view.members[field.name] = Number(offset, item, is_writable)
            elif field.kind is Kind.ARRAY:
                array = types.Array(item, len(field.shape), "C", readonly=not is_writable)
                is_state = arena is Buffer.LASTING
                view.members[field.name] = (
                    StateArray(entry, array) if is_state else Table(offset, array, field.shape)
                )
                entry += (1 + len(field.shape)) * WORD_BYTES
            else:
                view.members[field.name] = Part(offset, list_view(field.item, arena))
        return view

    def new_view(self, name: str) -> View:
        return View(f"{name} #{self.key}", is_engines=True)

    def _value(self, value: Any) -> Any:
        if isinstance(value, Routine):
            return self.function(value)
        if not isinstance(value, Holder):
            return value
        if value not in self._made:  # a user's module or class, as a module of compiled functions
            self._made[value] = module = ModuleType(f"{value.value.__name__}_{self.key}")
            vars(module).update({name: self._value(member) for name, member in value.members.items()})
        return self._made[value]

    def _member(self, holder: Holder, name: str, value: Any) -> Member | None:
        offset = self.constants.offsets.get((holder, name))
        if offset is not None and isinstance(value, np.ndarray):
            return Table(offset, types.Array(from_dtype(value.dtype), value.ndim, "C", readonly=True))
        if offset is not None and isinstance(value, Numbers):
            return Part(offset, list_view(value.items.dtype, None, *value.items.shape[1:]))
        if offset is not None:
            return Number(offset, from_dtype(stored_type(value)), is_cut=is_long(value), is_constant=True)
        if isinstance(value, Bound):
            function = self.function(value.routine)
            return Property(function) if value.is_property else Method(name, function)
        if isinstance(value, Holder) and not value.is_namespace:
            return Part(self.constants.starts[value] - self.constants.starts[holder], self.object_view(value))
        value = self._value(value)
        return Known(value) if value is None or isinstance(value, str | tuple | Dispatcher) else None


def _is_small(code: CodeType) -> bool:
    """LLVM cannot tell, as it counts the guards too, and so would call `neighbor` and its like."""
    names = [instruction.opname for instruction in dis.get_instructions(code)]
    return len(names) <= _MOST_INLINED and not any("BACKWARD" in name for name in names)
