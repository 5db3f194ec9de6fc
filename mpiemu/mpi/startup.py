"""Turn a launched process into an MPI rank, or explain once why that cannot be done."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mpiemu.errors import MpiemuError
from mpiemu.mpi.library import HOW_TO_INSTALL, Library, MpiSetupError
from mpiemu.mpi.stall import patience
from mpiemu.mpi.variables import Launch, announced_launch

if TYPE_CHECKING:
    from mpiemu.mpi.transport import MpiWorld

_ULFM_SWITCH = "OMPI_MCA_mpi_ft_enable"  # which `mpirun --with-ft ulfm` sets
_SECONDS_TO_START = 20
_LIBRARY_VARIABLES = ("MPI4PY_LIBMPI", "MPI4PY_MPIABI")
# What mpi4py says when there is simply no library.
_NOT_THERE = r"cannot load MPI library|libmpi[^:]*: cannot open shared object|no such file\)"


def load_library() -> Library:
    """Load the MPI library into this process, without starting it."""
    try:
        from mpiemu.mpi.transport import library_description
    except (ImportError, RuntimeError) as error:
        raise _unloadable(str(error).splitlines()) from error
    return Library(library_description())


def _unloadable(attempts: list[str]) -> MpiSetupError:
    """mpi4py lists each file that it tried, with the loader's complaint."""
    faults = [attempt for attempt in attempts if not re.search(_NOT_THERE, attempt)]
    if chosen := [f"{name}={os.environ[name]}" for name in _LIBRARY_VARIABLES if name in os.environ]:
        reason = (faults or attempts)[-1]
        cause = f"No MPI library could be loaded with {' and '.join(chosen)}: {reason}."
        return MpiSetupError(cause, "Correct that setting, or unset it to use the library that is installed.")
    reason = f": {faults[0]}" if faults else ""
    cause = f"Running on ranks needs an MPI library, and none could be loaded{reason}."
    return MpiSetupError(cause, HOW_TO_INSTALL)


def library_in_use() -> str | None:
    """The name and version of the library that this process has loaded, if any."""
    if "mpi4py.MPI" not in sys.modules:
        return None
    library = load_library()
    return f"{library.vendor} {library.version}"


def running_world() -> tuple[int, int]:
    """This process's rank and the number of ranks, if it has started MPI; otherwise 0 and 1."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
        return 0, 1
    return mpi.COMM_WORLD.rank, mpi.COMM_WORLD.size


def ask_mpi(launch: Launch) -> Launch:
    """Start MPI to learn the size of the launch."""
    try:
        _library_for(launch)
    except MpiSetupError:  # Count on company, so that `join_world` explains this and no copy runs alone.
        return launch._replace(size=max(launch.size, 2))
    mpi = sys.modules["mpi4py.MPI"]
    if not mpi.Is_initialized():
        mpi.Init_thread(mpi.THREAD_SERIALIZED)
    return launch._replace(size=max(launch.size, running_world()[1]))


def join_world() -> "MpiWorld":
    """The world of the ranks that the launcher started. Every one of them must call this."""
    if threading.current_thread() is threading.main_thread():
        # Python's own handler cannot interrupt MPI or compiled code, which would outlive Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return _join_matching_world()
    except MpiSetupError:
        launch = announced_launch()
        if launch is None or launch.rank == 0:
            raise
        # Rank 0 explains and sets the exit status. If this rank failed too, some launchers would
        # kill rank 0 before it had spoken.
        raise SystemExit(0) from None


def _join_matching_world() -> "MpiWorld":
    launch = announced_launch() if running_world()[1] == 1 else None  # Ranks that have met need no proof.
    library = _library_for(launch)

    from mpiemu.mpi.transport import MpiWorld

    with _giving_up_on_the_dead(launch.rank if launch else 0):
        world = MpiWorld()
    if launch and world.size < launch.size:
        raise library.mismatch(launch)
    return world


def is_ulfm_on() -> bool:
    return os.environ.get(_ULFM_SWITCH, "0").lower() not in ("0", "false")


@contextmanager
def _giving_up_on_the_dead(rank: int) -> Iterator[None]:
    """Under ULFM, the job goes on if a rank dies early, and MPI_Init waits for it for ever."""

    def give_up() -> None:
        time.sleep(min(rank, 2))  # The first to leave may end the job, so those that speak go first.
        if rank < 2:  # one of which may be the dead one
            cause = "a rank may have died, or else raise MPIEMU_STALL_SECONDS"
            print(f"mpiemu: MPI has not started after {seconds:.0f} s: {cause}.", file=sys.stderr, flush=True)
        os._exit(MpiemuError.exit_status)

    timer = threading.Timer(seconds := patience() + _SECONDS_TO_START, give_up)
    if is_ulfm_on() and running_world()[1] == 1:
        from mpiemu.mpi.transport import start_beside_other_threads

        timer.start()
        start_beside_other_threads()
    try:
        yield
    finally:
        timer.cancel()


def _library_for(launch: Launch | None) -> Library:
    library = load_library()
    if launch and library.cannot_join(launch):
        raise library.mismatch(launch)
    return library
