"""Wormhole switching: packets of several flits, virtual channels with finite buffers, and credits.

The head flit is the message, and the handler routes it. Body flits and credits are signals, which cross the
same links in the same rounds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine import flits
from mpiemu.engine.backend import Actions, Backend
from mpiemu.engine.flits import (
    ABSORBED,
    BOUND,
    CHANNEL,
    CODE_BITS,
    LEFT,
    LINK,
    NO_CHANNEL,
    OUT_ROW,
)
from mpiemu.engine.layout import Layout
from mpiemu.engine.noise import by_sender
from mpiemu.engine.placement import place
from mpiemu.engine.processors import grown
from mpiemu.engine.rows import Rows
from mpiemu.engine.store import Store
from mpiemu.engine.timing import Flow, Timing
from mpiemu.engine.world import World
from mpiemu.network.topology import Ints

_WORM = np.dtype(f"V{4 * flits.FIELDS}")  # numpy clears rows faster as single items


class WormholeTiming(Timing):
    """For a dense run. A worm's number is the place of the message as it arrived, or started."""

    is_collective = True

    def __init__(self, world: World, backend: Backend, layout: Layout, flow: Flow) -> None:
        super().__init__(world, backend, layout, flow)
        shape, slots = self.processors.shape, self.processors.capacity
        self.degree, links = shape.degree, slots * shape.degree
        slot, port = np.divmod(np.arange(links), self.degree)
        case, address = self.processors.locate(slot)
        self.far = (case * shape.size + shape.neighbor(address, port)) * self.degree + shape.arrival_port(
            address, port
        )
        self.store, self.worms = Store(layout), np.zeros((1, flits.FIELDS), np.int32)
        self.first, self.last = np.zeros((2, links * (flow.channels + 1)), np.int32)
        self.credits = np.full(links * flow.channels, flow.buffer, np.int32)
        self.owner = np.zeros(links * flow.channels, np.int32)
        self.turn, self.head_on, self.heads = np.zeros((3, links), np.int64)
        self.chores = np.zeros(slots * flits.CHORES, np.int32)
        self.queued = np.zeros((slots, self.degree), np.int32)
        self.out = np.zeros(links * (flow.channels + 2), np.int64)
        self.signals, self.fresh, self.signalled, self.round = self.out[:0], self.out[:0], 0, 0

    def queue_lengths(self) -> NDArray[np.int32]:
        return self.queued

    def room(self, slots: Ints) -> Ints:
        """One packet enters at a time."""
        starting = self.first.reshape(*self.queued.shape, -1)[slots, :, -1]
        return np.asarray(~starting.any(axis=1), np.int64)

    def arrive(self, arriving: list[Rows], round_: int) -> list[Rows]:
        """A message is handled when its head arrives or, at its destination, when its tail has."""
        rows, flow, self.round = Rows.join(self.layout, arriving), self.flow, round_
        worms, is_bound = self._new_worms(rows), rows["at"] == rows["dest"]
        links = self.processors.key(rows.ints("case"), rows.ints("at")) * self.degree + rows["port"]
        self.head_on[links], self.fresh = worms, links[~is_bound]
        self.worms[worms, LINK] = np.where(is_bound, BOUND, ABSORBED)
        self.worms[worms, CHANNEL] = np.where(is_bound, NO_CHANNEL, flits.UNHANDLED)
        done = np.empty(self.store.count, np.int64)
        tables = (
            self.far,
            self.worms.ravel(),
            self.first,
            self.last,
            self.credits,
            self.chores,
            self.out,
            done,
        )
        self.signalled, finished = self.backend.run_loop(
            flits.take_in,
            self.signals,
            self.head_on,
            *tables,
            self.degree,
            flow.channels,
            flow.length,
            flow.buffer,
        )
        self.head_on[links[is_bound]] = 0
        if count := np.count_nonzero(self.signals & (1 << CODE_BITS) - 1 <= flits.BODY):
            self.flits, self.last_arrival = self.flits + int(count), round_
        done = done[:finished]
        whole = self.store.rows.take(done[self.worms[done, LINK] == BOUND])
        self.store.free(done)
        handled = Rows.join(self.layout, [rows.take(~is_bound), whole])
        return [by_sender(handled, self.processors.shape) if len(whole) else handled]

    def release(self, actions: Actions) -> Rows:
        flow, started = self.flow, self._route(actions)
        done = np.empty(len(self.heads), np.int64)
        tables = (
            self.far,
            self.worms.ravel(),
            self.first,
            self.last,
            self.credits,
            self.owner,
            self.turn,
            self.queued.reshape(-1),
            self.chores,
            self.out,
            self.heads,
            done,
        )
        sizes = self.signalled, self.round, self.degree, flow.channels, flow.classes, flow.length
        sent, left, finished = self.backend.run_loop(flits.move_on, started, *tables, *sizes)
        leaving, done = self.store.rows.take(self.worms[self.heads[:left], OUT_ROW]), done[:finished]
        out_rows = self.worms[done, OUT_ROW]
        self.store.free(np.concatenate([done, out_rows[out_rows != done]]))
        # After a round in which nothing moved or was handled, nothing can: what is left is deadlocked.
        self.waiting = max(1, self.store.count) if sent or len(self.signals) else 0
        self.signals, self.signalled = self._trade(self.out[:sent]), 0
        return leaving

    def remove(self, slots: Ints | None = None) -> Rows:
        """The messages whose heads are here, and that still have a handler ahead of them."""
        worms, waiting = self.first[self.first != 0], []
        while len(worms):
            fields = self.worms[worms]
            waiting += [
                fields[(fields[:, LINK] >= 0) & (fields[:, LEFT] == 0), OUT_ROW],
                worms[fields[:, LINK] == BOUND],
            ]
            worms = fields[fields[:, flits.BEHIND] != 0, flits.BEHIND]
        return self.store.rows.take(np.concatenate([self.out[:0], *waiting]))

    def deadlock(self) -> list[dict[str, Any]] | None:
        """On the driver, a cycle of full buffers, each with the packet at its front. Elsewhere, an empty
        list.
        """
        channels, waits = self.flow.channels, {}
        for queue in np.flatnonzero(self.first).tolist():
            link, number = divmod(queue, channels + 1)
            worm = self.first[queue]
            _, _, wanted, kind, channel = self.worms[worm, : CHANNEL + 1].tolist()
            if number < channels and wanted >= 0:
                ahead = channel % channels if channel >= 0 else kind * channels // self.flow.classes
                packet = int(self.store.rows["source"][worm]), int(self.store.rows["dest"][worm])
                slot, port = divmod(link, self.degree)
                waits[int(self.processors.block.address(slot)) * self.degree + port, number] = (
                    (int(self.far[wanted]), ahead),
                    packet,
                )
        everywhere = {key: value for part in self.world.gather(waits) for key, value in part.items()}
        if not self.world.broadcast(bool(everywhere)):
            return None
        return self._cycle(everywhere) if everywhere else []

    def _cycle(self, waits: dict[tuple[int, int], Any]) -> list[dict[str, Any]]:
        """Each blocked buffer waits for one full buffer, so following them comes round."""
        shape, seen, key = self.processors.shape, dict[tuple[int, int], int](), min(waits)
        while key not in seen:
            seen[key], key = len(seen), waits[key][0]
        cycle = []
        for link, number in [*seen][seen[key] :]:
            at, port = divmod(link % (shape.size * self.degree), self.degree)
            ends = {
                "from": int(shape.neighbor(at, port)),
                "to": at,
                "source": waits[link, number][1][0],
                "dest": waits[link, number][1][1],
            }
            cycle.append(
                {
                    **{name: shape.format_address(end) if end >= 0 else None for name, end in ends.items()},
                    "channel": number,
                }
            )
        return cycle

    def _new_worms(self, rows: Rows) -> Ints:
        worms = self.store.put(rows)
        self.worms = grown(self.worms, self.store.capacity)
        self.worms.view(_WORM)[worms] = np.zeros((), _WORM)
        return worms

    def _route(self, actions: Actions) -> Ints:
        """Gives each send its worm, and returns those that start here."""
        sent, stored = actions.sent, self.store.rows
        places, has_classes = self._new_worms(sent), ".channel" in self.layout.offsets
        arrived = self.head_on[actions.tickets[:, 0] // self.degree * self.degree + actions.tickets[:, 2]]
        is_same = (stored["source"][arrived] == sent["source"]) & (stored["index"][arrived] == sent["index"])
        classes = sent[".channel"].clip(0, self.flow.classes - 1) if has_classes else np.zeros_like(places)
        arrived *= is_same & (actions.tickets[:, 2] >= 0)
        tables = (
            places,
            arrived,
            actions.tickets[:, 0].copy(),
            classes,
            self.fresh,
            self.head_on,
            self.worms.ravel(),
            self.chores,
        )
        count = self.backend.run_loop(
            flits.lead_on, *tables, self.degree, self.flow.channels, self.flow.length
        )
        self.fresh = self.fresh[:0]
        return places[:count]

    def _trade(self, signals: Ints) -> Ints:
        """Send signals to their ranks. Returns those for this one, with its own numbers for channels."""
        if self.world.size == 1:
            return np.array(signals)
        per_processor = self.degree * self.flow.channels << CODE_BITS
        ranks = place(self.processors.shape, self.world.size).owner(signals // per_processor)
        parcels = {
            rank: [signals[ranks == rank].view(np.uint64)]
            for rank in np.unique(ranks).tolist()
            if rank != self.world.rank
        }
        incoming = [words.view(np.int64) for (words,) in self.world.exchange(parcels, [0])[0].values()]
        own: Ints = np.concatenate([signals[ranks == self.world.rank], *incoming])
        address = own // per_processor
        own -= (address - self.processors.block.offset(address)) * per_processor
        return own
