"""A workload and a timing from outside the package give one result on any number of ranks."""

from support import added, comparable

from mpiemu.mpi.world import World
from mpiemu.runner.execution import execute
from mpiemu.runner.options import EmulationOptions


def test_answers_and_their_bytes_cross_ranks(world):
    with added("ping_pong"), added("long_links"):
        options = EmulationOptions.complete()(
            "tests/ping_pong.py:DepthFirst", "hypercube:4", node_faults=3, strokes=3, timing="long"
        )
        spread = execute(options, world)
        if world.rank == 0:
            assert (spread.heard, comparable(spread)) == ("0 15 0", comparable(execute(options, World())))
