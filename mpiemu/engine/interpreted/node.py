"""`node` on the python backend. `model.node.Node` documents it."""

import struct
from array import array
from collections.abc import Sequence
from operator import attrgetter, index
from typing import Any

import numpy as np

from mpiemu.engine.interpreted.dispatch import Round
from mpiemu.engine.layout import WORD_BYTES, Event
from mpiemu.engine.processors import Processors
from mpiemu.engine.reasons import DELIVERED, DOWN_REASONS, HOP_LIMIT, name_code
from mpiemu.engine.records import Codec
from mpiemu.engine.totals import VIEW_RADIUS, Metric
from mpiemu.model.misuse import MAX_DELAY, MAX_NAME_LENGTH, MAX_NAMES, Mistake, Misuse
from mpiemu.network.faults import PortStatus
from mpiemu.network.hashing import below, draw

_pack_ending = struct.Struct("=ihH4iiIqii").pack
_ABSENT = int(PortStatus.ABSENT)


def whole(number: Any) -> int:
    """Any integer as Python's own. numpy's would wrap in the engine's arithmetic."""
    return number if type(number) is int else int(number) if isinstance(number, np.bool_) else index(number)


class PythonNode:
    """Holds the port status, state and advice of one processor at a time, and buffers that it only fills."""

    __slots__ = (
        *("_shape", "_ports", "_codec", "_round", "_hop_limit", "_room", "_metrics"),
        *("_address", "_replica", "_status", "_state", "_advice", "_queued", "_random_key", "_draws"),
        "_way_out",
        *("_radius", "_look", "_sent", "_tickets", "_timers", "_due", "_endings", "_pool"),
    )
    _address: int
    _replica: int
    _status: bytes
    _state: Any
    _advice: Any
    _queued: list[int] | None
    _random_key: int
    _draws: int
    _way_out: int  # as an ending has it: the last port that this handler call has asked about, if it is down

    address = property(attrgetter("_address"))
    round = property(attrgetter("_round"))
    shape = property(attrgetter("_shape"))
    state = property(attrgetter("_state"))
    advice = property(attrgetter("_advice"))

    def __init__(
        self, processors: Processors, codec: Codec, round_: Round, metrics: dict[str, Metric]
    ) -> None:
        shape, self._radius = processors.shape, processors.conditions.radius
        self._look: Any = processors.looks_healthy if self._radius > 1 else None  # beyond the ports
        self._shape, self._codec, self._metrics = shape, codec, metrics
        self._ports = tuple(range(shape.degree)) if shape.regular else None
        self._round, self._hop_limit = round_.number, round_.hop_limit
        self._room = round_.message_limit * codec.layout.words * WORD_BYTES
        self._sent = bytearray()
        self._timers = bytearray()
        self._endings = bytearray()
        self._pool = bytearray()
        self._tickets = array("q")  # so that a priority beyond 64 bits fails in the handler that gave it
        self._due: list[int] = []
        self._way_out = 0

    @property
    def ports(self) -> Sequence[int]:
        return self._ports or tuple(port for port, status in enumerate(self._status) if status != _ABSENT)

    def neighbor(self, port: int) -> int:
        self._status_of(port)
        return int(self._shape.neighbor(self._address, whole(port)))

    def distance(self, a: int, b: int) -> int:
        for address in (a, b):
            if not 0 <= address < self._shape.size:
                raise Misuse(Mistake.NO_SUCH_ADDRESS, address)
        return int(self._shape.distance(whole(a), whole(b)))

    def is_up(self, port: int) -> bool:
        self._way_out = (status := self._status_of(port)) and whole(port) + 1
        return not status

    def neighbor_is_dead(self, port: int) -> bool:
        return not self.is_up(port) and self._status[port] == PortStatus.NEIGHBOR_DEAD

    def link_is_dead(self, port: int) -> bool:
        return not self.is_up(port) and self._status[port] == PortStatus.LINK_DEAD

    def status(self, address: int) -> bool:
        far = self.distance(self._address, address)
        if far > self._radius:
            raise Misuse(Mistake.TOO_FAR, far)
        self.record(VIEW_RADIUS, far)
        if far > 1:
            return bool(self._look(self._replica, int(address)))
        dead = (port for port in self.ports if self._status[port] == PortStatus.NEIGHBOR_DEAD)
        return not any(self.neighbor(port) == address for port in dead)

    def queue_length(self, port: int) -> int:
        self._status_of(port)
        return self._queued[port] if self._queued else 0

    def new_message(self, dest: int = -1) -> Any:
        if not -1 <= dest < self._shape.size:
            raise Misuse(Mistake.NO_SUCH_ADDRESS, dest)
        return self._codec.new(-1, 0, self._address, whole(dest), -1)

    def send(self, port: int, message: Any, priority: int = 0) -> None:
        if status := self._status_of(port):
            return self._end(message, name_code(DOWN_REASONS[status]), way_out=whole(port) + 1)
        try:
            record = message._encode(self._pool, self._address, port, self._replica)
        except Exception:
            raise self._codec.misfit(message) from None
        if message._hops >= self._hop_limit:
            return self._end(message, name_code(HOP_LIMIT))
        if len(self._sent) >= self._room:
            raise Misuse(Mistake.SEND_BUFFER_FULL, self._room // len(record))
        self._sent += record
        if self._queued:
            self._queued[port] += 1
            self._tickets.fromlist([whole(priority), message._port])

    def deliver(self, message: Any, path: Sequence[int] | None = None) -> None:
        self._end(message, DELIVERED, path)

    def drop(self, message: Any, reason: str) -> None:
        self._metric(reason)
        self._end(message, name_code(reason), way_out=self._way_out)

    def set_timer(self, rounds: int, message: Any = None) -> None:
        if not 1 <= whole(rounds) <= MAX_DELAY:
            raise Misuse(Mistake.BAD_DELAY, rounds)
        message = self.new_message() if message is None else message
        try:
            record = message._encode(self._pool, self._address, Event.TIMER, self._replica)
        except Exception:
            raise self._codec.misfit(message) from None
        if len(self._timers) >= self._room:
            raise Misuse(Mistake.SEND_BUFFER_FULL, self._room // len(record))
        self._timers += record
        self._due.append(self._round + whole(rounds))

    def random(self) -> float:
        return (self._draw() >> 11) / (1 << 53)

    def random_below(self, bound: int) -> int:
        if bound < 1:
            raise Misuse(Mistake.BAD_BOUND, bound)
        return int(below(self._draw(), whole(bound)))

    def count(self, figure: str, amount: int = 1) -> None:
        counted = self._metric(figure)
        counted.total += whole(amount)
        counted.counts += 1

    def record(self, figure: str, value: int) -> None:
        recorded = self._metric(figure)
        recorded.total += whole(value)
        recorded.samples += 1
        recorded.largest = max(recorded.largest, whole(value))

    def _status_of(self, port: int) -> int:
        try:
            if port >= 0 and (status := self._status[port]) != _ABSENT:
                return status
        except (TypeError, IndexError):
            pass
        raise Misuse(Mistake.NO_SUCH_PORT, port)

    def _draw(self) -> int:
        self._draws += 1
        return int(draw(draw(draw(self._random_key, self._address), self._round), self._draws))

    def _metric(self, name: str) -> Metric:
        if name not in self._metrics:
            if not isinstance(name, str) or not 1 <= len(name) <= MAX_NAME_LENGTH:
                raise Misuse(Mistake.BAD_NAME)
            if len(self._metrics) == MAX_NAMES:
                raise Misuse(Mistake.TOO_MANY_NAMES)
            self._metrics[name] = Metric()
        return self._metrics[name]

    def _end(self, message: Any, reason: int, path: Sequence[int] | None = None, way_out: int = 0) -> None:
        if type(message) is not self._codec.type:
            raise self._codec.misfit(message)
        start = length = 0
        if path is not None:
            start, length = len(self._pool) // WORD_BYTES, len(path)
            self._pool += struct.pack(f"={length}q", *path)
        self._endings += _pack_ending(
            *(self._address, path is not None, self._replica),
            *(message._hops, message._source, message._dest, message._index),
            *(self._round, reason, start, length, way_out),
        )


PythonNode.__name__ = "Node"  # as errors should call it
