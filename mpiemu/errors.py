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


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that the word may be a misspelling of, in any letter case."""
    spellings = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), spellings, n=1)
    return spellings[close[0]] if close else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown word": the nearest choice, or else all of them."""
    known = list(choices)
    if close := nearest(word, known):
        return f"Did you mean {close}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def choice(option: str, given: str, choices: Iterable[str]) -> str:
    """One of an option's words, however it was capitalised."""
    known, word = list(choices), str(given).strip().lower()
    if word not in known:
        raise InputError(f"{option} cannot be {given!r}. {suggest(word, known)}")
    return word
