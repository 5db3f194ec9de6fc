"""How a network did under load."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from mpiemu.report.result import Line, styled


@dataclass(frozen=True)
class Latency:
    """In rounds, from a packet's creation to the arrival of its last flit."""

    mean: float
    p50: int
    p99: int

    @classmethod
    def of(cls, counts: Counter[int]) -> "Latency | None":
        if not (total := counts.total()):
            return None
        values = sorted(counts)
        below = [*accumulate(counts[value] for value in values)]
        p50, p99 = (
            next(v for v, seen in zip(values, below, strict=True) if 100 * seen >= p * total)
            for p in (50, 99)
        )
        return cls(sum(value * count for value, count in counts.items()) / total, p50, p99)

    def __str__(self) -> str:
        return f"mean {self.mean:,.1f} rounds, median {self.p50:,}, 99th percentile {self.p99:,}"


def load_lines(
    offered: float, accepted: float, saturated: bool, busiest: list[dict[str, Any]]
) -> Iterator[Line]:
    text = f"{accepted:.3f} accepted of {offered:.3f} offered, in flits per processor and round"
    yield "Load", styled(f"{text}: saturated", "yellow") if saturated else text
    if busiest:
        yield (
            "Busiest links",
            ", ".join(f"{link['from']}->{link['to']} {link['load']:.2f}" for link in busiest),
        )


def deadlock_lines(cycle: list[dict[str, Any]] | None) -> Iterator[Line]:
    waits = [
        f"{each['from']}->{each['to']} channel {each['channel']}: the packet from {each['source']}"
        + (f" to {each['dest']}" if each["dest"] else "")
        for each in cycle or ()
    ]
    heading = (
        "yes: the packet at the front of each of these full buffers waits for the next" if cycle else "yes"
    )
    if len(waits) > 24:
        waits[24:] = [f"and {len(waits) - 24:,} more"]
    yield "Deadlock", styled("\n".join([heading, *waits]), "red")
