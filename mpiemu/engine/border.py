"""Messages that cross from one rank's processors to another's."""

import numpy as np

from mpiemu.engine.backend import Backend
from mpiemu.engine.layout import Layout
from mpiemu.engine.placement import place
from mpiemu.engine.rows import Rows
from mpiemu.engine.world import World
from mpiemu.network.topology import Ints


class Border:
    def __init__(self, world: World, backend: Backend, layout: Layout) -> None:
        self.world, self.backend, self.layout = world, backend, layout
        self.shape = backend.processors.shape
        self.placement = place(self.shape, world.size)
        self._receivers: list[Ints] = []  # whose messages may be out of order

    def cross(self, leaving: Rows, upcoming: int) -> tuple[list[Rows], int]:
        """Returns the messages for this rank, by the sender's rank, and the earliest `upcoming` of any."""
        own, foreign = self.backend.sift(leaving) if len(leaving) else (leaving, leaving)
        parts = foreign.split(self.placement.owner(foreign.ints("at"))) if len(foreign) else ()
        incoming, (vote,) = self.world.exchange({rank: part.parcel() for rank, part in parts}, [-upcoming])
        arriving = {rank: Rows.from_parcel(self.layout, parcel) for rank, parcel in incoming.items()}
        if not self.placement.is_in_address_order:
            self._receivers = [part["at"] for part in arriving.values()]
        arriving[self.world.rank] = own
        return [arriving[rank] for rank in sorted(arriving)], -vote

    def restore_order(self, inbox: Rows) -> None:
        """Where the order of ranks is not that of addresses, sort again what came from several, by sender."""
        if not self._receivers:
            return
        receivers, at = np.unique(np.concatenate(self._receivers)), inbox["at"].copy()
        starts, stops = np.searchsorted(at, receivers), np.searchsorted(at, receivers, "right")
        rows = np.repeat(stops - np.cumsum(stops - starts), stops - starts) + np.arange(
            (stops - starts).sum()
        )
        rows = rows[inbox["port"][rows] >= 0]
        senders = self.shape.neighbor(at[rows].astype(np.int64), inbox["port"][rows].astype(np.int64))
        inbox.words[rows] = inbox.words[rows[np.lexsort((senders, at[rows]))]]
        self._receivers = []
