"""The view from outside, which advice, promises and reports get, and handlers never do."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from mpiemu.network.connectivity import is_connected, reachable
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import NEVER, NO_PORT, Arc, FaultSet, PortStatus
from mpiemu.network.hashing import Purpose, below, draw, stream
from mpiemu.network.schedule import Effect, Schedule, having
from mpiemu.network.topology import Flags, Ints

_LEAST_LOSS = 1e-9  # stands for the rate, where only a schedule loses messages


class Case:
    """The whole network, with the faults that it has at round 0."""

    def __init__(
        self,
        faults: FaultSet,
        timing: str = "free",
        seed: int = 0,
        is_all_port: bool = True,
        has_one_round_hops: bool = True,
    ) -> None:
        self.shape: Any = faults.shape
        self.faults = faults.at(0) if faults.outages else faults
        self.timing = timing
        self.is_all_port = is_all_port  # whether every link carries a message in a round, whatever others do
        self.has_one_round_hops = has_one_round_hops  # whether a message that has left arrives in the next
        self.seed = seed
        self._all_faults = faults
        conditions = faults.conditions
        self.loss = self.loss_rate = conditions.loss
        self.losses = 0  # messages that a schedule loses, besides the last ones of a processor that crashes
        self.delay = conditions.delay
        if faults.impairments:
            self.loss = self.loss_rate = faults.worst_loss
            self.delay = faults.worst_delay
        self.reorder = conditions.reorder
        if conditions.schedule:
            self._read_schedule(conditions.schedule)
        self.detect_after = conditions.detect_after
        self.has_timed_faults = bool(faults.outages)
        self.has_one_way_faults = faults.may_have_dead_arcs and not faults.is_two_way
        # Whether every fault lasts for the whole run, every dead link is dead both ways, and no link
        # loses or delays messages.
        is_noisy = self.loss or self.delay
        self.has_plain_faults = not (self.has_timed_faults or self.has_one_way_faults or is_noisy)

    def _read_schedule(self, schedule: Schedule) -> None:
        """So that a promise that rules out loss, delay or reordering does so however they come about."""
        lost = having(schedule, Effect.LOSS)
        self.losses = len(lost) - sum(map(self._all_faults.is_cut_by_a_crash, lost))
        if self.losses:
            self.loss = self.loss or _LEAST_LOSS
        self.delay = max(self.delay, *(entry.late for entry in schedule))
        self.reorder = self.reorder or bool(having(schedule, Effect.ORDER))

    @property
    def crashes(self) -> int:
        """How often a processor dies after round 0."""
        return sum(outage.port == NO_PORT and outage.start > 0 for outage in self._all_faults.outages)

    @property
    def has_restarts(self) -> bool:
        """Whether a dead processor comes back."""
        return any(outage.port == NO_PORT and outage.end != NEVER for outage in self._all_faults.outages)

    @cached_property
    def ever_dead(self) -> "Case":
        """The network with all that is dead in some round."""
        faults = self._all_faults.at_any_time()
        return Case(faults, self.timing, self.seed, self.is_all_port, self.has_one_round_hops)

    @property
    def without_delay(self) -> "Case":
        """The same case with every message on time, for a promise that holds however late they are."""
        if not self.delay:
            return self
        conditions = self._all_faults.conditions
        schedule = tuple(entry for entry in conditions.schedule if entry.effect is not Effect.DELAY)
        lossy = tuple(each._replace(delay=0) for each in self._all_faults.impairments if each.loss)
        conditions = replace(conditions, delay=0, schedule=schedule)
        faults = replace(self._all_faults, conditions=conditions, impairments=lossy)
        return Case(faults, self.timing, self.seed, self.is_all_port, self.has_one_round_hops)

    def is_healthy(self, address: int) -> bool:
        return self.faults.is_healthy(address)

    def is_up(self, address: int, port: int) -> bool:
        return self.faults.status(address, port) == PortStatus.UP

    def is_connected(self, source: int, dest: int) -> bool:
        return is_connected(self.faults, source, dest)

    def count_reachable(self, source: int) -> int:
        """The processors to which a healthy path leads from source, itself included."""
        return int(self.reachable_mask(source).sum())

    def healthy_mask(self) -> Flags:
        """`is_healthy` for every address."""
        return FaultTable([self.faults]).is_healthy(0, np.arange(self.shape.size))

    def up_mask(self) -> Flags:
        """`is_up` for every address and port."""
        status = FaultTable([self.faults]).port_status(0, np.arange(self.shape.size))
        return np.asarray(status == PortStatus.UP)

    def reachable_mask(self, source: int) -> Flags:
        """`is_connected` from source to every address."""
        return reachable(self.faults, source)

    def dead_nodes(self) -> Iterator[int]:
        return self.faults.dead_nodes()

    def dead_links(self) -> Iterator[Arc]:
        """The dead links between healthy processors, each as one end and its port."""
        if not self.faults.may_have_dead_arcs:
            return iter(())
        return (
            (address, port)
            for address, port in self.faults.dead_links()
            if self.is_healthy(address) and self.is_healthy(self.shape.neighbor(address, port))
        )

    @property
    def has_dead_links(self) -> bool:
        return self.faults.may_have_dead_arcs and next(self.dead_links(), None) is not None

    def has_at_most(self, faults: int) -> bool:
        """Whether the faults are plain, and dead processors and links together are no more than this."""
        dead: Iterable[Any] = self.faults.nodes
        if self.faults.node_rate or self.faults.may_have_dead_arcs:
            dead = chain(self.dead_nodes(), self.dead_links())
        beyond = islice(dead, faults, None)
        return self.has_plain_faults and next(beyond, None) is None

    def random_inputs(self, count: int) -> Ints:
        """Whole numbers below 1,000 for a job to work on. Number i depends on the seed and i alone."""
        words = draw(stream(self.seed, Purpose.DATA), np.arange(count, dtype=np.uint64))
        return np.asarray(below(words, 1000), np.int64)


class PacketOutcome(Protocol):
    """What became of one packet between healthy processors."""

    case: Case
    source: int
    dest: int
    distance: int  # without faults
    delivered: bool
    hops: int  # of the delivered path
    walk: int  # links that the message crossed
    round: int  # in which it was delivered or lost


@dataclass(frozen=True)
class BroadcastOutcome:
    case: Case
    source: int
    reached: int  # with the source
    missed: int  # healthy processors that got no copy
    duplicates: int
    rounds: int  # of the last delivery


@dataclass(frozen=True, eq=False)
class Arrivals:
    """A job's messages: columns with an item for each link crossing, by round and then by receiver.

    Only `dest` is a handler's choice. The engine writes the rest.
    """

    round: Ints
    at: Ints  # the receiver
    port: Ints  # the receiver's
    source: Ints  # where the message was created
    dest: Ints
    hops: Ints

    def __len__(self) -> int:
        return len(self.round)


@dataclass(frozen=True)
class RunOutcome:
    """How the run of one case ended."""

    case: Case
    agreed: Mapping[str, list[Any]]  # the values that set-up left in each `agrees_on` field
    rounds: int
    stage_rounds: Mapping[str, int]  # of "prologue" and "epilogue"
    figures: Mapping[str, Any]
    bus_conflicts: int
    # The rest is for jobs only.
    states: Mapping[int, Any] = field(default_factory=dict)  # each healthy processor's final `node.state`
    reference: "RunOutcome | None" = None  # of the run that `Protocol.reference` asked for
    restarts: int = 0
    busy_rounds: int = 0  # of `rounds`, those in which a message or a flit arrived somewhere
    logged_arrivals: Arrivals | None = None

    @property
    def idle_rounds(self) -> int:
        return self.rounds - self.busy_rounds

    @property
    def arrivals(self) -> Arrivals:
        """Every link crossing of the job's own phase; after a restart, of the last attempt."""
        if self.logged_arrivals is None:
            raise AttributeError(
                "outcome.arrivals is kept only for a job that asks for it."
                " Add logs_arrivals = True to its class"
            )
        return self.logged_arrivals
