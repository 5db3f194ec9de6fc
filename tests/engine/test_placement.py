"""Placements against brute force."""

import numpy as np
import pytest

from mpiemu.engine.placement import Placement, place
from mpiemu.formats.topologies import load_topology

TOPOLOGIES = "hypercube:5 dualcube:2 dualcube:3 mesh:8x8 mesh:7x1x9"
TOPOLOGIES += " torus:6x6 torus:3x4x5 mesh:30 hyperbus:3 fattree:2,3 torus:2x6 torus:4x2x2"


@pytest.mark.parametrize("name", TOPOLOGIES.split())
def test_blocks_owners_and_cut_links(name):
    shape = load_topology(name)
    everyone = np.arange(shape.size)
    ends = [(a, int(shape.neighbor(a, port))) for a in range(shape.size) for port in shape.ports(a)]
    for ranks in (1, 2, 3, 4, 6, 8, 9, 12):
        for placement in (place(shape, ranks), Placement(shape, ranks)):
            owner = placement.owner(everyone)
            assert placement.cut_links() == sum(owner[a] != owner[b] for a, b in ends) // 2
            for rank in range(ranks):
                block, own = placement.block(rank), everyone[owner == rank]
                assert list(block) == own.tolist() != []
                assert block.offset(own).tolist() == [*range(len(block))]
                assert (block.holds(everyone) == (owner == rank)).all()


@pytest.mark.parametrize("name", TOPOLOGIES.split())
@pytest.mark.parametrize("is_large", [False, True])
def test_neighbouring_ranks(name, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr("mpiemu.engine.placement._SMALL_BLOCK_PORTS", 0)
    shape = load_topology(name)
    ends = [(a, int(shape.neighbor(a, port))) for a in range(shape.size) for port in shape.ports(a)]
    for ranks in (3, 4, 6, 8, 9, 12):
        for placement in (place.__wrapped__(shape, ranks), Placement(shape, ranks)):
            pairs = {(rank, other) for rank in range(ranks) for other in placement.neighbors(rank)}
            joined = {(a, b) for a, b in placement.owner(np.array(ends)).tolist() if a != b}
            assert pairs == {(b, a) for a, b in pairs} and pairs >= joined
            if not is_large or name.startswith("hypercube") or placement.name != "address ranges":
                assert pairs == joined


@pytest.mark.parametrize(
    ("name", "ranks", "kind", "cut"),
    [
        ("hypercube:30", 8, "subcubes", 3 << 29),
        ("mesh:1000x1000", 16, "4x4 tiles", 6000),
        ("mesh:1000x10", 4, "address ranges", 30),
        ("torus:64x64x64", 64, "4x4x4 tiles", 12 * 64 * 64),
        ("dualcube:3", 4, "clusters", 48),
        ("dualcube:3", 16, "clusters", 64),
    ],
)
def test_neighbours_stay_together(name, ranks, kind, cut):
    placement = place(load_topology(name), ranks)
    assert (placement.name, placement.cut_links()) == (kind, cut)
