"""Keeping step among ranks that may die, so that each death equals a timed fault.

A round ends with three swaps: the messages, a receipt, and a roll call for the next round. A rank that is to
die in a round does so after the receipts, so its last messages have arrived, and it misses the roll call.
A kill from outside may fall anywhere, and each neighbour may be a step further than another. So the survivors
agree on the first round that none of the neighbours has begun. The processor is dead from that round, and its
link to a neighbour that lacks its last messages is dead one way.
"""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mpiemu.engine.lockstep import ROUNDS_BETWEEN_VOTES, Lockstep
from mpiemu.mpi.neighborhood import Neighborhood
from mpiemu.mpi.world import Parcel, World
from mpiemu.network.faults import NEVER, NO_PORT, Outage
from mpiemu.runner.live.session import Session, StartAgain


class _Account(NamedTuple):
    """Where a rank stands."""

    begun: int  # the last round that it has begun
    heard: frozenset[int]  # the neighbours whose messages of that round it has
    upcoming: int  # the first round that it may yet begin


class _LivingNeighbors(Neighborhood):
    def __init__(self, session: Session) -> None:
        self.survivors, self._all = session.survivors, session.neighbors(session.survivors.rank)

    def swap(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        living = (rank for rank in self._all if rank not in self.survivors.dead)
        incoming = self.survivors.swap({rank: outgoing.get(rank) for rank in living})
        return {rank: parcel for rank, parcel in sorted(incoming.items()) if parcel is not None}


class LiveLockstep(Lockstep):
    """For a stage that is not the protocol's own phase, in which no timed fault could stand for a death."""

    def __init__(self, session: Session, world: World, phase: str, last_round: int) -> None:
        super().__init__(world, _LivingNeighbors(session), phase, last_round)
        self.session, self.survivors = session, session.survivors
        self.begun, self.upcoming = 0, 1
        self.survivors.witness = self

    def end_round(
        self, now: int, outgoing: Mapping[int, Parcel], due: int, horizon: int, may_idle: bool
    ) -> tuple[dict[int, Parcel], int]:
        if now == self._due:
            self.last_busy = now
        self._due = now + 1 if outgoing else due  # The receiver may be dead.
        incoming = self._trade(outgoing)
        following = self._vote(now) if now >= min(self._next_vote, self.last_round) else now + 1
        self.upcoming = following
        if following > self.last_round:
            self.survivors.witness = None
        else:
            self._begin(following)
        return incoming, following

    def account(self, heard: Collection[int]) -> _Account:
        return _Account(self.begun, frozenset(), self.upcoming)

    def on_deaths(self, dead: list[int], accounts: dict[int, _Account]) -> None:
        raise StartAgain(f"during {self.phase}")

    def _trade(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        return self.neighbors.swap(outgoing)

    def _begin(self, round_: int) -> None:
        self.begun, self.upcoming = round_, round_ + 1
        self._name_round(round_)

    def _vote(self, now: int) -> int:
        dues, last_busy = zip(*self.survivors.share(self._ballot).values(), strict=True)
        self._next_vote, following = now + ROUNDS_BETWEEN_VOTES, max(now + 1, min(dues))
        if following > self.last_round:
            self.last_busy = max(last_busy)
        return following

    def _ballot(self) -> tuple[int, int]:
        return self._due, self.last_busy


class MortalLockstep(LiveLockstep):
    """For the protocol's own phase."""

    def __init__(
        self, session: Session, world: World, last_round: int, dooms: Mapping[int, int], restarts: bool
    ) -> None:
        """`dooms` are the rounds in which ranks are to kill themselves."""
        super().__init__(session, world, "", last_round)
        self.dooms, self.restarts = dooms, restarts
        self.outages: list[Outage] = []  # that stand for the deaths so far
        self._stop = NEVER  # from this round on, a job that is to restart runs no handlers
        self._heard: frozenset[int] | None = frozenset()  # as in the account; None during that very swap
        self._began_at = time.monotonic()

    @property
    def is_stopped(self) -> bool:
        return self._stop <= self.begun and self.survivors.witness is self

    def account(self, heard: Collection[int]) -> _Account:
        return _Account(self.begun, frozenset(heard) if self._heard is None else self._heard, self.upcoming)

    def on_deaths(self, dead: list[int], accounts: dict[int, _Account]) -> None:
        for cluster in self._clusters(dead):
            round_ = self._round_of(cluster, accounts)
            cuts = [cut for address in cluster for cut in self._cuts(address, round_, accounts)]
            if self.restarts:  # The attempt is given up, so all that counts is when that happened.
                self._stop = min(self._stop, round_, *(cut.start for cut in cuts))
                round_, cuts = self.outages[0].start if self.outages else round_, []
            deaths = [Outage(address, NO_PORT, round_, NEVER) for address in cluster]
            self.outages += (outages := [each for each in (*deaths, *cuts) if each.start <= self.last_round])
            if not self.restarts:
                self._due = min(self._due, self.mishaps.add(outages, self.begun))
            for address in cluster:
                self.session.note_death(address, round_ if round_ <= self.last_round else NEVER)

    def _trade(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        self._heard = None
        incoming = self.neighbors.swap(outgoing)
        self._heard = frozenset(self.session.neighbors(self.survivors.rank))
        self.neighbors.swap({})  # the receipts
        return incoming

    def _begin(self, round_: int) -> None:
        self.survivors.pause(self._began_at + self.session.pace)
        self._began_at = time.monotonic()
        if round_ >= self.dooms.get(self.survivors.rank, NEVER):
            self.session.die()
        self.neighbors.swap({})  # the roll call
        super()._begin(round_)
        self._heard = frozenset()

    def _ballot(self) -> tuple[int, int]:
        return min(self._due, self.dooms.get(self.survivors.rank, NEVER)), self.last_busy

    def _vote(self, now: int) -> int:
        following = super()._vote(now)
        if self.restarts and self.outages and following >= (died := self.outages[0].start):
            if following == NEVER and self.last_busy < died:
                raise StartAgain("as the job was ending")  # which a timed fault would not have restarted
            return self.last_round + 1
        # Rounds that take time are not skipped, so that a kill falls in the one in which it came.
        return now + 1 if self.session.pace and following <= self.last_round else following

    def _clusters(self, dead: list[int]) -> list[list[int]]:
        """Neighbours that are found dead together cannot say which of them outlived the other."""
        clusters: list[list[int]] = []
        for address in dead:
            beside = [each for each in clusters if set(each) & set(self.session.neighbors(address))]
            clusters = [each for each in clusters if each not in beside] + [sum(beside, [address])]
        return clusters

    def _round_of(self, cluster: list[int], accounts: dict[int, _Account]) -> int:
        beside = {rank for address in cluster for rank in self.session.neighbors(address)} & accounts.keys()
        round_ = max(accounts[rank].upcoming for rank in beside or accounts)
        doom = min(self.dooms.get(address, NEVER) for address in cluster)
        # With no neighbour, it keeps step with the others only at the votes.
        return doom if not beside and doom <= max(round_, self._next_vote + 1) else round_

    def _cuts(self, address: int, died: int, accounts: dict[int, _Account]) -> list[Outage]:
        """The links on which messages of a processor that was still alive did not arrive."""
        shape, cuts = self.session.shape, []
        for port in shape.ports(address):
            if account := accounts.get(int(shape.neighbor(address, port))):
                unheard = account.upcoming if address in account.heard else account.begun
                if unheard < died:
                    cuts.append(Outage(address, port, unheard + 1, NEVER))
        return cuts
