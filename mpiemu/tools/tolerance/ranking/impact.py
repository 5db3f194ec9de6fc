"""What the state of a fabric leaves to the chosen hosts: adapters that are connected, and loads."""

from dataclasses import dataclass

import numpy as np

from mpiemu.network.topology import Flags
from mpiemu.tools.tolerance.ranking.fabric import A_TO_B, B_TO_A, DIGITS, Fabric, Floats, Health
from mpiemu.tools.tolerance.ranking.leaves import find_levels
from mpiemu.tools.tolerance.ranking.traffic import AllToAll


@dataclass(frozen=True)
class Outcome:
    senders: Flags  # the chosen adapters that reach the main part
    flows: Floats  # on each cable, in its busier direction
    loads: Floats  # flows over speed
    unrouted_pairs: int


class MainPart:
    """The part with most of the chosen hosts. A fabric built as separate planes has one in each."""

    def __init__(self, fabric: Fabric, chosen: Flags) -> None:
        self.fabric, self.chosen = fabric, chosen
        self._plane_of = fabric.parts(fabric.faultless())
        adapters, switches, _ = fabric.attachments(fabric.faultless())
        self.planes = len(np.unique(self._plane_of[switches[chosen[adapters]]]))

    def adapters(self, health: Health, among: Flags | None = None) -> Flags:
        """The chosen adapters, or those `among` them, that can both send into it and receive from it.

        `among` keeps adapters that were already cut off from coming back when the main part shrinks.
        """
        fabric, size = self.fabric, self.fabric.shape.size
        parts, (adapters, switches, _) = fabric.parts(health), fabric.attachments(health)
        if (health.cables[A_TO_B] != health.cables[B_TO_A]).any():
            receivers, feeders, _ = fabric.attachments(health, B_TO_A)
            is_mutual = np.isin(adapters * size + parts[switches], receivers * size + parts[feeders])
            adapters, switches = adapters[is_mutual], switches[is_mutual]
        part, plane = parts[switches], self._plane_of[switches]
        asked = (self.chosen if among is None else among)[adapters]
        if (part != plane).any():  # most failures split no plane
            presences = np.unique(fabric.host_of[adapters[asked]] * size + part[asked])
            hosts = np.bincount(presences % size, minlength=size)
            # Between parts with equally many hosts, the adapters of the whole fabric decide.
            best_first = np.lexsort((part, -np.bincount(part, minlength=size)[part], -hosts[part]))
            _, firsts = np.unique(plane[best_first], return_index=True)
            asked &= np.isin(part, part[best_first[firsts]])
        reached = np.zeros(fabric.adapters, bool)
        reached[adapters[asked]] = True
        return reached


class Impact:
    def __init__(self, fabric: Fabric, chosen: Flags) -> None:
        self.fabric, self.main_part = fabric, MainPart(fabric, chosen)
        self.levels = find_levels(fabric)
        self.traffic = AllToAll(fabric, chosen, self.levels)

    def drop_false_levels(self) -> None:
        """If up-then-down routes leave out pairs of the faultless fabric, it cannot be routed that way."""
        if self.levels is None:
            return
        fabric, everyone = self.fabric, np.ones(self.fabric.adapters, bool)
        health = fabric.faultless()
        senders = MainPart(fabric, everyone).adapters(health)
        with_levels, without = (
            AllToAll(fabric, everyone, levels).flows(health, senders)[1] for levels in (self.levels, None)
        )
        if with_levels > without:
            self.levels, self.traffic = None, AllToAll(fabric, self.main_part.chosen, None)

    def outcome(self, health: Health, senders: Flags) -> Outcome:
        flows, unrouted_pairs = self.traffic.flows(health, senders)
        return Outcome(senders, flows, flows / self.fabric.speeds, unrouted_pairs)


def rise(before: Floats, after: Floats) -> float | None:
    """Of the worst load. Adding 0 turns -0.0 into 0.0."""
    return round(float(after.max() / before.max()) - 1, DIGITS) + 0.0 if before.any() else None
