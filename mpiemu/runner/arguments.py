"""A call's arguments in a form that ranks can compare: by value, whatever the hash seeds and addresses."""

import hashlib
import os
import reprlib
import sys
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mpiemu.formats.options import Option, Options
from mpiemu.formats.topologies import NetworkxGraph, load_topology
from mpiemu.mpi.meeting import Argument
from mpiemu.network.custom.wiring import fingerprint
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Topology

_PORTS_COMPARED = 1 << 20
_DEPTH_COMPARED = 60  # of objects within objects; far less than Python's limit on recursion
_KNOWN_BY_NAME = {"mpiemu", "numpy", *sys.stdlib_module_names}

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80


def comparable(options: Options) -> dict[str, Argument]:
    arguments, digest = {}, _Digests().of
    for name, declared in options.declared().items():
        about, value = declared.metadata[Option], getattr(options, name)
        # Faults and the like may have been listed from a set, and their order says nothing.
        is_unordered = about.repeats and about.read and isinstance(value, list | tuple)
        held = sorted(map(digest, value)) if is_unordered else value
        arguments[name] = Argument(digest(held), _shown(value))
    return arguments


def _shown(value: Any) -> str:
    if isinstance(value, Topology | NetworkxGraph | type):
        return value.__name__ if isinstance(value, type) else f"a {type(value).__name__}"
    return _brief.repr(value)


class _Digests:
    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}  # holds each value, so that its id is not used again

    def of(self, value: Any, depth: int = 0) -> str:
        value = _plain(value)
        if isinstance(value, str | bytes | int | float | complex | None):
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            text = ",".join(self._parts(value, depth + 1)) if depth < _DEPTH_COMPARED else ""
            self._known[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: Any, depth: int) -> list[str]:
        if isinstance(value, Set | Mapping):
            members = value.items() if isinstance(value, Mapping) else value
            return ["set", *sorted(self.of(member, depth) for member in members)]
        return [
            self.of(part, depth) for part in (value if isinstance(value, list | tuple) else _contents(value))
        ]


def _plain(value: Any) -> Any:
    """One form for values that mean the same."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _contents(value: Any) -> Iterator[Any]:
    """What decides how an object behaves, but for the global variables that its code reads."""
    if isinstance(value, type | FunctionType):
        yield value.__qualname__
        if str(value.__module__).partition(".")[0] not in _KNOWN_BY_NAME:
            yield from _of_class(value) if isinstance(value, type) else _of_function(value)
    elif isinstance(value, NetworkxGraph):  # its attributes include what it has cached, as a topology's do
        graph: Any = value
        yield from (graph.name, graph.is_directed(), [*graph.nodes(data=True)], [*graph.edges(data=True)])
    elif isinstance(value, Topology):
        shape = load_topology(value)
        yield type(value).__name__
        yield from (shape.switches, shape.endpoints_forward, fingerprint(shape, _PORTS_COMPARED))
        yield repr((shape.devices, shape.cables)) if isinstance(shape, Graph) else None
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif isinstance(value, CellType):
        with suppress(ValueError):  # it is empty
            yield value.cell_contents
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):  # a static or compiled function
        yield value.__wrapped__
    else:
        yield from _as_pickled(value)


def _of_class(kind: type) -> Iterator[Any]:
    """Data under a private name is left out, as that is where Python and programs keep their caches."""
    yield kind.__bases__
    yield {
        name: value
        for name, value in vars(kind).items()
        if not name.startswith("_") or name == "__annotations__" or isinstance(value, FunctionType)
    }


def _of_function(function: FunctionType) -> tuple[Any, ...]:
    return function.__code__, function.__defaults__, function.__kwdefaults__, function.__closure__


def _as_pickled(value: Any) -> Iterator[Any]:
    """Of what has no pickle, such as an open file, only the type is compared."""
    yield type(value).__qualname__
    with suppress(Exception):
        for part in value.__reduce_ex__(4):
            yield list(part) if isinstance(part, Iterator) else part
