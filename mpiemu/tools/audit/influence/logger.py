"""The python backend, changed to log what the processors receive and do."""

import pickle
from collections import defaultdict
from itertools import islice
from typing import Any

from mpiemu.engine.interpreted.backend import PythonBackend
from mpiemu.engine.interpreted.dispatch import Actions, Round
from mpiemu.engine.layout import PATH, Event
from mpiemu.engine.program import Program
from mpiemu.engine.records import Codec
from mpiemu.engine.rows import Rows
from mpiemu.engine.totals import Totals
from mpiemu.model import Setup
from mpiemu.network.topology import Ints
from mpiemu.tools.audit.influence.actions import (
    ENVELOPE,
    NEVER,
    PHASES,
    Action,
    Ending,
    Log,
    Send,
    Time,
    Turn,
)
from mpiemu.workloads.trials import EVERYONE

Ends = tuple[int, int]  # a packet's source and destination
WHOLE_RUN: Ends = EVERYONE, EVERYONE
Logs = dict[Ends, Log]  # one for each packet of a crowd, or else one for the whole run

_WORK_OF_A_ROUND = 20  # in handler calls


class LongEnough(Exception):
    """The logs end here."""


class Logger(PythonBackend):
    def __init__(self, program: Program, has_packets: bool, is_crowd: bool, most_work: float) -> None:
        super().__init__(program)
        self.has_packets = has_packets
        self.is_crowd = is_crowd
        self.logs: dict[int, Logs] = defaultdict(lambda: defaultdict(Log))  # by replica
        self.work = 0
        self.cut_at = NEVER
        self._work_left = most_work  # after the set-up

    def handle(self, inbox: Rows, slots: Ints | None, round_: Round) -> Actions:
        work = _WORK_OF_A_ROUND + len(inbox)
        self.work += work
        if isinstance(round_.phase.handlers, Setup):
            return super().handle(inbox, slots, round_)
        time = Time(PHASES.index(round_.phase.name), round_.number)
        if self._work_left < 0:
            self.cut_at = time
            raise LongEnough
        self._work_left -= work
        if not self.is_crowd:
            self._log_inputs(inbox, slots, round_, time)
        done = super().handle(inbox, slots, round_)
        if len(done.sent):
            self._log_sends(done.sent, self._messages[round_.phase], time)
        if len(done.endings):
            self._log_endings(done.endings, time)
        return done

    def _log_inputs(self, inbox: Rows, slots: Ints | None, round_: Round, time: Time) -> None:
        """All that a processor has from others: messages, and the lengths of its queues."""
        replicas, addresses = inbox.ints("replica"), inbox.ints("at")
        slots = self.processors.key(replicas, addresses) if slots is None else slots
        queues = [[]] * len(inbox) if round_.queued is None else round_.queued[slots].tolist()
        codec = self._messages[round_.phase]
        events = zip(replicas.tolist(), addresses.tolist(), codec.decode(inbox), queues, strict=True)
        for replica, address, message, queued in events:
            inputs, turn = self.logs[replica][WHOLE_RUN].inputs, Turn(time, address)
            if message.port != Event.TIMER:  # which is the processor's own doing
                inputs[turn].append((message.port, _envelope(message), _header(message, codec)))
            if any(queued):
                inputs[turn].append(queued)

    def _log_sends(self, sent: Rows, codec: Codec, time: Time) -> None:
        shape, far_end = self.program.shape, (sent.ints("at"), sent.ints("port"))
        senders, ports = shape.neighbor(*far_end).tolist(), shape.arrival_port(*far_end).tolist()
        rows = zip(sent["replica"].tolist(), senders, ports, codec.decode(sent), strict=True)
        for replica, sender, port, message in rows:
            self._log(replica, Turn(time, sender), Send(port, _envelope(message), _header(message, codec)))

    def _log_endings(self, endings: Rows, time: Time) -> None:
        reasons = Totals(metrics=self.metrics()).reason_names()
        steps = iter(endings.items(PATH)[0].view(PATH.item).tolist())
        columns = [endings[name].tolist() for name in ("replica", "at", "reason", *ENVELOPE)]
        lengths = endings.span(PATH)["length"].tolist()
        for length, replica, address, reason, *envelope in zip(lengths, *columns, strict=True):
            ending = Ending(reasons.get(reason), tuple(envelope), tuple(islice(steps, length)))
            self._log(replica, Turn(time, address), ending)

    def _log(self, replica: int, turn: Turn, action: Action) -> None:
        source, dest, index, hops = action.envelope
        if self.has_packets and index < 0:  # a message of the protocol's own is how it learns, as in a set-up
            return
        ends = WHOLE_RUN
        if self.is_crowd:  # a dead processor is sent no packets, which shifts the indices of the others
            ends = source, dest
            action = action._replace(envelope=(source, dest, 0, hops))
        self.logs[replica][ends].actions[turn].append(action)


def _envelope(message: Any) -> tuple[int, ...]:
    return message.source, message.dest, message.index, message.hops


def _header(message: Any, codec: Codec) -> bytes:
    return pickle.dumps([(field.name, getattr(message, field.name)) for field in codec.layout.fields])
