"""Bytes that travel with a workload's packets, hop by hop, and that no handler sees."""

import pickle
from collections import defaultdict

import numpy as np

from mpiemu.engine.layout import padded
from mpiemu.engine.machine import Machine
from mpiemu.engine.observer import Observer
from mpiemu.engine.rows import Rows
from mpiemu.engine.timing.timing import Links
from mpiemu.mpi.world import Parcel

Packet = tuple[int, int, int]  # its replica, source and index


class Payloads(Observer):
    """One of a checker's observers. A rank learns a payload only when a copy of its packet arrives there."""

    def __init__(self, machine: Machine) -> None:
        self.world, self.placement = machine.world, machine.placement
        self._held: dict[Packet, bytes] = {}

    def attach(self, packets: Rows, payloads: list[bytes]) -> None:
        self._held.update(zip(_packets(packets), payloads, strict=True))

    def of(self, rows: Rows) -> list[bytes]:
        """For packets, or their endings, on this rank."""
        return [self._held[packet] for packet in _packets(rows)]

    def round_ended(self, round_: int, leaving: Rows, links: Links) -> None:
        if self.world.size == 1:
            return
        outgoing: dict[int, dict[Packet, bytes]] = defaultdict(dict)
        owners = self.placement.owner(leaving.ints("at")).tolist()
        for packet, rank in zip(_packets(leaving), owners, strict=True):
            if rank != self.world.rank and packet in self._held:
                outgoing[rank][packet] = self._held[packet]
        parcels = {rank: _parcel(payloads) for rank, payloads in outgoing.items()}
        for (words,) in links.neighbors.swap(parcels).values():
            self._held |= pickle.loads(words.data)


def _parcel(payloads: dict[Packet, bytes]) -> Parcel:
    pickled = pickle.dumps(payloads)
    return [np.frombuffer(pickled.ljust(padded(len(pickled)), b"\0"), np.uint64)]


def _packets(rows: Rows) -> list[Packet]:
    return list(zip(rows["replica"].tolist(), rows["source"].tolist(), rows["index"].tolist(), strict=True))
