"""Classes, topologies and graphs that were given as Python objects: their names and hashes in a folder."""

import hashlib
import inspect
from contextlib import suppress
from typing import Any

from mpiemu.formats.topologies import NetworkxGraph, TopologySource, load_topology
from mpiemu.network.custom.wiring import fingerprint
from mpiemu.network.topology import Topology

_PORTS_HASHED = 1 << 22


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


def hash_links(topology: TopologySource) -> str:
    return fingerprint(load_topology(topology), _PORTS_HASHED)


def _source_of(kind: type) -> str:
    if kind.__module__.partition(".")[0] in ("mpiemu", "builtins"):
        return ""
    with suppress(OSError, TypeError):
        return inspect.getsource(kind)
    # A class that was typed at a prompt has no source.
    codes = (value.__code__ for value in vars(kind).values() if inspect.isfunction(value))
    return "".join(code.co_code.hex() + str(code.co_names) for code in codes)
