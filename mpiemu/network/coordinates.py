"""Addresses that are written as coordinates, such as (2,3), and numbered in row-major order."""

import re
from collections.abc import Iterable, Sequence

from mpiemu.errors import InputError


def parse_coordinates(text: str, sides: Sequence[int], network: str) -> int:
    inside = text[1:-1] if text.startswith("(") and text.endswith(")") else text
    parts = [part.strip() for part in inside.split(",")]
    last = _written(side - 1 for side in sides)
    if len(parts) != len(sides) or not all(re.fullmatch("-?[0-9]{1,18}", part) for part in parts):
        raise InputError(
            f"{text!r} is no address of {network}. Write one coordinate for each dimension, in"
            f" parentheses, like {last}."
        )
    address = 0
    for x, side in zip(map(int, parts), sides, strict=True):
        if not 0 <= x < side:
            first = _written(0 for _ in sides)
            raise InputError(f"{text!r} lies outside {network}. Use coordinates from {first} to {last}.")
        address = address * side + x
    return address


def format_coordinates(address: int, sides: Sequence[int]) -> str:
    backwards = []
    for side in reversed(sides):
        address, x = divmod(address, side)
        backwards.append(x)
    return _written(reversed(backwards))


def _written(coordinates: Iterable[int]) -> str:
    return f"({','.join(map(str, coordinates))})"
