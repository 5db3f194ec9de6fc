"""The adversary's seeded search: each step sees a run, and disturbs one more of its rounds by chance."""

from collections.abc import Iterator
from random import Random

from mpiemu.network.schedule import Disturbance, Effect
from mpiemu.tools.verify.adversary.moves import Position, Powers
from mpiemu.tools.verify.adversary.scenario import Scenario, coherent

_DENSITIES = 0.0, 0.05, 0.2, 0.5  # the share of messages that are disturbed; 0 for about two in all
_TRIES_FOR_A_VICTIM = 20


class Walk:
    """Each has a temper of its own, since some faults need many disturbances and others hide behind them."""

    def __init__(self, scenario: Scenario, powers: Powers, seed: int) -> None:
        self.scenario, self.random = scenario, Random(seed)
        effects = powers.effects()
        self.effects = {effect for effect in effects if self.random.random() < 0.75}
        if not self.effects - {Effect.RESTART}:
            self.effects = {*effects}
        self.density = self.random.choice(_DENSITIES)
        self.calm = self.random.choice([0.0, self.random.random()])  # the share of the run that it lets be
        # The worst case of consensus: each crash lets one message out, whose receiver is the next to crash.
        self.is_chain = self.random.random() < 1 / 3

    def step(self, position: Position) -> bool:
        """Returns whether it has found something to do."""
        wishes = [
            *self._crash(position),
            *self._restarts(position),
            *self._cuts(position),
            *self._messages(position),
        ]
        wishes = [*filter(position.is_open, wishes)]
        if not wishes:
            return False
        # Once the first have struck, the run is another one, and the later wishes are about the old.
        first, done = min(wishes), self.scenario.disturbances
        earliest = [each for each in wishes if (each.round, each.effect) == (first.round, first.effect)]
        self.scenario = self.scenario._replace(disturbances=coherent([*done, *earliest], position.shape))
        return self.scenario.disturbances != done

    def _crash(self, position: Position) -> Iterator[Disturbance]:
        """Mostly of a processor that has just acted, or is about to, or of a neighbour of one."""
        random, shape = self.random, position.shape
        if Effect.CRASH not in self.effects or not position.may_crash:
            return
        if self.is_chain and (last_words := position.last_words()):
            if position.can_crash(
                crash := Disturbance(position.last.round + 1, Effect.CRASH, last_words[0].at)
            ):
                yield crash
            return
        for _ in range(_TRIES_FOR_A_VICTIM):
            round_, luck = random.choice(position.rounds), random.random()
            active = position.timeline.active(round_ - 1, round_)
            victim = random.choice(active if active and luck < 0.8 else shape.fallible)
            if luck < 0.2 and (ports := shape.ports(victim)):
                victim = int(shape.neighbor(victim, random.choice(ports)))
            if position.can_crash(crash := Disturbance(round_, Effect.CRASH, victim)):
                yield crash
                return

    def _restarts(self, position: Position) -> Iterator[Disturbance]:
        if Effect.RESTART in self.effects and (restarts := [*position.restarts()]):
            is_soon = self.random.random() < 0.5
            yield self.random.choice(restarts[: 3 * len(position.down)] if is_soon else restarts)

    def _cuts(self, position: Position) -> list[Disturbance]:
        cuts = [] if position.last.effect is Effect.CUT else position.last_words()
        if self.is_chain and cuts:
            return self.random.sample(cuts, len(cuts) - 1)
        return [cut for cut in cuts if self.random.random() < 0.5]

    def _messages(self, position: Position) -> Iterator[Disturbance]:
        random, last, powers = self.random, position.last, position.powers
        due = [each for each in position.timeline.due if last.round <= each[0] <= position.adversary.horizon]
        if not due:
            return
        is_fresh = not self.scenario.disturbances
        start = self.calm * due[-1][0] if is_fresh else 0
        chance = self.density or min(0.5, 2 / len(position.timeline.due))
        if Effect.LOSS in self.effects and position.may_lose:
            round_, at, port, turn = random.choice(due)
            yield Disturbance(round_, Effect.LOSS, at, port, turn)
        for round_, at, port, turn in due:
            if Effect.DELAY in self.effects and round_ >= start and random.random() < chance:
                late = random.choice([powers.delay, random.randint(1, powers.delay)])
                yield Disturbance(round_, Effect.DELAY, at, port, turn, late)
        for order, count in position.crowds() if Effect.ORDER in self.effects else ():
            if not order.places and order.round >= start and random.random() < chance * count:
                places = random.sample(range(count), count)
                if places != sorted(places):
                    yield order._replace(places=tuple(places[:-1]))
