"""One call of a public function by ranks that are running already: a launcher's, or those of a `comm`.

The ranks meet before each job and on their way out. So a rank that refuses its input, or was given other
input, leaves nobody waiting. Each job has a communicator of its own, which a failure may spoil.
"""

import sys
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from mpiemu.errors import InputError
from mpiemu.mpi.environment import launched_rank, launched_size
from mpiemu.mpi.failure import ending_together, print_error, unwinding_together
from mpiemu.mpi.live import Job, LiveJob, require_no_deaths, require_ulfm_launch
from mpiemu.mpi.meeting import Argument, meet
from mpiemu.mpi.startup import join_world
from mpiemu.mpi.world import OtherRankFailed, Progress, T, World, no_progress

if TYPE_CHECKING:
    from mpiemu.mpi.transport import MpiWorld


class Call:
    def __init__(self, function: str, comm: Any) -> None:
        self.function, self.comm = function, None if comm is None else _usable(comm)
        self.rank: int = launched_rank() if self.comm is None else self.comm.rank
        self.size: int = launched_size() if self.comm is None else self.comm.size
        self.arguments: Mapping[str, Argument] = {}
        self._meetings: MpiWorld | None = None
        self._is_over = self.size == 1  # whether there is nobody left to meet

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        is_stopped_early = self._meetings is None and not isinstance(error, Exception | None)
        if not self._is_over and not is_stopped_early:
            self._meet(error, is_leaving=True)

    def run(self, job: Job[T], ranks: int | None, progress: Progress) -> T:
        """The driver's result, on every rank."""
        self._check_count(ranks)
        if isinstance(job, LiveJob):
            return self._run_live(job, progress)
        if self.size == 1:
            return job(World(), progress)
        world, shown = self._meet().duplicate(), progress if self.rank == 0 else no_progress
        if self.comm is None:
            with ending_together(world):
                return world.broadcast(job(world, shown))
        try:
            with unwinding_together(world):
                result = world.broadcast(job(world, _heeding(world, shown)))
        except BaseException as error:
            self._meet(None if isinstance(error, OtherRankFailed) else error)
            raise
        self._meet()
        return result

    def _run_live(self, job: LiveJob[T], progress: Progress) -> T:
        """It is the call's last job, since the ranks may not all be there to meet after it."""
        require_ulfm_launch()
        meetings = self._meet()
        world, self._is_over = meetings.duplicate(), True
        meetings.close()
        return job.run(world, progress, print_error, lambda _: None)

    def _check_count(self, ranks: int | None) -> None:
        if ranks in (None, self.size):
            return
        if self.comm is not None:
            raise InputError(f"ranks= asks for {ranks} ranks, but comm= has {self.size}. Leave out ranks=.")
        raise InputError(
            f"--ranks asks for {ranks} ranks, but the launcher has already started {self.size}."
            " Leave out --ranks to use those, or run without the launcher."
        )

    def _meet(self, error: BaseException | None = None, is_leaving: bool = False) -> "MpiWorld":
        """Returns if all ranks have this error, or none has any. Otherwise all raise the same one."""
        self._is_over = True  # if the meeting itself fails
        world = self._meetings = self._meetings or self._join()
        world.doing = self.function
        common, self._is_over = meet(world, self.function, self.arguments, error, is_leaving)
        if self._is_over:
            world.close()
        # An interrupt or an exit stays what it is on the rank that it was meant for.
        if common and isinstance(error, Exception | None) and str(common) != str(error):
            raise common from error
        return world

    def _join(self) -> "MpiWorld":
        require_no_deaths(self.comm)
        if self.comm is None:
            return join_world()
        from mpiemu.mpi.transport import MpiWorld

        return MpiWorld(self.comm)


def _usable(comm: object) -> Any:
    if "mpi4py.MPI" not in sys.modules:  # then it is no communicator, and MPI is not to be loaded for it
        raise InputError(f"comm= cannot be {comm!r}. Give a communicator of mpi4py, such as MPI.COMM_WORLD.")
    from mpiemu.mpi.transport import plain_intracomm

    return plain_intracomm(comm)


def _heeding(world: World, progress: Progress) -> Progress:
    """A rank that works by itself for long waits for nobody, but it does report progress."""
    thread = threading.current_thread()

    def report(doing: str, done: int, total: int) -> None:
        if threading.current_thread() is thread:  # no other may call MPI
            world.heed_failure()
        progress(doing, done, total)

    return report
