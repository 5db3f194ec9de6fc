"""The file in which unfinished work is kept. Lines are only added to it, so a kill can spoil just the last.

A line is a checksum and JSON. The checksum covers all the lines so far, so what is read back is always a
beginning of what was written. The first line says whose work it is, and each other one what more was done.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO, Generic, TypeVar
from zlib import crc32

from mpiemu.errors import InputError
from mpiemu.formats.drafts import replacing
from mpiemu.runner.storage.plain_data import MISFITS, reader_of, to_data

FORMAT, VERSION = "mpiemu-checkpoint", 1
_SECONDS_BETWEEN_LINES = 1.0
_LINES_BEFORE_MERGING = 100

Found = TypeVar("Found")


@dataclass(frozen=True)
class Part(Generic[Found]):
    """Of a stage, whose items are done in their order."""

    done: int  # all items before this one, by the end of this part
    found: Found

    def __add__(self, later: "Part[Found]") -> "Part[Found]":
        return Part(later.done, add(self.found, later.found))


class Journal:
    def __init__(self, path: Path, owner: dict[str, str], is_bulky: bool = False) -> None:
        """`owner` is all that the work depends on. Of bulky work, a sum is no smaller than its parts."""
        self.path, self.owner, self.is_bulky = path, owner, is_bulky
        self.earlier_seconds, self.is_damaged, self._earlier_owner = 0.0, False, owner
        self._earlier = defaultdict[str, list[tuple[int, Any]]](list)  # these three by stage
        self._written: dict[str, Part[Any]] = {}
        self._unwritten = defaultdict[str, list[Part[Any]]](list)
        self._checksum = self._bytes = self._lines = self._bytes_when_merged = 0
        self._start = self._last_line = perf_counter()

    def read(self) -> None:
        """As far as it is whole."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            try:
                for line in file:
                    self._read_line(line)
            except InputError:  # which is a ValueError too
                raise
            except MISFITS:
                self.is_damaged = True

    def change(self) -> str | None:
        """What makes the work that was read another's, if anything."""
        ours, theirs = self.owner, self._earlier_owner
        changed = (name for name in theirs | ours if ours.get(name) != theirs.get(name))
        return next((f"{name} has changed since" for name in changed), None)

    def discard(self) -> None:
        self.path.unlink()
        self._earlier.clear()
        self.earlier_seconds, self.is_damaged = 0.0, False

    def recall(self, stage: str, blank: Found) -> Part[Found]:
        read = reader_of(type(blank))  # type: ignore[arg-type]
        try:
            parts = (Part(done, read(found)) for done, found in self._earlier.pop(stage, ()))
            self._written[stage] = sum(parts, Part(0, blank))
        except MISFITS:
            raise InputError(f"{self.path} is not as mpiemu wrote it. Delete it to start afresh.") from None
        return self._written[stage]

    def add(self, stage: str, part: Part[Any]) -> None:
        self._unwritten[stage].append(part)
        if perf_counter() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._write()

    def _read_line(self, line: bytes) -> None:
        checksum, _, text = line.rstrip().partition(b" ")
        if int(checksum, 16) != crc32(text, self._checksum) or not line.endswith(b"\n"):
            raise ValueError
        if self._lines:
            seconds, parts = reader_of(tuple[float, dict[str, tuple[int, Any]]])(json.loads(text))
            self.earlier_seconds = seconds
            for stage, part in parts.items():
                self._earlier[stage].append(part)
        else:
            self._earlier_owner = self._owner_in(json.loads(text))
        self._count(line, int(checksum, 16))

    def _owner_in(self, heading: dict[str, Any]) -> dict[str, str]:
        if (heading["format"], heading["version"]) != (FORMAT, VERSION):
            raise InputError(
                f"{self.path} has format version {heading['version']}, and this mpiemu reads {VERSION}."
                " Upgrade mpiemu, or delete that file to start afresh."
            )
        return dict(reader_of(dict[str, str])(heading["owner"]))

    def _write(self) -> None:
        parts = {stage: reduce(add, each) for stage, each in self._unwritten.items()}
        self._written |= {stage: self._written[stage] + part for stage, part in parts.items()}
        self._unwritten.clear()
        is_long = self._lines > _LINES_BEFORE_MERGING and self._bytes > 2 * self._bytes_when_merged
        if (is_long and not self.is_bulky) or not self.path.exists() or not self._lines:
            self._write_anew()
        else:
            with self.path.open("r+b") as file:
                file.seek(self._bytes)
                file.truncate()  # what could not be read
                self._put(file, [self._entry(parts)])
        self._last_line = perf_counter()

    def _write_anew(self) -> None:
        heading = {"format": FORMAT, "version": VERSION, "owner": self.owner}
        self._checksum = self._bytes = self._lines = 0
        with replacing(self.path) as file:
            self._put(file, [heading, self._entry(self._written)])
        self._bytes_when_merged = self._bytes

    def _entry(self, parts: dict[str, Part[Any]]) -> Any:
        seconds = self.earlier_seconds + perf_counter() - self._start
        return round(seconds, 3), {stage: (part.done, part.found) for stage, part in parts.items()}

    def _put(self, file: BinaryIO, entries: Iterable[Any]) -> None:
        for text in map(to_data, entries):
            checksum = crc32(text, self._checksum)
            file.write(line := b"%08x %b\n" % (checksum, text))
            self._count(line, checksum)

    def _count(self, line: bytes, checksum: int) -> None:
        self._checksum, self._bytes, self._lines = checksum, self._bytes + len(line), self._lines + 1
