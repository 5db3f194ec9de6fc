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
from inspect import get_annotations
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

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

    references: dict[str, Reference]
    cells: list[str]  # the words of an instance
    empty_tables: dict[str, Any]
    steps: list[str]
    code: NDArray[np.int64]  # for each step, the address of its machine code, or 0

    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        cells, cls.references = [], dict(getattr(cls, "references", {}))
        for name, kind in get_annotations(cls).items():
            if kind in (int, bool):
                cells.append(name)
            elif isinstance(kind, StructType) or hasattr(kind, "__metadata__"):
                cls.references[name] = field = Reference(name, getattr(kind, "__metadata__", [kind])[0])
                setattr(cls, name, field)
                cells += [field.address, field.length] if field.is_table else [field.address]
        cls._fields_ = [(name, ctypes.c_int64) for name in cells]
        cls.cells = [*getattr(cls, "cells", ()), *cells]
        tables = (field for field in cls.references.values() if field.is_table)
        cls.empty_tables = {field.name: np.zeros(0, field.kind).data for field in tables}
        own_steps = [name for name, member in vars(cls).items() if hasattr(member, "compiles")]
        cls.steps = [*dict.fromkeys([*getattr(cls, "steps", ()), *own_steps])]
        cls.code = np.zeros(len(cls.steps), np.int64)
        cls.code_address = cls.code.ctypes.data


class Struct(ctypes.Structure, metaclass=StructType):
    """Integers start at 0, and tables empty. A struct that it refers to has to be set before a step runs."""

    _object: int  # by which compiled code calls Python steps
    _code: int

    code_address: ClassVar[int]

    def __new__(cls, *_: Any, **__: Any) -> Self:
        struct = super().__new__(cls)
        struct._object, struct._code = id(struct), cls.code_address
        vars(struct).update(cls.empty_tables)
        return struct
