"""Fault sets that no rule survives together: shrunk until each is needed, and confirmed."""

from typing import NamedTuple

from mpiemu.errors import MpiemuError
from mpiemu.tools.synthesize.budget import Budget
from mpiemu.tools.synthesize.fault_sets import FaultSets
from mpiemu.tools.synthesize.question import Question, Task
from mpiemu.tools.synthesize.search import Search
from mpiemu.tools.synthesize.solver import SolverName
from mpiemu.tools.verify.fault_space import Chosen

SECOND_SOLVER: SolverName = "Glucose"


class Witness(NamedTuple):
    task: Task
    fault_sets: list[Chosen]


def shrink(question: Question, witness: Witness, budget: Budget) -> Witness:
    """Until without any one of its sets there is a rule, and that for every destination and source."""
    sets = FaultSets(question)
    witness = Witness(witness.task, _needed(Search(sets, witness.task, budget), witness.fault_sets))
    batch = sets.batch(witness.fault_sets)
    for task in question.tasks():
        if len(witness.fault_sets) == 1:
            break
        search = Search(sets, task, budget)
        if task != witness.task and not search.survives(batch):
            fewer = _needed(search, search.core)
            if len(fewer) < len(witness.fault_sets):
                witness, batch = Witness(task, fewer), sets.batch(fewer)
    return witness


def confirm(question: Question, witness: Witness, budget: Budget) -> None:
    """With another solver, and with none of the clauses that the first has made."""
    sets = FaultSets(question)
    if Search(sets, witness.task, budget, SECOND_SOLVER).survives(sets.batch(witness.fault_sets)):
        raise MpiemuError(
            f"The first solver found that no rule exists, but {SECOND_SOLVER} finds one for its witness."
            " This is a bug in mpiemu or python-sat. Please report it with your command."
        )


def _needed(search: Search, fault_sets: list[Chosen]) -> list[Chosen]:
    """Try to do without each in turn, the largest first. A proof that does often drops others too."""
    batch = search.sets.batch(sorted(fault_sets, key=_size))
    kept = set(fault_sets)
    for chosen in reversed(batch.chosen):
        if chosen in kept and not search.survives(batch.only(kept - {chosen})):
            kept = set(search.core)
    return [chosen for chosen in batch.chosen if chosen in kept]


def _size(chosen: Chosen) -> tuple[int, Chosen]:
    nodes, arcs = chosen
    return len(nodes) + len(arcs), chosen
