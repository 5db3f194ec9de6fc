"""Ports and speeds as people write them."""

import re

_PORT = re.compile(r"\D*([0-9]{1,9})(?:\.0)?\D*")
_SPEED = re.compile(
    r"(?P<number>[0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?P<prefix>[kKmMgGtT]i?)?"
    r"(?P<unit>(?:b|bit|B)(?:ps|/s)|bE?|E)?"
)


def port_number(text: str) -> int | None:
    """7 for swp7 or Port 7. Ethernet1/7 has no one number."""
    port = _PORT.fullmatch(text)
    return int(port[1]) if port else None


def parse_speed(text: str) -> float | None:
    """In Gb/s, from such as 100Gbps, 25 GB/s or 400G. A bare number is in Gb/s already."""
    if not (speed := _SPEED.fullmatch(text.strip())):
        return None
    prefix, unit = speed["prefix"] or "", speed["unit"] or ""
    if not prefix and not unit:
        return float(speed["number"]) or None
    scale: int = (1024 if "i" in prefix else 1000) ** ("KMGT".index(prefix[0].upper()) + 1 if prefix else 0)
    return float(speed["number"]) * scale * (8 if unit.startswith("B") else 1) / 1e9 or None
