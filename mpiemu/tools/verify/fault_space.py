"""The fault sets that `verify` tries: all of them by size, or samples of some shape."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, count
from math import comb

from mpiemu.network.fault_draw import (
    choose_faults,
    count_fallible_links,
    fallible_noun,
    no_room,
    room_for_faults,
    with_faults,
)
from mpiemu.network.fault_shapes import Chosen as Chosen
from mpiemu.network.faults import Arc, FaultSet
from mpiemu.network.hashing import Purpose, draw, stream
from mpiemu.workloads.trials import EVERYONE


class FaultSpace:
    """Up to some processors and links, on top of the listed faults.

    A count above what can fail means all of that. Where nothing of a kind can, asking for it is refused.
    A source or a destination that `ends` fixes never fails.
    """

    def __init__(
        self,
        listed: FaultSet,
        most_nodes: int,
        most_links: int,
        fault_shape: str = "clustered",
        ends: tuple[int, int] = (EVERYONE, EVERYONE),
    ) -> None:
        self.fault_shape, self.ends = fault_shape, ends
        self.listed, self.shape = listed, listed.shape
        self._spared = tuple(end for end in ends if end in self.shape.fallible)
        free_nodes, _ = room_for_faults(listed, self._spared)
        if most_nodes and not free_nodes:
            raise no_room(f"--node-faults {most_nodes}", fallible_noun(self.shape), self.shape)
        if most_links and next(self._live_links(), None) is None:
            raise no_room(f"--link-faults {most_links}", "links", self.shape)
        self.link_count = count_fallible_links(self.shape)
        self.most_nodes = min(most_nodes, free_nodes)
        self.most_links = min(most_links, self.link_count)
        self.sizes = range(self.most_nodes + self.most_links + 1)

    def mixes(self, size: int) -> list[tuple[int, int]]:
        return [
            (size - links, links)
            for links in range(max(0, size - self.most_nodes), min(size, self.most_links) + 1)
        ]

    def count(self, size: int) -> int:
        """At most this many sets have that size."""
        return sum(
            comb(len(self.shape.fallible) - len(self._spared), nodes) * comb(self.link_count, links)
            for nodes, links in self.mixes(size)
        )

    @cached_property
    def _links(self) -> list[tuple[Arc, int]]:
        return list(self._live_links())

    def _live_links(self) -> Iterator[tuple[Arc, int]]:
        """Those that can fail and still carry something, each by one arc and its far end."""
        shape, listed = self.shape, self.listed
        arcs = ((a, port) for a in shape.fallible for port in shape.ports(a) if shape.link_can_fail(a, port))
        for arc in arcs:
            back = listed.reverse(*arc)
            killed = {arc} if shape.links_fail_one_way else {arc, back}
            if (
                arc == min(killed)
                and not killed <= listed.arcs
                and listed.nodes.isdisjoint((arc[0], back[0]))
            ):
                yield arc, back[0]

    def every(self, size: int) -> Iterator[Chosen]:
        """A dead link at a dead processor changes nothing, so those sets are left to a smaller size."""
        left_out = self.listed.nodes.union(self._spared)
        for nodes, links in self.mixes(size):
            alive = (address for address in self.shape.fallible if address not in left_out)
            for dead in combinations(alive, nodes) if nodes else [()]:
                candidates = self._links if links else []
                open_ = [arc for arc, there in candidates if arc[0] not in dead and there not in dead]
                yield from ((dead, cut) for cut in combinations(open_, links))

    def sample(self, seed: int, number: int, least: int) -> tuple[Chosen, int, int]:
        """Faults of the chosen shape, and a source and destination, each near one more often than not."""
        shape, key = self.shape, draw(stream(seed, Purpose.NODE_FAULT), number)
        words = (int(draw(key, i)) for i in count())

        def below(bound: int) -> int:
            return next(words) % bound

        def near(start: int, hops: int) -> int:
            for _ in range(hops):
                ports = shape.ports(start)
                start = int(shape.neighbor(start, ports[below(len(ports))])) if ports else start
            return start

        size = self.sizes[-1] if below(2) else least + below(self.sizes[-1] - least + 1)
        nodes, links = self.mixes(size)[below(len(self.mixes(size)))]
        centre, reach = shape.fallible[below(len(shape.fallible))], 1 + below(3)
        if self._spared and below(2):
            centre = self._spared[below(len(self._spared))]
        dead, cut = set[int](), dict[int, Arc]()
        if self.fault_shape == "clustered":
            spots = (near(centre, 1 + below(reach + tries // (4 * size))) for tries in range(50 * size))
            # The cluster widens until there is room, and may stay short in a tight corner.
            for spot in spots:
                if len(dead) < nodes and spot in shape.fallible and spot not in self._spared:
                    dead.add(spot)
                elif len(cut) < links and (ports := shape.ports(spot)):
                    arc = spot, ports[below(len(ports))]
                    if shape.link_can_fail(*arc):
                        cut[int(shape.fault_id(*arc))] = arc
                if (len(dead), len(cut)) == (nodes, links):
                    break
        arcs = tuple(cut.values())
        # A cluster that lacks a kind of fault altogether is drawn again, in a way that finds room.
        if self.fault_shape != "clustered" or (nodes and not dead) or (links and not arcs):
            drawn, arcs = choose_faults(
                self.listed, nodes, links, next(words), self.fault_shape, self._spared
            )
            dead, sites = set(drawn), [*sorted(drawn), *(address for address, _ in arcs)]
            centre = sites[below(len(sites))] if sites else centre
        ends = (near(centre, below(5)) if below(3) else below(len(shape.endpoints)) for _ in range(200))
        usable = (
            end for end in ends if end in shape.endpoints and end not in dead and end not in self.listed.nodes
        )
        source, dest = self.ends
        if source == EVERYONE:
            source = next((end for end in usable if end != dest), EVERYONE)
        if dest == EVERYONE:
            dest = next((end for end in usable if end != source), EVERYONE)
        return (tuple(sorted(dead)), arcs), source, dest

    def faults(self, chosen: Chosen) -> FaultSet:
        return with_faults(self.listed, chosen)


def with_one_less(chosen: Chosen) -> Iterator[Chosen]:
    nodes, arcs = chosen
    yield from ((nodes[:i] + nodes[i + 1 :], arcs) for i in range(len(nodes)))
    yield from ((nodes, arcs[:i] + arcs[i + 1 :]) for i in range(len(arcs)))
