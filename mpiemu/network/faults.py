"""The faults of one case, and the oracle that answers questions about them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any, NamedTuple

from mpiemu.network.hashing import Purpose, draw, stream, threshold
from mpiemu.network.schedule import Disturbance, Effect, Schedule
from mpiemu.network.topology import Topology, chunks

Arc = tuple[int, int]  # one direction of a link: its sender and the sender's port
NO_PORT = -1
NEVER = 1 << 62
SMALL_BLOCK = 16
_FIRST_FEW = 16


class PortStatus(IntEnum):
    UP = 0
    NEIGHBOR_DEAD = 1
    LINK_DEAD = 2
    ABSENT = 3


class Outage(NamedTuple):
    """A processor (with NO_PORT) or an arc that is dead from round `start` until round `end`."""

    address: int
    port: int
    start: int
    end: int


class Impairment(NamedTuple):
    """An arc that looks alive, but loses or delays what is due from round `start` until round `end`."""

    address: int
    port: int
    start: int
    end: int
    loss: float
    delay: int  # for every message, besides any that all links have


def either(chance: Any, other: Any) -> Any:
    """That at least one of two independent causes strikes; for numbers or arrays."""
    return chance + other * (1 - chance)


@dataclass(frozen=True)
class Conditions:
    """How links behave, and how soon and how far processors see faults."""

    loss: float = 0.0
    delay: int = 0
    detect_after: int = 0
    radius: int = 1
    reorder: bool = False
    schedule: Schedule = ()  # unlike the rest, it may differ among the trials of a batch
    first_round: int = 0  # as the schedule counts, of a job that has started again

    @property
    def is_noisy(self) -> bool:
        return bool(self.loss or self.delay or self.reorder or self.schedule)


def falls(key: Any, item: Any, limit: Any) -> Any:
    """Whether a percentage fault falls on a processor or link; for integers or uint64 arrays."""
    return draw(key, item) >> 1 < limit


def _fallen(key: int, items: range, limit: int) -> Iterator[int]:
    """Those on which a percentage fault falls. Many scans end early, where Python is quicker than numpy."""
    for item in items[:_FIRST_FEW]:
        if falls(key, item, limit):
            yield item
    for some in chunks(items[_FIRST_FEW:]):
        yield from some[falls(key, some.view("u8"), limit)].tolist()


@dataclass(frozen=True)
class FaultSet:
    """Listed faults, and faults at a rate, which are hashed on demand and never stored.

    The questions are about the faults that last for the whole run; `at` adds a round's outages.
    """

    shape: Topology
    nodes: frozenset[int] = frozenset()
    arcs: frozenset[Arc] = frozenset()
    outages: tuple[Outage, ...] = ()
    node_rate: float = 0.0
    link_rate: float = 0.0
    seed: int = 0
    spared: tuple[int, ...] = ()  # at most two processors, on which no percentage fault falls
    conditions: Conditions = field(default_factory=Conditions)
    impairments: tuple[Impairment, ...] = ()  # the same in all trials of a batch, and on all ranks

    @cached_property
    def node_hash(self) -> tuple[int, int]:
        return stream(self.seed, Purpose.NODE_FAULT), threshold(self.node_rate)

    @cached_property
    def link_hash(self) -> tuple[int, int]:
        return stream(self.seed, Purpose.LINK_FAULT), threshold(self.link_rate)

    @property
    def worst_loss(self) -> float:
        """The highest rate at which any link may lose messages."""
        return float(either(self.conditions.loss, max((each.loss for each in self.impairments), default=0)))

    @property
    def worst_delay(self) -> int:
        """The most rounds by which any link may delay a message, unless a schedule says otherwise."""
        return self.conditions.delay + max((each.delay for each in self.impairments), default=0)

    def is_healthy(self, address: int) -> bool:
        if address in self.nodes:
            return False
        if not self.node_rate or address in self.spared:
            return True
        key, limit = self.node_hash
        return not falls(key, int(address), limit) or bool(address < self.shape.fallible.start)

    def arc_is_dead(self, address: int, port: int) -> bool:
        if (address, port) in self.arcs:
            return True
        if not self.link_rate or not self.shape.link_can_fail(address, port):
            return False
        key, limit = self.link_hash
        return bool(falls(key, int(self.shape.fault_id(address, port)), limit))

    def status(self, address: int, port: int) -> PortStatus:
        if not self.shape.has_port(address, port):
            return PortStatus.ABSENT
        if not self.is_healthy(self.shape.neighbor(address, port)):
            return PortStatus.NEIGHBOR_DEAD
        return PortStatus.LINK_DEAD if self.arc_is_dead(address, port) else PortStatus.UP

    def reverse(self, address: int, port: int) -> Arc:
        return int(self.shape.neighbor(address, port)), int(self.shape.arrival_port(address, port))

    def dead_nodes(self) -> Iterator[int]:
        """Every dead processor. Percentage faults are found by a scan that goes as far as it is read."""
        listed = sorted(self.nodes)
        return chain(listed, self._scan_nodes()) if self.node_rate else iter(listed)

    def _scan_nodes(self) -> Iterator[int]:
        key, limit = self.node_hash
        for address in _fallen(key, self.shape.fallible, limit):
            if address not in self.nodes and address not in self.spared:
                yield address

    @property
    def may_have_dead_arcs(self) -> bool:
        return bool(self.arcs or self.link_rate)

    def dead_links(self) -> Iterator[Arc]:
        """One dead arc of every link that has any, scanned like `dead_nodes`."""
        listed = {self.shape.link_id(*arc): arc for arc in sorted(self.arcs, reverse=True)}
        yield from sorted(listed.values())
        if self.link_rate:
            key, limit = self.link_hash
            for number in _fallen(key, range(self.shape.size * self.shape.degree), limit):
                arc = divmod(number, self.shape.degree)
                if self.arc_is_dead(*arc) and self.shape.link_id(*arc) not in listed and self._is_first(arc):
                    yield arc

    def _is_first(self, arc: Arc) -> bool:
        """Whether a dead arc stands for its link: the other one is higher, or alive."""
        return arc < (back := self.reverse(*arc)) or not self.arc_is_dead(*back)

    @property
    def is_two_way(self) -> bool:
        is_drawn_one_way = self.link_rate and self.shape.links_fail_one_way
        return not is_drawn_one_way and all(self.reverse(*arc) in self.arcs for arc in self.arcs)

    def is_cut_by_a_crash(self, entry: Disturbance) -> bool:
        """Whether it loses a message that is among the last that its sender sends."""
        if entry.effect is not Effect.LOSS:
            return False
        crash = int(self.shape.neighbor(entry.at, entry.port)), NO_PORT, entry.round
        return any(outage[:3] == crash for outage in self.outages)

    def with_outages(self, outages: Collection[Outage]) -> "FaultSet":
        """One from round 0 that never ends becomes a lasting fault."""
        lasting = {outage for outage in outages if (outage.start, outage.end) == (0, NEVER)}
        return replace(
            self,
            nodes=self.nodes.union(each.address for each in lasting if each.port == NO_PORT),
            arcs=self.arcs.union(each[:2] for each in lasting if each.port != NO_PORT),
            outages=tuple(sorted({*self.outages, *outages} - lasting)),
        )

    def at(self, round_: int) -> "FaultSet":
        """What is dead in one round."""
        return self._with([outage for outage in self.outages if outage.start <= round_ < outage.end])

    def at_any_time(self, until: int = NEVER) -> "FaultSet":
        """All that is dead in some round, up to that one."""
        faults = self._with([outage for outage in self.outages if outage.start <= until])
        if not (self.outages and self.conditions.schedule):
            return faults
        # Without their crashes, the last messages of the dying would pass for losses.
        schedule = tuple(filterfalse(self.is_cut_by_a_crash, self.conditions.schedule))
        return replace(faults, conditions=replace(self.conditions, schedule=schedule))

    def anew_from(self, round_: int) -> "FaultSet":
        """For a job that starts again in that round, without all that has died so far."""
        faults = self.at_any_time(round_)
        return replace(faults, conditions=replace(faults.conditions, first_round=round_))

    def throughout(self, until: int) -> "FaultSet":
        """All that is dead in every round up to that one."""
        return self._with([outage for outage in self.outages if outage.start == 0 and outage.end > until])

    def _with(self, outages: list[Outage]) -> "FaultSet":
        if not self.outages:
            return self
        nodes = {outage.address for outage in outages if outage.port == NO_PORT}
        arcs = {(outage.address, outage.port) for outage in outages if outage.port != NO_PORT}
        # `replace` would take most of the time of a search among schedules.
        rest = self.node_rate, self.link_rate, self.seed, self.spared, self.conditions, self.impairments
        return FaultSet(self.shape, self.nodes | nodes, self.arcs | arcs, (), *rest)

    def seen_from(self, block: Collection[int]) -> "FaultSet":
        """The listed faults that a block of processors can see.

        A small block gets its percentage faults as a list too, as their seed would tell of all others.
        With a radius above 1, a block is told of all dead processors, and `node.status` keeps the limit.
        """
        shape = self.shape
        if len(block) == shape.size:
            return self

        def is_seen(address: int, port: int = NO_PORT) -> bool:
            if port != NO_PORT:
                return address in block or int(shape.neighbor(address, port)) in block
            return (
                self.conditions.radius > 1
                or address in block
                or any(is_seen(address, port) for port in shape.ports(address))
            )

        outages = tuple(outage for outage in self.outages if is_seen(outage.address, outage.port))
        if len(block) > SMALL_BLOCK or self.conditions.radius > 1:
            nodes, arcs = filter(is_seen, self.nodes), (arc for arc in self.arcs if is_seen(*arc))
            return replace(self, nodes=frozenset(nodes), arcs=frozenset(arcs), outages=outages)
        near = {(address, port) for address in block for port in shape.ports(address)}
        near |= {self.reverse(*arc) for arc in near}
        dead = {address for address in {*block, *(arc[0] for arc in near)} if not self.is_healthy(address)}
        return FaultSet(
            shape,
            frozenset(dead),
            frozenset(a for a in near if self.arc_is_dead(*a)),
            outages,
            conditions=self.conditions,
            impairments=self.impairments,
        )
