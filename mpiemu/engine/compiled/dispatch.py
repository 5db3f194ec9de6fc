"""Calling the kernel from the compiled round loop, with the mail's tables as its buffers."""

import ctypes
from typing import Any

import numpy as np

from mpiemu.engine.backend import Diverged, Rules
from mpiemu.engine.batch import enlarged
from mpiemu.engine.compiled.emitter import Watch, watch
from mpiemu.engine.compiled.memory import Buffer, buffer_of, context_at, record_at
from mpiemu.engine.compiled.sorting import Sorting
from mpiemu.engine.compiled.steps import call_kernel, start_of
from mpiemu.engine.layout import WORD_BYTES
from mpiemu.engine.mail import TICKET, Mail
from mpiemu.engine.structs import Table, python_step, step
from mpiemu.model.misuse import Mistake, Misuse
from mpiemu.mpi.neighborhood import Neighborhood

_watch_at = record_at(np.dtype(Watch))
_UNLIMITED = 1 << 59


class CompiledDispatch(Sorting):
    adds_to_actions = True

    kernel: int  # these three are addresses
    context: int
    watch: int
    halts: bool  # as in the Watch, which all kernels share
    escapes: int
    most_words: int  # of sends in one round, and of timers
    is_handling: bool  # after an exception, whether it came from the kernel

    def __init__(self, backend: Any, mail: Mail, rules: Rules, kernel: int, context: int) -> None:
        super().__init__(backend, mail, rules)
        self.kernel, self.context, self.watch = kernel, context, ctypes.addressof(watch)
        self.halts, self.most_words = backend.fallback is not None, rules.limits.messages * mail.layout.words
        self._tables = {
            Buffer.SENT: (mail.sent, "words"),
            Buffer.TICKETS: (mail, "tickets"),
            Buffer.TIMERS: (mail.timers, "words"),
            Buffer.DUE: (mail, "due"),
            Buffer.ENDINGS: (mail.endings, "words"),
            Buffer.POOL: (mail.sent.pool, "words"),
        }
        self.fit()

    def take_over(self, earlier: "CompiledDispatch") -> None:
        """From the phase or the batch before. Its tables are used again, as fresh memory is slow to touch."""
        self.escapes = earlier.escapes
        for buffer, (owner, name) in self._tables.items():
            setattr(owner, name, np.asarray(getattr(*earlier._tables[buffer])))

    def fit(self) -> None:
        self.backend.fit()

    @step
    def handle(self, now: int) -> None:
        self._call_kernel(now)

    def _call_kernel(self, now: int) -> None:
        mail, context, watch = self.mail, context_at(self.context), _watch_at(self.watch)
        context.round, context.events = now, mail.inbox.count
        context.inbox, context.inbox_pool = start_of(mail.inbox.words), start_of(mail.inbox.pool.words)
        context.slots = start_of(mail.slots) if len(mail.slots) else 0
        context.queued = start_of(mail.queued) if len(mail.queued) else 0
        sent, timers, endings, pool = mail.sent, mail.timers, mail.endings, mail.sent.pool
        tickets = TICKET * sent.count if len(mail.queued) else 0
        self._lend(Buffer.SENT.value, sent.words, sent.count * sent.size, self.most_words)
        self._lend(Buffer.TICKETS.value, mail.tickets, tickets, _UNLIMITED)
        self._lend(Buffer.TIMERS.value, timers.words, timers.count * timers.size, self.most_words)
        self._lend(Buffer.DUE.value, mail.due, timers.count, _UNLIMITED)
        self._lend(Buffer.ENDINGS.value, endings.words, endings.count * endings.size, _UNLIMITED)
        self._lend(Buffer.POOL.value, pool.words, pool.used, _UNLIMITED)
        context.mistake = watch.error_site = watch.trip_site = watch.depth = 0
        watch.halts, watch.escapes, self.is_handling = self.halts, self.escapes, True
        call_kernel(self.kernel, self.context)
        self.escapes, self.is_handling = watch.escapes, False
        sent.count, timers.count = self._used(Buffer.SENT.value) // sent.size, self._used(Buffer.DUE.value)
        endings.count, pool.used = (
            self._used(Buffer.ENDINGS.value) // endings.size,
            self._used(Buffer.POOL.value),
        )
        if watch.trip_site:
            self._note_trip()

    def _lend(self, buffer: int, table: Table, used: int, most: int) -> None:
        cursors = buffer_of(self.context, buffer)
        cursors.start = start_of(table)
        cursors.next = cursors.start + used * WORD_BYTES
        cursors.end = cursors.start + min(len(table), most) * WORD_BYTES

    def _used(self, buffer: int) -> int:
        cursors = buffer_of(self.context, buffer)
        return int(cursors.next - cursors.start) // WORD_BYTES

    @python_step
    def _note_trip(self) -> None:
        self.backend.note_trip()

    def enlarge(self, buffer: Buffer, used: int, words: int) -> np.ndarray:
        """Make room for that many more. Returns the part of the new table that the kernel may fill."""
        most = self.most_words if buffer in (Buffer.SENT, Buffer.TIMERS) else _UNLIMITED
        if used + words > most:
            raise Misuse(Mistake.SEND_BUFFER_FULL, self.rules.limits.messages)
        owner, name = self._tables[buffer]
        likely = self.mail.inbox.count * self.mail.inbox.size
        setattr(owner, name, table := enlarged(getattr(owner, name), used, max(used + words, likely)))
        return np.asarray(table[:most])


class AlarmingDispatch(CompiledDispatch):
    """A rank that diverges raises the alarm, so that no handler anywhere runs on what it has left undone."""

    def __init__(self, neighbors: Neighborhood, *parts: Any) -> None:
        super().__init__(*parts)
        self.neighbors = neighbors

    @python_step
    def handle(self, now: int) -> None:
        try:
            self.backend.run(self._handle, now)
        except Diverged:
            self.neighbors.is_alarmed = True

    @step
    def _handle(self, now: int) -> None:
        self._call_kernel(now)
