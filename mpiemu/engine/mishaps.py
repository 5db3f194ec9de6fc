"""What befalls messages and processors while a phase runs: noise, outages, and hosts that do not forward."""

from collections.abc import Collection

import numpy as np

from mpiemu.engine.backend import Backend
from mpiemu.engine.endings import Endings
from mpiemu.engine.injector import Injector
from mpiemu.engine.layout import Event
from mpiemu.engine.mail import LINK, Mail
from mpiemu.engine.noise import Noise
from mpiemu.engine.outages import Outages
from mpiemu.engine.program import Phase
from mpiemu.engine.reasons import DOWN_REASONS, LOSS, NOT_FORWARDED
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Struct, python_step
from mpiemu.engine.timers import Timers
from mpiemu.engine.timing.timing import Links
from mpiemu.network.faults import Outage, PortStatus


class Mishaps(Struct):
    """These ask the fault oracle and the topology, so they are Python's. A run without them pays nothing."""

    mail: Mail
    next_round: int  # in which one is due, whether or not messages arrive
    affect_arrivals: bool
    affect_sends: bool

    def __init__(
        self,
        backend: Backend,
        phase: Phase,
        noise: Noise,
        outages: Outages,
        parts: tuple[Links, Timers, Injector, Endings],
    ) -> None:
        self.backend, self.phase, self.noise, self.outages = backend, phase, noise, outages
        self.links, self.timers, self.injector, self.endings = parts
        self.mail, self.processors = self.links.mail, backend.processors
        self.affect_arrivals = noise.exists or outages.exist
        self.affect_sends = self.processors.shape.has_barriers
        self.next_round = outages.next_round

    def add(self, outages: Collection[Outage], now: int) -> int:
        """Those that a live run has learnt of. Returns the next round in which a mishap is due."""
        self.outages.add(outages, now)
        self.affect_arrivals |= self.outages.exist
        self.next_round = min(self.next_round, self.outages.next_round)
        return self.next_round

    @python_step
    def strike(self, now: int) -> None:
        """At the start of a round."""
        mail, noise, outages = self.mail, self.noise, self.outages
        if outages.next_round == now:
            self._apply_outages(now)
        arriving = mail.take_arrivals()
        if noise.exists:
            arriving, lost = noise.disturb(arriving, now)
            self.endings.lose_at_senders(lost, LOSS, now)
        if outages.exist and len(arriving):
            by_fate = dict(arriving.split(outages.fate(arriving)))
            arriving = by_fate.pop(PortStatus.UP, Rows.blank(mail.layout))
            for status, lost in by_fate.items():
                self.endings.lose_at_senders(lost, DOWN_REASONS[status], now)
        mail.from_below.hold(noise.reorder(arriving, now))
        self.next_round = min(outages.next_round, noise.delayed.next_round)

    @python_step
    def stop_at_barriers(self, now: int) -> None:
        """A host that does not forward may send its own messages only. Others end there, as if dropped."""
        mail, shape, sent = self.mail, self.processors.shape, self.mail.sent.rows()
        sender = shape.neighbor(sent.ints("at"), sent.ints("port"))
        is_stopped = shape.is_barrier(sender) & (sender != sent["source"])
        if not is_stopped.any():
            return
        self.endings.lose_at_senders(sent.take(is_stopped), NOT_FORWARDED, now)
        kept = np.flatnonzero(~is_stopped)
        if len(mail.queued):  # `send` has counted them already
            tickets = mail.ticket_table()
            np.subtract.at(np.asarray(mail.queued), tickets[is_stopped, LINK], 1)
            tickets[: len(kept)] = tickets[kept]
        sent.words[: len(kept)], mail.sent.count = sent.words[kept], len(kept)

    def _apply_outages(self, now: int) -> None:
        changes, hooks = self.outages.advance(), self.phase.hooks
        self.links.fit()
        self.injector.notice_outages()
        if len(changes.died):
            slots, reason = self.processors.slots_of(changes.died), DOWN_REASONS[PortStatus.NEIGHBOR_DEAD]
            self.backend.reset_states(slots)
            self.endings.lose_at_senders(self.links.remove(slots), reason, now)
            self.endings.lose(self.timers.remove(self.outages.are_at_the_dead), reason, now)
        notices = [self.mail.starts(changes.revived)] if "on_start" in hooks else []
        if "on_port_change" in hooks:
            notices.append(self.mail.starts(changes.noticing))
            notices[-1]["kind"][:], notices[-1]["index"][:] = Event.PORT_CHANGE, changes.ports
        self.mail.notices.hold(Rows.join(self.phase.message, notices))
