"""The world of several ranks. This is the only module that imports mpi4py."""

import ctypes
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any, NoReturn, cast

import mpi4py
import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError
from mpiemu.mpi.pickling import dumps
from mpiemu.mpi.stall import ArrivalWatch, StallWatch
from mpiemu.mpi.world import OtherRankFailed, Parcel, T, Topic, World

# The wrong launcher can make MPI_Init abort, so the library must be open to questions before it starts.
mpi4py.rc(initialize=False, finalize=True)
from mpi4py import MPI  # noqa: E402

__all__ = ["MPI", "MpiWorld", "Words", "library_description", "plain_intracomm"]

Words = NDArray[np.uint64]
Lengths = NDArray[np.int64]

# A rank can be at most one `share_out` ahead of another, so two tags keep them apart.
_SHARE_TAGS = (max(Topic) + 1, max(Topic) + 2)

_WORD = MPI.UINT64_T  # Counting in words stretches MPI's limit on one message to 16 GiB.

_NOTHING = object()

_SECONDS_BEFORE_NAPPING = 0.05
_NAP_SECONDS = 0.001

# A collective cannot be cancelled, so MPI may use the buffers of an unfinished one for as long as it runs.
_abandoned: list[object] = []


def library_description() -> str:
    return MPI.Get_library_version().strip("\0 \n")


def start_beside_other_threads() -> None:
    """As `MPI.Init_thread`, which holds the interpreter's lock while it waits for the other ranks."""
    if not MPI.Is_initialized():
        provided = ctypes.byref(ctypes.c_int())
        ctypes.CDLL(MPI.__file__).MPI_Init_thread(None, None, MPI.THREAD_SERIALIZED, provided)
        for comm in (MPI.COMM_SELF, MPI.COMM_WORLD):
            comm.Set_errhandler(MPI.ERRORS_RETURN)


def plain_intracomm(given: object) -> MPI.Intracomm:
    """A user's communicator, without the methods of any subclass such as that of `mpi4py.util.pkl5`."""
    if not isinstance(given, MPI.Comm):
        raise InputError(f"comm= cannot be {given!r}. Give a communicator of mpi4py, such as MPI.COMM_WORLD.")
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise InputError("comm= needs MPI to be running. Make the call between MPI.Init and MPI.Finalize.")
    if given == MPI.COMM_NULL:
        raise InputError(
            "comm= is MPI.COMM_NULL: it was freed, or this rank is not in it. Call only on its members."
        )
    if given.Is_inter():
        raise InputError("comm= is an intercommunicator. Give one of its groups, or comm.Merge() for both.")
    return MPI.Intracomm(given)


