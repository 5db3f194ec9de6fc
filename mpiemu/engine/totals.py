"""What the engine counts. Totals from any ranks and batches add up, in any order, to the same."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from operator import add, or_
from typing import Any, Self, TypeVar

from mpiemu.engine.link_counts import LinkCounts, added
from mpiemu.engine.reasons import ENGINE_REASONS, name_code
from mpiemu.network.faults import Outage
from mpiemu.network.hashing import WORD
from mpiemu.network.schedule import Disturbance

Key = TypeVar("Key")

VIEW_RADIUS = "view_radius"  # the metric in which node.status records how far it was asked to look


@dataclass
class Additive:
    """A record that adds up field by field: by +, unless a field is `joined` in another way."""

    def __add__(self, other: Self) -> Self:
        ours, theirs = vars(self), vars(other)
        return type(self)(*(f.metadata.get("by", add)(ours[f.name], theirs[f.name]) for f in fields(self)))


def joined(by: Callable[[Any, Any], Any], blank: Callable[[], Any] = int) -> Any:
    return field(default_factory=blank, metadata={"by": by})


def first(one: Any, other: Any) -> Any:
    """For what only one part has."""
    return other if one is None or (not one and other is not None) else one


def by_key(
    one: Mapping[Key, Any], other: Mapping[Key, Any], by: Callable[[Any, Any], Any] = add
) -> dict[Key, Any]:
    return {**one, **other} | {key: by(one[key], other[key]) for key in one.keys() & other.keys()}


@dataclass
class Metric(Additive):
    """What handlers have counted or recorded under one name. Results show these as `figures`."""

    total: int = 0
    counts: int = 0  # calls of node.count
    samples: int = 0  # calls of node.record
    largest: int = joined(max, lambda: -(1 << 63))


@dataclass
class Totals(Additive):
    rounds: int = joined(max)  # of the last arrival
    messages: int = 0
    flits: int = 0  # link crossings, where a message is more than one flit
    deadlocks: int = 0
    cycle: list[dict[str, Any]] = joined(first, list)  # of a deadlock
    waited: int = 0  # for a bus
    was_cut_short: bool = joined(or_, bool)  # the protocol's own phase, by the round limit
    setup_rounds: int = joined(max)
    setup_messages: int = 0
    stage_rounds: Counter[str] = joined(or_, Counter)
    advice_bits: int = joined(max)
    input_bits: int = joined(max)
    digest: int = joined(lambda one, other: one + other & WORD)
    lost: Counter[int] = joined(add, Counter)  # copies, by the code of the reason
    metrics: dict[str, Metric] = joined(by_key, dict)
    followed: frozenset[Disturbance] = joined(or_, frozenset)  # a schedule's entries that met their messages
    outages: tuple[Outage, ...] = ()  # that stand for the ranks that died, in a live run
    links: LinkCounts | None = joined(added, type(None))  # if they were asked for

    # What it took. Unlike the rest, this depends on the ranks and the backend.
    seconds: float = 0.0  # from the first round to the last check
    compiling: float = 0.0
    mpi_bytes: int = 0
    waiting: float = 0.0  # seconds, summed over the ranks
    backends: frozenset[str] = joined(or_, frozenset)
    fell_back: bool = joined(or_, bool)  # from compiled code to Python
    notes: frozenset[str] = joined(or_, frozenset)  # on the backend

    @property
    def backend(self) -> str:
        return "python" if self.fell_back else min(self.backends)

    def figures(self) -> dict[str, Any]:
        return {
            name: {"mean": metric.total / metric.samples, "max": metric.largest}
            if metric.samples
            else metric.total
            for name, metric in sorted(self.metrics.items())
            if metric.counts or metric.samples
        }

    def reason_names(self) -> dict[int, str]:
        return {name_code(name): name for name in self.metrics} | ENGINE_REASONS
