"""What processors did in a run, and where two runs first differ in it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

ENVELOPE = ("source", "dest", "index", "hops")
PHASES = ("prologue", "", "epilogue")  # that follow the set-up


class Time(NamedTuple):
    phase: int  # its place in PHASES
    round: int


NEVER = Time(len(PHASES), 0)


class Turn(NamedTuple):
    time: Time
    address: int


class Send(NamedTuple):
    port: int
    envelope: tuple[int, ...]
    header: bytes  # its fields by name, pickled so that arrays and NaN compare like anything else


class Ending(NamedTuple):
    reason: str | None  # None for a delivery
    envelope: tuple[int, ...]
    path: tuple[int, ...]


Action = Send | Ending


@dataclass
class Log:
    """Of one run, without its set-up."""

    actions: dict[Turn, list[Action]] = field(default_factory=lambda: defaultdict(list))
    inputs: dict[Turn, list[object]] = field(default_factory=lambda: defaultdict(list))
    cut_at: Time = NEVER  # nothing is known from then on


def first_differences(one: Log, other: Log, toggled: Collection[int]) -> list[Turn]:
    """The turns whose actions differ, but not as a consequence of another action that does.

    Those are the earliest ones, and any of a processor that has received the same in both runs so far. A
    toggled processor is left out, as it acts in only one of the runs.
    """
    until = min(one.cut_at, other.cut_at)
    acted = _first_of_each(one.actions, other.actions, until)
    for address in toggled:
        acted.pop(address, None)
    if not acted:
        return []
    earliest = min(acted.values())
    received = _first_of_each(one.inputs, other.inputs, until)
    has_inputs = bool(one.inputs)
    return sorted(
        Turn(time, address)
        for address, time in acted.items()
        if time == earliest or (has_inputs and time < received.get(address, NEVER))
    )


def _first_of_each(one: Mapping[Turn, object], other: Mapping[Turn, object], until: Time) -> dict[int, Time]:
    """By processor, when the two first differ."""
    differing = [turn for turn in one.keys() | other.keys() if one.get(turn) != other.get(turn)]
    first: dict[int, Time] = {}
    for turn in sorted(differing):
        if turn.time < until:
            first.setdefault(turn.address, turn.time)
    return first
