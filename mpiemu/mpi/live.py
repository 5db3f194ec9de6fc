"""Jobs whose ranks may die: whether MPI allows it, and how such a job ends with one result or one message."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from mpiemu.errors import InputError, MpiemuError
from mpiemu.mpi.environment import launched_rank
from mpiemu.mpi.failure import Report, portable, report_and_abort
from mpiemu.mpi.library import Library, MpiSetupError
from mpiemu.mpi.startup import is_ulfm_on, load_library
from mpiemu.mpi.world import Progress, T, World

if TYPE_CHECKING:
    from mpiemu.mpi.survivors import Survivors
    from mpiemu.mpi.transport import MpiWorld

# Without the second, MPI_Finalize now and then waits for the dead.
ULFM_FLAGS = ("--with-ft ulfm", "--mca async_mpi_finalize 1")

_last: "Survivors | None" = None  # of this process's last live job


@dataclass(frozen=True)
class LiveJob(Generic[T]):
    """`on_ranks` takes one in place of a job. `work` has to return the same on every rank."""

    work: Callable[["Survivors", Progress], T]

    def run(self, world: "MpiWorld", progress: Progress, report: Report, end: Callable[[T], None]) -> T:
        """The leader calls `end` with the result. An error is raised on every rank that is left."""
        from mpiemu.mpi.survivors import Survivors
        from mpiemu.mpi.watchdog import Process, Stalled

        global _last
        _last = survivors = Survivors(world.comm)
        try:
            try:
                survivors.watchdog.processes = survivors.share(Process.own)
                result = self.work(survivors, progress)
                survivors.once(lambda: end(result))
                return result
            except (Exception, SystemExit) as error:
                if isinstance(error, Stalled) or error is survivors.error:
                    raise
                survivors.fail(portable(error, survivors.rank))
        except Stalled as error:
            if not str(error):
                os._exit(0)  # Under ULFM, an abort ends the job only once the other ranks have gone.
            report_and_abort(world, MpiemuError(str(error)), report)


def require_ulfm(library: Library) -> None:
    if not library.may_have_ulfm:
        raise MpiSetupError(
            "--live needs an MPI that goes on when a rank dies, which is Open MPI 5 or later with its ULFM."
            f" This is {library.vendor} {library.version}.",
            "Use such an MPI, or leave out --live: timed faults give the same deliveries.",
        )


def require_ulfm_launch() -> None:
    """On ranks that are running already."""
    require_ulfm(load_library())
    if not is_ulfm_on():
        raise MpiSetupError(
            "--live needs a launcher that lets the other ranks go on when one dies.",
            f"Use mpirun {' '.join(ULFM_FLAGS)}.",
        )


def require_no_deaths(comm: Any) -> None:
    """`comm` is None for all the launcher's ranks."""
    if _last and _last.has_dead_in(comm):
        raise InputError(
            "Ranks of this job have died in a live run, so they cannot all meet again. Start a new job, or"
            " give comm= a communicator of the living, such as MPI.COMM_SELF."
        )


def is_speaker() -> bool:
    """Whether this process prints the command's result or its error: rank 0, or else the lowest one left."""
    return _last.rank == _last.leader if _last else launched_rank() == 0


def speak(say: Callable[[], T]) -> T | None:
    """On the speaker. All ranks call it, and the others get None.

    After a live job, another takes over if the speaker dies, and all get what it returns. So they can all
    exit with its status, which a kill then cannot take away.
    """
    if _last:
        return _last.once(say)
    return say() if is_speaker() else None


def speak_of(error: MpiemuError, say: Callable[[], T]) -> T | None:
    """As `speak`, but for an error, which the other ranks may not have."""
    if _last and error is _last.error:
        with suppress(MpiemuError):  # they have stalled, and cannot meet
            return speak(say)
    return say() if is_speaker() else None


Job = Callable[[World, Progress], T] | LiveJob[T]
