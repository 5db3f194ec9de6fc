"""Whether a rule exists, by trying every table. It shares nothing with `synthesize`, and uses no solver."""

from itertools import combinations, product
from math import inf

from mpiemu.network.connectivity import is_connected
from mpiemu.network.faults import FaultSet, PortStatus


def every_fault_set(listed, node_faults=0, link_faults=0):
    shape = listed.shape
    arcs = [(a, port) for a in shape.fallible for port in shape.ports(a) if shape.link_can_fail(a, port)]
    links = [
        {arc} if shape.links_fail_one_way else {arc, listed.reverse(*arc)}
        for arc in arcs
        if shape.links_fail_one_way or arc < listed.reverse(*arc)
    ]
    for dead, cut in product(up_to(shape.fallible, node_faults), up_to(links, link_faults)):
        yield FaultSet(shape, listed.nodes.union(dead), listed.arcs.union(*cut))


def up_to(items, most):
    return [some for count in range(most + 1) for some in combinations(items, count)]


def has_rule(fault_sets, dest, sees="port", radius=0, header_bits=0, slack=None):
    """Keys get their choices as packets meet them. A failure goes back to the last choice that it read."""
    packets = [
        (faults, source)
        for faults in fault_sets
        for source in faults.shape.endpoints
        if source != dest and is_connected(faults, source, dest)
    ]
    table = {}

    def walk(faults, source):
        """How it ends, and the keys that it read."""
        shape, keys = faults.shape, []
        at, came_by, header = source, None, 0
        most_hops = inf if slack is None else shape.distance(source, dest) + slack
        while at != dest:
            up = tuple(port for port in shape.ports(at) if faults.status(at, port) == PortStatus.UP)
            dead = frozenset(a for a in faults.nodes if shape.distance(at, a) <= radius)
            key = at, up, dead, header, "port" in sees and came_by, "source" in sees and source
            if key in keys or len(keys) == most_hops or (shape.is_barrier(at) and at != source):
                return "lost", keys
            keys.append(key)
            if key not in table:
                return "open", keys
            port, header = table[key]
            at, came_by = faults.reverse(at, port)
        return "delivered", keys

    def blame(first):
        """None if the table can be completed for these packets, and else the keys that prevent it."""
        for number in range(first, len(packets)):
            ending, keys = walk(*packets[number])
            if ending == "lost":
                return set(keys)
            if ending == "open":
                key, blamed = keys[-1], set(keys)
                at, up, *_ = key
                shape = packets[number][0].shape
                nearest_first = sorted(up, key=lambda port: shape.distance(shape.neighbor(at, port), dest))
                for choice in product(nearest_first, range(1 << header_bits)):
                    table[key] = choice
                    if (found := blame(number)) is None:
                        return None
                    del table[key]
                    if key not in found:
                        return found
                    blamed |= found
                return blamed - {key}
        return None

    return blame(0) is None
