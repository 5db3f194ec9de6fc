"""Read-only objects, such as `self` and `node.shape`, laid out in memory for compiled code to read."""

from typing import Any

import numpy as np

from mpiemu.engine.compiled.survey import Holder, Numbers, Survey, is_number
from mpiemu.engine.layout import WORD


class Constants:
    """One block of words. A number lies in place; an array is its address, then its sizes."""

    def __init__(self, survey: Survey) -> None:
        self.starts: dict[Holder, int] = {}  # these two in bytes
        self.offsets: dict[tuple[Holder, str], int] = {}
        self._arrays: list[np.ndarray[Any, Any]] = []  # kept alive for their addresses
        words: list[int] = []
        for holder in survey.holders.values():
            self.starts[holder] = len(words) * WORD
            for name, member in holder.members.items():
                if not holder.is_namespace and (stored := self._words(member)):
                    self.offsets[holder, name] = len(words) * WORD - self.starts[holder]
                    words += stored
        self.block = np.array(words or [0], np.uint64)

    def address(self, holder: Holder) -> int:
        return int(self.block.ctypes.data) + self.starts[holder]

    def _words(self, member: Any) -> list[int]:
        if isinstance(member, np.ndarray) and member.dtype.kind in "biufc":
            self._arrays.append(np.ascontiguousarray(member))
            return [self._arrays[-1].ctypes.data, *member.shape]
        if isinstance(member, Numbers):
            return self._words(member.items)  # which reads as a SPAN too
        if isinstance(member, int | np.integer):
            return [int(member) % (1 << 64)]
        if is_number(member):
            raw = np.array(member, stored_type(member)).tobytes()
            return list(np.frombuffer(raw.ljust(WORD, b"\0"), np.uint64).tolist())
        return []


def stored_type(number: Any) -> np.dtype[Any]:
    return np.dtype({"b": "?", "f": "f8", "c": "c16"}.get(np.array(number).dtype.kind, "i8"))
