"""The options of `synthesize`."""

import re
from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any, ClassVar

from mpiemu.errors import InputError
from mpiemu.formats.numerals import parse_share
from mpiemu.formats.options import FAULTS, FILES, LIMITS, MOST, option, whole_number
from mpiemu.formats.text_files import FilePath
from mpiemu.runner.shared_options import NetworkOptions, RankOptions

_RULE = "The rule"
_MOST_HEADER_BITS = 8


def _most_faults(flag: str, given: int | str) -> int | str:
    text = str(given).strip().lower()
    if text == "all":
        return text
    if parse_share(text) is not None and not text.isdecimal():
        raise InputError(
            f"{flag} is the most faults to survive, so it cannot be the rate {text}. Give a count, or all."
        )
    return _count(flag, given)


def _slack(given: int | str) -> int | None:
    """An experiment file has no None to put on an axis."""
    return None if str(given).strip().lower() == "none" else _count("--slack", given)


def _count(flag: str, given: int | str) -> int:
    text = str(given).strip()
    return whole_number(flag, int(text) if re.fullmatch("-?[0-9]{1,10}", text) else given, 0)


def _seen(given: str | Iterable[str]) -> str:
    text = ",".join(map(str, given)) if isinstance(given, list | tuple | set) else str(given)
    words = sorted(set(re.findall(r"[^\s,+]+", text.lower())))
    if words not in (["none"], ["port"], ["source"], ["port", "source"]):
        raise InputError(f"--sees cannot be {given!r}. Give none, port, source or port,source.")
    return ",".join(words)


def _seconds(given: Any) -> float:
    if not isinstance(given, Real) or not float(given) > 0:
        raise InputError(f"--time-limit cannot be {given!r}. Give a number of seconds above 0, such as 60.")
    return float(given)


class QuestionOptions(RankOptions, NetworkOptions):
    """All but the files, which a sweep does not write."""

    node_faults: int | str = option(
        0, "K|all", "Up to K dead processors.", FAULTS, read=partial(_most_faults, "--node-faults")
    )
    link_faults: int | str = option(
        0, "L|all", "Up to L dead links.", FAULTS, read=partial(_most_faults, "--link-faults")
    )
    # Every fault set is tried, and none is drawn. So these two are no options here.
    fault_shape: ClassVar[str] = "uniform"  # type: ignore[misc]
    seed: ClassVar[int] = 0  # type: ignore[misc]

    dest: int | str | None = option(None, "B", "Only this destination.", _RULE)
    sees: str = option(
        "port",
        "WHAT",
        "What it reads of a packet: none, port (of arrival), source or port,source.",
        _RULE,
        read=_seen,
    )
    radius: int = option(
        0, "R", "It also sees which processors within R hops are dead.", _RULE, within=(0, MOST)
    )
    header_bits: int = option(
        0, "B", "Bits in the packet that it may rewrite.", _RULE, within=(0, _MOST_HEADER_BITS)
    )
    slack: int | str | None = option(
        None, "S|none", "Packets must arrive within the fault-free distance plus S hops.", _RULE, read=_slack
    )
    time_limit: float = option(60.0, "SECONDS", "After that, it is inconclusive.", LIMITS, read=_seconds)


class SynthesizeOptions(QuestionOptions):
    out: FilePath | None = option(None, "FILE.py", "Write the rule as a protocol, the class Rule.", FILES)
    draw: FilePath | None = option(None, "FILE", "Write a picture of the witness: .png, .svg or .pdf.", FILES)
