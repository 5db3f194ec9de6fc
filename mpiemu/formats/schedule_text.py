"""Schedules as users type them: `A->B@5:lost`, `A->B@5/2:late=3` and `B@5:order=2.1`."""

import re
from collections.abc import Iterable, Iterator

from mpiemu.errors import InputError
from mpiemu.formats.fault_text import format_link, parse_fault, split_faults
from mpiemu.formats.impairment_text import has_effects
from mpiemu.formats.text_files import unquote
from mpiemu.network.faults import NEVER, NO_PORT, Outage
from mpiemu.network.schedule import MOST_LATE, Disturbance, Effect, Schedule
from mpiemu.network.topology import Topology

_NUMBER = "0*[1-9][0-9]{0,8}"
_ENTRY = re.compile(
    rf"(?P<where>.+@[0-9.]+)(?:/(?P<turn>{_NUMBER}))?:"
    rf"(?:lost|late=(?P<late>{_NUMBER})|order=(?P<places>{_NUMBER}(?:\.{_NUMBER})*))",
    re.IGNORECASE,
)
_FORMS = (
    "Write A->B@5:lost or A->B@5:late=2 for the message that is due at B in round 5, A->B@5/2:lost for the"
    " second such message, and B@5:order=2.1 to swap B's first two arrivals."
)


def parse_schedule(shape: Topology, listed: str | Iterable[str]) -> Schedule:
    lines = listed.splitlines() if isinstance(listed, str) else listed
    if not isinstance(lines, Iterable):
        raise InputError(f"--schedule cannot be {listed!r}. Give text or a list. {_FORMS}")
    entries: dict[tuple[object, ...], Disturbance] = {}
    for item in (item for line in lines for item in split_faults(str(line))):
        for entry in _parse_entry(shape, item):
            if (other := entries.setdefault((entry.effect is Effect.ORDER, entry.message), entry)) != entry:
                raise InputError(
                    f"The schedule has both {format_entry(shape, other)} and {item}. Leave one of them out."
                )
    return tuple(sorted(entries.values()))


def _parse_entry(shape: Topology, item: str) -> Iterator[Disturbance]:
    if not (match := _ENTRY.fullmatch(item) or _ENTRY.fullmatch(unquote(item))):
        if has_effects(item):
            raise InputError(
                f"{item[:60]} is about all messages of a link, so it belongs in --faults. {_FORMS}"
            )
        raise InputError(f"Cannot read {item[:60]!r} in the schedule. {_FORMS}")
    for where in parse_fault(shape, match["where"]):
        if where.end != NEVER:
            raise InputError(f"{item} has a span of rounds. Give each round an entry of its own.")
        if not where.start:
            raise InputError(f"{item} is too early: what is sent in round 0 is due in round 1.")
        if (where.port == NO_PORT) != bool(match["places"]) or (match["places"] and match["turn"]):
            raise InputError(f"In {item}, the effect does not fit what stands before it. {_FORMS}")
        yield _order(item, where, match["places"]) if match["places"] else _fate(shape, item, where, match)


def _order(item: str, where: Outage, text: str) -> Disturbance:
    places = tuple(int(place) - 1 for place in text.split("."))
    if len(set(places)) < len(places):
        raise InputError(f"{item} names an arrival twice. Give each place once.")
    return Disturbance(where.start, Effect.ORDER, where.address, places=places)


def _fate(shape: Topology, item: str, where: Outage, match: re.Match[str]) -> Disturbance:
    if (late := int(match["late"] or 0)) > MOST_LATE:
        raise InputError(f"{item} is above the limit. Make the message at most {MOST_LATE:,} rounds late.")
    at, port = int(shape.neighbor(*where[:2])), int(shape.arrival_port(*where[:2]))
    effect, turn = Effect.DELAY if late else Effect.LOSS, int(match["turn"] or 1) - 1
    return Disturbance(where.start, effect, at, port, turn, late)


def format_entry(shape: Topology, entry: Disturbance) -> str:
    """Written so that `parse_schedule` reads it back."""
    if entry.effect is Effect.ORDER:
        places = ".".join(str(place + 1) for place in entry.places)
        return f"{shape.quote_address(entry.at)}@{entry.round}:order={places}"
    sender, port = int(shape.neighbor(entry.at, entry.port)), int(shape.arrival_port(entry.at, entry.port))
    turn = f"/{entry.turn + 1}" if entry.turn else ""
    fate = f"late={entry.late}" if entry.late else "lost"
    return f"{format_link(shape, sender, port, both_ways=False)}@{entry.round}{turn}:{fate}"


def format_schedule(shape: Topology, schedule: Schedule) -> list[str]:
    return [format_entry(shape, entry) for entry in schedule]
