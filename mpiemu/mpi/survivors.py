"""The ranks of a job in which any rank may die, on Open MPI's User-Level Failure Mitigation (ULFM).

No MPI collective outlasts a death but the agreement, so all else is point to point, and no rank is the
driver. Ranks meet when all have something to share, or as soon as MPI tells them of a death. Every rank that
leaves a meeting has learnt the same, which includes who is dead.
"""

import os
import pickle
import signal
import sys
import time
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn, Protocol

from mpiemu.errors import MpiemuError
from mpiemu.mpi.pickling import dumps
from mpiemu.mpi.transport import MPI
from mpiemu.mpi.watchdog import Watchdog
from mpiemu.mpi.world import T

_SECONDS_BEFORE_NAPPING, _NAP_SECONDS = 0.01, 0.002
_SWAP_TAGS = 1000
_FOR_SLOW_WORK = 5  # times the usual patience


class _Tag(IntEnum):
    MEETING = 0
    SUMMONS = 1  # to a meeting, from a rank that has failed
    BEAT = 2  # from a rank that has waited for long
    SHOWN = 3  # from the leader: how many announcements it has shown
    SWAP = 4  # and the next ones, so that a run that was given up leaves nothing to its successor


class Witness(Protocol):
    """Whoever has to know where each rank stood when a death was found."""

    def account(self, heard: Collection[int]) -> Any:
        """`heard` are the ranks whose messages of the present swap have come."""

    def on_deaths(self, dead: list[int], accounts: dict[int, Any]) -> None: ...


class _Say(NamedTuple):
    """What a rank brings to a meeting."""

    offer: Any
    account: Any
    error: MpiemuError | None


