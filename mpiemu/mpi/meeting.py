"""Where the ranks of a call compare notes, so that they all go on or all raise the same error."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mpiemu.errors import InputError, MpiemuError
from mpiemu.mpi.failure import portable
from mpiemu.mpi.world import World

_FIX = "or give each rank or group that works by itself its own comm=, such as MPI.COMM_SELF."


class Argument(NamedTuple):
    digest: str  # equal for equal values, in any process
    shown: str


class Standing(NamedTuple):
    """What a rank brings to a meeting."""

    function: str
    arguments: Mapping[str, Argument]  # empty if they could not be read
    is_leaving: bool
    error: MpiemuError | None
    error_text: str | None  # as it was raised, which is without the rank


class Outcome(NamedTuple):
    error: MpiemuError | None  # for all ranks to raise; None if they agree, be it on an error
    is_last: bool


def meet(
    world: World,
    function: str,
    arguments: Mapping[str, Argument],
    error: BaseException | None,
    is_leaving: bool,
) -> Outcome:
    sent, text = (None, None) if error is None else (portable(error, world.rank), str(error))
    ranks = world.gather(Standing(function, arguments, is_leaving, sent, text))
    is_last = any(rank.is_leaving for rank in ranks)
    return world.broadcast(Outcome(_disagreement(ranks) if ranks else None, is_last))


def _disagreement(ranks: Sequence[Standing]) -> MpiemuError | None:
    """Calls that differ come first, since they explain any error that follows."""
    return _other_function(ranks) or _other_argument(ranks) or _lone_error(ranks) or _other_way(ranks)


def _other_function(ranks: Sequence[Standing]) -> InputError | None:
    for number, rank in enumerate(ranks):
        if rank.function != ranks[0].function:
            return InputError(
                f"Rank 0 called {ranks[0].function}, but rank {number} called {rank.function}."
                f" Make the same calls on every rank, {_FIX}"
            )
    return None


def _other_argument(ranks: Sequence[Standing]) -> InputError | None:
    for number, rank in enumerate(ranks):
        ours, theirs = ranks[0].arguments, rank.arguments
        if names := [name for name in ours if name in theirs and ours[name].digest != theirs[name].digest]:
            differences = "; ".join(_difference(name, ours[name], theirs[name], number) for name in names)
            return InputError(
                f"The ranks called {rank.function} with different arguments: {differences}."
                f" Give every rank the same, {_FIX}"
            )
    return None


def _difference(name: str, ours: Argument, theirs: Argument, rank: int) -> str:
    if ours.shown == theirs.shown:
        return f"{name} ({ours.shown}) holds something else on rank {rank} than on rank 0"
    return f"{name} is {ours.shown} on rank 0 and {theirs.shown} on rank {rank}"


def _lone_error(ranks: Sequence[Standing]) -> MpiemuError | None:
    """The lowest rank's, unless every rank has the same."""
    if len({rank.error_text for rank in ranks}) == 1:
        return None
    number, error = next((number, rank.error) for number, rank in enumerate(ranks) if rank.error)
    is_local = isinstance(error, InputError) and ranks[number].is_leaving
    return InputError(f"On rank {number}: {error}") if is_local else error


def _other_way(ranks: Sequence[Standing]) -> InputError | None:
    if len({rank.is_leaving for rank in ranks}) == 1:
        return None
    return InputError(
        f"Some ranks finished {ranks[0].function} while others had work left, though their arguments agree."
        " See that the files and global variables that it reads are the same on every rank."
    )
