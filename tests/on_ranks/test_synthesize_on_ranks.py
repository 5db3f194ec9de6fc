"""`synthesize` gives one answer, rule and witness on any number of ranks, and all ranks stop together."""

from itertools import count

import pytest
from support import comparable

import mpiemu
from mpiemu.mpi import jobs_going_to
from mpiemu.mpi.world import World, no_progress
from mpiemu.tools.synthesize import budget

pytestmark = pytest.mark.ranks(2, 3)


def synthesize_in(world, topology, **options):
    with jobs_going_to(lambda job: job(world, no_progress)):
        return mpiemu.synthesize(topology, **options)


@pytest.mark.parametrize(("sees", "verdict"), [("port", "possible"), ("none", "impossible")])
def test_the_answer_is_the_same(world, tmp_path, sees, verdict):
    path = tmp_path / "rule.py"
    path.write_text("")
    options = {"node_faults": 2, "sees": sees, "out": path, "time_limit": 250}
    spread = synthesize_in(world, "mesh:3x3", **options)
    if world.rank == 0:
        rule = path.read_text()
        assert (spread.verdict, spread.searches) == (verdict, 3)
        assert comparable(spread) == comparable(synthesize_in(World(), "mesh:3x3", **options))
        assert path.read_text() == rule


@pytest.mark.parametrize("stage", ["looking", "verifying"])
def test_time_that_runs_out_on_one_rank_ends_all(world, monkeypatch, stage):
    def jump_ahead(doing, *_):
        if doing.startswith(stage) and world.rank == world.size - 1:
            monkeypatch.setattr(budget, "monotonic", count(10**12).__next__)

    with jobs_going_to(lambda job: job(world, jump_ahead)):
        result = mpiemu.synthesize("mesh:3x3", node_faults=2)
    if world.rank == 0:
        assert result.verdict == "inconclusive"
        assert ("on every fault set" in result.cause) == (stage == "verifying")
