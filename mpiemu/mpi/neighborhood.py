"""The ranks next to this one, with which it trades in every round. This base class has none."""

from collections.abc import Callable, Mapping, Sequence

from mpiemu.mpi.world import Parcel


class Neighborhood:
    """Every rank that takes part in the rounds makes the same calls, in the same order."""

    ranks: Sequence[int] = ()
    sits_out = False  # whether this rank takes no part in the rounds
    has_absentees = False  # whether any does not
    is_alarmed = False  # A rank may set it. It spreads by a hop with every swap, ahead of any data.

    def swap(self, outgoing: Mapping[int, Parcel]) -> dict[int, Parcel]:
        """Trade with all neighbours, also those for which there is no parcel. Returns parcels by sender."""
        return {}

    def idle(self, swaps: int, on_wait: Callable[[int], None]) -> tuple[int, dict[int, Parcel]]:
        """Swap nothing, until something comes or that many times. Returns how often, and what has come.

        Before a long wait, `on_wait` is told how many swaps are done.
        """
        return 1, self.swap({})

    def vote(self, values: Sequence[int]) -> Callable[[], list[int]]:
        """The function waits for the largest of each value, among the ranks that take part."""
        return lambda: list(values)

    def call_absentees(self, values: Sequence[int]) -> list[int]:
        """The largest of each value among all ranks. Those that sit out wait here."""
        return list(values)

    def close(self) -> None:
        """After the last round, but not after an error, which may have left sends and receives open."""
