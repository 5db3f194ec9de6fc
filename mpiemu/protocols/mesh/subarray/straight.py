"""Straight subarrays: give up whole slices until no line meets a fault."""

from collections.abc import Iterator

import numpy as np

from mpiemu.protocols.mesh.subarray.embedding import Health, Subarray, embed, is_usable, product_grid


def straight_subarray(health: Health) -> Subarray | None:
    shape = health.shape
    kept = [set(range(side)) for side in shape.sides.tolist()]
    for point, dimensions, cuts in _faults(health):
        uncut = [dimension for dimension in dimensions if point[dimension] in kept[dimension]]
        while len(dimensions) - len(uncut) < cuts:
            if not uncut:
                return None
            longest = max(uncut, key=lambda dimension: len(kept[dimension]))
            uncut.remove(longest)
            kept[longest].remove(point[longest])
            if not is_usable([len(coordinates) for coordinates in kept], shape):
                return None
    grid = product_grid(shape, [np.array(sorted(coordinates)) for coordinates in kept])
    return embed("straight", health, grid, shape.wraps) if grid.size > 1 else None


def _faults(health: Health) -> Iterator[tuple[list[int], list[int], int]]:
    """Each fault's place, the dimensions in which it can be cut, and how many cuts it takes."""
    sides, dimensions = tuple(health.shape.sides), list(range(health.shape.dimensions))
    # After one cut, the line along the cut dimension would still run through a dead processor.
    for point in np.argwhere(~health.nodes.reshape(sides)).tolist():
        yield point, dimensions, 2
    for *point, along in np.argwhere(health.dead_links().reshape(*sides, -1)).tolist():
        yield point, [dimension for dimension in dimensions if dimension != along], 1
