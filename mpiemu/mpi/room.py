"""Tell a full disk, or a spent quota, from the failures that it causes."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mpiemu.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_LEAST_BYTES = 4 << 20  # A launcher that failed has removed its files, so a full disk may have a little room.


def temporary_folder() -> Path:
    """The one that launchers use. Python's `gettempdir` passes over a full one."""
    return Path(os.environ.get("TMPDIR") or "/tmp")


def is_no_room(error: OSError) -> bool:
    return error.errno in _NO_ROOM


def tells_of_no_room(message: str) -> bool:
    return any(os.strerror(code) in message for code in _NO_ROOM)


def no_room(folder: Path) -> InputError:
    is_temporary = folder != Path.cwd() or folder == temporary_folder()
    elsewhere = "set TMPDIR to another folder" if is_temporary else "run from another folder"
    return InputError(
        f"The ranks need space in {folder}, and its disk is full or over quota. Free some, or {elsewhere}."
    )


@contextmanager
def explaining_no_room(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_no_room(error):
            raise no_room(folder) from error
        raise


def require_room(folder: Path) -> None:
    """Try it, since the free space that a file system reports leaves out quotas."""
    from tempfile import TemporaryFile  # Only a failed job needs it.

    with suppress(OSError), explaining_no_room(folder), TemporaryFile(dir=folder) as file:
        file.write(os.urandom(_LEAST_BYTES))  # A file system may compress zeros.
        file.flush()
        os.fsync(file.fileno())
