"""The messages of a job as the engine saw them arrive, for `check` and `report`."""

from dataclasses import dataclass

from mpiemu.network.topology import Ints


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Columns with an item for each link that a message crossed, by round and then by receiver.

    Only `dest` is a handler's choice. The engine writes the rest.
    """

    round: Ints
    at: Ints  # the receiver
    port: Ints  # the receiver's
    source: Ints  # where the message was created
    dest: Ints
    hops: Ints

    def __len__(self) -> int:
        return len(self.round)
