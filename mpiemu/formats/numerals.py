"""Numbers as people write them: with a decimal point or comma, and perhaps a percent sign."""

import re
from fractions import Fraction

from mpiemu.errors import InputError

_DECIMAL = re.compile(r"\+?(?:[0-9]{1,20}(?:[.,][0-9]{0,30})?|[.,][0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?")


def parse_whole(cell: str, what: str, least: int, most: int) -> int:
    """A spreadsheet may have written 20 as 20,0 or 2E+01."""
    if len(cell) <= 20 and cell.isascii() and cell.isdigit() and least <= int(cell) <= most:
        return int(cell)  # as nearly all are, and several times sooner
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
        raise InputError(f"The {what} {cell} may have decimals or thousands. Write it with digits alone.")
    value: int | Fraction | None = None
    if _DECIMAL.fullmatch(cell):
        value = int(cell) if cell.isdigit() else Fraction(cell.replace(",", "."))
    if value is None or value.denominator != 1 or not least <= value <= most:
        raise InputError(f"The {what} cannot be {cell[:40]!r}. Give a whole number from {least} to {most:,}.")
    return int(value)


def parse_decimal(text: str) -> float | None:
    """0.05 from that, from 0,05 or from 5 %. None for anything but a number from 0 up."""
    number = text.strip().removesuffix("%").rstrip()
    if not _DECIMAL.fullmatch(number):
        return None
    return float(number.replace(",", ".")) / (100 if "%" in text else 1)


def parse_share(text: str) -> float | None:
    """None for anything but a number from 0 to 1."""
    share = parse_decimal(text)
    return share if share is not None and share <= 1 else None
