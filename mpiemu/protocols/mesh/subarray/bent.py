"""Bent subarrays: rows and columns that wind round the faults, found as minimum-cost assignments."""

import numpy as np

from mpiemu.protocols.array_types import Ints
from mpiemu.protocols.mesh.subarray.embedding import NO_PORT, Health, Subarray, embed, is_usable


def bent_subarray(health: Health) -> Subarray | None:
    """Lines bend in the first two dimensions that have any length, alike in every layer of the others."""
    shape = health.shape
    axes = np.flatnonzero(shape.sides > 1)[:2].tolist()
    if len(axes) < 2:
        return None
    addresses = np.moveaxis(np.arange(shape.size).reshape(shape.sides), axes, (0, 1))
    stacks = addresses.reshape(shape.sides[axes].prod(), -1)
    plane = _project(health, axes, stacks)
    (columns, column_ports), (rows, row_ports) = (_disjoint_lines(plane, dimension) for dimension in (0, 1))
    if not rows or not columns:
        return None
    crossings = _crossings(rows, columns, plane.shape.size)
    grid = np.moveaxis(stacks[crossings].reshape(*crossings.shape, *addresses.shape[2:]), (0, 1), axes)
    if not is_usable(grid.shape, shape):
        return None
    onward = np.tile(np.arange(0, shape.degree, 2), (shape.size, 1))
    for axis, ports in zip(axes, (column_ports, row_ports), strict=True):
        physical = 2 * np.take(axes, ports >> 1) + (ports & 1)
        onward[stacks, axis] = np.where(ports == NO_PORT, NO_PORT, physical)[:, None]
    return embed("bent", health, grid, shape.wraps, onward)


def _project(health: Health, axes: list[int], stacks: Ints) -> Health:
    """One layer with the faults of all. `stacks` has the addresses that lie over each of its places."""
    plane = health.shape.resized(health.shape.sides[axes], health.shape.wraps)
    is_cut_across = np.delete(health.dead_links(), axes, 1).any(1)
    nodes = np.logical_and.reduce((health.nodes & ~is_cut_across)[stacks], 1)
    in_plane = [2 * axis + down for axis in axes for down in (0, 1)]
    ports = np.logical_and.reduce(health.ports[:, in_plane][stacks], 1)
    here, port = np.nonzero(ports)
    ports[here, port] = nodes[here] & nodes[plane.neighbor(here, port)]
    return Health(plane, nodes, ports)


def _disjoint_lines(plane: Health, dimension: int) -> tuple[list[list[int]], Ints]:
    """As many disjoint paths across the plane as fit, of least total length, and each place's port onward."""
    shape, up = plane.shape, 2 * dimension
    successors = _assign_successors(plane, dimension)
    places = np.arange(shape.size)
    position = shape.coordinate(places, dimension)
    closes = (position == shape.sides[dimension] - 1) & (position[successors] == 0)
    lines, following, is_last = [], successors.tolist(), closes.tolist()
    for start in np.sort(successors[closes]).tolist():
        lines.append([start])
        while not is_last[lines[-1][-1]]:
            lines[-1].append(following[lines[-1][-1]])
    leads_on = plane.ports & (shape.neighbor(places[:, None], np.arange(4)) == successors[:, None])
    ports = np.where(leads_on.any(1), leads_on.argmax(1), NO_PORT)
    ports[closes] = up if shape.wraps else NO_PORT
    return lines, ports


def _assign_successors(plane: Health, dimension: int) -> Ints:
    """A permutation of the places: an unused one follows itself, and a line's last is followed by a first."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    shape, places = plane.shape, np.arange(plane.shape.size)
    position, side = shape.coordinate(places, dimension), int(shape.sides[dimension])
    here, port = np.nonzero(plane.ports & ~shape.faces_outwards(places[:, None], np.arange(4)))
    there = shape.neighbor(here, port)
    if side == 2:  # a step back would be mistaken for a closing arc, and no shortest line takes one
        here, there = (ends[position[here] <= position[there]] for ends in (here, there))
    lasts = places[plane.nodes & (position == side - 1)]
    if shape.wraps:
        lasts = lasts[plane.ports[lasts, 2 * dimension]]
        firsts = shape.neighbor(lasts, 2 * dimension)
    else:
        firsts = places[plane.nodes & (position == 0)]
        lasts, firsts = np.repeat(lasts, len(firsts)), np.tile(firsts, len(lasts))
    # One more line outweighs any total length. Costs are doubled to be whole, and shifted to be positive.
    unused = 2 * (side + shape.size)
    costs = np.repeat([unused, unused + 2, 1], [len(places), len(here), len(lasts)]).astype(float)
    arcs = np.concatenate([places, here, lasts]), np.concatenate([places, there, firsts])
    _, successors = min_weight_full_bipartite_matching(csr_array((costs, arcs), shape=(shape.size,) * 2))
    return np.asarray(successors, np.int64)


def _crossings(rows: list[list[int]], columns: list[list[int]], places: int) -> Ints:
    """Where each row first meets each column, without the columns that pass these places out of order."""
    column_of, height = np.full(places, -1), np.zeros(places, np.int64)
    for number, column in enumerate(columns):
        column_of[column], height[column] = number, np.arange(len(column))
    crossings = np.empty((len(rows), len(columns)), np.int64)
    for number, row in enumerate(map(np.array, rows)):
        met, first = np.unique(column_of[row], return_index=True)
        crossings[number] = row[first[met >= 0]]
    return crossings[:, (np.diff(height[crossings], axis=0) > 0).all(0)]
