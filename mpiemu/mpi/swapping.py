"""Trading with neighbouring ranks over MPI, at as little as possible beyond the cost of an empty message."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import cast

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
_EMPTY_LETTERS = [np.array([alarm], np.uint64) for alarm in (0, 1)]


class MpiNeighborhood(Neighborhood):
    def __init__(self, world: World, ranks: Sequence[int], sits_out: bool | None) -> None:
        """`sits_out` is None on all ranks if none of them can."""
        assert isinstance(world, MpiWorld)
        self.world, self.sits_out, self._voters, self._absent = world, bool(sits_out), world.comm, set[int]()
        self.has_absentees = sits_out is not None and bool(world.poll(sits_out)())
        if self.has_absentees:
            flags = np.zeros(world.size, np.int64)
            flags[world.rank] = self.sits_out
            world.wait([world.comm.Iallreduce(MPI.IN_PLACE, flags, MPI.MAX)])
            self._absent = set(np.flatnonzero(flags).tolist())
            self._voters = cast(MPI.Intracomm, world.comm.Split(self.sits_out))
        self.ranks = [] if sits_out else [rank for rank in ranks if rank not in self._absent]
        self._letters = np.zeros((len(self.ranks), _LETTER_WORDS), np.uint64)
        self._first_words = self._letters[:, 0].data
        self._receives = [
            world.comm.Recv_init([letter, _WORD], rank, _LETTER_TAG)
            for rank, letter in zip(self.ranks, self._letters, strict=True)
        ]
        self._send_nothing = partial(world.comm.Isend, [_EMPTY_LETTERS[0].data.cast("B"), _WORD])
        self._tags = [_LETTER_TAG] * len(self.ranks)
        self._open_vote: tuple[MPI.Request, object] | None = None  # mpi4py does not hold its buffer
        world.peers.update(self.ranks)
        world.held.append(self)

    def close(self) -> None:
        self.world.held.remove(self)
        for request in self._receives:
            request.Free()
        if self.has_absentees:
            self._voters.Free()

    def swap(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        MPI.Prequest.Startall(self._receives)
        if outgoing or self.is_alarmed:
            letters, arrays = self._send(outgoing)
        else:
            letters, arrays = [*map(self._send_nothing, self.ranks, self._tags)], []
        self.world.wait([*self._receives, *letters])
        incoming = self._read(arrays) if any(self._first_words) else {}
        if arrays:
            self.world.wait(arrays)
        return incoming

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

    def _send(self, outgoing: Mapping[int, Parcel]) -> tuple[list[MPI.Request], list[MPI.Request]]:
        """Returns the sends of the letters, and those of the arrays that follow them."""
        strays = outgoing.keys() - self.ranks - self._absent
        assert not strays, f"ranks {strays} are no neighbours of rank {self.world.rank}"
        send, letters, arrays = self.world.comm.Isend, [], list[MPI.Request]()
        for rank in self.ranks:
            letter = _EMPTY_LETTERS[self.is_alarmed]
            if (parcel := outgoing.get(rank)) is not None:
                lengths = [words.size for words in parcel]
                letter = np.array([2 + 2 * len(parcel) + self.is_alarmed, *lengths], np.uint64)
                self.world.bytes_sent += 8 * sum(lengths)
                if _fit_in_the_letter(lengths):
                    letter = np.concatenate([letter, *parcel], axis=None)
                else:
                    arrays += [send([words, _WORD], rank, _ARRAY_TAG) for words in parcel]
            letters.append(send([letter, _WORD], rank, _LETTER_TAG))
        return letters, arrays

    def _read(self, arrays: list[MPI.Request]) -> dict[int, Parcel]:
        """The parcels. Those that follow their letters are whole once `arrays`, which gets more, is done."""
        incoming: dict[int, Parcel] = {}
        for i, first in enumerate(self._first_words):
            self.is_alarmed |= bool(first & 1)
            if start := first >> 1:
                rank, letter = self.ranks[i], self._letters[i]
                incoming[rank] = parcel = list[Words]()
                lengths = letter[1:start].tolist()
                is_inside = _fit_in_the_letter(lengths)
                for length in lengths:
                    if is_inside:
                        parcel.append(letter[start : (start := start + length)].copy())
                    else:
                        parcel.append(np.empty(length, np.uint64))
                        arrays.append(self.world.comm.Irecv([parcel[-1], _WORD], rank, _ARRAY_TAG))
        return incoming


def _fit_in_the_letter(lengths: list[int]) -> bool:
    return 1 + len(lengths) + sum(lengths) <= _LETTER_WORDS