class Survivors:
    def __init__(self, comm: MPI.Intracomm) -> None:
        """On a communicator of their own, which returns errors."""
        self.comm, self.rank, self.size = comm, comm.rank, comm.size
        self.dead: list[int] = []  # as agreed, in the order in which they were found
        self.witness: Witness | None = None
        self.watchdog, self.bytes_sent, self.seconds_waited = Watchdog(self.rank), 0, 0.0
        self.error: MpiemuError | None = None  # the last one that all have raised
        self._everyone, self._failed = comm.Get_group(), frozenset[int]()
        self._sends: list[MPI.Request] = []  # these two are held so that their buffers stay alive
        self._abandoned: list[object] = []
        self._shares = 0
        self._announcements: list[str] = []
        self._shown = 0

    @property
    def leader(self) -> int:
        return next(rank for rank in range(self.size) if rank not in self.dead)

    def has_dead_in(self, comm: MPI.Intracomm | None) -> bool:
        group = (MPI.COMM_WORLD if comm is None else comm).Get_group()
        places = self._everyone.Translate_ranks(self.dead, group)
        group.Free()
        return any(place != MPI.UNDEFINED for place in places)

    def share(self, offer: Callable[[], T]) -> dict[int, T]:
        """Each living rank's offer, on all of them. A death on the way calls for new offers."""
        while True:
            known, says = len(self.dead), self._meet(offer())
            if len(self.dead) == known:
                self._shares += 1
                return {rank: say.offer for rank, say in says.items()}

    def once(self, work: Callable[[], T], is_slow: bool = False) -> T:
        """What the leader's `work` returns, on all ranks. If the leader dies, the next one does it again."""
        usual = self.watchdog.patience
        self.watchdog.patience *= _FOR_SLOW_WORK if is_slow else 1
        while True:
            leader = self.leader
            offers = self.share(([work()] if self.rank == leader else []).copy)
            if leader in offers:
                self.watchdog.patience = usual
                return offers[leader][0]

    def announce(self, line: str) -> None:
        """All ranks announce the same lines. The leader shows them, with any that the last one died owing.

        Unlike `once`, it needs no meeting, and so it can be called during one.
        """
        self._announcements.append(line)
        if self.rank == self.leader:
            self._shown = max([self._shown, *self._notices(_Tag.SHOWN)])
            for owed in self._announcements[self._shown :]:
                print(owed, file=sys.stderr, flush=True)
                self._shown += 1
            self._tell_all(self._shown, _Tag.SHOWN)

    def swap(self, outgoing: Mapping[int, T]) -> dict[int, T]:
        """Trade with these ranks. One that is found dead meanwhile may have sent nothing."""
        tag = _Tag.SWAP + self._shares % _SWAP_TAGS
        for rank, value in outgoing.items():
            self._send(dumps(value), rank, tag)
        post = _Post(self.comm, outgoing, tag, self._abandoned)
        self._wait(lambda: post.has_all_but(self.dead), attends=post.received)
        return post.received

    def pause(self, until: float) -> None:
        """Until that time of `time.monotonic`, but ready to meet."""
        while time.monotonic() < until:
            self._attend(())
            time.sleep(_NAP_SECONDS)

    def fail(self, error: MpiemuError) -> NoReturn:
        """Have every rank raise this error, or that of a lower rank."""
        self._tell_all(self._shares, _Tag.SUMMONS)
        self._meet(None, error=error)
        raise AssertionError("a meeting with an error raises it")

    def die(self) -> NoReturn:
        """Without a word to anyone."""
        os.kill(os.getpid(), signal.SIGKILL)
        raise AssertionError("SIGKILL cannot be survived")

    def _attend(self, heard: Collection[int]) -> bool:
        """Go to a meeting if there has been a death, or if a rank has failed. Returns whether it did."""
        is_summoned = self._shares in self._notices(_Tag.SUMMONS)
        if is_called := is_summoned or len(self._known_failures()) > len(self.dead):
            self._meet(None, heard)
            self.watchdog.start_waiting()
        return is_called

    def _meet(
        self, offer: Any, heard: Collection[int] = (), error: MpiemuError | None = None
    ) -> dict[int, _Say]:
        account, says = self.witness.account(heard) if self.witness else None, None
        while not says:
            is_news = self.watchdog.complaint and not self.error  # after an error, they meet to report it
            complaint = MpiemuError(self.watchdog.complaint) if is_news else None
            says = self._try_to_meet(_Say(offer, account, error or complaint))
        dead = [rank for rank in range(self.size) if rank not in says and rank not in self.dead]
        self.dead += dead
        if errors := [each.error for each in says.values() if each.error]:
            self.error, self.witness, self._shares = errors[0], None, self._shares + 1
            raise self.error
        if dead and self.witness:
            self.witness.on_deaths(dead, {rank: each.account for rank, each in says.items()})
        return says

    def _try_to_meet(self, say: _Say) -> dict[int, _Say] | None:
        """It succeeds everywhere if all know of the same deaths, and have heard from all others."""
        failed = self._known_failures()
        others = [rank for rank in range(self.size) if rank != self.rank and rank not in failed]
        message = dumps((failed, say))
        for rank in others:
            self._send(message, rank, _Tag.MEETING)
        post = _Post(self.comm, others, _Tag.MEETING, self._abandoned)
        self._wait(lambda: post.has_all_but(self._known_failures()))
        is_whole = len(post.received) == len(others)
        flag = array("i", [is_whole and all(known == failed for known, _ in post.received.values())])
        agreement = self.comm.Iagree(flag)
        with suppress(MPI.Exception):  # a death that is news to some rank; the flag is agreed all the same
            self._wait(agreement.Test)
        says = {self.rank: say} | {rank: each for rank, (_, each) in post.received.items()}
        return dict(sorted(says.items())) if flag[0] else None

    def _known_failures(self) -> frozenset[int]:
        if self.comm.Ack_failed() > len(self._failed):
            group = self.comm.Get_failed()
            self._failed = frozenset(group.Translate_ranks(None, self._everyone))
            group.Free()
        return self._failed

    def _send(self, message: bytes, rank: int, tag: int) -> None:
        self._sends = [request for request in self._sends if not _is_over(request)]
        if rank not in self._failed:
            self.bytes_sent += len(message)
            with suppress(MPI.Exception):
                self._sends.append(self.comm.Isend(message, rank, tag))

    def _notices(self, tag: int) -> list[Any]:
        """Those that have come. They are small, so that none can have come in part."""
        notices, status = [], MPI.Status()
        with suppress(MPI.Exception):  # a probe for any source also tells of deaths
            while message := self.comm.Improbe(MPI.ANY_SOURCE, tag, status):
                message.Recv(pickled := bytearray(status.Get_count()))
                notices.append(pickle.loads(pickled))
        return notices

    def _wait(self, is_over: Callable[[], bool], attends: Collection[int] | None = None) -> None:
        started = time.monotonic()
        self.watchdog.start_waiting()
        while not is_over():
            if attends is not None and self._attend(attends):
                started = time.monotonic()  # the meeting has counted its own wait
            if (waited := time.monotonic() - started) < _SECONDS_BEFORE_NAPPING:
                os.sched_yield()
                continue
            time.sleep(_NAP_SECONDS)
            living = set(range(self.size)) - self._failed
            if beat := self.watchdog.notice(waited, self._notices(_Tag.BEAT), living):
                self._tell_all(beat, _Tag.BEAT)
        self.seconds_waited += time.monotonic() - started

    def _tell_all(self, notice: object, tag: int) -> None:
        for rank in set(range(self.size)) - {self.rank}:
            self._send(dumps(notice), rank, tag)


class _Post:
    """One message from each of some ranks, any of which may die before it has all come."""

    def __init__(self, comm: MPI.Intracomm, ranks: Iterable[int], tag: int, abandoned: list[object]) -> None:
        self.comm, self.tag, self.abandoned = comm, tag, abandoned
        self.received: dict[int, Any] = {}
        self._awaited: dict[int, tuple[MPI.Request, bytearray] | None] = dict.fromkeys(ranks)

    def has_all_but(self, dead: Collection[int]) -> bool:
        for rank, receiving in [*self._awaited.items()]:
            if rank in dead:
                self.abandoned += filter(None, [self._awaited.pop(rank)])
                continue
            try:
                self._look(rank, receiving)
            except MPI.Exception:  # it has died, which the caller is about to learn
                self._awaited[rank] = None
        return not self._awaited

    def _look(self, rank: int, receiving: tuple[MPI.Request, bytearray] | None) -> None:
        if not receiving and (message := self.comm.Improbe(rank, self.tag, status := MPI.Status())):
            pickled = bytearray(status.Get_count())
            self._awaited[rank] = receiving = message.Irecv(pickled), pickled
        if receiving and receiving[0].Test():
            self.received[rank] = pickle.loads(receiving[1])
            del self._awaited[rank]


def _is_over(send: MPI.Request) -> bool:
    try:
        return send.Test()
    except MPI.Exception:
        return True
