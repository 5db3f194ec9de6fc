"""Disturbances: what happens to one processor or one message, in one round."""

from enum import IntEnum
from typing import NamedTuple

MOST_LATE = 10_000  # rounds


class Effect(IntEnum):
    """In the order in which they strike within a round."""

    CRASH = 0
    RESTART = 1
    CUT = 2  # a message that its sender, crashing, does not get out
    LOSS = 3
    DELAY = 4
    ORDER = 5


class Disturbance(NamedTuple):
    """They sort by time. A message is named by the round in which it is due, its receiver, port and turn."""

    round: int
    effect: Effect
    at: int
    port: int = 0
    turn: int = 0  # among the messages that are due on that port in that round
    late: int = 0  # rounds, of a delay
    places: tuple[int, ...] = ()  # of an order: the arrivals that go first, by their places in the usual one

    @property
    def message(self) -> tuple[int, int, int, int]:
        return self.round, self.at, self.port, self.turn


# As the engine gets it, a schedule has only losses, delays and orders: the rest are outages.
Schedule = tuple[Disturbance, ...]


def having(schedule: Schedule, *effects: Effect) -> list[Disturbance]:
    return [each for each in schedule if each.effect in effects]
