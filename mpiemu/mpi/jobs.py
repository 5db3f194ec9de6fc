"""Decide where a job runs: in this process, on ranks that are there already, or on ranks started for it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

from mpiemu.errors import InputError
from mpiemu.mpi import environment
from mpiemu.mpi.call import Call
from mpiemu.mpi.live import Job, LiveJob
from mpiemu.mpi.world import Progress, T, World, no_progress

Runner = Callable[[Callable[[World, Progress], Any]], Any]
_runner: ContextVar[Runner | None] = ContextVar("runner", default=None)
_call: ContextVar[Call | None] = ContextVar("call", default=None)


def launched_rank() -> int:
    """This process's rank in the `comm` of the call in progress, or else among the launcher's ranks."""
    call = _call.get()
    return call.rank if call else environment.launched_rank()


def launched_size() -> int:
    """How many ranks the `comm` of the call in progress has, or else how many the launcher started."""
    call = _call.get()
    return call.size if call else environment.launched_size()


@contextmanager
def jobs_going_to(runner: Runner) -> Iterator[None]:
    """Let a job call other commands, and choose the world in which their jobs run."""
    with _setting(_runner, runner):
        yield


@contextmanager
def calling(function: str, comm: Any = None) -> Iterator[Call | None]:
    """The block is one call by every rank of `comm`, or of the launcher, and its jobs run on those.

    Gives None if there are no such ranks, or if the block is a part of another call or of a job.
    """
    if comm is None and (_call.get() or _runner.get() or launched_size() == 1):
        yield None
        return
    with _keeping_sigint(), Call(function, comm) as call, _setting(_call, call), _setting(_runner, None):
        yield call


def on_ranks(
    job: Job[T],
    ranks: int | None,
    progress: Progress = no_progress,
    launcher: str | None = None,
) -> T:
    """Call `job(world, progress)` on every rank, and return the driver's result.

    With a `comm`, or under a launcher, the job runs on the ranks there, and every rank returns the result.
    Otherwise `ranks` new MPI ranks run it, or this process does if `ranks` is None. `launcher` is the
    command line that starts them, if not the usual one.
    """
    if runner := _runner.get():
        if isinstance(job, LiveJob):
            raise InputError("--live kills ranks, so it cannot be a part of another command. Use run.")
        return cast(T, runner(job))
    check_launcher(launcher, ranks)
    with calling("on_ranks"):
        if call := _call.get():
            return call.run(job, ranks, progress)
    if ranks is None:
        assert not isinstance(job, LiveJob), "it needs ranks"
        return job(World(), progress)
    if ranks < 1:
        raise InputError(f"--ranks must be at least 1, not {ranks}. Leave it out to run in one process.")

    from mpiemu.mpi.spawn import on_new_ranks  # Its imports would slow every one-process run.

    return on_new_ranks(job, ranks, progress, launcher)


def check_launcher(launcher: str | None, ranks: int | None) -> None:
    """Refuse a launcher that would have nothing to start."""
    if launcher is None:
        return
    if (call := _call.get()) and call.comm is not None:
        raise InputError("The ranks of comm= are running already. Leave out launcher=.")
    if launched_size() > 1:
        raise InputError("A launcher has already started the ranks. Leave out --launcher.")
    if ranks is None:
        raise InputError("--launcher says how to start ranks. Add --ranks to say how many.")


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _keeping_sigint() -> Iterator[None]:
    """Joining the launcher's world changes the handler, which belongs to the caller's program."""
    handler = signal.getsignal(signal.SIGINT)  # None if it was set outside Python
    try:
        yield
    finally:
        is_changed = handler is not None and signal.getsignal(signal.SIGINT) is not handler
        if is_changed and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
