"""The oracle that moves on from round to round answers as each round's own fault set does."""

import random

import numpy as np
import pytest

from mpiemu.formats.topologies import load_topology
from mpiemu.network.fault_timeline import FaultTimeline
from mpiemu.network.faults import NEVER, NO_PORT, FaultSet, Outage


def random_faults(shape, seed):
    """With outages that overlap one another, and faults that last."""
    draws = random.Random(seed)
    arcs = [(address, port) for address in range(shape.size) for port in shape.ports(address)]
    sites = draws.sample(arcs, 5 * (seed % 3 > 0)) + [(draws.randrange(shape.size), NO_PORT)] * (seed % 3 < 2)
    starts = [draws.randrange(6) for _ in range(8)]
    outages = [Outage(*draws.choice(sites), at, draws.choice([at + 1, at + 4, NEVER])) for at in starts]
    lasting = frozenset([draws.randrange(shape.size)]), frozenset(draws.sample(arcs, 2))
    return FaultSet(shape, *lasting, tuple(outages), node_rate=0.1 * (seed % 2), seed=seed)


@pytest.mark.parametrize("topology", ["hypercube:3", "mesh:3x3", "fattree:2,2"])
@pytest.mark.parametrize("seeds", [[0], [2], [1, 3, 4, 5]])
def test_it_answers_as_the_fault_sets_of_each_round(topology, seeds):
    shape = load_topology(topology)
    replicas = [random_faults(shape, seed) for seed in seeds]
    timeline, ports = FaultTimeline(replicas), range(shape.degree)
    replica, address = np.divmod(np.arange(len(replicas) * shape.size), shape.size)
    for round_ in (0, 1, 2, 5, 6, 8, 20):
        timeline.move_to(round_)
        asked = [(faults.at(round_), at) for faults in replicas for at in range(shape.size)]
        healthy = [faults.is_healthy(at) for faults, at in asked]
        assert timeline.is_healthy(replica, address).tolist() == healthy
        assert [each.is_healthy(at) for each in timeline.replicas for at in range(shape.size)] == healthy
        statuses = [[faults.status(at, port) for port in ports] for faults, at in asked]
        assert timeline.port_status(replica, address).tolist() == statuses
        for port in ports:
            is_dead = timeline.arc_is_dead(replica, address, np.full_like(address, port))
            assert is_dead.tolist() == [faults.arc_is_dead(at, port) for faults, at in asked]
