"""The halo exchange: messages that cross from one rank's processors to another's."""

from collections.abc import Mapping

import numpy as np

from mpiemu.engine.arrays import count_up_to
from mpiemu.engine.backend import Dispatch
from mpiemu.engine.layout import Event
from mpiemu.engine.placement import place
from mpiemu.engine.rows import Rows
from mpiemu.mpi.world import Parcel, World
from mpiemu.network.topology import Ints


class Halo:
    def __init__(self, world: World, dispatch: Dispatch) -> None:
        self.world, self.dispatch, self.mail = world, dispatch, dispatch.mail
        self.layout, self.shape = dispatch.mail.layout, dispatch.processors.shape
        self.placement = place(self.shape, world.size)
        self._receivers: list[Ints] = []  # whose messages may be out of order

    def pack(self) -> dict[int, Parcel]:
        """Take off the wire what is for other ranks."""
        parts = self.placement.deal(self.dispatch.sift(), "at") if self.mail.wire.count else {}
        return {rank: part.parcel() for rank, part in parts.items()}

    def unpack(self, incoming: Mapping[int, Parcel]) -> None:
        """Put what they have sent in the mail."""
        below, above, layout = list[Rows](), list[Rows](), self.layout
        for rank in sorted(incoming):
            (below if rank < self.world.rank else above).append(Rows.from_parcel(layout, incoming[rank]))
        if not self.placement.is_in_address_order:
            self._receivers = [part["at"] for part in (*below, *above)]
        for batch, side in ((self.mail.from_below, below), (self.mail.from_above, above)):
            if side:
                batch.hold(side[0] if len(side) == 1 else Rows.join(layout, side))

    def restore_order(self, inbox: Rows) -> None:
        """Where the order of ranks is not that of addresses, sort again what came from several, by sender."""
        if not self._receivers:
            return
        receivers, at = np.unique(np.concatenate(self._receivers)), inbox["at"].copy()
        starts = np.searchsorted(at, receivers)
        counts = np.searchsorted(at, receivers, "right") - starts
        rows = np.repeat(starts, counts) + count_up_to(counts)
        rows = rows[inbox["kind"][rows] >= Event.ARRIVAL.value]  # other events keep their places
        senders = self.shape.neighbor(at[rows].astype(np.int64), inbox["port"][rows].astype(np.int64))
        inbox.words[rows] = inbox.words[rows[np.lexsort((senders, at[rows]))]]
        self._receivers = []
