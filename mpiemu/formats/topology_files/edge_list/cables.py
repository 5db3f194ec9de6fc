"""Cable lists: each end of a link is a device and one of its ports."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mpiemu.formats.topology_files.edge_list.rows import Row

_PORT_NAMES = "port|p|swp|eth?|ethernet|en[a-z]*|ib|mlx|[gxt]e|gi|te|fa|[a-z]+gig[a-z]*|gig[a-z]*"
_PORT = re.compile(rf"(?:(?:{_PORT_NAMES})[ _-]?)?[0-9][0-9a-z/:._]*", re.IGNORECASE)


class Link(NamedTuple):
    line: int
    ends: Sequence[str]  # one, for a node without links
    ports: Sequence[str] = ()
    speed: str = ""


def without_header(rows: Sequence[Row]) -> list[Link] | None:
    """If all rows read device, port, device, port, or else device:port, device:port."""
    if not rows or not rows[0].cells:
        return None
    is_joined = ":" in rows[0].cells[0]
    links = []
    for row in rows:
        cells = (
            [part for cell in row.cells[:2] for part in cell.split(":", 1)] if is_joined else row.cells[:4]
        )
        if [bool(_PORT.fullmatch(cell)) for cell in cells] != [False, True, False, True]:
            return None
        links.append(Link(row.line, cells[::2], cells[1::2]))
    # With two links on one, rack:1 is a node and no port.
    return None if is_joined and (len(rows) == 1 or first_shared_port(links)) else links


def listed_once(links: Sequence[Link]) -> list[Link]:
    """A list of each device's neighbours has every cable twice."""
    once: dict[object, Link] = {}
    for link in links:
        is_known = len(link.ports) == 2 and all(link.ports)
        once.setdefault(frozenset(zip(link.ends, link.ports, strict=True)) if is_known else link.line, link)
    return list(once.values())


def first_shared_port(links: Sequence[Link]) -> str:
    """A sentence about the first port that has two cables."""
    lines: dict[tuple[str, str], int] = {}
    for link in listed_once(links):
        for device, port in zip(link.ends, link.ports, strict=False):
            if port and (earlier := lines.setdefault((device, port), link.line)) != link.line:
                return f"Port {port!r} of {device} has two cables, on lines {earlier} and {link.line}."
    return ""
