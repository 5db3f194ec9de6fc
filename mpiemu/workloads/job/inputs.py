"""What a job hands out as input, and whether that tells its processors something of the faults."""

import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from mpiemu.engine.advice import Answers, ask_for_advice
from mpiemu.engine.program import Program
from mpiemu.errors import MpiemuError
from mpiemu.model import Case
from mpiemu.model.fields import Each
from mpiemu.model.misuse import running
from mpiemu.mpi.resources import require_memory
from mpiemu.mpi.world import World
from mpiemu.network.custom.completion import complete
from mpiemu.network.topology import Topology

_WORDS_THAT_FIT = 1 << 20  # in the room that any plan requires; asking costs more than a small trial


def ask_for_reference(program: Program) -> tuple[Topology | None, Mapping[str, Any]]:
    """The network of the fault-free run that a job wants, if any, and its attributes for that run."""
    with running(program.name, "reference"):
        shape, attributes = program.protocol.reference() or (None, {})
    return complete(shape) if shape else None, attributes


def input_names(advice: Answers) -> set[str]:
    return {
        name for each in advice for name, value in each.items() if isinstance(value, Each) and value.is_input
    }


def common_advice(advice: Answers) -> dict[str, Any]:
    return {name: value for each in advice for name, value in each.items() if not isinstance(value, Each)}


def require_room(program: Program, world: World) -> int:
    """For the state of one trial, which the advice has sized. Returns its words."""
    held = program.state.words * program.shape.size
    if held > _WORDS_THAT_FIT:
        world.on_driver(
            lambda: require_memory(16 * held / world.size, f"The state of {program.name}", "Use less data.")
        )
    return held


def depends_on_faults(
    program: Program, given: Case, without_faults: Case, advice: Mapping[str, Any]
) -> bool | None:
    """Whether a healthy processor would get other input without the faults. None if that cannot be told."""
    shape, case = program.shape, given.ever_dead
    if next(case.dead_nodes(), None) is None and not case.has_dead_links:
        return None

    def advice_without_faults() -> Mapping[str, Any]:
        return ask_for_advice(program.anew(), [without_faults])[0]

    def differ(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        return any(
            not _are_same(_share(one.get(name), address), _share(other.get(name), address))
            for name in input_names([advice])
            for address in filter(case.is_healthy, range(shape.size))
        )

    try:
        if not differ(advice, fault_free := advice_without_faults()):
            return False
        return None if differ(fault_free, advice_without_faults()) else True  # it may be drawn without a seed
    except MpiemuError:
        return None


def _share(value: Any, address: int) -> Any:
    if not isinstance(value, Each):
        return value
    return value.shares[address] if value.names(address) else None


def _are_same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other) or pickle.dumps(one) == pickle.dumps(other)  # NaN equals nothing
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):  # whose items may be arrays
        return len(one) == len(other) and all(map(_are_same, one, other))
    return bool(one == other) or pickle.dumps(one) == pickle.dumps(other)
