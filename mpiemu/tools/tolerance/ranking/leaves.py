"""A fabric that is built as a tree of leaves and spines: its levels, and its leaves' uplinks."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import dijkstra

from mpiemu.network.topology import Flags, Ints
from mpiemu.tools.tolerance.ranking.fabric import Fabric, Health
from mpiemu.tools.tolerance.ranking.records import ShortLeaf


def find_levels(fabric: Fabric) -> Ints | None:
    """Each switch's height over the leaves; None unless all trunks can join neighbouring levels."""
    if len(fabric.relays) or not fabric.is_trunk.any():
        return None
    health = fabric.faultless()
    trunks, part = fabric.trunks(health), fabric.parts(health)
    a, b = fabric.a[fabric.is_trunk], fabric.b[fabric.is_trunk]

    def distances(sources: Ints) -> Ints:
        found = dijkstra(trunks, directed=False, indices=sources, unweighted=True, min_only=True)
        return np.where(np.isfinite(found), found, 0).astype(np.int64)

    side = distances(np.unique(part, return_index=True)[1]) % 2
    if (side[a] == side[b]).any():
        return None
    # A few hosts on the other side, such as a manager plugged into a spine, make no leaves.
    _, attached, _ = fabric.attachments(health)
    adapters = np.zeros((fabric.shape.size, 2), np.int64)
    np.add.at(adapters, (part[attached], side[attached]), 1)
    leaves = np.unique(attached[side[attached] == adapters.argmax(axis=1)[part[attached]]])
    if not len(leaves):
        return None
    return distances(np.union1d(leaves, _empty_leaves(a, b, leaves)))


def _empty_leaves(a: Ints, b: Ints, leaves: Ints) -> Ints:
    """Switches cabled as some leaf is. With no hosts on them, they would pass for a higher level."""
    neighbors = defaultdict[int, set[int]](set)
    for one, other in zip(a.tolist(), b.tolist(), strict=True):
        neighbors[one].add(other)
        neighbors[other].add(one)
    patterns = {frozenset(neighbors[leaf]) for leaf in leaves.tolist()}
    alike = [switch for switch, near in neighbors.items() if any(near <= pattern for pattern in patterns)]
    return np.array(alike, np.int64)


def short_leaves(fabric: Fabric, health: Health, levels: Ints | None, chosen: Flags) -> Iterator[ShortLeaf]:
    """The chosen adapters' live leaves with fewer or slower uplinks than others under the same spines."""
    adapters, switches, _ = fabric.attachments(fabric.faultless())
    is_leaf = np.isin(np.arange(fabric.shape.size), switches)
    if levels is not None:
        is_leaf &= levels == 0
    above, below = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    live = defaultdict[int, list[float]](list)
    for cable in np.flatnonzero(fabric.is_trunk & (is_leaf[fabric.a] != is_leaf[fabric.b])):
        spine, leaf = sorted((int(fabric.a[cable]), int(fabric.b[cable])), key=lambda end: bool(is_leaf[end]))
        above[leaf].add(spine)
        below[spine].add(leaf)
        if health.cables[:, cable].all():
            live[leaf].append(float(fabric.speeds[cable]))
    supply = {leaf: (len(live[leaf]), round(sum(live[leaf]), 6)) for leaf in above if health.devices[leaf]}
    for leaf in sorted(supply.keys() & set(switches[chosen[adapters]].tolist())):
        peers = {peer for spine in above[leaf] for peer in below[spine] if peer in supply}
        votes = Counter(supply[peer] for peer in peers)
        usual_uplinks, usual_speed = max(votes, key=lambda kind: (votes[kind], kind))
        uplinks, speed = supply[leaf]
        if uplinks < usual_uplinks or speed < usual_speed:
            speeds = fabric.known_speed(speed), fabric.known_speed(usual_speed)
            yield ShortLeaf(fabric.place(leaf), uplinks, usual_uplinks, *speeds)
