"""A difference between two runs, told so that a user can repeat it."""

from dataclasses import dataclass, replace

from mpiemu.formats.fault_text import format_faults, list_faults
from mpiemu.network.faults import FaultSet
from mpiemu.runner.command_line import command_line
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import Plan
from mpiemu.tools.audit.influence.actions import PHASES, Action, Turn
from mpiemu.tools.audit.influence.toggles import Toggle
from mpiemu.tools.audit.influence.wording import describe_actions
from mpiemu.tools.audit.result import Behaviour, Witness
from mpiemu.workloads.trials import EVERYONE, Trial


@dataclass(frozen=True)
class Comparison:
    """Two runs that differ in one fault."""

    toggle: Toggle
    trial: Trial  # all else that they have
    seed: int  # the option from which the trial's comes

    def between(self, source: int, dest: int) -> "Comparison":
        return replace(self, trial=replace(self.trial, source=source, dest=dest))

    def trials(self) -> tuple[Trial, Trial]:
        return replace(self.trial, faults=self.toggle.healthy), replace(self.trial, faults=self.toggle.dead)


@dataclass(frozen=True)
class Difference:
    comparison: Comparison
    turn: Turn
    distance: int
    when_healthy: list[Action]
    when_dead: list[Action]


def witness_of(found: Difference, given: EmulationOptions, plan: Plan) -> Witness:
    shape, toggle, trial = plan.shape, found.comparison.toggle, found.comparison.trial
    source, dest = (
        None if end == EVERYONE else shape.format_address(end) for end in (trial.source, trial.dest)
    )
    case = replace(given, seed=found.comparison.seed)
    if plan.workload.has_sources:
        case = replace(case, source=source, dest=dest)

    def behaviour(own: list[Action], others: list[Action], faults: FaultSet) -> Behaviour:
        action = describe_actions(own, others, found.turn.address, shape)
        return Behaviour(action, command_line("run", _with_faults(case, faults), shape, ("backend",)))

    return Witness(
        faults=list_faults(toggle.healthy),
        toggled=toggle.fault.name(shape),
        source=source,
        dest=dest,
        processor=shape.format_address(found.turn.address),
        stage=PHASES[found.turn.time.phase] or None,
        round=found.turn.time.round,
        when_healthy=behaviour(found.when_healthy, found.when_dead, toggle.healthy),
        when_dead=behaviour(found.when_dead, found.when_healthy, toggle.dead),
    )


def _with_faults(case: EmulationOptions, faults: FaultSet) -> EmulationOptions:
    """Faults at a rate follow from the seed, and may be too many to list."""
    listed = replace(faults, node_rate=0.0, link_rate=0.0)
    return replace(
        case,
        faults=[*format_faults(listed)],
        faults_file=None,
        fault_shape="uniform",
        node_faults=case.node_faults if faults.node_rate else None,
        link_faults=case.link_faults if faults.link_rate else None,
    )
