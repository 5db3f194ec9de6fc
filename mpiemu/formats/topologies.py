"""Topologies as users give them, and who fails and forwards in them."""

import os
import subprocess
import sys
from copy import copy
from functools import cache

from mpiemu.errors import InputError, choice
from mpiemu.formats.families import FAMILIES, build_family
from mpiemu.formats.text_files import FilePath
from mpiemu.formats.topology_code import PORTS_COMPARED, build, build_from_file, may_follow_a_set, split_code
from mpiemu.formats.topology_code import NetworkxGraph as NetworkxGraph
from mpiemu.imports import import_variables
from mpiemu.network.custom.completion import complete
from mpiemu.network.custom.wiring import fingerprint
from mpiemu.network.fault_draw import count_fallible_links
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Topology

# Experiment files and printed replays write a truth value as on or off.
_ANSWERS = {"yes": True, "no": False, "true": True, "false": False, "on": True, "off": False}


TopologySource = FilePath | Topology | type[Topology] | NetworkxGraph


def load_topology(
    given: TopologySource,
    faults_on: str = "switches",
    endpoints_forward: bool | str | None = None,
    format: str | None = None,
) -> Topology:
    """A given Topology is never changed. One in plain Python is validated, and what it lacks is derived."""
    shape = complete(_load(given, format))
    hits_all = choice("--faults-on", faults_on, ("switches", "all")) == "all"
    forward = _parse_forwarding(endpoints_forward)
    if forward is False and not shape.switches and any(map(shape.forwards, shape.endpoints)):
        raise InputError(
            f"{shape} has no switches apart from its endpoints, so with --endpoints-forward no, nothing"
            " would forward. Leave it out."
        )
    # A graph has found its barriers already, and any other shape can have some only below switches.
    settles = forward is not None if isinstance(shape, Graph) else bool(shape.switches)
    widens = hits_all and bool(shape.switches)
    if settles or widens:
        shape = copy(shape)
    if settles:
        shape.settle_forwarding(forward)
    if widens:
        shape.faults_on_all = True
        shape.fallible_links = count_fallible_links(shape)
    return shape


def _parse_forwarding(given: bool | str | None) -> bool | None:
    if given is None:
        return None
    if (word := str(given).strip().lower()) not in _ANSWERS:
        raise InputError(f"--endpoints-forward cannot be {given!r}. Give yes or no.")
    return _ANSWERS[word]


def _load(given: TopologySource, format: str | None = None) -> Topology:
    """A built-in name wins over a file of that name. Readers are imported late, to start quickly."""
    if isinstance(given, type) and issubclass(given, Topology):
        given = build(given, "", given.__name__)
    if isinstance(given, Topology):
        return given
    if isinstance(given, NetworkxGraph):
        from mpiemu.formats.topology_files.reading import from_networkx

        return from_networkx(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"A topology cannot be of type {type(given).__name__}."
            " Give a name such as hypercube:4, a file's path, a mpiemu.Topology or a networkx graph."
        )
    code = split_code(os.fspath(given))
    if code or (isinstance(given, str) and not _means_file(given)):
        shape = _from_code(*code) if code else build_family(os.fspath(given))
        if format is not None:
            raise InputError(
                f"--format says how to read a file of nodes and links, not {given}. Leave it out."
            )
        return shape
    from mpiemu.formats.topology_files.reading import read_topology

    return read_topology(given, format)


def _from_code(path: str, name: str, arguments: str) -> Topology:
    """Ranks, sweeps and printed commands each build it again, so it has to come out the same.

    The first is kept. Its module has been replaced by then, so its class travels to other ranks whole.
    """
    shape = complete(_load(build_from_file(path, name, arguments)))
    links = fingerprint(shape, PORTS_COMPARED)
    if links != _links_of(path, name, arguments):
        raise InputError(f"{path} builds {shape} with other links each time. Seed its random numbers.")
    if may_follow_a_set(path) and _links_elsewhere(links, path, name, arguments) != links:
        raise InputError(
            f"{path} builds {shape} with other links in each process, as the order of a set of strings"
            " differs. Put sorted() round the set."
        )
    return shape


def _links_of(path: str, name: str, arguments: str) -> str:
    return fingerprint(_load(build_from_file(path, name, arguments)), PORTS_COMPARED)


@cache
def _links_elsewhere(links: str, *code: str) -> str:
    """In a new process, which hashes strings in its own way. If that fails, nothing is known against it."""
    program = f"import sys, {__name__} as module; print('', module._links_of(*sys.argv[1:]))"
    environment = os.environ | import_variables()
    done = subprocess.run(
        [sys.executable, "-c", program, *code], env=environment, input=b"", capture_output=True
    )
    return links if done.returncode else done.stdout.split()[-1].decode()


def _means_file(given: str) -> bool:
    name, colon, _ = given.lower().partition(":")
    if name.strip() in FAMILIES:
        return not colon and os.path.isfile(given)
    return os.path.exists(given) or any(mark in name for mark in "./\\")
