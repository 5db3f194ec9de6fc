"""Trading with neighbouring ranks over MPI, at as little as possible beyond the cost of an empty message."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any, cast

import numpy as np

from mpiemu.mpi.neighborhood import Neighborhood
from mpiemu.mpi.transport import MPI, MpiWorld, Words
from mpiemu.mpi.world import Parcel, World

# In a swap, each neighbour gets one letter, for which a receive is ready. Its first word has the alarm in
# its lowest bit and, above that, 1 + the number of arrays if there is a parcel. Then come the arrays' lengths
# and, if they fit, their words. Otherwise each array follows by itself.
_LETTER_WORDS = 256
_LETTER_TAG, _ARRAY_TAG = 100, 101
_WORD = MPI.UINT64_T
_BLANK = np.zeros(1, np.uint64)
_QUICK_POLLS = 20  # before the core is given away, which most libraries do by themselves if it is shared


class MpiNeighborhood(Neighborhood):
    def __init__(self, world: World, ranks: Sequence[int], sits_out: bool | None) -> None:
        """`sits_out` is None on all ranks if none of them can."""
        assert isinstance(world, MpiWorld)
        self.world, self._voters, self._absent = world, world.comm, set[int]()
        if sits_out is not None and world.largest(sits_out):
            flags = np.zeros(world.size, np.int64)
            flags[world.rank] = sits_out
            world.wait([world.comm.Iallreduce(MPI.IN_PLACE, flags, MPI.MAX)])
            if flags.all():  # One rank has to end the phase.
                flags[0] = 0
            self._absent = set(np.flatnonzero(flags).tolist())
        self.sits_out, self.has_absentees = world.rank in self._absent, bool(self._absent)
        if self.has_absentees:
            self._voters = cast(MPI.Intracomm, world.comm.Split(self.sits_out))
        self.ranks = [] if self.sits_out else [rank for rank in ranks if rank not in self._absent]
        self._letters = np.zeros(len(self.ranks) * _LETTER_WORDS, np.uint64)
        self._first_words = self._letters.data[::_LETTER_WORDS]
        self._receives = [
            world.comm.Recv_init([letter, _WORD], rank, _LETTER_TAG)
            for rank, letter in zip(self.ranks, self._letters.reshape(-1, _LETTER_WORDS), strict=True)
        ]
        self._blanks = {rank: world.comm.Send_init([_BLANK, _WORD], rank, _LETTER_TAG) for rank in self.ranks}
        self._quiet_swap = [*self._receives, *self._blanks.values()]
        self._open_vote: tuple[MPI.Request, object] | None = None  # mpi4py does not hold its buffer
        world.peers.update(self.ranks)
        world.held.append(self)

    def close(self) -> None:
        self.world.held.remove(self)
        for request in self._quiet_swap:
            request.Free()
        if self.has_absentees:
            self._voters.Free()

    def swap(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        if not outgoing.keys() <= self._blanks.keys():
            assert outgoing.keys() <= {*self.ranks, *self._absent}, "a parcel is for no neighbour"
        requests: list[Any] = self._receives.copy()
        written, arrays = list[MPI.Request](), list[MPI.Request]()
        for rank, blank in self._blanks.items():
            if rank in outgoing or self.is_alarmed:
                written.append(self._write(rank, outgoing.get(rank), arrays))
            else:
                requests.append(blank)
        MPI.Prequest.Startall(requests)
        self.world.wait(requests + written)
        return self._read(arrays) if arrays or any(self._first_words) else {}

    def idle(self, swaps: int, on_wait: Callable[[int], None]) -> tuple[int, dict[int, Parcel]]:
        """Most ranks spend most of a sparse run in this loop, so it does all that it can by itself."""
        if self.is_alarmed:
            return 1, self.swap({})
        world, requests, first_words = self.world, self._quiet_swap, self._first_words
        start, test, polls = MPI.Prequest.Startall, MPI.Request.Testall, range(_QUICK_POLLS)
        done, waited = 0, world.seconds_waited - perf_counter()
        while done < swaps:
            start(requests)
            for _ in polls:
                if test(requests):
                    break
            else:
                on_wait(done)
                world.wait(requests)
            done += 1
            if any(first_words):
                break
        world.seconds_waited = waited + perf_counter()
        return done, self._read([]) if any(first_words) else {}

    def vote(self, values: Sequence[int]) -> Callable[[], list[int]]:
        return self._reduce(self._voters, values, may_nap=False)

    def call_absentees(self, values: Sequence[int]) -> list[int]:
        self.world.is_resting = self.sits_out
        called = self._reduce(self.world.comm, values, may_nap=True)()
        self.world.is_resting = False
        return called

    def _reduce(self, comm: MPI.Intracomm, values: Sequence[int], may_nap: bool) -> Callable[[], list[int]]:
        tally = np.array(values, np.int64)
        request = comm.Iallreduce(MPI.IN_PLACE, tally, MPI.MAX)
        self._open_vote = request, tally

        def outcome() -> list[int]:
            self.world.wait([request], may_nap=may_nap)
            return tally.tolist()  # type: ignore[no-any-return]

        return outcome

    def _write(self, rank: int, parcel: Parcel | None, arrays: list[MPI.Request]) -> MPI.Request:
        """Send a letter. The sends of arrays that follow it are added to `arrays`."""
        send, lengths = self.world.comm.Isend, [words.size for words in parcel or ()]
        first = (0 if parcel is None else 2 + 2 * len(parcel)) + self.is_alarmed
        letter = array("Q", [first, *lengths]).tobytes()
        self.world.bytes_sent += 8 * sum(lengths)
        for words in parcel or ():
            if _fit_in_the_letter(lengths):
                letter += words.tobytes()
            else:
                arrays.append(send([words, _WORD], rank, _ARRAY_TAG))
        return send([letter, _WORD], rank, _LETTER_TAG)

    def _read(self, arrays: list[MPI.Request]) -> dict[int, Parcel]:
        """The parcels, once they are whole and the sends of `arrays` are done."""
        incoming, letters = dict[int, Parcel](), self._letters
        for i, first in enumerate(self._first_words):
            self.is_alarmed |= first % 2 == 1
            if first > 1:
                start, rank = i * _LETTER_WORDS + first // 2, self.ranks[i]
                incoming[rank] = parcel = list[Words]()
                lengths = letters.data[i * _LETTER_WORDS + 1 : start].tolist()
                for length in lengths:
                    if _fit_in_the_letter(lengths):
                        parcel.append(letters[start : (start := start + length)].copy())
                    else:
                        parcel.append(np.empty(length, np.uint64))
                        arrays.append(self.world.comm.Irecv([parcel[-1], _WORD], rank, _ARRAY_TAG))
        if arrays:
            self.world.wait(arrays)
        return incoming


def _fit_in_the_letter(lengths: list[int]) -> bool:
    return 1 + len(lengths) + sum(lengths) <= _LETTER_WORDS
