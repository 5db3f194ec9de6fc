"""Who can fail and who forwards: --faults-on and --endpoints-forward, applied to a topology."""

from copy import copy

from mpiemu.errors import InputError, choice
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Topology

# Experiment files and printed replays write a truth value as on or off.
_ANSWERS = {"yes": True, "no": False, "true": True, "false": False, "on": True, "off": False}


def with_roles(shape: Topology, faults_on: str, endpoints_forward: bool | str | None) -> Topology:
    """The given shape is never changed, and the default values leave it the roles that it has."""
    hits_all = choice("--faults-on", faults_on, ("switches", "all")) == "all"
    forward = _read_answer(endpoints_forward)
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
        shape.faults_on_all, shape.fallible_links = True, count_links(shape)
    return shape


def count_links(shape: Topology) -> int:
    """All of them, each direction by itself where links fail one way."""
    return shape.links * (2 if shape.links_fail_one_way else 1)


def count_fallible_links(shape: Topology) -> int:
    return shape.fallible_links if shape.switches else count_links(shape)


def fallible_noun(shape: Topology) -> str:
    """What to call the processors that can fail."""
    return "switches" if shape.fallible.start else "processors"


def advice_on_room(shape: Topology, otherwise: str) -> str:
    """What to do when more faults were asked for than can be placed."""
    if not shape.fallible.start:
        return f"{otherwise}."
    return (
        "Only switches and the links between them can fail, unless --faults-on all adds endpoints and their"
        f" cables. {otherwise}, or give that."
    )


def _read_answer(given: bool | str | None) -> bool | None:
    if given is None:
        return None
    if (word := str(given).strip().lower()) not in _ANSWERS:
        raise InputError(f"--endpoints-forward cannot be {given!r}. Give yes or no.")
    return _ANSWERS[word]
