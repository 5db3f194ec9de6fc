"""The folder through which a caller and the ranks that it started talk to each other.

Files, unlike the launcher's output, keep what the ranks print apart from the launcher's banners.
"""

import json
import os
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from mpiemu.mpi.world import Progress

_SECONDS_BETWEEN_UPDATES = 0.05


class Mailbox:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.place = self._folder.parent
        self.job = self._folder / "job"
        self.result = self._folder / "result"
        self.error = self._folder / "error"
        self.launcher_log = self._folder / "launcher.log"
        self._progress = self._folder / "progress"
        self._last_stage = ""
        self._last_update = 0.0
        self._bytes_read: dict[Path, int] = {}

    def capture_output(self) -> None:
        """On a rank: send all further output to the caller."""
        for name, descriptor in (("stdout", 1), ("stderr", 2)):
            getattr(sys, name).reconfigure(encoding="utf-8", line_buffering=True, write_through=False)
            # One file per host, because appends from several hosts can overwrite each other.
            with (self._folder / f"{name}.{socket.gethostname()}").open("ab") as file:
                os.dup2(file.fileno(), descriptor)

    def post_progress(self, stage: str, done: int, total: int) -> None:
        """On the driver: pass on a new stage, a finished one, and now and then the steps between."""
        now = time.monotonic()
        if stage != self._last_stage or done == total or now - self._last_update > _SECONDS_BETWEEN_UPDATES:
            self._last_stage, self._last_update = stage, now
            with self._progress.open("a") as file:
                file.write(json.dumps([stage, int(done), int(total)]) + "\n")

    def relay(self, progress: Progress, *, finished: bool) -> None:
        """In the caller: pass on the output and the progress that have come since the last call."""
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            for text in self._news(f"{name}.*", finished):
                print(text, end="", file=stream, flush=True)
        for text in self._news(self._progress.name, finished=False):
            for line in text.splitlines():
                progress(*json.loads(line))

    def _news(self, pattern: str, finished: bool) -> Iterator[str]:
        """The unread text of each matching file. Half a line waits, unless the writers have finished."""
        for path in self._folder.glob(pattern):
            with path.open("rb") as file:
                start = file.seek(self._bytes_read.get(path, 0))
                unread = file.read()
            if ready := unread if finished else unread[: unread.rfind(b"\n") + 1]:
                self._bytes_read[path] = start + len(ready)
                yield ready.decode(errors="replace")
