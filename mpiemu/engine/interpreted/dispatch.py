"""The python backend's steps of a round. It sorts with numpy, and gives its handlers plain rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.backend import Dispatch
from mpiemu.engine.mail import rows_of
from mpiemu.engine.program import Phase
from mpiemu.engine.rows import Rows, Words
from mpiemu.network.hashing import draw
from mpiemu.network.topology import Ints


@dataclass(slots=True)
class Round:
    phase: Phase
    number: int
    hop_limit: int
    message_limit: int
    random_keys: Words  # one for each replica
    salts: Words  # of the digest, likewise
    queued: NDArray[np.int32] | None  # by slot and port; None if links have no queues


class Actions(NamedTuple):
    """What the handlers did in one round, as `Mail` has it. All lists are in the pool of `sent`."""

    sent: Rows
    tickets: Ints
    timers: Rows
    due: Ints
    endings: Rows


class PythonDispatch(Dispatch):
    def order(self) -> None:
        mail, processors = self.mail, self.processors
        rows = Rows.join(mail.layout, rows_of(mail.events()))
        if len(rows) > 1 and (last_key := processors.replicas * len(processors.block) - 1):
            keys = processors.key(rows.ints("replica"), rows.ints("at")).astype(np.min_scalar_type(last_key))
            rows.words = rows.words.take(keys.argsort(kind="stable"), axis=0)
        mail.inbox.hold(rows)

    def handle(self, now: int) -> None:
        mail, rules, limits = self.mail, self.rules, self.rules.limits
        keys = rules.digest_keys  # Python is quicker than numpy for a single replica.
        salts = draw(keys, now) if len(keys) > 1 else np.array([draw(keys.item(), now)], np.uint64)
        queued = (
            np.asarray(mail.queued).reshape(-1, self.processors.shape.degree) if len(mail.queued) else None
        )
        round_ = Round(rules.phase, now, limits.hops, limits.messages, rules.random_keys, salts, queued)
        slots = None if self.processors.dense else np.asarray(mail.slots)
        actions = self.backend.handle(mail.inbox.rows(), slots, round_)
        if len(actions.sent):
            mail.sent.hold(actions.sent)
        if len(actions.tickets):
            mail.tickets = actions.tickets
        if len(actions.timers):
            mail.timers.hold(actions.timers)
            mail.due = actions.due
        if len(actions.endings):
            mail.endings.hold(actions.endings)

    def sift(self) -> Rows:
        rows = self.mail.wire.rows()
        block = self.processors.block
        if len(block) == 1 or not np.count_nonzero(is_own := block.holds(rows.ints("at"))):
            self.mail.wire.count = 0
            return rows
        self.mail.wire.hold(rows.take(is_own))
        return rows.take(~is_own)
