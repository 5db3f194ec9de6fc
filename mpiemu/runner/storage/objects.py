"""Classes, topologies and graphs that were given as Python objects: their names and hashes in a folder."""

import dis
import hashlib
import inspect
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from numbers import Number
from types import CellType, CodeType, ModuleType, SimpleNamespace
from typing import Any
from zlib import crc32

import numpy as np

from mpiemu.formats.topologies import NetworkxGraph, TopologySource, load_topology
from mpiemu.network.custom.wiring import fingerprint
from mpiemu.network.topology import Topology

_PORTS_HASHED = 1 << 22
_DEPTH_HASHED = 60  # of objects within objects


def is_object(value: Any) -> bool:
    return isinstance(value, type | Topology | NetworkxGraph)


def name_of(value: Any) -> str:
    return value.__name__ if isinstance(value, type) else load_topology(value).name


def hash_object(value: Any) -> str:
    """They have no file of their own, so it is of a class's source and a network's links."""
    if isinstance(value, type):
        text = "".join(map(_source_of, value.__mro__))
    elif isinstance(value, Topology):
        text = hash_object(type(value)) + hash_links(value)
    else:  # not by its fingerprint, as stored folders hold this hash
        shape = load_topology(value)
        text = str([[int(shape.neighbor(at, port)) for port in shape.ports(at)] for at in range(shape.size)])
    return hashlib.sha256(text.encode()).hexdigest()


def hash_values_read(value: Any) -> str:
    """Of the data and the functions that a class gets from round it, which its source does not show."""
    return _digest(value if isinstance(value, type) else type(value), {})


def hash_links(topology: TopologySource) -> str:
    return fingerprint(load_topology(topology), _PORTS_HASHED)


def _digest(value: Any, known: dict[int, tuple[Any, str]], depth: int = 0) -> str:
    """`known` holds each value too, so that its id is not used again."""
    if isinstance(value, Number | np.generic | str | bytes | range | None):
        return repr(value)
    if id(value) not in known:
        known[id(value)] = value, "itself"
        parts = (
            [_digest(part, known, depth + 1) for part in _parts_of(value)] if depth < _DEPTH_HASHED else []
        )
        text = ",".join(sorted(parts) if isinstance(value, Set) else parts)
        known[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
    return known[id(value)][1]


def _parts_of(value: Any) -> Iterable[Any]:
    """A library's objects have none, as nothing says what they hold."""
    if isinstance(value, list | tuple | Set):
        return value
    if isinstance(value, np.ndarray):
        items = value.tolist() if value.dtype == object else crc32(value.tobytes())
        return value.dtype.str, value.shape, items
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, staticmethod | classmethod | property):
        return [value.fget if isinstance(value, property) else value.__func__]
    if isinstance(value, type | ModuleType) and _is_the_users(value):
        own = (part for name, part in vars(value).items() if callable(part) or not name.startswith("__"))
        return [*own, *getattr(value, "__bases__", ())]
    if inspect.isfunction(value) and _is_the_users(value):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        named = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *named]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    is_open = isinstance(value, Namespace | SimpleNamespace) or _is_the_users(type(value))
    return [getattr(value, "__dict__", None)] if is_open else ()


def _names_in(code: CodeType) -> Iterator[str]:
    """The global ones."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


def _is_the_users(value: Any) -> bool:
    """And neither mpiemu's, Python's nor an installed library's, whose caches come and go."""
    package = str(value.__name__ if isinstance(value, ModuleType) else value.__module__).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package not in ("mpiemu", *sys.stdlib_module_names) and (
        package == "__main__" or "-packages" not in file
    )


def _source_of(kind: type) -> str:
    if kind.__module__.partition(".")[0] in ("mpiemu", "builtins"):
        return ""
    with suppress(OSError, TypeError):
        return inspect.getsource(kind)
    # A class that was typed at a prompt has no source.
    codes = (value.__code__ for value in vars(kind).values() if inspect.isfunction(value))
    return "".join(code.co_code.hex() + str(code.co_names) for code in codes)
