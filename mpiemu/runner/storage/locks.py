"""Locks on a result folder. The system lifts them when a process ends, however it ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from mpiemu.errors import InputError

_SECONDS_FOR_A_KILLED_WRITER_TO_GO = 2.0


class Shard(NamedTuple):
    number: int = 0  # from 0
    of: int = 1

    def __str__(self) -> str:
        return f"{self.number or self.of}-of-{self.of}"


@contextmanager
def taking_turns(locks: Path) -> Iterator[None]:
    """Wait until no other writer is changing the files that all of them share."""
    with (locks / "folder").open("a") as file:
        with suppress(OSError):  # Some cluster file systems have no locks. Files are still replaced whole.
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def hold_shard(locks: Path, shard: Shard) -> IO[str]:
    """The shard is ours until the file is closed. Shards of another count would overlap it."""
    deadline, own = time.monotonic() + _SECONDS_FOR_A_KILLED_WRITER_TO_GO, locks / f"shard-{shard}"
    while True:
        with taking_turns(locks):
            rivals = [own, *(path for path in locks.glob("shard-*") if not path.match(f"*-of-{shard.of}"))]
            busy = next(filter(_is_held, rivals), None)
            if busy is None:
                file = own.open("a")
                with suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_EX)
                return file
        if time.monotonic() > deadline:
            part = "" if busy.name.endswith("-of-1") else f"{busy.name.replace('-', ' ')} of "
            raise InputError(
                f"Another process is writing {part}{locks.parent}. Let it finish, or choose another --out."
            )
        time.sleep(0.1)


def has_other_writers(locks: Path, shard: Shard) -> bool:
    return any(_is_held(path) for path in locks.glob("shard-*") if path.name != f"shard-{shard}")


def can_lock(locks: Path) -> bool:
    """Lustre cannot unless it is mounted with flock, nor NFS without its lock daemon."""
    return isinstance(_obstacle(locks / "probe"), BlockingIOError | None)


def _is_held(path: Path) -> bool:
    return isinstance(_obstacle(path), BlockingIOError)


def _obstacle(path: Path) -> OSError | None:
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error
    return None
