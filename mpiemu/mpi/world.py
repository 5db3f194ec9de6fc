"""The ranks that share a job. This base class is the world of one process, which needs no MPI."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError, MpiemuError

T = TypeVar("T")
Parcel = Sequence[NDArray[np.uint64]]

# Called on the driver with what is being done, how much of it is done, and of how much (0: unknown).
Progress = Callable[[str, int, int], None]


class Topic(IntEnum):
    """What a notice is about. The value is its MPI tag."""

    FAILURE = 0
    CLAIM = 1
    STALL = 2


class OtherRankFailed(BaseException):
    """Unwinds a rank that has not failed. It is no Exception, so that the job's own handlers let it pass."""

    def __init__(self, error: MpiemuError) -> None:
        super().__init__(error)
        self.error = error


class World:
    """Every rank calls these methods in the same order, but for those on notices. Rank 0 is the driver."""

    rank = 0
    size = 1
    bytes_sent = 0
    seconds_waited = 0.0
    doing = "the job"  # what to call this stage if a rank stalls in it
    is_resting = False  # whether this rank takes no part in it

    def broadcast(self, value: T) -> T:
        """The driver's value, on every rank."""
        return value

    def scatter(self, shares: Sequence[T]) -> T:
        """This rank's item of the driver's list. The other ranks pass an empty one."""
        return shares[0]

    def gather(self, value: T) -> list[T]:
        """Every rank's value in rank order on the driver, and an empty list elsewhere."""
        return [value]

    def all_to_all(self, shares: Sequence[T]) -> list[T]:
        """Hand item r to rank r; return what each rank handed to this one, in rank order."""
        return list(shares)

    def share_out(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        """`all_to_all` for bulk data, of which most ranks get none. Returns parcels by sender."""
        return dict(outgoing)

    def largest(self, value: int) -> int:
        """The largest of all ranks' values, on every rank."""
        return value

    def on_driver(self, work: Callable[[], T]) -> T | None:
        """Run `work` on the driver alone. If it raises an InputError, every rank raises it."""
        return work()

    def refuse(self, error: InputError) -> NoReturn:
        """Raise an error that every rank is raising at this point."""
        raise error

    def was_raised_on_all(self, error: BaseException) -> bool:
        """If so, the ranks are still in step and may go on."""
        return True

    def heed_failure(self) -> None:
        """Raise OtherRankFailed if word of one has come. Every wait does this by itself."""

    def tell(self, rank: int, topic: Topic, notice: object) -> None:
        """Send another rank a notice, without waiting for it to listen."""

    def hear(self, topic: Topic) -> list[Any]:
        """The notices that have come since the last call."""
        return []

    @contextmanager
    def groups_of(self, size: int) -> Iterator["World"]:
        """Split into worlds of that many consecutive ranks, and give this rank's."""
        yield World()


def no_progress(*_: Any) -> None:
    """The progress callback that shows nothing."""
