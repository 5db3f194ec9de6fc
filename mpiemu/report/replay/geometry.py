"""A network on paper, for the page and the picture alike. Processors are about 1 apart, and y runs down."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.topology import Topology, all_arcs

Points = NDArray[np.float64]
LinkEnds = list[tuple[int, int, int, int]]  # a processor, its port, the neighbour and the neighbour's port

NODE_HEIGHT = 0.4
LETTER_WIDTH = 0.61  # of a monospaced font, over its size
_FONT, _LEAST_FONT, _WIDEST_TEXT = 0.19, 0.125, 0.82
_CURVE_POINTS = 17
_BENDS = (0, 0.3, -0.3, 0.55, -0.55, 0.9, -0.9)  # how far the middle of a link may move aside
_MOST_LINKS_BENT = 1500  # a denser drawing has no room for it
_CLEARANCE = 0.3


class Link(NamedTuple):
    a: int
    a_port: int
    b: int
    b_port: int
    points: Points  # from a to b
    is_faint: bool = False  # it runs between clusters or planes, and would hide them
    wraps: bool = False  # of its four points, the middle two are not joined
    is_in_a_rack: bool = False  # most of its way is shared with the other hosts' cables

    def pieces(self) -> list[Points]:
        return [self.points[:2], self.points[2:]] if self.wraps else [self.points]


class Box(NamedTuple):
    """A cluster, a plane or a bus."""

    left: float
    top: float
    right: float
    bottom: float
    label: str


@dataclass
class Drawing:
    shape: Topology
    places: Points
    links: list[Link]
    groups: list[Box] = field(default_factory=list)
    buses: list[Box] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.names = [self.shape.format_address(address) for address in range(self.shape.size)]
        room = int(_WIDEST_TEXT / (LETTER_WIDTH * _LEAST_FONT))
        self.labels = [_abridged(name, room) for name in _telling(self.names, room)]
        letters = max(2, *map(len, self.labels))
        self.font = min(_FONT, _WIDEST_TEXT / (LETTER_WIDTH * letters))
        self.node_width = letters * LETTER_WIDTH * self.font + 0.18

    @property
    def bounds(self) -> Box:
        corners = np.reshape([box[:4] for box in self.groups + self.buses], (-1, 2))
        points = np.concatenate([self.places, corners, *(link.points for link in self.links)])
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return Box(left - 0.7, top - 0.5, right + 0.7, bottom + 0.5, "")


def _telling(names: list[str], room: int) -> list[str]:
    """Of a long name such as "oak12 HCA-1", the first word will do if no other starts with it."""
    firsts = [name.partition(" ")[0] for name in names]
    uses = Counter(firsts)
    return [
        first if len(name) > room and uses[first] == 1 else name
        for name, first in zip(names, firsts, strict=True)
    ]


def _abridged(name: str, room: int) -> str:
    """Hosts' names mostly differ at the end."""
    return name if len(name) <= room else f"{name[:3]}…{name[4 - room :]}"


def link_ends(shape: Topology) -> LinkEnds:
    """Each link once."""
    address, port = all_arcs(shape)
    ends = np.column_stack([address, port, shape.neighbor(address, port), shape.arrival_port(address, port)])
    return [*map(tuple, ends[ends[:, 0] < ends[:, 2]].tolist())]


def curve(start: Points, end: Points, bend: float) -> Points:
    """A line whose middle is moved aside by `bend`."""
    if not bend:
        return np.array([start, end])
    along = end - start
    aside = np.array([along[1], -along[0]]) / max(float(np.hypot(*along)), 1e-9)
    share = np.linspace(0, 1, _CURVE_POINTS)[:, None]
    return np.asarray(start + share * along + 4 * share * (1 - share) * bend * aside)


def clear_links(shape: Topology, places: Points, ends: LinkEnds, aside: float = 0) -> list[Link]:
    """Links that bend round processors in their way, upright ones by `aside`, and round parallel links."""
    links, seen = [], Counter[tuple[int, int]]()
    for a, a_port, b, b_port in ends:
        bend = _clearest_bend(places, a, b, aside) if shape.links <= _MOST_LINKS_BENT else 0
        turn = seen[a, b]
        seen[a, b] += 1
        bend += 0.14 * ((turn + 1) // 2) * (-1) ** turn
        links.append(Link(a, a_port, b, b_port, curve(places[a], places[b], bend)))
    return links


def _clearest_bend(places: Points, a: int, b: int, aside: float) -> float:
    along = places[b] - places[a]
    length = max(float(np.hypot(*along)), 1e-9)
    others = np.delete(places, [a, b], axis=0) - places[a]
    share, offset = others @ along / length**2, others @ [along[1], -along[0]] / length
    is_beside = (share > 0) & (share < 1)
    share, offset = share[is_beside], offset[is_beside]

    enough = max(_CLEARANCE, aside * abs(along[1]) / length)

    def clearance(bend: float) -> float:
        return float(np.abs(offset - 4 * share * (1 - share) * bend).min(initial=enough).round(3))

    return max(_BENDS, key=clearance)


def box_around(places: Points, label: str, margin: float = 0.0) -> Box:
    (left, top), (right, bottom) = places.min(axis=0).tolist(), places.max(axis=0).tolist()
    return Box(left - 0.65 - margin, top - 0.75 - margin, right + 0.65 + margin, bottom + 0.4 + margin, label)
