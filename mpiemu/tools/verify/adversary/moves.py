"""What the adversary can do next, having seen a run.

A disturbance changes nothing before its own time. So if each scenario is extended only by disturbances
that come after its last one, every possible run is reached, and by one way alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from mpiemu.network.faults import FaultSet
from mpiemu.network.schedule import Disturbance, Effect, having
from mpiemu.tools.verify.adversary.scenario import Scenario
from mpiemu.workloads.timeline import Timeline

_BEFORE_ALL = Disturbance(-1, Effect.CRASH, 0)
_FATES = Effect.CUT, Effect.LOSS, Effect.DELAY


@dataclass(frozen=True)
class Powers:
    """The options of those names."""

    crashes: int
    restarts: bool
    delay: int
    reorder: bool
    losses: int

    def effects(self) -> list[Effect]:
        allowed = {
            Effect.CRASH: self.crashes,
            Effect.RESTART: self.restarts,
            Effect.LOSS: self.losses,
            Effect.DELAY: self.delay,
            Effect.ORDER: self.reorder,
        }
        return [effect for effect, is_allowed in allowed.items() if is_allowed]


@dataclass(frozen=True)
class Adversary:
    powers: Powers
    listed: FaultSet
    # Whether a crash or a restart sets something off. If not, the rounds of an idle stretch are all alike.
    is_noticed: bool
    horizon: int  # the last round that it disturbs


class Position:
    """A scenario after its run."""

    def __init__(self, adversary: Adversary, scenario: Scenario, timeline: Timeline) -> None:
        self.adversary, self.scenario, self.timeline = adversary, scenario, timeline
        self.powers, self.shape = adversary.powers, adversary.listed.shape
        done = scenario.disturbances
        self.last, self.down = done[-1] if done else _BEFORE_ALL, scenario.crashed()
        self.may_crash = len(having(done, Effect.CRASH)) < self.powers.crashes
        self.may_lose = len(having(done, Effect.LOSS)) < self.powers.losses

    def extensions(self) -> Iterator[Scenario]:
        """Every scenario with one disturbance more."""
        for moves in (self._crashes(), self.restarts(), filter(self.is_open, self._fates())):
            yield from map(self.scenario.then, moves)
        yield from self._overtakings()

    def is_open(self, move: Disturbance) -> bool:
        return move > self.last and move.round <= self.adversary.horizon

    @cached_property
    def rounds(self) -> Sequence[int]:
        """In which a crash or a restart can still come, up to the one after the last event."""
        busy, lag = self.timeline.busy_rounds, self.adversary.listed.conditions.detect_after
        first = max(0, self.last.round)
        end = min(max(busy[-1] if busy else 0, first + lag) + 1, self.adversary.horizon)
        if self.adversary.is_noticed:
            return range(first, end + 1)
        rounds = {0, *busy, end}
        if self.powers.restarts:  # a processor may be back just in time, having forgotten all
            rounds |= {each - 1 for each in rounds}
        return sorted(each for each in rounds if first <= each <= end)

    def can_crash(self, crash: Disturbance) -> bool:
        scenario, address = self.scenario, crash.at
        is_dead = (
            address in self.down or address in scenario.faults[0] or address in self.adversary.listed.nodes
        )
        is_needed = crash.round == 0 and address in (scenario.source, scenario.dest)  # for there to be a case
        return self.is_open(crash) and address in self.shape.fallible and not (is_dead or is_needed)

    def _crashes(self) -> Iterator[Disturbance]:
        for round_ in self.rounds if self.may_crash else ():
            crashes = (Disturbance(round_, Effect.CRASH, address) for address in self.shape.fallible)
            yield from filter(self.can_crash, crashes)

    def restarts(self) -> Iterator[Disturbance]:
        for round_ in self.rounds if self.powers.restarts and self.down else ():
            for address, since in self.down.items():
                if since < round_ and self.is_open(restart := Disturbance(round_, Effect.RESTART, address)):
                    yield restart

    @cached_property
    def _untouched(self) -> list[list[int]]:
        """The messages that are due from the last disturbance's round on, and that have no fate yet."""
        struck = {each.message for each in having(self.scenario.disturbances, *_FATES)}
        return [each for each in self.timeline.due if each[0] >= self.last.round and (*each,) not in struck]

    def last_words(self) -> list[Disturbance]:
        """The cuts that are left, of what those who have just crashed sent to the living."""
        now = self.last.round
        dying = {address for address, since in self.down.items() if since == now}
        return [
            Disturbance(now, Effect.CUT, at, port, turn)
            for round_, at, port, turn in (self._untouched if dying else ())
            if round_ == now and at not in self.down and self.shape.neighbor(at, port) in dying
        ]

    def _fates(self) -> Iterator[Disturbance]:
        """Of single messages: cut by their sender's crash, lost, or late."""
        cuts = self.last_words()
        yield from cuts
        free = {cut.message for cut in cuts}  # to lose these needs none of the losses
        for round_, at, port, turn in self._untouched if self.may_lose or self.powers.delay else ():
            if self.may_lose and at not in self.down and (round_, at, port, turn) not in free:
                yield Disturbance(round_, Effect.LOSS, at, port, turn)
            if at not in self.down or self.powers.restarts:
                for late in range(1, self.powers.delay + 1):
                    yield Disturbance(round_, Effect.DELAY, at, port, turn, late)

    def crowds(self) -> Iterator[tuple[Disturbance, int]]:
        """Each order that can still be changed, as far as it is fixed, and the number of its arrivals."""
        for (round_, at), ports in self.timeline.crowds.items() if self.powers.reorder else ():
            if (round_, Effect.ORDER, at) == self.last[:3]:
                yield self.last, len(ports)
            elif self.is_open(order := Disturbance(round_, Effect.ORDER, at)):
                yield order, len(ports)

    def _overtakings(self) -> Iterator[Scenario]:
        """One more message goes ahead of its turn. Every order is one series of such steps."""
        for order, count in self.crowds():
            earlier = self.scenario._replace(
                disturbances=tuple(each for each in self.scenario.disturbances if each != order)
            )
            rest = tuple(place for place in range(count) if place not in order.places)
            for waiting in range(len(rest)):
                for place in rest[waiting + 1 :]:
                    yield earlier.then(order._replace(places=(*order.places, *rest[:waiting], place)))
