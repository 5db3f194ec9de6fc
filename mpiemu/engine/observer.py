"""How checkers and the recorder watch a phase from outside."""

from functools import reduce

from mpiemu.engine.mail import Mail
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Struct, step
from mpiemu.engine.timing.timing import Links


class Meter(Struct):
    """Counts something inside the round loop, at the loop's own speed. This one counts nothing."""

    mail: Mail
    links: Links

    def attach(self, mail: Mail, links: Links) -> None:
        self.mail, self.links = mail, links

    @step
    def read(self, now: int) -> None:
        """In every busy round, once the inbox is in order, and before the handlers run."""


class _TwoMeters(Meter):
    one: Meter
    other: Meter

    def __init__(self, one: Meter, other: Meter) -> None:
        self.one, self.other = one, other

    def attach(self, mail: Mail, links: Links) -> None:
        super().attach(mail, links)
        self.one.attach(mail, links)
        self.other.attach(mail, links)

    @step
    def read(self, now: int) -> None:
        self.one.read(now)
        self.other.read(now)


class Observer:
    """Each method that a subclass has costs a call into Python in every round that concerns it.

    The rows are only lent: copy what has to last.
    """

    can_wait = False  # whether `ended` may be given the endings of many rounds together, and late
    is_global = False  # whether `round_ended` uses the world, so that it needs every rank
    wants_only_busy_rounds = False  # which costs a vote in each
    meter: Meter | None = None  # two observers may share one

    def handling(self, round_: int, events: Rows) -> None:
        pass

    def ended(self, endings: Rows) -> None:
        pass

    def round_ended(self, round_: int, leaving: Rows, links: Links) -> None:
        """All ranks that take part call it in the same rounds, so it may swap with `links.neighbors`.

        Those are the busy rounds and, on several ranks, some in which nothing happens.
        """


class Observers:
    """Those of one phase, by what they want to be told."""

    def __init__(self, *given: Observer | None) -> None:
        observers = [observer for observer in given if observer]

        def having(method: str) -> list[Observer]:
            return [
                each for each in observers if getattr(type(each), method) is not getattr(Observer, method)
            ]

        self.of_events, self.of_endings, self.of_rounds = map(having, ("handling", "ended", "round_ended"))
        self.are_global = any(each.is_global for each in observers)
        self.want_only_busy_rounds = any(each.wants_only_busy_rounds for each in observers)
        meters = {id(each.meter): each.meter for each in observers if each.meter}
        self.meter = reduce(_TwoMeters, [*meters.values()] or [Meter()])
