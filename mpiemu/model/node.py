"""What a handler is given: its processor, and a message. Both backends implement exactly this."""

from collections.abc import Sequence
from typing import Any, Protocol


class Message(Protocol):
    """The protocol's `Header` fields, which handlers may change, and these, which they may not."""

    @property
    def source(self) -> int:
        """Where the packet or message was created."""

    @property
    def dest(self) -> int:
        """Where the packet is going; -1 for a broadcast, or if `new_message` was given none."""

    @property
    def index(self) -> int:
        """The packet's number among those of its source; -1 for a message of the protocol's own."""

    @property
    def hops(self) -> int:
        """Links crossed so far."""

    @property
    def port(self) -> int:
        """The port on which it arrived; -1 if it is new or comes from a timer."""

    def __getattr__(self, field: str) -> Any: ...

    def __setattr__(self, field: str, value: Any) -> None: ...


class Node(Protocol):
    """One processor, for the length of one handler call."""

    @property
    def address(self) -> int: ...

    @property
    def round(self) -> int:
        """The current round. Set-up counts its own rounds from 0."""

    @property
    def ports(self) -> Sequence[int]:
        """This processor's ports, up or not."""

    @property
    def shape(self) -> Any:
        """The fault-free topology."""

    @property
    def state(self) -> Any:
        """This processor's own `State` fields."""

    @property
    def advice(self) -> Any:
        """This processor's share of the `Advice` fields, read-only."""

    def neighbor(self, port: int) -> int: ...

    def distance(self, a: int, b: int) -> int:
        """Hops between two addresses when nothing is faulty."""

    def is_up(self, port: int) -> bool:
        """Whether both the link and the neighbour are healthy."""

    def neighbor_is_dead(self, port: int) -> bool: ...

    def link_is_dead(self, port: int) -> bool:
        """Whether the link is dead though the neighbour is healthy."""

    def status(self, address: int) -> bool:
        """Whether a processor is healthy. It is an error to ask beyond --radius hops."""

    def queue_length(self, port: int) -> int:
        """Messages that this processor has sent on the port and that have not left yet."""

    def new_message(self, dest: int = -1) -> Message:
        """A message of the protocol's own, with every field at its default.

        Under wormhole timing, `dest` handles it when its tail arrives, and others when its head does.
        """

    def send(self, port: int, message: Message, priority: int = 0) -> None:
        """Send a copy. In a queue, lower priority numbers leave first, and equal ones in order."""

    def deliver(self, message: Message, path: Sequence[int] | None = None) -> None:
        """Hand the packet to this processor's user. `path` reports a route other than the walk."""

    def drop(self, message: Message, reason: str) -> None:
        """Give up on this copy of the message."""

    def set_timer(self, rounds: int, message: Message | None = None) -> None:
        """Call `on_timer` in that many rounds (1 or more), with a copy of the message or a new one."""

    def random(self) -> float:
        """The next number from this processor's own stream, from 0 up to but excluding 1."""

    def random_below(self, bound: int) -> int:
        """Likewise, a whole number from 0 to bound - 1."""

    def count(self, figure: str, amount: int = 1) -> None:
        """Add to a total that appears in the result. No handler can read it."""

    def record(self, figure: str, value: int) -> None:
        """Note a value; the result gives the mean and the largest. No handler can read them."""
