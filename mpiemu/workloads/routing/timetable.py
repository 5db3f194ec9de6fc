"""Traffic of a file whose rows have a start round or a rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mpiemu.engine.arrays import count_up_to
from mpiemu.engine.block import Block
from mpiemu.errors import InputError
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import NEVER
from mpiemu.network.topology import Ints, Topology
from mpiemu.report.result import counted
from mpiemu.workloads.routing.traffic import Listed, Packets, repairs
from mpiemu.workloads.trials import Trial, Trials

_ROUNDING = 1e-6  # of a round, so that packet 3 at a rate of 0.1 is not born in round 29


class Flows(NamedTuple):
    """The rows that have a rate and no count, and so never end. By source."""

    source: Ints
    dest: Ints
    start: Ints
    rate: Any  # flits a round, above 0

    def by_source(self) -> tuple[Ints, Ints, Any]:
        """Each source, its first flow, and the sum of its rates."""
        sources, firsts = np.unique(self.source, return_index=True)
        return sources, firsts, np.add.reduceat(self.rate, firsts)

    def overloads(self, shape: Topology) -> Iterator[str]:
        """A note on each source that offers more than its links carry, as with rates in another unit."""
        sources, _, rates = self.by_source()
        for source, rate in zip(sources.tolist(), rates.tolist(), strict=True):
            if round(rate, 6) > (links := len(shape.ports(source))):
                name, has = shape.format_address(source), counted(links, "link")
                yield f"{name} offers {rate:g} flits a round, but has {has}, and a link carries 1."


@dataclass(frozen=True, kw_only=True)
class Timetable(Listed):
    """A row's packets are born in its start round or, if it has a rate, evenly from then on."""

    starts: Ints  # of each row; those of a source are in order
    rates: Any = None  # of each row, in flits a round, or 0; None if no row has one
    flows: Flows | None = None  # with any, the traffic is steady
    packet_length: int = 1

    @property
    def has_rates(self) -> bool:
        return self.rates is not None or self.flows is not None

    @property
    def last_birth(self) -> float:
        """Or the last start of a flow. A float, as a tiny rate may put it beyond all integers."""
        counts = self.rows[:, 2] * float(self.each)
        lasts = self._rounds(np.flatnonzero(counts), counts[counts > 0] - 1)
        return float(max(lasts.max(initial=0), self.flows.start.max() if self.flows else 0))

    def born(self, trials: Sequence[Trial], oracle: FaultTable, block: Block) -> tuple[Packets, Ints]:
        own = np.flatnonzero(block.holds(self.rows[:, 0]))
        counts = self.rows[own, 2].astype(np.int64) * self.each
        row = own.repeat(counts)
        births = self._rounds(row, count_up_to(counts)).astype(np.int64)
        if self.rates is not None:  # a source's rows may overlap
            order = np.lexsort((births, self.rows[row, 0]))
            row, births = row[order], births[order]
        replica = np.arange(len(trials)).repeat(len(row))
        source, dest, births = (
            np.tile(column, len(trials)).astype(np.int64, copy=False)
            for column in (self.rows[row, 0], self.rows[row, 1], births)
        )
        kept = births >= first_alive(trials, replica, source, dest)
        return Packets.numbered(replica[kept], source[kept], dest[kept]), births[kept]

    def _rounds(self, row: Ints, place: Any) -> Any:
        """Of packets, by their rows and their places in them."""
        if self.rates is None:
            return self.starts[row]
        rate = self.rates[row]
        return self.starts[row] + np.floor(
            place * self.packet_length / np.where(rate, rate, np.inf) + _ROUNDING
        )


def at_rate(listed: Listed, rate: float) -> Timetable:
    """Each source shares that rate among its rows, in proportion to their counts."""
    if isinstance(listed, Timetable):
        raise InputError(
            "The traffic file has starts or rates of its own. Leave out either those, or --rate."
        )
    source, dest, count = listed.rows[listed.rows[:, 2] > 0].T.astype(np.int64, order="C")
    if not len(count):
        raise InputError("The traffic file has nothing to send at that rate. Give a row a count above 0.")
    _, sender = np.unique(source, return_inverse=True)
    flows = Flows(source, dest, np.zeros_like(source), count / np.bincount(sender, count)[sender] * rate)
    return Timetable(1, listed.rows[:0], listed.notes, starts=source[:0], flows=flows)


def first_alive(trials: Sequence[Trial], replica: Ints, source: Ints, dest: Ints) -> Ints:
    """For each pair, the round by which both ends have been alive. Until then its packets are left out.

    A later death leaves nothing out, as no source could know of it.
    """
    faults, since = Trials.of(trials).faults, np.full(len(replica), NEVER)
    for round_ in 0, *repairs(faults).tolist():
        oracle, open_ = FaultTable(faults.throughout(round_)), np.flatnonzero(since == NEVER)
        at = replica[open_]
        since[open_[oracle.is_healthy(at, source[open_]) & oracle.is_healthy(at, dest[open_])]] = round_
    return since
