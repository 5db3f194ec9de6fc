"""Random faults: an exact count, or an independent rate."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from mpiemu.errors import InputError
from mpiemu.network.faults import FaultSet
from mpiemu.network.hashing import Purpose, below, draw, stream

MAX_COUNT = 10_000_000  # counted faults are stored; rates cost nothing


@dataclass(frozen=True)
class Amount:
    count: int = 0
    rate: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.count or self.rate)


def parse_amount(given: int | float | str | None, option: str) -> Amount:
    text = "".join(str(given or 0).split())
    if re.fullmatch("[0-9]{1,18}", text):
        if int(text) > MAX_COUNT:
            raise InputError(
                f"{option} {text} is above the limit of {MAX_COUNT:,}. Give a rate, such as 20%."
            )
        return Amount(count=int(text))
    if match := re.fullmatch(r"([0-9]*[.,]?[0-9]+(?:e-[0-9]{1,2})?)(%?)", text):
        number = float(match[1].replace(",", "."))
        if match[2] and number <= 100:
            return Amount(rate=number / 100)
        if not match[2] and number < 1:
            raise InputError(f"{option} {text} is no whole count. Did you mean {number * 100:g}%?")
    raise InputError(f"{option} takes a count such as 7, or a rate from 0% to 100%, not {given!r}.")


def draw_faults(
    listed: FaultSet, nodes: Amount, links: Amount, seed: int, spared: tuple[int, ...] = ()
) -> FaultSet:
    """Add random faults to the listed ones. None falls on a spared processor."""
    if not nodes and not links:
        return listed
    dead, arcs = set(listed.nodes), set(listed.arcs)
    shape = listed.shape
    if nodes.count:
        candidates = shape.fallible
        excluded = sum(int(address) in candidates for address in dead | set(spared))
        _require(
            "--node-faults",
            nodes.count,
            len(candidates) - excluded,
            "switches" if shape.switches else "processors",
            listed,
        )
        for number in _numbers(stream(seed, Purpose.NODE_FAULT), len(candidates)):
            if candidates[number] not in spared:
                dead.add(candidates[number])
            if len(dead) == len(listed.nodes) + nodes.count:
                break
    if links.count:
        taken, first = (
            {shape.fault_id(*arc) for arc in arcs if shape.link_can_fail(*arc)},
            shape.fallible.start,
        )
        _require(
            "--link-faults",
            links.count,
            (shape.fallible_links if shape.switches else shape.links) - len(taken),
            "links",
            listed,
        )
        wanted = len(taken) + links.count
        for number in _numbers(stream(seed, Purpose.LINK_FAULT), len(shape.fallible) * shape.degree):
            arc = divmod(first * shape.degree + number, shape.degree)
            if shape.link_can_fail(*arc) and (link := shape.fault_id(*arc)) not in taken:
                taken.add(link)
                arcs |= {arc} if shape.links_fail_one_way else {arc, listed.reverse(*arc)}
            if len(taken) == wanted:
                break
    return replace(
        listed,
        nodes=frozenset(dead),
        arcs=frozenset(arcs),
        node_rate=nodes.rate,
        link_rate=links.rate,
        seed=seed,
        spared=spared,
    )


def _numbers(key: int, bound: int) -> Iterator[int]:
    return (below(draw(key, attempt), bound) for attempt in count())


def _require(option: str, wanted: int, available: int, things: str, listed: FaultSet) -> None:
    if wanted > available:
        raise InputError(
            f"{option} {wanted} is more than the {available} {things} of {listed.shape} that can fail here."
            " Ask for fewer."
        )
