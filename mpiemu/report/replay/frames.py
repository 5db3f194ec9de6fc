"""What is recorded of a run, round by round, and the base class of those who write it down."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import isfinite, prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mpiemu.engine.layout import Layout, column_of
from mpiemu.engine.records import Codec
from mpiemu.engine.rows import Rows
from mpiemu.model import Overlay, Protocol
from mpiemu.model.fields import Field, Kind
from mpiemu.model.misuse import running
from mpiemu.network.faults import FaultSet
from mpiemu.network.topology import Ints, Topology
from mpiemu.report.links import LinkRow

MAIN = "run"  # the name of the protocol's own phase
PORTS, QUEUES = -1, -2  # in a Change, in place of the number of a State field


class Change(NamedTuple):
    """Something that a processor knows has a new value."""

    address: int
    item: int
    text: str


class Colouring(NamedTuple):
    """The State field by which the processors are coloured."""

    field: str
    default: str


@dataclass(frozen=True)
class Attempt:
    """A start with fresh processors. Only a job that restarts has more than one."""

    faults: FaultSet
    overlay: Overlay | None
    state_fields: Sequence[str]
    blank_state: Sequence[str]
    advice_fields: Sequence[str]
    advice: Sequence[Sequence[str]]  # by address; only the page asks for it
    colouring: Colouring | None


@dataclass(frozen=True)
class Frame:
    """One round in which something happened. What is lost when a phase ends comes in a second frame."""

    phase: str
    round: int
    events: Rows  # what was handled, by processor
    leaving: Rows  # what set out over a link, by sender, each as it will arrive
    endings: Rows
    reasons: Mapping[int, str]
    changes: Sequence[Change]


@dataclass(frozen=True)
class Caption:
    """How the run ended. Nothing in it depends on the backend or the ranks."""

    title: str
    verdict: str
    digest: str
    facts: list[tuple[str, str]]
    source: int | None = None
    dest: int | None = None
    cycle: list[tuple[int, int]] = field(default_factory=list)  # the links of a deadlock, by their ends


class Sink:
    """Lives on the driver. It leaves `path` alone while the run goes on."""

    is_full = False  # it takes no more frames

    def __init__(self, path: Path, shape: Topology) -> None:
        self.path, self.shape = path, shape

    def begin(self, attempt: Attempt) -> None:
        pass

    def add(self, frame: Frame) -> None:
        raise NotImplementedError

    def take_final(self, values: Mapping[int, str]) -> None:
        """After an attempt with a colouring: that field on each healthy processor."""

    def take_loads(self, links: Sequence[LinkRow]) -> None:
        """With --per-link, before `finish`."""

    def finish(self, caption: Caption) -> str:
        """Complete the file, and return a sentence about it."""
        raise NotImplementedError

    def salvage(self) -> str | None:
        """In place of `finish` if the protocol crashes: keep what helps to see why, and say where it is."""
        return None

    def close(self) -> None:
        """Called last, however the run ends."""


def overlay_of(
    protocol: Protocol, name: str, shape: Topology, usual: Overlay | None = None
) -> Overlay | None:
    """The protocol's or else the usual one, in Python's own integers, and held to what can be drawn."""
    with running(name, "replay_overlay"):
        given = usual if (own := protocol.replay_overlay()) is None else own
        if given is None:
            return None
        hosts = [*map(int, given.hosts)]
        sides = [*map(int, given.sides)] or [len(hosts)]
        if prod(sides) != len(hosts) or not all(0 <= host < shape.size for host in hosts):
            raise ValueError(f"the hosts must be addresses of {shape} that fill the sides {sides}")
        links = [(int(address), int(port), int(dimension)) for address, port, dimension in given.links]
        for address, port, dimension in links:
            has_port = 0 <= address < shape.size and port in shape.ports(address)
            if not (has_port and 0 <= dimension < len(sides)):
                raise ValueError(f"{address, port, dimension} must be an address, its port and a dimension")
        return Overlay(hosts, links, sides)


def senders(shape: Topology, rows: Rows) -> tuple[Ints, Ints]:
    """Who sent each message, and on which port. Of an event that is no arrival, these mean nothing."""
    at, port = rows.ints("at"), rows.ints("port").clip(0)
    return shape.neighbor(at, port), shape.arrival_port(at, port)


def field_values(rows: Rows) -> list[tuple[Any, ...]]:
    """For each row, the protocol's own fields as Python values."""
    layout, columns = rows.layout, []
    records = list(Codec(layout, "Record").decode(rows)) if layout.spans and len(rows) else []
    for each in layout.fields:
        if each in layout.spans:
            columns.append([as_declared(each, getattr(record, each.name)) for record in records])
        else:
            columns.append(rows[column_of(each)].tolist())
    return list(zip(*columns, strict=True)) if columns else [()] * len(rows)


def state_texts(layout: Layout, state: Any) -> list[str]:
    return [as_text(as_declared(each, getattr(state, each.name))) for each in layout.fields]


def as_declared(declared: Field, value: Any) -> Any:
    """The python backend keeps True in an int field, where the compiled one has 1."""
    if declared.kind is not Kind.OBJECT:
        with suppress(TypeError, ValueError, OverflowError):
            return np.asarray(value).astype(declared.item, casting="same_kind").tolist()
    return list(value) if isinstance(value, list) else value


def as_text(value: Any) -> str:
    """As Python writes it. A browser's own numbers would round 64-bit integers."""
    if isinstance(value, set | frozenset) and value:
        return "{" + ", ".join(sorted(map(repr, value), key=lambda text: (len(text), text))) + "}"
    return repr(value)


def for_json(value: Any) -> Any:
    """Complex numbers become pairs, and what JSON has no form for becomes text."""
    if isinstance(value, int | str | None):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    if isinstance(value, complex):
        return [for_json(value.real), for_json(value.imag)]
    return [*map(for_json, value)] if isinstance(value, list | tuple) else as_text(value)
