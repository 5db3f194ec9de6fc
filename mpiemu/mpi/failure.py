"""End the whole job, with one message, when any rank fails; or, inside a user's `comm`, only the call.

A failing rank tells the driver, which reports the first failure that it hears of and aborts. The
driver may be deep in a computation, though, so a rank that has waited long enough claims the report
for itself. Every claim goes to every rank, and of claims that cross, the lowest rank's stands.
"""

import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from mpiemu.errors import InputError, MpiemuError
from mpiemu.mpi.world import OtherRankFailed, Topic, World

if TYPE_CHECKING:
    from mpiemu.mpi.transport import MpiWorld

Report = Callable[[MpiemuError], None]

_SECONDS_FOR_DRIVER_TO_CLAIM = 1.5
_SECONDS_FOR_CLAIMS_TO_CROSS = 0.5
_SECONDS_TO_READ_WAITING_CLAIMS = 0.05
_SECONDS_BETWEEN_LOOKS = 0.001
_SECONDS_FOR_OUTPUT_TO_LEAVE = 0.3
_SECONDS_FOR_REPORTER_TO_ABORT = 20.0


def print_error(error: MpiemuError) -> None:
    sys.stderr.write(f"mpiemu: {error}\n")


@contextmanager
def ending_together(world: "MpiWorld", report: Report = print_error) -> Iterator[None]:
    """Close the world after the block, or have one rank `report` what went wrong and abort the job.

    An InputError that is on every rank already, as from `world.on_driver`, just propagates.
    """
    try:
        with _closing(world):
            yield
    except OtherRankFailed as notice:
        _end_job(world, notice.error, report)
    except BaseException as error:
        if world.was_raised_on_all(error):
            raise
        _end_job(world, portable(error, world.rank), report)


@contextmanager
def unwinding_together(world: "MpiWorld") -> Iterator[None]:
    """Close the world after the block. If a rank fails in it, the others raise OtherRankFailed."""
    try:
        with _closing(world):
            yield
    except BaseException as error:
        if not world.was_raised_on_all(error):
            _pass_on(world, error)
            world.abandon()
        raise


@contextmanager
def _closing(world: "MpiWorld") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if world.was_raised_on_all(error):
            world.close()
        raise
    world.close()


def _pass_on(world: World, error: BaseException) -> None:
    """The word goes through the driver, or ranks that all fail would each tell all."""
    is_own = not isinstance(error, OtherRankFailed)
    notice = error.error if isinstance(error, OtherRankFailed) else portable(error, world.rank)
    for rank in range(1, world.size) if world.rank == 0 else [0] * is_own:
        world.tell(rank, Topic.FAILURE, notice)


def _end_job(world: "MpiWorld", error: MpiemuError, report: Report) -> NoReturn:
    def report_once(error: MpiemuError) -> None:
        if _wins_the_report(world, error):
            report(error)
        else:
            time.sleep(_SECONDS_FOR_REPORTER_TO_ABORT)

    report_and_abort(world, error, report_once)


def report_and_abort(world: "MpiWorld", error: MpiemuError, report: Report) -> NoReturn:
    try:
        _flush_output()
        report(error)
        _flush_output()
        # On an abort, MPICH's launcher drops the output that it has not yet passed on.
        time.sleep(_SECONDS_FOR_OUTPUT_TO_LEAVE)
    finally:
        # Whatever the library prints about the abort would be a second message.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        world.abort(error.exit_status)


def _wins_the_report(world: World, error: MpiemuError) -> bool:
    if world.rank != 0:
        world.tell(0, Topic.FAILURE, error)  # The driver raises OtherRankFailed when it next waits.
    if _claimants(world, _SECONDS_FOR_DRIVER_TO_CLAIM if world.rank else _SECONDS_TO_READ_WAITING_CLAIMS):
        return False
    for rank in set(range(world.size)) - {world.rank}:
        world.tell(rank, Topic.CLAIM, world.rank)
    return all(world.rank < rival for rival in _claimants(world, _SECONDS_FOR_CLAIMS_TO_CROSS))


def _claimants(world: World, seconds: float) -> list[int]:
    """Listen for that long. Messages only move while a rank polls."""
    heard, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        heard += world.hear(Topic.CLAIM)
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    return heard


def portable(error: BaseException, rank: int) -> MpiemuError:
    """The failure as an MpiemuError that another process can unpickle."""
    if isinstance(error, SystemExit):
        return MpiemuError(f"Rank {rank} called exit({error.code!r}) in the middle of the job.")
    if not isinstance(error, MpiemuError):
        return MpiemuError(f"Rank {rank} crashed.\n{''.join(traceback.format_exception(error)).rstrip()}")
    with suppress(Exception):
        if str(pickle.loads(pickle.dumps(error))) == str(error):
            return error
    # A subclass that pickle cannot rebuild still has its text and its status.
    base = next(kind for kind in type(error).__mro__ if kind.__module__ == MpiemuError.__module__)
    plain: MpiemuError = base(str(error))
    plain.exit_status = error.exit_status
    return plain


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
