"""Topologies in users' Python files: `file.py:Name:4,3`, read and written."""

import ast
import inspect
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from mpiemu.errors import InputError, describe_crash
from mpiemu.formats.python_files import find_in_file
from mpiemu.network.custom.wiring import fingerprint
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Topology

PORTS_COMPARED = 1 << 14  # to tell whether a network comes out the same again

_WAYS = "a class that extends mpiemu.Topology, or a function that returns one or a networkx graph"


@runtime_checkable
class NetworkxGraph(Protocol):
    """Told by a method, because networkx is slow to import."""

    def is_multigraph(self) -> bool: ...


def split_code(given: str) -> tuple[str, str, str] | None:
    """The file, the name and the arguments; None if no Python file is named."""
    match = re.fullmatch(r"(.+?\.py)(?:\s*:\s*([^\W\d]\w*)?(.*))?", given.strip(), re.DOTALL | re.IGNORECASE)
    if match is None:
        return None
    arguments = (match[3] or "").strip().removeprefix(":").strip()
    return match[1], match[2] or "", arguments[1:-1] if re.fullmatch(r"\(.*\)", arguments) else arguments


def build_from_file(path: str, name: str, arguments: str) -> Topology | NetworkxGraph:
    """It runs the file afresh. The name may be left out if the file defines only one topology."""
    maker = find_in_file(f"{path}:{name}", _is_topology_class, inspect.isfunction)
    if not (_is_topology_class(maker) or (callable(maker) and not isinstance(maker, type))):
        raise InputError(f"{path}:{name} is not a topology. Give {_WAYS}.")
    built = build(maker, arguments, f"{path}:{name or maker.__name__}")
    if isinstance(built, NetworkxGraph):  # the name of a generator's graph would not tell two sizes apart
        built = built.copy()  # type: ignore[attr-defined]
        built.name = f"{name}:{arguments}".removesuffix(":")
    return built


def build(maker: Any, arguments: str, called: str) -> Topology | NetworkxGraph:
    if inspect.isabstract(maker):
        raise InputError(
            f"{called} has no method neighbor(self, address, port). Add one, with that spelling."
        )
    values, keywords = _parse_arguments(arguments)
    wanted = _signature(maker)
    try:
        wanted.bind(*values, **keywords)
    except TypeError:
        names = ",".join(wanted.parameters)
        fix = f"Write it like {called}:{names}, with a value for each name." if names else "Leave them out."
        problem = f"cannot take the arguments {arguments!r}" if arguments else "needs its arguments"
        raise InputError(f"{called} {problem}. {fix}") from None
    try:
        built = maker(*values, **keywords)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        taken = re.match(r"property '(\w+)' .* has no setter", str(error))
        what = (
            f"every topology has {taken[1]}, so rename yours" if taken and hasattr(Topology, taken[1]) else ""
        )
        place = f"Cannot build {called}:{arguments}".removesuffix(":")
        raise InputError(describe_crash(place, error, what)) from None
    if not isinstance(built, Topology | NetworkxGraph) or isinstance(built, type):
        raise InputError(
            f"{called} returns {built!r:.40}. Make it return a mpiemu.Topology or a networkx graph."
        )
    return built


def may_follow_a_set(path: str) -> bool:
    """Whether a file has sets at all."""
    nodes = ast.walk(ast.parse(Path(path).expanduser().read_bytes()))
    return any(
        isinstance(node, ast.Set | ast.SetComp) or getattr(node, "id", "") in ("set", "frozenset")
        for node in nodes
    )


def topology_as_typed(given: Any) -> tuple[str, str | None]:
    """What stands for a topology in a printed command and, if that cannot work yet, what to save where."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given), None
    shape = given() if isinstance(given, type) else getattr(given, "as_given", given)
    if isinstance(shape, NetworkxGraph | Graph):
        return "network.graphml", 'the network with mpiemu.info(graph, export="network.graphml")'
    kind, arguments = type(shape), shape.typed_arguments
    if kind.__module__.startswith("mpiemu."):
        return shape.name, None
    if "<locals>" in kind.__qualname__ or not _follows_from_its_arguments(shape):
        return (
            "network.py:network",
            f"a function network(), which returns this {kind.__name__}, in network.py",
        )
    call = f"{kind.__name__}:{arguments}".removesuffix(":")
    if kind.__module__ != "__main__" and os.path.isfile(kind.defined_in or ""):  # a script would run again
        return f"{kind.defined_in}:{call}", None
    return f"network.py:{call}", f"the class {kind.__name__} in a file network.py, with the imports"


def _follows_from_its_arguments(shape: Topology) -> bool:
    """Not if they cannot be typed, or if the object was changed afterwards."""
    with suppress(InputError, AttributeError):
        if shape.typed_arguments is not None:
            again: Any = build(type(shape), shape.typed_arguments, "")
            return fingerprint(again, PORTS_COMPARED) == fingerprint(shape, PORTS_COMPARED)
    return False


def _is_topology_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Topology)


def _signature(maker: Any) -> inspect.Signature:
    if not isinstance(maker, type):
        return inspect.signature(maker)
    if (start := maker.__init__) is object.__init__:  # type: ignore[misc]
        return inspect.Signature()
    return inspect.Signature([*inspect.signature(start).parameters.values()][1:])


def _parse_arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Numbers, words or key=value between commas. 4x4 is two numbers, as in mesh:4x4."""
    values, keywords = list[Any](), dict[str, Any]()
    for item in map(str.strip, text.split(",") if text else ()):
        if match := re.fullmatch(r"([^\W\d]\w*)\s*=\s*(.*)", item):
            keywords[match[1]] = _parse_value(match[2])
        elif re.fullmatch(r"[0-9]+(?:\s*[x×*]\s*[0-9]+)+", item):
            values += map(_parse_value, re.findall("[0-9]+", item))
        else:
            values.append(_parse_value(item))
    return values, keywords


def _parse_value(text: str) -> Any:
    if not text or re.search(r"[\[\]{}()]", text):
        raise InputError(
            f"Cannot read the argument {text[:40]!r}. Write numbers or words between commas, as 4,3."
        )
    if re.fullmatch("[0-9]{1,100}", text):
        return int(text)
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    return text
