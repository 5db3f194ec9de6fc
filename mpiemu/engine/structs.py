"""Objects that the round loop works on: plain Python, laid out so that the compiled backend can run them too.

A `Struct` keeps its annotated integers, tables and other structs in C's layout. It has three kinds of method:

- A `step` is compiled by itself, and called through a pointer, so a subclass may replace it.
- A `python_step` is always run by the interpreter, and so is any replacement that is not marked as a `step`.
- Any other method is compiled into the steps that call it, if any do.

Steps take up to two integers, and return one or nothing. A Python step may replace tables, so a local name
for a table does not outlast a call that may grow it. Compiled methods check no index, and cannot use `:=`.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from inspect import get_annotations
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])

# A table is given as a contiguous, writable array, and read as a flat memoryview, which is quicker to index.
Table = Annotated[Any, np.int64]
Table32 = Annotated[Any, np.int32]

_NoBytes = ctypes.c_char * 0


def step(method: Method) -> Method:
    vars(method)["compiles"] = True
    return method


def python_step(method: Method) -> Method:
    vars(method)["compiles"] = False
    return method


class Reference:
    """A field that holds a table or another struct. It has no `__get__`, so it is read at no cost."""

    def __init__(self, name: str, kind: Any) -> None:
        self.name, self.kind, self.is_table = name, kind, not isinstance(kind, StructType)
        self.address, self.length = f"_{name}_address", f"_{name}_length"

    def __set__(self, owner: "Struct", value: Any) -> None:
        if self.is_table:
            assert value.dtype == self.kind and value.flags.c_contiguous, f"{self.name} has another layout"
            value = value.ravel().data
            address = ctypes.addressof(_NoBytes.from_buffer(value))  # several times quicker than numpy's
            setattr(owner, self.address, address)
            setattr(owner, self.length, len(value))
        else:
            setattr(owner, self.address, ctypes.addressof(value))
        vars(owner)[self.name] = value


if TYPE_CHECKING:
    from _ctypes import _PyCStructType as _CType
else:
    _CType = type(ctypes.Structure)


class StructType(_CType):
    """Lays a class out from its annotations."""

    cells: list[str]  # the words of an instance
    references: dict[str, Reference]
    steps: list[str]

    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        cells, references = [], dict(getattr(cls, "references", {}))
        for name, kind in get_annotations(cls).items():
            if kind in (int, bool):
                cells.append(name)
            elif isinstance(kind, StructType) or hasattr(kind, "__metadata__"):
                references[name] = field = Reference(name, getattr(kind, "__metadata__", [kind])[0])
                setattr(cls, name, field)
                cells += [field.address, field.length] if field.is_table else [field.address]
        if cells:  # A class that adds none can be sent to ranks even from a file that they cannot import.
            cls._fields_ = [(name, ctypes.c_int64) for name in cells]
            cls.cells, cls.references = [*getattr(cls, "cells", ()), *cells], references
        own_steps = [name for name, member in vars(cls).items() if hasattr(member, "compiles")]
        cls.steps = [*dict.fromkeys([*getattr(cls, "steps", ()), *own_steps])]


class Struct(ctypes.Structure, metaclass=StructType):
    """Integers start at 0, and tables empty. A struct that it refers to has to be set before a step runs."""

    _object: int  # by which compiled code calls Python steps
    _code: int

    def __new__(cls, *_: Any, **__: Any) -> Self:
        struct = super().__new__(cls)
        struct._object, struct._code = id(struct), ctypes.addressof(machine_code(cls))
        vars(struct).update(_empty_tables(cls))
        return struct


@cache
def machine_code(kind: StructType) -> Any:
    """For each step, its address in this process, or 0 while Python has to run it."""
    return (ctypes.c_int64 * len(kind.steps))()


@cache
def _empty_tables(kind: StructType) -> dict[str, Table]:
    return {name: np.zeros(0, field.kind).data for name, field in kind.references.items() if field.is_table}
