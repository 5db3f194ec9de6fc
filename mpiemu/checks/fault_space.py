"""The fault sets that `verify` tries: all of them by size, or samples of some shape."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, count
from math import comb

from mpiemu.network.fault_draw import choose_faults, with_faults
from mpiemu.network.fault_shapes import Chosen as Chosen
from mpiemu.network.faults import Arc, FaultSet
from mpiemu.network.hashing import Purpose, draw, stream


class FaultSpace:
    """Up to some processors and links, on top of the listed faults."""

    def __init__(
        self, listed: FaultSet, most_nodes: int, most_links: int, fault_shape: str = "clustered"
    ) -> None:
        self.fault_shape = fault_shape
        self.listed, self.shape = listed, listed.shape
        self.link_count = self.shape.fallible_links if self.shape.switches else self.shape.links
        self.most_nodes = min(most_nodes, len(self.shape.fallible))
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
            comb(len(self.shape.fallible), nodes) * comb(self.link_count, links)
            for nodes, links in self.mixes(size)
        )

    @cached_property
    def _links(self) -> list[tuple[Arc, int]]:
        shape = self.shape
        arcs = ((a, port) for a in shape.fallible for port in shape.ports(a) if shape.link_can_fail(a, port))
        ends = ((arc, int(shape.neighbor(*arc))) for arc in arcs if arc not in self.listed.arcs)
        return [(arc, there) for arc, there in ends if shape.links_fail_one_way or arc[0] < there]

    def every(self, size: int) -> Iterator[Chosen]:
        """A dead link at a dead processor changes nothing, so those sets are left to a smaller size."""
        for nodes, links in self.mixes(size):
            alive = (address for address in self.shape.fallible if address not in self.listed.nodes)
            for dead in combinations(alive, nodes) if nodes else [()]:
                gone = {*dead, *self.listed.nodes}
                candidates = self._links if links else []
                open_ = [arc for arc, there in candidates if arc[0] not in gone and there not in gone]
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
        if self.fault_shape == "clustered":
            spots = (near(centre, 1 + below(reach + tries // (4 * size))) for tries in range(50 * size))
            dead, cut = set[int](), dict[int, Arc]()
            # The cluster widens until there is room, and may stay short in a tight corner.
            for spot in spots:
                if len(dead) < nodes and spot in shape.fallible:
                    dead.add(spot)
                elif len(cut) < links and (ports := shape.ports(spot)):
                    arc = spot, ports[below(len(ports))]
                    if shape.link_can_fail(*arc):
                        cut[int(shape.fault_id(*arc))] = arc
                if (len(dead), len(cut)) == (nodes, links):
                    break
            arcs = tuple(cut.values())
        else:
            drawn, arcs = choose_faults(self.listed, nodes, links, next(words), self.fault_shape)
            dead, sites = set(drawn), [*sorted(drawn), *(address for address, _ in arcs)]
            centre = sites[below(len(sites))] if sites else centre
        ends = (near(centre, below(5)) if below(3) else below(len(shape.endpoints)) for _ in range(200))
        usable = (
            end for end in ends if end in shape.endpoints and end not in dead and end not in self.listed.nodes
        )
        source = next(usable, -1)
        dest = next((end for end in usable if end != source), -1)
        return (tuple(sorted(dead)), arcs), source, dest

    def faults(self, chosen: Chosen) -> FaultSet:
        return with_faults(self.listed, chosen)
