"""The errors that mpiemu reports as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MpiemuError(Exception):
    """A failure whose text is all that the user needs."""

    exit_status = 3


class InputError(MpiemuError, ValueError):
    """Bad input. The text names the cause and the fix."""

    exit_status = 2


class ProtocolError(MpiemuError):
    """A protocol's own code crashed or misused the API. The text says where."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown word": the nearest choice, or else all of them."""
    known = list(choices)
    if close := get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."
