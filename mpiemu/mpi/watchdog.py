"""Ending a live job in which a rank neither answers nor dies, as when it is stopped. MPI cannot tell.

A rank that has waited for long says so to all, again and again. Whoever does not is the cause. The lowest
one that waits names the silent, and a rank beside each kills it, so that the others can meet and end.
"""

import os
import signal
import socket
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from mpiemu.errors import MpiemuError
from mpiemu.mpi.stall import patience


class Process(NamedTuple):
    host: str
    pid: int
    siblings: tuple[str, str, int]  # equal for those in which a process id means the same

    @classmethod
    def own(cls) -> "Process":
        host, namespace = socket.gethostname(), os.path.basename(os.path.realpath("/proc/self/ns/pid"))
        return cls(host, os.getpid(), (host, namespace, os.getppid()))


class Stalled(MpiemuError):
    """The ranks cannot meet any more. Only the one that has to report it has a text."""


class Beat(NamedTuple):
    rank: int
    silent: list[int]  # from the rank that names them
    complaint: str


class Watchdog:
    def __init__(self, rank: int) -> None:
        self.rank, self.patience = rank, patience()
        self.processes: dict[int, Process] = {}
        self.name: Callable[[int], str] = "rank {}".format
        self.complaint = ""  # once there is one, the job has to end
        self.start_waiting()

    def describe(self, rank: int) -> str:
        process = self.processes.get(rank)
        where = f", pid {process.pid} on {process.host}" if process else ""
        return f"{self.name(rank)} (rank {rank}{where})"

    def start_waiting(self) -> None:
        self._heard: dict[int, float] = {}
        self._next_beat, self._deadline = self.patience / 4, float("inf")

    def notice(self, waited: float, beats: Iterable[Beat], living: Collection[int]) -> Beat | None:
        """Called again and again during a wait, with the beats that have come. Returns one to send to all."""
        for beat in beats:
            self._take(beat, waited)
        if waited < self._next_beat:
            return None
        self._next_beat, self._heard[self.rank] = waited + self.patience / 4, waited
        waiting = {rank for rank, when in self._heard.items() if when > waited - 0.6 * self.patience}
        is_lowest, silent = self.rank == min(waiting), sorted(set(living) - waiting)
        if waited > self._deadline:  # no rank was in a place to kill them
            raise Stalled(self.complaint if is_lowest else "")
        if self.complaint or not is_lowest or waited < self.patience * (1 if silent else 2):
            return Beat(self.rank, [], "")
        who = ", ".join(map(self.describe, silent)) or "MPI, as every rank is waiting"
        complaint = (
            f"The live run has waited {waited:.0f} s for {who}, and ends here. A process that is stopped or"
            " stuck is no fault: kill it with -9 instead. If it is only slow, raise MPIEMU_STALL_SECONDS."
        )
        self._take(beat := Beat(self.rank, silent, complaint), waited)
        return beat

    def _take(self, beat: Beat, waited: float) -> None:
        self._heard[beat.rank] = waited
        self.complaint = self.complaint or beat.complaint
        if self.complaint:
            self._deadline = min(self._deadline, waited + self.patience / 2)
        for process in filter(None, map(self.processes.get, beat.silent)):
            if process.siblings == Process.own().siblings:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
