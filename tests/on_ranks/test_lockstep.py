"""Ranks keep step through their neighbours. The MPI calls are counted from outside, on the communicator."""

from collections import Counter

import numpy as np
import pytest
from sample_protocols import Careless
from support import comparable, draw_little_at_a_time, request

from mpiemu import Protocol
from mpiemu.engine.placement import place
from mpiemu.formats.topologies import load_topology
from mpiemu.mpi.world import World
from mpiemu.runner.execution import execute

COLLECTIVES = "allgather allreduce alltoall alltoallv barrier bcast gather gatherv reduce scatter scatterv"


class Ball(Protocol):
    """One message that goes to and fro, from the last processor, with a rest at each end."""

    rounds = 0
    rest = 0

    def on_start(self, node):
        if node.address == node.shape.size - 1:
            node.send(node.ports[0], node.new_message())

    def on_message(self, node, message):
        if self.rest and node.round < self.rounds:
            node.set_timer(self.rest, message)
        elif node.round < self.rounds:
            node.send(message.port, message)

    def on_timer(self, node, message):
        node.send(node.ports[0], message)


@pytest.fixture
def calls(world):
    """The collectives of this rank, and by receiver, its sends and the standing ones that it has prepared."""
    from mpi4py import MPI

    counts = Counter()

    def counting(name):
        def call(comm, *arguments):
            counts[arguments[1] if name in ("Isend", "Send_init") else "collectives"] += 1
            return getattr(MPI.Intracomm, name)(comm, *arguments)

        return call

    names = [f"{prefix}{name}".capitalize() for name in COLLECTIVES.split() for prefix in ("", "i")]
    methods = {name: counting(name) for name in [*names, "Isend", "Send_init"]}
    methods["Split"] = lambda comm, color: type(comm)(MPI.Intracomm.Split(comm, color))
    world.comm = type("Counting", (MPI.Intracomm,), methods)(world.comm)
    return counts


def calls_for_160_more_rounds(world, calls, topology, rest=0, **options):
    """`calls` is left with all those of the longer run."""

    def calls_in(rounds):
        calls.clear()
        case = request(Ball, topology, settings={"rounds": rounds, "rest": rest}, **options)
        spread, made = execute(case, world), calls.copy()
        if spread:
            assert spread.rounds >= rounds and comparable(spread) == comparable(execute(case, World()))
        return made

    short = calls_in(80)
    return calls_in(240) - short


@pytest.mark.parametrize(
    ("topology", "timing"),
    [("hypercube:4", "free"), ("mesh:8x8", "link"), ("hyperbus:4", "bus"), ("torus:4x4", "wormhole")],
)
def test_ranks_vote_once_in_eight_rounds(world, calls, topology, timing):
    more = calls_for_160_more_rounds(world, calls, topology, timing=timing)
    assert 0 < more["collectives"] <= 160 // 8
    placement = place(load_topology(topology), world.size)
    assert calls.keys() == {"collectives", *placement.neighbors(world.rank)}


def test_large_blocks_do_so_too(world, calls, monkeypatch):
    monkeypatch.setattr("mpiemu.engine.placement._SMALL_BLOCK_PORTS", 0)
    assert 0 < calls_for_160_more_rounds(world, calls, "hypercube:7")["collectives"] <= 160 // 8


def test_long_rests_are_skipped(world, calls):
    more = calls_for_160_more_rounds(world, calls, "hypercube:4", rest=79)
    assert 0 < more["collectives"] <= 4  # where a round for each would take twenty


@pytest.mark.ranks(3, 5, 16)
def test_the_rank_of_a_dead_processor_takes_no_part(world, calls):
    more = calls_for_160_more_rounds(world, calls, f"mesh:{world.size}", faults=[0])
    assert (more, [*calls]) == ({}, ["collectives"]) if world.rank == 0 else 0 not in calls and more


def test_a_run_ends_though_every_processor_is_dead(world):
    result = execute(request(Ball, f"mesh:{world.size}", node_faults="100%"), world)
    assert world.rank or result.rounds == 0


@pytest.mark.ranks(3, 5, 16)
@pytest.mark.parametrize("round_limit", [17, 40, None])
def test_a_dead_driver_still_draws_and_judges_steady_traffic(world, monkeypatch, round_limit):
    draw_little_at_a_time(monkeypatch)
    options = {"rate": 0.2, "warmup": 5, "measure": 30, "round_limit": round_limit, "hop_limit": 12}
    case = request(Careless, f"torus:{world.size}", faults=[0], **options)
    if spread := execute(case, world):
        assert spread.sent and comparable(spread) == comparable(execute(case, World()))


@pytest.mark.parametrize("length", [0, 3, 252, 253, 254, 20_000])
def test_parcels_of_any_size_reach_the_neighbours(world, length):
    from mpiemu.mpi.swapping import MpiNeighborhood

    def parcel(sender, number):
        return [np.arange(length, dtype=np.uint64) + sender, np.full(number % 2, number, np.uint64)]

    ring = sorted({(world.rank + step) % world.size for step in (1, -1)})
    neighbors = MpiNeighborhood(world, ring, None)
    for number in range(6):
        senders = [rank for rank in [*ring, world.rank] if (rank + number) % 3]
        incoming = neighbors.swap(
            dict.fromkeys(ring, parcel(world.rank, number)) if world.rank in senders else {}
        )
        assert list(incoming) == [rank for rank in ring if rank in senders]
        for rank, arrays in incoming.items():
            assert all(np.array_equal(*pair) for pair in zip(arrays, parcel(rank, number), strict=True))
    neighbors.close()


def test_an_alarm_spreads_by_a_hop_with_each_swap(world):
    from mpiemu.mpi.swapping import MpiNeighborhood

    line = [rank for rank in (world.rank - 1, world.rank + 1) if 0 <= rank < world.size]
    neighbors = MpiNeighborhood(world, line, None)
    neighbors.is_alarmed = world.rank == 0
    for swaps in range(1, 5):
        neighbors.swap({})
        assert neighbors.is_alarmed == (world.rank <= swaps)
    neighbors.close()
