"""Why a message ended: a name, which endings carry as a code."""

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


# The reasons that the engine itself gives. The first two are indexed by PortStatus.
DOWN_REASONS = ("", "dead-processor", "dead-link")
HOP_LIMIT, ROUND_LIMIT, SETUP_OVER, LOSS = "hop-limit", "round-limit", "setup-over", "loss"
RESTART, DEADLOCK, UNSENT, NOT_FORWARDED = "restart", "deadlock", "unsent", "not-forwarded"
FORGOTTEN = "forgotten"  # in a live run: it was last seen going to a rank that has since died
ENGINE_REASONS = {
    name_code(name): name
    for name in (
        *(*DOWN_REASONS[1:], HOP_LIMIT, ROUND_LIMIT, SETUP_OVER, LOSS),
        *(RESTART, DEADLOCK, UNSENT, NOT_FORWARDED, FORGOTTEN),
    )
}
