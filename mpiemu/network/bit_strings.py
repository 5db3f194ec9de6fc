"""Addresses that are written as bit strings, such as 0110."""

import re

from mpiemu.errors import InputError


def parse_bits(text: str, width: int, network: str) -> int:
    """Read a bit string of an exact width, and name the usual mistakes."""
    if len(text) == width and set(text) <= {"0", "1"}:
        return int(text, 2)
    problem = f"{text[:60]!r} is no address of {network}, whose addresses have {width} bits"
    raise InputError(f"{problem}. {_advice_on_bits(text, width)}")


def _advice_on_bits(text: str, width: int) -> str:
    if re.fullmatch(r"[0-9]+[.,]0+|[0-9]([.,][0-9]+)?[eE]\+?[0-9]+", text):
        return "A spreadsheet has turned it into a number. Format the column as text, and enter it again."
    is_bits = bool(re.fullmatch("[01]+", text))
    readings = []
    if is_bits and len(text) < width:
        readings.append(f"If leading zeros were dropped (spreadsheets do that), write {text.zfill(width)}.")
    if re.fullmatch("[2-9]|[1-9][0-9]{1,9}", text) and int(text) < 1 << width:
        readings.append(f"If it is a decimal number, write {int(text):0{width}b}.")
    if is_bits and len(text) > width:
        readings.append(f"Drop {len(text) - width}, or use a larger network.")
    return " ".join(readings) or f"Write one like {1:0{width}b}."
