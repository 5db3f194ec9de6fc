"""Work that one process has kept goes on on ranks, of which only the driver sees the folder, and back."""

from functools import partial

import pytest
from interruptions import outcome, stopped

import mpiemu
from mpiemu.mpi import jobs_going_to
from mpiemu.mpi.world import World, no_progress

verify = partial(mpiemu.verify, backend="python")
COMMANDS = {
    "run": partial(mpiemu.run, "dfs", "mesh:3x3", node_faults="25%", trials=99, backend="python"),
    "exhaustive": partial(verify, "dfs", "hypercube:3", node_faults=3),
    "adversary": partial(verify, "ecube", "hypercube:2", delay=2, promise="delivery"),
    "tolerance": partial(mpiemu.tolerance, "mesh:3x3", link_faults=3, threads=1),
}


@pytest.mark.slow
@pytest.mark.ranks(3)
@pytest.mark.parametrize("name", COMMANDS)
def test_the_ranks_may_change_at_every_stop(world, name, tmp_path):
    def call(where, out=tmp_path / f"rank-{world.rank}"):
        with jobs_going_to(lambda job: job(where, no_progress)):
            return COMMANDS[name](out=out)

    if world.rank == 0:
        stopped(partial(call, World()), 1)
    stopped(partial(call, world), 2)
    resumed = call(world)
    if world.rank == 0:
        assert resumed.resumed.kept > 2 and outcome(resumed) == outcome(call(World(), None))
    else:
        assert not [*tmp_path.glob(f"rank-{world.rank}")]
