"""The names that handlers use, for reasons and figures, and the numbers gathered under them."""

from dataclasses import dataclass
from functools import cache

DELIVERED = 0
NAME_BASIS, NAME_PRIME = 0x811C9DC5, 0x01000193  # FNV-1a


@cache
def name_code(name: str) -> int:
    """A name as a number that is the same on every rank, and never DELIVERED."""
    code = NAME_BASIS
    for character in name:
        code = (code ^ ord(character)) * NAME_PRIME & 0xFFFFFFFF
    return code | 1


@dataclass
class Figure:
    total: int = 0
    counts: int = 0  # calls of node.count
    samples: int = 0  # calls of node.record
    largest: int = -(1 << 63)

    def __add__(self, other: "Figure") -> "Figure":
        return Figure(
            self.total + other.total,
            self.counts + other.counts,
            self.samples + other.samples,
            max(self.largest, other.largest),
        )


VIEW_RADIUS = "view_radius"  # the figure in which node.status records how far it was asked to look

# The reasons that the engine itself gives. The first two are indexed by PortStatus.
DOWN_REASONS = ("", "dead-processor", "dead-link")
HOP_LIMIT, ROUND_LIMIT, SETUP_OVER, LOSS = "hop-limit", "round-limit", "setup-over", "loss"
RESTART, DEADLOCK, UNSENT, NOT_FORWARDED = "restart", "deadlock", "unsent", "not-forwarded"
ENGINE_REASONS = {
    name_code(name): name
    for name in (
        *(*DOWN_REASONS[1:], HOP_LIMIT, ROUND_LIMIT, SETUP_OVER, LOSS),
        *(RESTART, DEADLOCK, UNSENT, NOT_FORWARDED),
    )
}
