"""Cable lists: each end of a link is a device and one of its ports."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mpiemu.formats.topology_files.edge_list.rows import NUMBER, Row

_PORT_NAMES = "port|p|swp|e|eth?|[a-z]*ethernet|en[a-z]*|ib|mlx|hca|[gxt]e|gi|te|fa|hu|[a-z]*gig[a-z]*|mgmt"
_PORT = re.compile(rf"(?:(?:{_PORT_NAMES})[ _-]?)?[0-9][0-9a-z/:._-]*", re.IGNORECASE)


class Link(NamedTuple):
    line: int
    ends: Sequence[str]  # one, for a node without links
    ports: Sequence[str] = ()
    speed: str = ""


def from_four_cells(rows: Sequence[Row]) -> list[Link]:
    """If all rows plainly read device, port, device, port."""
    is_plain = all(list(map(_is_port, row.cells[:4])) == [False, True, False, True] for row in rows)
    if not is_plain or not may_be_cables(rows):
        return []
    return [Link(row.line, row.cells[:4:2], row.cells[1:4:2]) for row in rows]


def may_be_cables(rows: Sequence[Row]) -> bool:
    """Whether the rows pair two names with two ports, of which hardly any is used twice."""
    if not rows or any(len(row.cells) < 4 for row in rows):
        return False
    ends = [tuple(row.cells[start : start + 2]) for row in rows for start in (0, 2)]
    near, far = ends[::2], ends[1::2]
    return (
        not any(NUMBER.fullmatch(device) for device, _ in ends)
        and all(a[0] != b[0] for a, b in zip(near, far, strict=True))
        and 2 * sum(_is_port(port) for _, port in near) >= len(rows)
        and all(2 * len(set(side)) > len(rows) for side in (near, far))
        and 2 * sum(bool(re.search("[0-9]", port)) for _, port in far) >= len(rows)
    )


def from_joined_cells(rows: Sequence[Row], is_told: bool) -> list[Link]:
    """If all rows read device:port, device:port. With two links on one, rack:1 is a node and no port."""
    if not all(len(row.cells) > 1 and ":" in row.cells[0] and ":" in row.cells[1] for row in rows):
        return []
    parts = ([part for cell in row.cells[:2] for part in cell.rsplit(":", 1)] for row in rows)
    links = [Link(row.line, four[::2], four[1::2]) for row, four in zip(rows, parts, strict=True)]
    if is_told:
        return links
    is_plain = all(link.ends[0] != link.ends[1] and all(map(_is_port, link.ports)) for link in links)
    devices = [device for link in links for device in link.ends]
    is_a_network = is_plain and len(set(devices)) < len(devices)
    return links if is_a_network and not first_shared_port(listed_once(links)) else []


def _is_port(cell: str) -> bool:
    return bool(_PORT.fullmatch(cell))


def listed_once(links: Sequence[Link]) -> list[Link]:
    """A list of each device's neighbours has every cable twice, perhaps as Et1 and as Ethernet1."""
    once: dict[object, Link] = {}
    for link in links:
        is_known = len(link.ports) == 2 and all(link.ports)
        ports = (re.sub(r"(?<=[^\W\d])[^\W\d]+", "", port.lower()) for port in link.ports)
        once.setdefault(frozenset(zip(link.ends, ports, strict=True)) if is_known else link.line, link)
    return list(once.values())


def first_shared_port(links: Sequence[Link]) -> str:
    """A sentence about the first port that has two cables, among links that are listed once."""
    lines: dict[tuple[str, str], int] = {}
    for link in links:
        for device, port in zip(link.ends, link.ports, strict=False):
            if port and (earlier := lines.setdefault((device, port), link.line)) != link.line:
                return f"Port {port!r} of {device} has two cables, on lines {earlier} and {link.line}."
    return ""
