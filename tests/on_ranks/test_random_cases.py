"""Placement never changes the answer, whatever features meet."""

import pytest
from random_cases import random_case
from support import comparable, request

from mpiemu.mpi.world import World
from mpiemu.runner.execution import execute


def assert_same_as_one_process(world, protocol, topology, options):
    spread = execute(request(protocol, topology, backend="python", **options), world)
    if world.rank == 0:
        alone = execute(request(protocol, topology, backend="python", **options), World())
        assert comparable(spread) == comparable(alone)


@pytest.mark.ranks(3)
@pytest.mark.parametrize("seed", range(100, 110))
def test_few_ranks(world, seed):
    assert_same_as_one_process(world, *random_case(seed))


@pytest.mark.slow
@pytest.mark.ranks(16)
@pytest.mark.parametrize("seed", range(4))
def test_small_tiles_and_clusters(world, seed):
    assert_same_as_one_process(world, *random_case(seed, topologies=["torus:8x8", "dualcube:3"]))
