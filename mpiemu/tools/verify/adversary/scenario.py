"""One case that the adversary tries, and the faults and the schedule that it comes to."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from mpiemu.network.faults import NEVER, NO_PORT, FaultSet, Outage
from mpiemu.network.schedule import Disturbance, Effect, Schedule
from mpiemu.network.topology import Topology
from mpiemu.tools.verify.fault_space import Chosen, FaultSpace


class Scenario(NamedTuple):
    faults: Chosen  # that last
    source: int  # EVERYONE for a job, and for all pairs in company
    dest: int
    disturbances: Schedule = ()  # in the order of time

    def then(self, *later: Disturbance) -> "Scenario":
        return Scenario(self.faults, self.source, self.dest, self.disturbances + later)

    def crashed(self) -> dict[int, int]:
        """Those that are down after the last disturbance, each with the round of its crash."""
        down = {}
        for each in self.disturbances:
            if each.effect is Effect.CRASH:
                down[each.at] = each.round
            elif each.effect is Effect.RESTART:
                del down[each.at]
        return down

    def effects(self) -> set[Effect]:
        """A crash before the first round is only a lasting fault, and says nothing about time."""
        return {each.effect for each in self.disturbances if each.round}

    def fault_set(self, space: FaultSpace) -> FaultSet:
        """As `run` has it from --faults and --schedule."""
        outages, down, schedule = [], {}, []
        for each in self.disturbances:
            if each.effect is Effect.CRASH:
                down[each.at] = each.round
            elif each.effect is Effect.RESTART:
                outages.append(Outage(each.at, NO_PORT, down.pop(each.at), each.round))
            else:
                schedule.append(each._replace(effect=Effect.LOSS) if each.effect is Effect.CUT else each)
        outages += [Outage(address, NO_PORT, start, NEVER) for address, start in down.items()]
        faults = space.faults(self.faults)
        if schedule:
            faults = replace(faults, conditions=replace(faults.conditions, schedule=tuple(sorted(schedule))))
        return faults.with_outages(outages) if outages else faults


def sender_of(message: Disturbance, shape: Topology) -> int:
    return int(shape.neighbor(message.at, message.port))


def coherent(disturbances: Iterable[Disturbance], shape: Topology) -> Schedule:
    """Without those that have lost their sense, as a restart has without its crash."""
    kept, down, struck = [], dict[int, int](), set[tuple[bool, object]]()
    for each in sorted(disturbances):
        if each.effect is Effect.CRASH:
            makes_sense = each.at not in down
            down.setdefault(each.at, each.round)
        elif each.effect is Effect.RESTART:
            if makes_sense := down.get(each.at, NEVER) < each.round:
                del down[each.at]
        else:
            target = each.effect is Effect.ORDER, each.message
            lacks_crash = each.effect is Effect.CUT and down.get(sender_of(each, shape)) != each.round
            if makes_sense := each.round > 0 and target not in struck and not lacks_crash:
                struck.add(target)
        if makes_sense:
            kept.append(each)
    return tuple(kept)
