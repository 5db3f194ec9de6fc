"""Showing a checker the survivors' records of a phase, as if it had watched the phase in one process."""

from collections.abc import Mapping

import numpy as np

from mpiemu.engine.batch import Batch
from mpiemu.engine.endings import Endings
from mpiemu.engine.injector import Injector
from mpiemu.engine.layout import ENDING, Layout
from mpiemu.engine.machine import Machine
from mpiemu.engine.mail import Mail
from mpiemu.engine.observer import Observers
from mpiemu.engine.program import Phase
from mpiemu.engine.reasons import DOWN_REASONS, FORGOTTEN, UNSENT, name_code
from mpiemu.engine.rows import Rows
from mpiemu.engine.timing.timing import Links
from mpiemu.engine.totals import Totals
from mpiemu.network.faults import PortStatus
from mpiemu.network.topology import Ints
from mpiemu.runner.live.record import Log, Record

Deaths = Mapping[int, int]  # rounds, by address
_ALIVE = -1


def play(
    machine: Machine,
    phase: Phase,
    injector: Injector | None,
    observers: Observers,
    records: list[Record],
    dead: Deaths,
) -> Totals:
    """Of the dead, all that is known is what was sent to them. Returns the totals that follow from that."""
    leaving = _by_round(phase.message, [each.leaving for each in records])
    endings = Endings(Batch(ENDING), machine.program.shape, observers.of_endings)
    taken = _end_at_the_dead(endings, leaving, injector, dead) if dead else []
    events = _by_round(phase.message, [taken, *(each.events for each in records)])
    ended = _by_round(ENDING, [each.endings for each in records])
    mail = Mail(phase.message, machine.processors)
    links = Links(machine.timing, machine.world, machine.backend, mail)
    observers.meter.attach(mail, links)
    for round_ in sorted({*events, *leaving, *ended}):
        if round_ in events:
            mail.inbox.hold(events[round_])
            observers.meter.read(round_)
            for observer in observers.of_events:
                observer.handling(round_, events[round_])
        for observer in observers.of_endings if round_ in ended else ():
            observer.ended(ended[round_])
        for observer in observers.of_rounds if round_ in leaving else ():
            observer.round_ended(round_, leaving[round_], links)
    del endings.lost[name_code(FORGOTTEN)]  # they may well have been delivered, or passed on
    return Totals(rounds=max((round_ for round_, *_ in taken), default=0), lost=endings.lost)


def _end_at_the_dead(
    endings: Endings, leaving: dict[int, Rows], injector: Injector | None, dead: Deaths
) -> Log:
    """Any later ending of a packet counts instead of these. Returns the messages that came in time."""

    def deaths_at(rows: Rows) -> Ints:
        return np.array([dead.get(at, _ALIVE) for at in rows["at"].tolist()], np.int64)

    taken: Log = []
    for sent_in, rows in leaving.items():
        round_, deaths = sent_in + 1, deaths_at(rows)
        too_late = rows.take((deaths != _ALIVE) & (deaths <= round_))
        endings.lose_at_senders(too_late, DOWN_REASONS[PortStatus.NEIGHBOR_DEAD], round_)
        if len(in_time := rows.take(deaths > round_)):
            endings.lose(in_time, FORGOTTEN, round_)
            taken.append((round_, in_time.words, in_time.pool))
    if injector:
        packets, births = injector.stock()
        deaths = deaths_at(packets)
        endings.lose(packets.take(births < deaths), FORGOTTEN, 0)
        endings.lose(packets.take((deaths != _ALIVE) & (births >= deaths)), UNSENT, 0)
    return taken


def _by_round(layout: Layout, logs: list[Log]) -> dict[int, Rows]:
    """The rows of all logs, in each round by processor."""
    parts: dict[int, list[Rows]] = {}
    for round_, words, pool in (entry for log in logs for entry in log):
        parts.setdefault(round_, []).append(Rows(layout, words, pool))
    joined = {round_: Rows.join(layout, each) for round_, each in parts.items()}
    return {round_: rows.take(np.argsort(rows["at"], kind="stable")) for round_, rows in joined.items()}