class MpiWorld(World):
    """The ranks of a communicator, by default all that were launched, on a copy of it that is their own.

    No method blocks inside MPI: some libraries spin there and starve ranks that share a core, and
    a rank has to keep listening for failures.
    """

    def __init__(self, comm: MPI.Intracomm = MPI.COMM_WORLD, whole: "MpiWorld | None" = None) -> None:
        """`whole` is for a group of another world's ranks: word of a failure comes there."""
        if not MPI.Is_initialized():
            MPI.Init_thread(MPI.THREAD_SERIALIZED)
        self.peers: set[int] = set()  # The ranks that it has swapped with.
        self._refusal: InputError | None = None  # The last one that was raised on all ranks.
        self._shares = 0
        self._unawaited: list[MPI.Request] = []  # Held so that their buffers stay alive.
        self.held: list[object] = []  # Whatever keeps operations pending between waits belongs here.
        self.rank, self.size = comm.rank, comm.size
        self._whole = whole
        self._stalls: ArrivalWatch | StallWatch = ArrivalWatch(self.rank, self.size)
        self.comm, duplicating = comm.Idup()
        self.wait([duplicating], may_nap=True)
        self._whole, self._stalls, self.seconds_waited = whole or self, StallWatch(self), 0.0

    def duplicate(self) -> "MpiWorld":
        return MpiWorld(self.comm)

    def close(self) -> None:
        """Wait until every rank has come this far, then release the communicator."""
        self.wait([self.comm.Ibarrier()], may_nap=True)
        self.hear(Topic.STALL)
        self.comm.Free()

    def abandon(self) -> None:
        """Leave the world with operations pending. Freed, it would pass its messages on to a later one."""
        _abandoned.append(self)

    def largest(self, value: int) -> int:
        tally = np.array([value], np.int64)
        self.wait([self.comm.Iallreduce(MPI.IN_PLACE, tally, MPI.MAX)])
        return int(tally[0])

    def share_out(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        # The NBX algorithm. A synchronous send completes only when its receiver has taken it up, and a
        # rank enters the barrier only when its sends are complete. So after that, nothing is unclaimed.
        tag = _SHARE_TAGS[self._shares % 2]
        self._shares += 1
        others = [(rank, words) for rank, parcel in outgoing.items() if rank != self.rank for words in parcel]
        sends = [self.comm.Issend([words, _WORD], rank, tag) for rank, words in others]
        self.bytes_sent += sum(words.nbytes for _, words in others)

        incoming: dict[int, list[Words]] = {}
        receives = []
        status = MPI.Status()

        def accept_arrivals() -> None:
            while message := self.comm.Improbe(MPI.ANY_SOURCE, tag, status):
                words = np.empty(status.Get_count(_WORD), np.uint64)
                receives.append(message.Irecv([words, _WORD]))
                incoming.setdefault(status.source, []).append(words)

        self.wait(sends, meanwhile=accept_arrivals)
        self.wait([self.comm.Ibarrier()], meanwhile=accept_arrivals)
        self.wait(receives)
        own = {rank: parcel for rank, parcel in outgoing.items() if rank == self.rank}
        return dict(sorted((incoming | own).items()))

    # A pickled collective has two steps: the lengths, then the pickles. A rank keeps its own item as it is.

    def broadcast(self, value: T) -> T:
        words, lengths = self._pack([value] if self.rank == 0 else [_NOTHING])
        self.wait([self.comm.Ibcast(lengths)], may_nap=True)
        if self.rank != 0:
            words = _room_for(lengths)
        self.wait([self.comm.Ibcast(words)])
        return value if self.rank == 0 else cast(T, pickle.loads(words.data))

    def scatter(self, shares: Sequence[T]) -> T:
        words, lengths = self._pack(self._for_others(shares))
        length = np.empty(1, np.int64)
        self.wait([self.comm.Iscatter(lengths if self.rank == 0 else None, length)], may_nap=True)
        share = _room_for(length)
        self.wait([self.comm.Iscatterv([words, lengths] if self.rank == 0 else None, share)])
        return shares[0] if self.rank == 0 else cast(T, pickle.loads(share.data))

    def gather(self, value: T) -> list[T]:
        words, length = self._pack([_NOTHING] if self.rank == 0 else [value])
        lengths = np.zeros(self.size, np.int64)
        self.wait([self.comm.Igather(length, lengths)], may_nap=True)
        gathered = _room_for(lengths)
        self.wait([self.comm.Igatherv(words, [gathered, lengths])])
        return _unpack(gathered, lengths, own=value) if self.rank == 0 else []

    def all_to_all(self, shares: Sequence[T]) -> list[T]:
        words, lengths = self._pack(self._for_others(shares))
        arriving_lengths = np.empty(self.size, np.int64)
        self.wait([self.comm.Ialltoall(lengths, arriving_lengths)], may_nap=True)
        arriving = _room_for(arriving_lengths)
        self.wait([self.comm.Ialltoallv([words, lengths], [arriving, arriving_lengths])])
        return _unpack(arriving, arriving_lengths, own=shares[self.rank])

    def on_driver(self, work: Callable[[], T]) -> T | None:
        result, refusal = None, None
        if self.rank == 0:
            try:
                result = work()
            except InputError as error:
                refusal = error
        text = self.broadcast(None if refusal is None else str(refusal))
        if text is not None:
            self.refuse(refusal or InputError(text))
        return result

    def refuse(self, error: InputError) -> NoReturn:
        self._refusal = error
        raise error

    def was_raised_on_all(self, error: BaseException) -> bool:
        return error is self._refusal

    @contextmanager
    def groups_of(self, size: int) -> Iterator[World]:
        if size == 1:
            yield World()
        else:
            self.wait([self.comm.Ibarrier()], may_nap=True)  # Split blocks, and a rank may have failed.
            members = MPI.Intracomm(self.comm.Split(self.rank // size))
            self.held.append(group := MpiWorld(members, self._whole))
            members.Free()
            yield group
            group.close()

    def heed_failure(self) -> None:
        if self._whole and (failures := self._whole.hear(Topic.FAILURE)):
            raise OtherRankFailed(failures[0])

    def tell(self, rank: int, topic: Topic, notice: object) -> None:
        self._unawaited = [request for request in self._unawaited if not request.Test()]
        self._unawaited.append(self.comm.isend(dumps(notice), rank, topic))

    def hear(self, topic: Topic) -> list[Any]:
        probe = partial(self.comm.improbe, MPI.ANY_SOURCE, topic)
        return [pickle.loads(message.recv()) for message in iter(probe, None)]

    def abort(self, exit_status: int) -> NoReturn:
        """End every rank."""
        MPI.COMM_WORLD.Abort(exit_status)
        os._exit(exit_status)  # MPICH can return from Abort before its launcher has acted.

    def _for_others(self, shares: Sequence[object]) -> list[object]:
        return [_NOTHING if rank == self.rank else share for rank, share in enumerate(shares)]

    def _pack(self, values: Sequence[object]) -> tuple[Words, Lengths]:
        """The pickles end to end, and their lengths."""
        pickles = [b"" if value is _NOTHING else dumps(value) for value in values]
        packed = b"".join(part for pickled in pickles for part in (pickled, bytes(-len(pickled) % 8)))
        self.bytes_sent += len(packed)
        lengths = np.array([(len(pickled) + 7) // 8 for pickled in pickles], np.int64)
        return np.frombuffer(packed, np.uint64), lengths

    def wait(
        self,
        requests: Sequence[MPI.Request],
        *,
        meanwhile: Callable[[], None] | None = None,
        may_nap: bool = False,
    ) -> None:
        if not MPI.Request.Testall(requests):
            self.wait_until(partial(MPI.Request.Testall, requests), meanwhile, may_nap)

    def wait_until(
        self, test: Callable[[], Any], meanwhile: Callable[[], None] | None = None, may_nap: bool = False
    ) -> Any:
        """Poll until the test gives something, giving the core away between polls.

        `may_nap` is for a few bytes that may be long in coming. Bulk data only moves while we poll.
        """
        started = time.perf_counter()
        try:
            while not (found := test()):
                if meanwhile:
                    meanwhile()
                if (waited := time.perf_counter() - started) > _SECONDS_BEFORE_NAPPING:
                    self._stalls.notice(started, waited)
                    self.heed_failure()
                if may_nap and waited > _SECONDS_BEFORE_NAPPING:
                    time.sleep(_NAP_SECONDS)
                else:
                    os.sched_yield()
        except BaseException:
            _abandoned.append(_variables_of_waiters())
            raise
        self.seconds_waited += time.perf_counter() - started
        return found


def _variables_of_waiters() -> list[dict[str, Any]]:
    """Of the functions of this package that are in the wait. Their requests and buffers are among them."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    ours = takewhile(lambda frame: frame.f_globals.get("__package__") == __package__, frames)
    return [dict(frame.f_locals) for frame in ours]


def _room_for(lengths: Lengths) -> Words:
    return np.empty(lengths.sum(), np.uint64)


def _unpack(words: Words, lengths: Lengths, own: T) -> list[T]:
    """One value per rank. The only empty pickle is this rank's, which never travelled."""
    pickles = np.split(words, lengths.cumsum()[:-1])
    return [pickle.loads(pickled.data) if len(pickled) else own for pickled in pickles]
