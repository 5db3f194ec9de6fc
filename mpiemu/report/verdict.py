"""The three verdicts. A pass has to be earned: where nothing was tried, the answer is inconclusive."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from mpiemu.report.result import Line, styled

Verdict = Literal["pass", "fail", "inconclusive"]
# With the two answers of `synthesize`, neither of which is a failure.
EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 4, "possible": 0, "impossible": 0}
COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow", "possible": "green", "impossible": "red"}


class Doubt(NamedTuple):
    """Why no pass can be given, and what the user can do about it."""

    cause: str
    fix: str
    is_final: bool = False  # whether there is no use in trying further cases


def doubt_lines(cause: str | None, fix: str | None) -> Iterator[Line]:
    if cause and fix:
        yield "Cause", styled(cause, "yellow")
        yield "Fix", fix
