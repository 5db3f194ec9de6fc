"""What happened where and when in a trial, and so what an adversary could have disturbed."""

from collections import defaultdict
from enum import IntEnum
from functools import cached_property

import numpy as np

from mpiemu.engine.noise import turns
from mpiemu.engine.observer import Observer
from mpiemu.engine.processors import Processors
from mpiemu.engine.reasons import DELIVERED
from mpiemu.engine.rows import Rows
from mpiemu.engine.timing.timing import Links
from mpiemu.network.topology import Ints

_REPLICA, _WHAT, _ROUND, _AT, _PORT, _TURN = range(6)


class _What(IntEnum):
    DUE = 0
    HANDLED = 1  # an arrival, or with a negative port any other event
    DELIVERED = 2


class Timeline:
    """Of the protocol's own phase. One that `is_cut` has only the first rounds."""

    def __init__(self, table: Ints, is_cut: bool) -> None:
        self._table, self.is_cut = table, is_cut

    def __len__(self) -> int:
        return len(self._table)

    @property
    def last_round(self) -> int:
        return int(self._table[:, _ROUND].max(initial=0))

    @cached_property
    def busy_rounds(self) -> list[int]:
        return sorted({*self._table[:, _ROUND].tolist()})

    @cached_property
    def due(self) -> list[list[int]]:
        """The round, receiver, port and turn of each message that left, whether or not it then arrived."""
        return self._rows(_What.DUE)

    @cached_property
    def crowds(self) -> dict[tuple[int, int], list[int]]:
        """By round and processor, where several messages came: their ports, in the order of handling."""
        ports = defaultdict(list)
        for round_, at, port, _ in self._rows(_What.HANDLED):
            if port >= 0:
                ports[round_, at].append(port)
        return {place: crowd for place, crowd in ports.items() if len(crowd) > 1}

    @property
    def deliveries(self) -> list[tuple[int, int]]:
        return [(round_, at) for round_, at, *_ in self._rows(_What.DELIVERED)]

    def active(self, first: int, last: int) -> list[int]:
        """The processor of each event in those rounds."""
        rounds = self._table[:, _ROUND]
        return [*self._table[(first <= rounds) & (rounds <= last), _AT].tolist()]

    def _rows(self, what: _What) -> list[list[int]]:
        return [*self._table[self._table[:, _WHAT] == what, _ROUND:].tolist()]


class TimelineLog(Observer):
    """For a rank that has whole networks. It stops following a replica after about `length` events."""

    can_wait = True

    def __init__(self, processors: Processors, length: int) -> None:
        self.shape, self.first_round = processors.shape, processors.conditions.first_round
        self._parts: list[Ints] = [np.zeros((0, 6), np.int64)]
        self._room, self._is_cut = np.full(processors.replicas, length), np.zeros(processors.replicas, bool)

    def handling(self, round_: int, events: Rows) -> None:
        self._add(_What.HANDLED, round_, events, events["port"])

    def round_ended(self, round_: int, leaving: Rows, links: Links) -> None:
        if len(leaving):
            receiver = leaving.ints("replica") * self.shape.size + leaving["at"]
            turn = turns(receiver * self.shape.degree + leaving["port"])
            self._add(_What.DUE, round_ + 1, leaving, leaving["port"], turn)

    def ended(self, endings: Rows) -> None:
        delivered = endings.take(endings["reason"] == DELIVERED)
        self._add(_What.DELIVERED, delivered.ints("round"), delivered)

    def _add(
        self, what: _What, round_: Ints | int, rows: Rows, port: Ints | int = 0, turn: Ints | int = 0
    ) -> None:
        replica = rows.ints("replica")
        columns = np.broadcast_arrays(replica, what.value, round_ + self.first_round, rows["at"], port, turn)
        is_kept = np.ones(len(rows), bool)
        if what is not _What.DELIVERED:  # which come in bursts that depend on the batch
            is_kept = self._room[replica] > 0
            self._is_cut[replica[~is_kept]] = True
            self._room -= np.bincount(replica, minlength=len(self._room))
        if is_kept.any():
            self._parts.append(np.column_stack(columns)[is_kept])

    def timelines(self) -> list[Timeline]:
        table = np.concatenate(self._parts)
        table = table[table[:, _REPLICA].argsort(kind="stable")]
        edges = table[:, _REPLICA].searchsorted(np.arange(len(self._room) + 1)).tolist()
        return [
            Timeline(table[edges[replica] : edges[replica + 1]], is_cut)
            for replica, is_cut in enumerate(self._is_cut.tolist())
        ]
