"""The types in numba's reports, in the words of Python."""

import re
from collections.abc import Iterator

_NOUNS = {
    r"Literal\[bool\]|bool": "a boolean",
    r"Literal\[int\]|u?int\d": "an integer",
    r"float\d": "a float",
    r"complex\d": "a complex number",
    r"Literal\[str\]|unicode_type": "text",
    r"none$": "None",
    r"(read-only |reflected )?list|LiteralList": "a list",
    r"(reflected )?set": "a set",
    r"DictType|LiteralStrKey": "a dictionary",
    r"\w*Tuple|\w+\(\w+ x \d+\)": "a tuple",
    r"(readonly |unaligned )?array": "an array",
    r"range_state": "a range",
    r"iter|range_iter|enumerate|zip|.* generator\(": "an iterator",
    r"(Bound)?Function|type\(CPUDispatcher|MakeFunction|recursive": "a function",
    r"(Literal\[slice\]|slice)": "a slice",
}


def describe_type(name: str) -> str:
    if optional := re.fullmatch(r"OptionalType\((.*)\)", name):
        return f"{describe_type(optional[1])} or None"
    if re.fullmatch(r"[A-Z]\w*", name):  # Node, Message, State, or a class of the user's
        return name
    return next((noun for pattern, noun in _NOUNS.items() if re.match(pattern, name)), "an object")


def describe_arguments(names: str) -> str:
    *others, last = [describe_type(re.sub(r"^\w+=", "", name)) for name in _split(names)] or ["no arguments"]
    return f"{', '.join(others)} and {last}" if others else last


def _split(names: str) -> Iterator[str]:
    """At the commas outside all brackets."""
    depth = start = 0
    for place, character in enumerate(f"{names},"):
        depth += (character in "([<{") - (character in ")]>}")
        if character == "," and depth <= 0 and (name := names[start:place].strip()):
            yield name
            start = place + 1
