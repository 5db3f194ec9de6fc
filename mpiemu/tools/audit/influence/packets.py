"""Choosing packets that a fault may matter to. In a large network, random ones would pass it by."""

from random import Random

from mpiemu.network.topology import Topology
from mpiemu.tools.audit.influence.logger import Ends
from mpiemu.tools.audit.influence.toggles import Fault, neighbors
from mpiemu.workloads.trials import EVERYONE

_NEAR = 4  # hops
_SHARE_AIMED = 0.6  # at the fault's surroundings; the rest go anywhere


def choose_packets(
    shape: Topology, faults: list[Fault], given: Ends, count: int, random: Random
) -> list[Ends]:
    """About that many, or all that there are. An end that the user has given is kept."""
    sources, dests = (shape.endpoints if end == EVERYONE else [end] for end in given)
    if len(sources) * len(dests) <= count:
        return [(source, dest) for source in sources for dest in dests if source != dest]
    packets = set()
    for fault in faults:
        for start, goal in _aimed_at(fault, shape, count // len(faults), random):
            source = start if start in sources else random.choice(sources)
            dest = goal if goal in dests else random.choice(dests)
            if source != dest:
                packets.add((source, dest))
    return sorted(packets)


def choose_sources(shape: Topology, fault: Fault, is_far: bool, random: Random) -> list[int]:
    """For a broadcast, the best first. What a far one does cannot follow from what is done near the fault."""
    path = _outward_path(shape, fault.ends(shape)[0], random)
    sources = path[::-1] + [random.choice(shape.endpoints) for _ in path]
    if not is_far:
        random.shuffle(sources)
    return [address for address in sources if address in shape.endpoints]


def _aimed_at(fault: Fault, shape: Topology, count: int, random: Random) -> list[Ends]:
    """Three that head across it, and then others from every distance."""
    ends = fault.ends(shape)
    path = _outward_path(shape, ends[0], random)
    if fault.arcs:
        one, other = ends[0], ends[-1]
    else:
        beside = [address for address in neighbors(shape, ends[0]) if address != path[0]]
        one, other = path[0], random.choice(beside or path)
    packets = [(one, other), (other, one), (path[-1], other)]
    while len(packets) < count:
        # The far end shows a long reach, and only the near end shows a short one.
        start = random.choice(random.choice([path[-1:], path, path[:_NEAR]]))
        goal = random.choice(shape.endpoints)
        if random.random() < _SHARE_AIMED:
            goal = ends[0]
            for _ in range(random.randrange(1, _NEAR)):
                goal = random.choice(neighbors(shape, goal) or [goal])
        packets.append((start, goal))
    return packets


def _outward_path(shape: Topology, centre: int, random: Random) -> list[int]:
    """A random path on which each processor is one hop further from the centre, for as long as can be."""
    path = [centre]
    while True:
        further = [each for each in neighbors(shape, path[-1]) if shape.distance(each, centre) == len(path)]
        if not further:
            return path[1:] or path
        path.append(random.choice(further))
