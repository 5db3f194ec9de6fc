"""Counting what links carry and lose: for the busiest few, or for all."""

from collections import Counter

import numpy as np

from mpiemu.engine.arrays import occurrences
from mpiemu.engine.batch import LOW_HALF
from mpiemu.engine.digest import REPLICA_SHIFT
from mpiemu.engine.link_counts import Fate, LinkCounts
from mpiemu.engine.observer import Meter, Observer
from mpiemu.engine.processors import Processors
from mpiemu.engine.reasons import DOWN_REASONS, ENGINE_REASONS, LOSS, name_code
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Table, step
from mpiemu.network.faults import PortStatus
from mpiemu.network.topology import Ints, Topology

_BUSIEST = 5
_FATES = {
    name_code(LOSS): Fate.LOSS,
    name_code(DOWN_REASONS[PortStatus.LINK_DEAD]): Fate.DEAD_LINK,
    name_code(DOWN_REASONS[PortStatus.NEIGHBOR_DEAD]): Fate.DEAD_PROCESSOR,
}
_NO_FAULT_OF_A_LINK = [*(ENGINE_REASONS.keys() - _FATES.keys())]  # such as a limit or a deadlock


class LinkMeter(Meter):
    """Counts the messages that are handled from each of a rank's links in some rounds, in all replicas."""

    start: int
    stop: int
    degree: int
    counts: Table
    last_arrivals: Table  # the round, by replica

    def __init__(self, processors: Processors, start: int, stop: int) -> None:
        self.block, self.degree = processors.block, processors.shape.degree
        self.start, self.stop = start, stop
        self.counts = np.zeros(len(self.block) * self.degree, np.int64)
        self.last_arrivals = np.zeros(processors.replicas, np.int64)

    @step
    def read(self, now: int) -> None:
        mail, counts, degree, last_arrivals = self.mail, self.counts, self.degree, self.last_arrivals
        words, size = mail.inbox.words, mail.inbox.size
        for row in range(mail.inbox.count if self.start <= now < self.stop else 0):
            first = words[row * size]
            port = first >> 32 & 0xFFFF
            if port < degree:  # other events have a negative kind there
                counts[mail.key_of(first & LOW_HALF) * degree + port] += 1
                last_arrivals[first >> REPLICA_SHIFT & 0xFFFF] = now

    def busiest(self) -> Counter[tuple[int, int]]:
        """By receiver and port."""
        counts = np.asarray(self.counts)
        links = np.argsort(-counts, kind="stable")[:_BUSIEST]
        offsets, ports = np.divmod(links, self.degree)
        ends = zip(self.block.address(offsets).tolist(), ports.tolist(), strict=True)
        return Counter(dict(zip(ends, counts[links].tolist(), strict=True)))


class LinkCounter(Observer):
    """For `--per-link`. A meter counts what arrives, and the endings tell what does not."""

    can_wait = True
    meter: LinkMeter

    def __init__(self, processors: Processors, rounds: range, checkers_meter: Meter | None) -> None:
        """A checker that counts the same already shares its meter."""
        self.shape, self.rounds = processors.shape, rounds
        if (
            isinstance(checkers_meter, LinkMeter)
            and range(checkers_meter.start, checkers_meter.stop) == rounds
        ):
            self.meter = checkers_meter
        else:
            self.meter = LinkMeter(processors, rounds.start, rounds.stop)
        self._lost = Counter[int]()

    def ended(self, endings: Rows) -> None:
        if not endings["way_out"].any():
            return
        rounds, reasons = endings.ints("round"), endings["reason"]
        is_counted = (endings["way_out"] > 0) & (self.rounds.start <= rounds) & (rounds < self.rounds.stop)
        fates = np.select([reasons == code for code in _FATES], [*_FATES.values()], Fate.DROPPED)
        keys = self._keys(endings.ints("at"), endings.ints("way_out") - 1, fates)
        self._lost.update(occurrences(keys[is_counted & ~np.isin(reasons, _NO_FAULT_OF_A_LINK)]))

    def counts(self) -> LinkCounts:
        shape, carried = self.shape, np.asarray(self.meter.counts)
        used = np.flatnonzero(carried)
        at, port = self.meter.block.address(used // shape.degree), used % shape.degree
        keys = self._keys(shape.neighbor(at, port), shape.arrival_port(at, port), Fate.CARRIED)
        lost_keys, lost = np.array([*self._lost.items()], np.int64).reshape(-1, 2).T
        rounds = int(np.sum(self.meter.last_arrivals))
        return LinkCounts.of(np.append(keys, lost_keys), np.append(carried[used], lost), rounds)

    def _keys(self, sender: Ints, port: Ints, fate: Ints | int) -> Ints:
        return np.asarray((sender * self.shape.degree + port) * len(Fate) + fate, np.int64)


def busiest_links(counts: Counter[tuple[int, int]], shape: Topology) -> list[tuple[str, str, int]]:
    """Of what all ranks' meters have found: each link's start, end and count."""
    busiest, name = sorted(counts.items(), key=lambda item: (-item[1], item[0])), shape.format_address
    return [
        (name(int(shape.neighbor(at, port))), name(at), count) for (at, port), count in busiest[:_BUSIEST]
    ]
