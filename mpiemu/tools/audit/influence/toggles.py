"""Choosing fault sets that differ in one fault."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from random import Random

from mpiemu.formats.fault_text import format_faults
from mpiemu.network.faults import Arc, FaultSet, PortStatus
from mpiemu.network.topology import Topology

_MOST_ADDED = 6  # faults in one series
_ATTEMPTS = 8  # to find one that is not there yet
_SHARES_OF_LINKS = (0.0, 1.0, 0.0, 0.5)  # among the new faults, of one series after another
_SCATTERED = 5  # one series in so many has no cluster


@dataclass(frozen=True)
class Fault:
    """A processor, or the arcs of one link."""

    nodes: frozenset[int] = frozenset()
    arcs: frozenset[Arc] = frozenset()

    def ends(self, shape: Topology) -> list[int]:
        far_ends = (int(shape.neighbor(*arc)) for arc in self.arcs)
        return sorted({*self.nodes, *(address for address, _ in self.arcs), *far_ends})

    def distance(self, shape: Topology, address: int) -> int | None:
        """A link is one hop from its own ends, like a dead neighbour. None if no path leads there."""
        hops = min(int(shape.distance(address, end)) for end in self.ends(shape))
        return None if hops >= shape.size else hops + bool(self.arcs)

    def name(self, shape: Topology) -> str:
        return next(format_faults(FaultSet(shape, self.nodes, self.arcs)))

    def toggled_in(self, faults: FaultSet) -> FaultSet:
        return replace(faults, nodes=faults.nodes ^ self.nodes, arcs=faults.arcs ^ self.arcs)


@dataclass(frozen=True)
class Toggle:
    fault: Fault
    healthy: FaultSet  # without it
    dead: FaultSet  # with it

    @property
    def size(self) -> int:
        return len(self.dead.nodes) + len(self.dead.arcs)


class Toggles:
    """Series of toggles round a centre. Faults lie close together, as many a protocol minds only those."""

    def __init__(self, shape: Topology, spared: set[int], random: Random) -> None:
        self.shape = shape
        self.spared = spared
        self.random = random

    def growing(self, base: FaultSet, number: int) -> list[Toggle]:
        """Each fault is added to all before it."""
        toggles = []
        near = [self.random.choice(self.shape.fallible)]
        for place in self._places(near, number):
            if fault := self._new_fault(base, place, number):
                toggles.append(Toggle(fault, base, fault.toggled_in(base)))
                base = toggles[-1].dead
                near += fault.ends(self.shape)
        return toggles

    def around(self, base: FaultSet, number: int) -> list[Toggle]:
        """One of the given faults is taken away, and others near it are added, each by itself."""
        toggles = {}
        near = [self.random.choice(self.shape.fallible)]
        if listed := _listed(base):
            taken = listed[number % len(listed)]
            toggles[taken] = Toggle(taken, taken.toggled_in(base), base)
            near = taken.ends(self.shape)
        elif (drawn := next(base.dead_nodes(), None)) is not None:  # at a rate, so it cannot be taken away
            near = [drawn]
        for place in self._places(near, number):
            if fault := self._new_fault(base, place, number):
                toggles[fault] = Toggle(fault, base, fault.toggled_in(base))
        return [*toggles.values()]

    def throughout(self, base: FaultSet, most_pairs: int) -> list[Toggle]:
        """Every processor by itself, and in every pair, or in so many of the pairs."""
        ever_dead = base.at_any_time()
        addresses = [each for each in self.shape.fallible if each not in self.spared]
        faults = [Fault(nodes=frozenset([each])) for each in addresses if ever_dead.is_healthy(each)]
        toggles = [Toggle(fault, base, fault.toggled_in(base)) for fault in faults]
        pairs = list(combinations(toggles, 2))
        for one, other in self.random.sample(pairs, min(most_pairs, len(pairs))):
            both = one.fault.toggled_in(other.dead)
            toggles += [Toggle(one.fault, other.dead, both), Toggle(other.fault, one.dead, both)]
        return toggles

    def _places(self, near: list[int], number: int) -> Iterator[list[int]]:
        """For each new fault, the processors to try. `near` may grow in between."""
        count = min(self.shape.degree, _MOST_ADDED)
        if number == 0:  # rules break ties by port, so in a network of high degree the first ones matter most
            yield from ([address] for address in [near[0], *neighbors(self.shape, near[0])][:count])
            return
        for _ in range(count):
            if number % _SCATTERED == _SCATTERED - 1:
                yield [self.random.choice(self.shape.fallible) for _ in range(_ATTEMPTS)]
            else:
                yield [self._close_to(self.random.choice(near)) for _ in range(_ATTEMPTS)]

    def _close_to(self, address: int) -> int:
        for _ in range(self.random.randrange(3)):
            address = self.random.choice(neighbors(self.shape, address) or [address])
        return address

    def _new_fault(self, base: FaultSet, places: list[int], number: int) -> Fault | None:
        ever_dead = base.at_any_time()
        is_link = self.random.random() < _SHARES_OF_LINKS[number % len(_SHARES_OF_LINKS)]
        for address in places:
            if address not in self.shape.fallible or not ever_dead.is_healthy(address):
                continue
            if not is_link and address not in self.spared:
                return Fault(nodes=frozenset([address]))
            if is_link and (fault := self._new_link(ever_dead, address)):
                return fault
        return None

    def _new_link(self, faults: FaultSet, address: int) -> Fault | None:
        ports = [port for port in self.shape.ports(address) if self.shape.link_can_fail(address, port)]
        if not ports:
            return None
        arc = address, int(self.random.choice(ports))
        arcs = [arc] if self.shape.links_fail_one_way else [arc, faults.reverse(*arc)]
        is_up = all(faults.status(*each) == PortStatus.UP for each in arcs)
        return Fault(arcs=frozenset(arcs)) if is_up else None


def neighbors(shape: Topology, address: int) -> list[int]:
    return [int(shape.neighbor(address, port)) for port in shape.ports(address)]


def _listed(faults: FaultSet) -> list[Fault]:
    """The lasting ones."""
    links = {frozenset({arc, faults.reverse(*arc)} & faults.arcs) for arc in faults.arcs}
    processors = [Fault(nodes=frozenset([address])) for address in sorted(faults.nodes)]
    return processors + [Fault(arcs=arcs) for arcs in sorted(links, key=min)]
