"""Steady traffic, and what is measured under it: load, latency and the busiest links."""

from collections import Counter
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from mpiemu.engine.arrays import occurrences
from mpiemu.engine.observer import Meter
from mpiemu.engine.processors import Processors
from mpiemu.engine.structs import Table, step
from mpiemu.network.topology import Ints, Topology
from mpiemu.workloads.routing.findings import RoutingFindings

_BUSIEST = 5


@dataclass(frozen=True)
class Load:
    packets_per_round: float  # of each processor
    warmup: int
    measure: int

    @property
    def until(self) -> int:
        """Traffic goes on for a while after the window, so that the last packets measured still meet it."""
        return self.warmup + self.measure + max(self.measure // 4, 50)

    def is_measured(self, rounds: Any) -> Any:
        return (rounds >= self.warmup) & (rounds < self.warmup + self.measure)

    def tally(
        self, findings: RoutingFindings, births: Ints, ends: Any, delivered: Any, unsent: Any, has_left: Any
    ) -> None:
        measured, in_window = self.is_measured(births), self.is_measured(ends)
        findings.offered += int(measured.sum())
        findings.accepted += int((in_window & delivered).sum())
        findings.cleared += int((in_window & has_left).sum())
        findings.backlog += int((measured & unsent).sum())
        findings.latencies += occurrences((ends - births)[measured & delivered])

    def summary(self, findings: RoutingFindings, shape: Topology, packet_length: int) -> dict[str, Any]:
        """The result's keys for steady traffic."""
        offered, per_round, name = findings.offered, packet_length / self.measure, shape.format_address
        # Packets that leave more slowly than they come, by more than chance explains, are piling up.
        is_behind = offered - findings.cleared > max(0.02 * offered, 3 * sqrt(offered))
        busiest = sorted(findings.link_messages.items(), key=lambda item: (-item[1], item[0]))[:_BUSIEST]
        return {
            "measured": offered,
            "offered": offered * per_round / max(1, findings.senders),
            "accepted": findings.accepted * per_round / max(1, findings.senders),
            "saturated": bool(is_behind or findings.backlog or findings.totals.deadlocks),
            "busiest_links": [
                {"from": name(int(shape.neighbor(at, port))), "to": name(at), "load": count * per_round}
                for (at, port), count in busiest
            ],
        }


class LinkMeter(Meter):
    """Counts the messages that are handled from each of a rank's links during the window."""

    start: int
    stop: int
    degree: int
    counts: Table

    def __init__(self, processors: Processors, load: Load) -> None:
        self.block, self.degree = processors.block, processors.shape.degree
        self.start, self.stop = load.warmup, load.warmup + load.measure
        self.counts = np.zeros(len(self.block) * self.degree, np.int64)

    @step
    def read(self, now: int) -> None:
        mail, counts, degree = self.mail, self.counts, self.degree
        words, size = mail.inbox.words, mail.inbox.size
        for row in range(mail.inbox.count if self.start <= now < self.stop else 0):
            port = words[row * size] >> 32 & 0xFFFF
            if port < degree:  # other events have a negative kind there
                counts[mail.key_of(words[row * size]) * degree + port] += 1

    def busiest(self) -> Counter[tuple[int, int]]:
        """By receiver and port."""
        counts = np.asarray(self.counts)
        links = np.argsort(-counts, kind="stable")[:_BUSIEST]
        offsets, ports = np.divmod(links, self.degree)
        ends = zip(self.block.address(offsets).tolist(), ports.tolist(), strict=True)
        return Counter(dict(zip(ends, counts[links].tolist(), strict=True)))
