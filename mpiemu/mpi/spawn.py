"""Start ranks for one job, and wait for its result."""

import pickle
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from mpiemu.errors import InputError, MpiemuError, ProtocolError
from mpiemu.mpi.guardian import guarded
from mpiemu.mpi.launcher import Launcher, find_launcher, find_live_launcher
from mpiemu.mpi.library import MpiSetupError
from mpiemu.mpi.live import Job, LiveJob
from mpiemu.mpi.mailbox import Mailbox
from mpiemu.mpi.pickling import collect, post
from mpiemu.mpi.room import explaining_no_room, no_room, require_room, tells_of_no_room, temporary_folder
from mpiemu.mpi.variables import SLURM_LAUNCHER
from mpiemu.mpi.world import Progress, T

_POLL_SECONDS = 0.02
_LOG_LINES_SHOWN = 20


def on_new_ranks(job: Job[T], ranks: int, progress: Progress, launcher_line: str | None) -> T:
    launcher = (find_live_launcher if isinstance(job, LiveJob) else find_launcher)(launcher_line)
    with _shared_folder(launcher) as folder:
        mailbox = Mailbox(folder)
        _post_job(job, mailbox)
        command = [*launcher.command(ranks), sys.executable, "-P", "-m", "mpiemu.mpi.worker", folder]
        with (
            mailbox.launcher_log.open("wb") as log,
            guarded(command, launcher.environment(), log=log, scratch=folder) as process,
        ):
            while process.poll() is None:
                mailbox.relay(progress, finished=False)
                time.sleep(_POLL_SECONDS)
        mailbox.relay(progress, finished=True)

        if mailbox.error.exists():
            raise _reported_failure(collect(mailbox.error), mailbox)
        if not mailbox.result.exists():
            require_room(mailbox.place)  # On a full disk, the ranks cannot even say what went wrong.
            require_room(temporary_folder())  # Open MPI keeps files of its own there.
            raise _sudden_end(launcher, process.returncode, mailbox.launcher_log.read_text(errors="replace"))
        return cast(T, collect(mailbox.result))


def _post_job(job: object, mailbox: Mailbox) -> None:
    try:
        with explaining_no_room(mailbox.place):
            post(mailbox.job, job)
            mailbox.launcher_log.touch()
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The job cannot be sent to other ranks: {error}. "
            "Keep open files, locks and the like out of the protocol, or run in one process."
        ) from error


def _reported_failure(error: MpiemuError, mailbox: Mailbox) -> MpiemuError:
    """To a rank, a full disk looks like a crash: in the protocol if that was printing, or else its own."""
    if isinstance(error, InputError) or not tells_of_no_room(str(error)):
        return error
    require_room(mailbox.place)
    # A result that did not fit has been removed, and so there is some room again.
    return error if isinstance(error, ProtocolError) else no_room(mailbox.place)


def _shared_folder(launcher: Launcher) -> "TemporaryDirectory[str]":
    """A folder that every rank can see. On a cluster, each host has a temporary folder of its own."""
    try:
        if launcher.may_leave_this_host:
            with explaining_no_room(Path.cwd()):
                return TemporaryDirectory(prefix=".mpiemu-", dir=Path.cwd(), ignore_cleanup_errors=True)
        with explaining_no_room(temporary_folder()):
            return TemporaryDirectory(prefix="mpiemu-", ignore_cleanup_errors=True)
    except OSError as error:
        require_room(temporary_folder())  # tempfile only says that it found no usable folder.
        raise InputError(
            f"Cannot make a folder to share with the ranks: {error}. Run from a folder that you can write to."
        ) from error


def _sudden_end(launcher: Launcher, exit_status: int, log: str) -> MpiemuError:
    """No rank left a word, so the launcher's own account is the best that there is."""
    plugin = launcher.slurm_plugin if launcher.name == SLURM_LAUNCHER else None
    if plugin and (offered := launcher.slurm_plugins()) >= {"none"} and plugin not in offered:
        return MpiSetupError(
            f"This Slurm has no `--mpi={plugin}`.",
            "Add `--launcher mpiexec`, or load an MPI that suits one of `srun --mpi=list`.",
        )
    lines = [f"  {line}" for line in log.splitlines() if line.strip("-= ")]
    headline = (
        f"The ranks ended without a result, and {launcher.name} with status {exit_status}. "
        "Either one was killed, perhaps for lack of memory, or MPI did not start: try `mpiemu doctor`."
    )
    if launcher.is_live:
        headline = "No rank was left to report the live run: all were killed, or one was while MPI started."
    return MpiemuError("\n".join([headline, *lines[-_LOG_LINES_SHOWN:]]))
