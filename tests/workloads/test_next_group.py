"""Traffic from each group to the next."""

from collections import Counter

import pytest

import mpiemu
from mpiemu.engine.block import Block
from mpiemu.formats.fault_text import parse_faults
from mpiemu.formats.topologies import load_topology
from mpiemu.network.fault_table import FaultTable
from mpiemu.workloads.routing.patterns import load_traffic
from mpiemu.workloads.trials import Trial


class Racks(mpiemu.Topology):
    size, degree = 12, 2

    def __init__(self, endpoints_per_group):
        self.endpoints_per_group = endpoints_per_group

    def neighbor(self, address, port):
        return (address + 1 - 2 * port) % self.size


def packets(shape, faults, first=0, stop=12):
    trials = [Trial(number, number, parse_faults(shape, dead)) for number, dead in enumerate(faults)]
    oracle = FaultTable([trial.faults for trial in trials])
    found = load_traffic("next-group", 300, shape).packets(trials, oracle, Block.of_range(first, stop))
    return Counter(zip(*(column.tolist() for column in found[:3]), strict=True))


def test_packets_go_evenly_to_the_healthy_endpoints_of_the_next_group():
    shape, faults = load_topology(Racks(3)), [[], [4, 9, 10, 11]]
    counts = packets(shape, faults)
    for trial, dead in enumerate(faults):
        for source in range(12):
            healthy = [x for x in range(12) if x // 3 == (source // 3 + 1) % 4 and not {x, source} & {*dead}]
            shares = {dest: count for (*sender, dest), count in counts.items() if sender == [trial, source]}
            assert shares == pytest.approx({dest: 300 / len(healthy) for dest in healthy}, rel=0.3)
    assert packets(shape, faults, 0, 5) + packets(shape, faults, 5, 12) == counts


@pytest.mark.parametrize(
    ("topology", "complaint"),
    [("torus:4x4", "needs groups"), *((Racks(size), "equal groups") for size in (0, 5, 12, 3.0))],
)
def test_a_network_without_groups_is_refused(topology, complaint):
    with pytest.raises(mpiemu.InputError, match=complaint):
        mpiemu.run("minimal", topology, traffic="next-group")
