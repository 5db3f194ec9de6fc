"""What is known of the rules that survive some fault sets, as clauses.

Each key of the table has a variable for each choice, and at least one is true. Every other clause only
forbids choices, so where several are true, any will do. A fault set's clauses hold only while its selector
is assumed, which is how the solver names a witness.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from mpiemu.tools.synthesize.budget import Budget
from mpiemu.tools.synthesize.fault_sets import Batch
from mpiemu.tools.synthesize.solver import Solver, SolverName
from mpiemu.tools.synthesize.table import NO_PORT, Choice, Key, Table
from mpiemu.tools.verify.fault_space import Chosen

_FAILURES_BEFORE_UNROLLING = 3
_MOST_SLACK_UNROLLED = 16
_NOWHERE = -1


class Packet(NamedTuple):
    at: int
    port: int
    header: int
    hops_left: float  # infinite without a slack
    home: int  # its source if that is a barrier, which lets no other packet out; else _NOWHERE


class Formula:
    def __init__(self, table: Table, header_bits: int, solver: SolverName, budget: Budget) -> None:
        """Its rules use only that many of the question's header bits."""
        self._headers = range(1 << header_bits)
        self._table, self._budget, self._solver = table, budget, Solver(solver)
        self._variables: dict[Key, dict[Choice, int]] = {}
        self._meanings = np.zeros((0, 6), np.int64)  # a variable, its key and its choice
        self._new_meanings: list[tuple[int, ...]] = []
        self._selectors: dict[Chosen, int] = {}
        self._failures = Counter[Chosen]()

    @property
    def fault_sets(self) -> list[Chosen]:
        """Those that have broken a candidate."""
        return list(self._selectors)

    def learn(self, batch: Batch, row: int, sources: Iterable[int]) -> None:
        """Forbid the walks on which the table loses the packets of these sources in one fault set."""
        chosen = batch.chosen[row]
        network = _FaultyNetwork(self._table, batch.views[row].tolist())
        if chosen not in self._selectors:
            self._selectors[chosen] = self._solver.new_variable()
        unless = -self._selectors[chosen]
        for walk in network.failing_walks(sources):
            self._solver.add([unless, *(-self._choices(key)[self._table[key]] for key in walk)])
        self._failures[chosen] += 1
        slack = self._table.question.slack
        can_unroll = slack is not None and slack <= _MOST_SLACK_UNROLLED
        if can_unroll and self._failures[chosen] == _FAILURES_BEFORE_UNROLLING:
            self._unroll(network, np.flatnonzero(self._table.senders(batch)[row]).tolist(), unless)

    def solve(self, fault_sets: Iterable[Chosen]) -> bool | None:
        """Whether a table obeys the clauses of these sets. If so, it is the new candidate."""
        assumed = [self._selectors[chosen] for chosen in fault_sets if chosen in self._selectors]
        if answer := self._solver.solve(assumed):
            if self._new_meanings:
                self._meanings = np.vstack([self._meanings, self._new_meanings])
                self._new_meanings.clear()
            _, *columns = self._meanings[self._solver.model()[self._meanings[:, 0]]].T
            self._table.set(*columns)
        return answer

    def core(self) -> list[Chosen]:
        """After `solve` has found no table: those of its fault sets that the proof needed."""
        core = self._solver.core()
        return [chosen for chosen, selector in self._selectors.items() if selector in core]

    def _choices(self, key: Key) -> dict[Choice, int]:
        if key not in self._variables:
            table = self._table
            view, present = table.sets.views[key.view], table[key]
            choices = [Choice(port, header) for port in view.up for header in self._headers]
            choices.sort(key=lambda choice: choice == present)  # of several that are true, the last is taken
            variables = {choice: self._solver.new_variable(preferred=choice == present) for choice in choices}
            self._solver.add(variables.values())
            self._variables[key] = variables
            self._new_meanings += [(variable, *key, *choice) for choice, variable in variables.items()]
        return self._variables[key]

    def _unroll(self, network: "_FaultyNetwork", sources: list[int], unless: int) -> None:
        """Forbid all walks that are too long at once, for a fault set that keeps breaking candidates.

        A variable says that a packet can come about. It is true at the sources, and the choices pass it on.
        """
        waiting = [network.packet_from(source) for source in sources]
        occurs = {packet: self._solver.new_variable() for packet in waiting}
        for variable in occurs.values():
            self._solver.add([unless, variable])
        while waiting:
            self._budget.check()
            packet = waiting.pop()
            for choice, variable in self._choices(network.key_of(packet)).items():
                later = network.after(packet, choice)
                if network.is_lost(later):
                    self._solver.add([-occurs[packet], -variable])
                elif later.at != self._table.task.dest:
                    if later not in occurs:
                        occurs[later] = self._solver.new_variable()
                        waiting.append(later)
                    self._solver.add([-occurs[packet], -variable, occurs[later]])


class _FaultyNetwork:
    """Single packets on their way through one fault set."""

    def __init__(self, table: Table, views: list[int]) -> None:
        self._table, self._views = table, views
        self._question, self._network = table.question, table.question.network
        self._distances = cache(self._search)

    def packet_from(self, source: int) -> Packet:
        slack, distance = self._question.slack, int(self._network.distance[source, self._table.task.dest])
        home = source if self._network.is_barrier[source] else _NOWHERE
        return Packet(source, NO_PORT, 0, inf if slack is None else distance + slack, home)

    def key_of(self, packet: Packet) -> Key:
        return Key(self._views[packet.at], packet.port, packet.header)

    def after(self, packet: Packet, choice: Choice) -> Packet:
        arc = packet.at, choice.port
        port = int(self._network.arrival_port[arc]) if self._question.sees_port else NO_PORT
        return Packet(
            int(self._network.neighbor[arc]), port, choice.header, packet.hops_left - 1, packet.home
        )

    def is_lost(self, packet: Packet) -> bool:
        """Whether no rule could bring it to the destination in the hops that are left."""
        distance = self._distances(packet.home).get(packet.at)
        return distance is None or distance > packet.hops_left

    def failing_walks(self, sources: Iterable[int]) -> list[list[Key]]:
        """Each up to where it is lost or closes a loop. Of those that end alike, the shortest."""
        shortest: dict[frozenset[Key], list[Key]] = {}
        for source in sources:
            packet, steps = self.packet_from(source), dict[Key, int]()
            while not self.is_lost(packet) and (key := self.key_of(packet)) not in steps:
                steps[key] = len(steps)
                packet = self.after(packet, self._table[key])
            walk, last = list(steps), self.key_of(packet)
            ending = frozenset(walk[steps[last] :] if last in steps else [last])
            shortest[ending] = min(shortest.get(ending, walk), walk, key=len)
        return list(shortest.values())

    def _search(self, home: int) -> dict[int, int]:
        """Hops to the destination, from all that have a way there."""
        network, views = self._network, self._table.sets.views
        queue = [self._table.task.dest]
        hops = {queue[0]: 0}
        for there in queue:
            arcs = zip(network.neighbor[there].tolist(), network.arrival_port[there].tolist(), strict=True)
            for at, port in arcs:
                is_new = at >= 0 and at not in hops
                if (
                    is_new
                    and port in views[self._views[at]].up
                    and (at == home or not network.is_barrier[at])
                ):
                    hops[at] = hops[there] + 1
                    queue.append(at)
        return hops
