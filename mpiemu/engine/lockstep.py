"""How ranks keep step: through their neighbours in every round, and by a vote on ending now and then.

No rank knows whether anything is still going on elsewhere. So all go from each round to the next, until a
vote finds the next round in which anything is due, if there is one. Rounds in which nothing is due anywhere
leave no trace, so the result is that of one process, which skips them all.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from mpiemu.engine.backend import Backend, Diverged
from mpiemu.mpi.neighborhood import Neighborhood
from mpiemu.mpi.world import Parcel, World
from mpiemu.network.faults import NEVER

if TYPE_CHECKING:
    from mpiemu.engine.mishaps import Mishaps

ROUNDS_BETWEEN_VOTES = 8  # at least
_MOST_SLACK = 64


class Tally(NamedTuple):
    """A rank's vote, and the outcome. Of each field, the largest wins."""

    earliness: int  # minus the next round in which anything is due
    last_busy: int
    is_stopped: int


class Lockstep:
    """For one phase."""

    mishaps: "Mishaps"  # the loop sets it

    def __init__(
        self, world: World, neighbors: Neighborhood, phase: str, last_round: int, is_exact: bool = False
    ) -> None:
        """`is_exact` is for an observer that is global anyway, and must be shown only the busy rounds."""
        self.world, self.neighbors, self.phase, self.last_round = world, neighbors, phase, last_round
        self.is_exact = is_exact
        self.last_busy = 0  # on this rank; in the end, on any
        self.stopped_in = NEVER  # the round after which this rank's handlers have not run
        self._due = 0  # the next round in which this rank has anything of its own to do
        self._next_vote, self._busy_since = 0 if is_exact else ROUNDS_BETWEEN_VOTES - 1, 0
        self._outcome: Callable[[], list[int]] | None = None  # of the open vote
        self._counted_in = 0
        self._name_round(0)

    @property
    def is_stopped(self) -> bool:
        return self.neighbors.is_alarmed

    def end_round(
        self, now: int, outgoing: Mapping[int, Parcel], due: int, horizon: int, may_idle: bool
    ) -> tuple[dict[int, Parcel], int]:
        """Returns the parcels for the round that the loop is to run next, and that round.

        It is past the last one if the phase is over. `due` is the next round with anything of this rank's,
        and in `horizon` the workload needs all ranks. With `may_idle`, other rounds are spent in here.
        """
        neighbors = self.neighbors
        if neighbors.sits_out:
            return {}, self._call_absentees(-NEVER)
        if now == self._due:
            self.last_busy = now
        self._due, wake = due, min(due, horizon, self.last_round + 1) if may_idle else 0
        incoming = neighbors.swap(outgoing)
        while True:
            if incoming:
                self._due = now + 1
            if neighbors.is_alarmed:
                self.stopped_in = min(self.stopped_in, now)
            now = self._after(now)
            if incoming or now >= wake:
                break
            now, incoming = self._idle(
                now, min(wake - 1, self._counted_in if self._outcome else self._next_vote)
            )
        self._name_round(now)
        if neighbors.has_absentees and (now >= horizon or now > self.last_round):
            self._call_absentees(now)
        return incoming, now

    def close(self, backend: Backend) -> None:
        """After the last round. If compiled code has stopped, all ranks learn where it did so first."""
        self.neighbors.close()
        if self.is_stopped:
            own = [(self.stopped_in, self.world.rank, backend.divergence)] if backend.divergence else []
            found = [each for part in self.world.gather(own) for each in part]
            backend.divergence = self.world.broadcast(min(found)[2] if found else None)
            raise Diverged

    def _idle(self, first: int, last: int) -> tuple[int, dict[int, Parcel]]:
        """End rounds in which this rank has nothing to do. Returns the last one, and what it has brought."""
        self._name_round(first)
        done, incoming = self.neighbors.idle(
            max(1, last + 1 - first), lambda done: self._name_round(first + done)
        )
        return first + done - 1, incoming

    def _after(self, now: int) -> int:
        """The round that follows this one."""
        if now >= self.last_round:
            if self._outcome:
                self._outcome()
            self._cast(now, 0, 0)
        elif now >= self._next_vote:
            # A vote costs more than a round does, and more still if it is waited for. But a rare or late one
            # costs rounds at the end, so that is for traffic that has flowed for long.
            slack = 0 if self.is_exact else min((now - self._busy_since) // 8, _MOST_SLACK)
            period = 1 if self.is_exact else max(slack, ROUNDS_BETWEEN_VOTES)
            self._cast(now, min(slack, ROUNDS_BETWEEN_VOTES - 1), period)
        if not self._outcome or now < self._counted_in:
            return now + 1
        tally, self._outcome = Tally(*self._outcome()), None
        following = NEVER if tally.is_stopped else max(now + 1, -tally.earliness)
        if following > now + 1:
            self._busy_since = following
        if following > self.last_round:
            self.last_busy, self.neighbors.is_alarmed = tally.last_busy, bool(tally.is_stopped)
        return following

    def _cast(self, now: int, lag: int, period: int) -> None:
        self._outcome = self.neighbors.vote(Tally(-self._due, self.last_busy, self.is_stopped))
        self._counted_in, self._next_vote = now + lag, now + period

    def _call_absentees(self, round_: int) -> int:
        """To a round in which the workload needs them, or to the end."""
        round_, self.last_busy, is_stopped = self.neighbors.call_absentees(
            [round_, self.last_busy, self.is_stopped]
        )
        self.neighbors.is_alarmed = bool(is_stopped)
        return round_

    def _name_round(self, round_: int) -> None:
        if round_ <= self.last_round:
            self.world.doing = f"{self.phase} round {round_}".lstrip()
