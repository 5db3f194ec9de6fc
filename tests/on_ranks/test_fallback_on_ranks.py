"""One rank's divergence takes all ranks to Python."""

import pytest
from snippets import compiling_always
from support import comparable, request
from wrapping import Hashed, Relay

from mpiemu.mpi import launched_size
from mpiemu.mpi.world import World
from mpiemu.runner.execution import execute
from mpiemu.runner.outputs import Outputs

LATE = {"packets": 4, "settings": {"first": 28, "after": 2, "trouble": 2}}  # on the last rank alone


@pytest.mark.parametrize(
    ("protocol", "topology", "options"),
    [
        pytest.param(Hashed, "hypercube:5", LATE, marks=[pytest.mark.slow] * (launched_size() > 5)),
        (Hashed, "hypercube:5", LATE | {"timing": "wormhole"}),
        (Hashed, "hypercube:5", LATE | {"packets": None, "trials": 40, "seed": 1}),
        pytest.param(Relay, "mesh:16", {}, marks=pytest.mark.slow),
    ],
    ids=["free", "wormhole", "trials", "job"],
)
def test_all_ranks_turn_to_python(world, tmp_path, protocol, topology, options):
    def run(backend, where):
        outputs = None if "trials" in options else Outputs(trace=tmp_path / f"{backend}.jsonl")
        return execute(request(protocol, topology, backend=backend, **options), where, outputs=outputs)

    with compiling_always():
        auto = run("auto", world)
    if world.rank == 0:
        python = run("python", World())
        assert auto.backend == "python" and any("wrapping.py" in note for note in auto.notes)
        assert comparable(auto) | {"notes": []} == comparable(python) | {"notes": []}
        assert len({file.read_text() for file in tmp_path.iterdir()}) <= 1
