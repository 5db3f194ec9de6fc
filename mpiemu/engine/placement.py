"""Which rank holds which processors. Neighbours are kept together, so that few links cross between ranks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from mpiemu.engine.block import Block
from mpiemu.engine.rows import Rows
from mpiemu.network.dualcube import DualCube
from mpiemu.network.hypercube import Hypercube
from mpiemu.network.mesh import Mesh
from mpiemu.network.topology import Ints, Topology, chunks

_MOST_PORTS_SCANNED = 1 << 24
_SMALL_BLOCK_PORTS, _MOST_BLOCK_PORTS = 1 << 16, 1 << 22  # to scan: if there is a formula, and if not
_MANY_ROWS = 1000
_MOST_ROWS = 1 << 22
_MOST_IMBALANCE = 1.5  # the largest share against the mean


@lru_cache(maxsize=4)
def place(shape: Topology, ranks: int) -> "Placement":
    """Every rank works out the same answer for itself."""
    ranges = Placement(shape, ranks)
    if ranks in (1, shape.size):
        return ranges
    if isinstance(shape, DualCube) and (clusters := Clusters(shape, ranks)).is_balanced:
        return clusters
    if isinstance(shape, Mesh):
        tilings = (Tiles(shape, grid) for grid in _grids(shape.sides.tolist(), ranks))
        usable = (tiles for tiles in tilings if tiles.is_usable)
        return min([ranges, *usable], key=lambda placement: placement.cut_links() or 0)
    return ranges


class Placement:
    """Ranges of addresses, of nearly equal size. In a hypercube, those are subcubes or runs of them."""

    is_in_address_order = True

    def __init__(self, shape: Topology, ranks: int) -> None:
        self.shape, self.ranks = shape, ranks
        self._neighbors: dict[int, list[int]] = {}

    @property
    def name(self) -> str:
        is_subcubes = isinstance(self.shape, Hypercube) and self.shape.size % self.ranks == 0
        return "subcubes" if is_subcubes else "address ranges"

    @property
    def smallest_block(self) -> int:
        return self.shape.size // self.ranks

    def block(self, rank: int) -> Block:
        """Empty for a rank beyond the last."""
        return Block.of_range(*_part(self.shape.size, self.ranks, rank))

    def owner(self, address: Any) -> Any:
        return address * self.ranks // self.shape.size

    def deal(self, rows: Rows, column: str) -> dict[int, Rows]:
        """Rows by the owner of the address in a column. If one rank owns them all, they are not copied."""
        addresses = rows[column]
        if len(rows) == 1:
            return {int(self.owner(addresses.item())): rows.copy()}
        if self.is_in_address_order and len(rows) >= _MANY_ROWS:
            least, most = (self.owner(int(end)) for end in (addresses.min(), addresses.max()))
            if least == most:
                return {least: rows.copy() if rows.layout.spans and len(rows.pool) else rows}
        return dict(rows.split(self.owner(addresses.astype(np.int64))))

    def neighbors(self, rank: int) -> list[int]:
        """The other ranks with a processor next to one of this rank's. Large blocks may get some too many."""
        if rank not in self._neighbors:
            self._neighbors[rank] = sorted(set(self._ranks_beside(rank)) - {rank})
        return self._neighbors[rank]

    def _ranks_beside(self, rank: int) -> Iterable[int]:
        """All ranks choose the same method, so each is a neighbour of its own neighbours."""
        ports = self.shape.size * self.shape.degree // self.ranks
        if self.ranks <= 2:
            return range(self.ranks)
        if ports > _SMALL_BLOCK_PORTS and type(self.shape) in (Hypercube, Mesh, DualCube):  # no subclass
            return self._ranks_by_formula(rank)
        if ports > _MOST_BLOCK_PORTS:
            return range(self.ranks)
        block = self.block(rank)
        beyond = (self._owners_beside(block.address(offsets))[1] for offsets in chunks(range(len(block))))
        return chain.from_iterable(np.bincount(each).nonzero()[0].tolist() for each in beyond)

    def _ranks_by_formula(self, rank: int) -> Iterable[int]:
        shape, (start, stop) = self.shape, _part(self.shape.size, self.ranks, rank)
        if isinstance(shape, Mesh):
            steps = [*shape.steps, *(shape.steps * (shape.sides.repeat(2) - 1) if shape.wraps else ())]
            spans = [(max(start + int(step), 0), min(stop + int(step), shape.size)) for step in steps]
        elif isinstance(shape, Hypercube):
            bits = [1 << dimension for dimension in range(shape.dimensions)]
            cubes = _subcubes(start, stop)
            spans = [(at ^ bit, (at ^ bit) + size) for at, size in cubes for bit in bits if bit >= size]
        else:
            spans = [(0, shape.size)]
        return (each for a, b in spans if a < b for each in range(self.owner(a), self.owner(b - 1) + 1))

    def cut_links(self) -> int | None:
        """The links between processors of different ranks; None if counting would take long."""
        shape = self.shape
        if self.ranks == 1:
            return 0
        if isinstance(shape, Mesh):
            return shape.links - self._kept_in_array(shape.sides.tolist(), shape.wraps)
        if isinstance(shape, Hypercube):
            return shape.links - self._kept_in_array([2] * shape.dimensions, wraps=False)
        if shape.size * shape.degree > _MOST_PORTS_SCANNED:
            return None
        ends = map(self._owners_beside, chunks(range(shape.size)))
        return sum(int(np.count_nonzero(near != far)) for near, far in ends) // 2

    def _owners_beside(self, addresses: Ints) -> tuple[Ints, Ints]:
        """For each port of these processors, the ranks at its two ends."""
        here, port = np.broadcast_arrays(addresses[:, None], np.arange(self.shape.degree))
        here, port = (column[self.shape.has_port(here, port)] for column in (here, port))
        return self.owner(here), self.owner(self.shape.neighbor(here, port))

    def _kept_in_array(self, sides: Sequence[int], wraps: bool) -> int:
        """A link joins x to x + step, for each x whose coordinate is below some bound."""
        edges = -(-np.arange(self.ranks + 1) * self.shape.size // self.ranks)
        starts, kept, stride = edges[:-1], 0, 1
        for side in reversed(sides):
            inner, wrapping = (stride, side - 1), (stride * (side - 1), 1)
            for step, bound in (inner, wrapping) if wraps else (inner,):
                periods, rest = np.divmod([starts, np.maximum(starts, edges[1:] - step)], stride * side)
                below = periods * stride * bound + np.minimum(rest, stride * bound)
                kept += int((below[1] - below[0]).sum())
            stride *= side
        return kept


class Tiles(Placement):
    """Boxes of a mesh or torus: `grid` of them along each dimension."""

    shape: Mesh
    is_in_address_order = False

    def __init__(self, shape: Mesh, grid: Sequence[int]) -> None:
        super().__init__(shape, prod(grid))
        self.grid, self.sides = grid, shape.sides.tolist()
        self.last_cut = max(dimension for dimension, count in enumerate(grid) if count > 1)

    @property
    def name(self) -> str:
        return "x".join(map(str, self.grid)) + " tiles"

    @property
    def smallest_block(self) -> int:
        return prod(side // count for side, count in zip(self.sides, self.grid, strict=True))

    @property
    def is_usable(self) -> bool:
        largest = prod(-(-side // count) for side, count in zip(self.sides, self.grid, strict=True))
        is_balanced = largest * self.ranks <= _MOST_IMBALANCE * self.shape.size
        return is_balanced and prod(self.sides[: self.last_cut]) <= _MOST_ROWS

    def block(self, rank: int) -> Block:
        corner, strides, last = np.unravel_index(rank, self.grid), self.shape.strides, self.last_cut
        rows = np.zeros(1, np.int64)
        for dimension in range(last):
            own = np.arange(*_part(self.sides[dimension], self.grid[dimension], int(corner[dimension])))
            rows = np.add.outer(rows, own * strides[dimension]).ravel()
        start, stop = strides[last] * np.array(_part(self.sides[last], self.grid[last], int(corner[last])))
        return Block(rows + start, rows + stop, int(strides[last]) * self.sides[last], self.shape.size)

    def owner(self, address: Any) -> Any:
        rank = 0
        for dimension, count in enumerate(self.grid):
            if count > 1:
                tile = self.shape.coordinate(address, dimension) * count // self.sides[dimension]
                rank = rank * count + tile
        return rank

    def _ranks_by_formula(self, rank: int) -> Iterable[int]:
        steps = np.eye(len(self.grid), dtype=np.int64)
        tiles = np.unravel_index(rank, self.grid) + np.vstack([steps, -steps])
        ranks: Ints = np.ravel_multi_index(tuple(tiles.T), self.grid, "wrap" if self.shape.wraps else "clip")
        return map(int, ranks)

    def cut_links(self) -> int:
        cuts = [count - 1 + (self.shape.wraps and count > 1) for count in self.grid]
        return sum(count * self.shape.size // side for count, side in zip(cuts, self.sides, strict=True))


class Clusters(Placement):
    """Whole clusters of a dual-cube, so that only cross links are cut. If it can, a rank has both classes."""

    shape: DualCube
    is_in_address_order = False

    def __init__(self, shape: DualCube, ranks: int) -> None:
        super().__init__(shape, ranks)
        self.side = 1 << shape.m  # clusters in a class, and processors in a cluster
        self.has_one_class = ranks > self.side
        self.groups = ranks // 2 if self.has_one_class else ranks

    @property
    def name(self) -> str:
        return "clusters"

    @property
    def smallest_block(self) -> int:
        return self.side // self.groups * self.side * (1 if self.has_one_class else 2)

    @property
    def is_balanced(self) -> bool:
        if self.has_one_class and (self.ranks % 2 or self.groups > self.side):
            return False
        return -(-self.side // self.groups) * self.groups <= _MOST_IMBALANCE * self.side

    def block(self, rank: int) -> Block:
        """A cluster of class 0 is a row of addresses, and one of class 1 a column."""
        side = self.side
        first, last = _part(side, self.groups, rank % self.groups)
        whole_rows, all_rows = np.arange(first, last) * side, (side + np.arange(side)) * side
        classes = [[whole_rows, whole_rows + side], [all_rows + first, all_rows + last]]
        starts, stops = np.hstack([classes[rank // self.groups]] if self.has_one_class else classes)
        return Block(starts, stops, side, self.shape.size)

    def owner(self, address: Any) -> Any:
        group = self.shape.cluster_id(address) * self.groups // self.side
        return group + self.shape.class_of(address) * self.groups * self.has_one_class

    def _ranks_by_formula(self, rank: int) -> Iterable[int]:
        first = self.groups if self.has_one_class and rank < self.groups else 0  # of the other class
        return range(first, first + self.groups)

    def cut_links(self) -> int:
        """One cross link joins each cluster of class 0 to each of class 1."""
        shares = (len(range(*_part(self.side, self.groups, group))) for group in range(self.groups))
        return self.side**2 - (0 if self.has_one_class else sum(share**2 for share in shares))


def _part(total: int, parts: int, number: int) -> tuple[int, int]:
    """The ends of one of several nearly equal parts. Item i is in part i * parts // total."""
    return min(-(-number * total // parts), total), min(-(-(number + 1) * total // parts), total)


def _subcubes(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """A range of a hypercube as few subcubes, each with its first address and its size."""
    while start < stop:
        size = min(start & -start or stop, 1 << (stop - start).bit_length() - 1)
        yield start, size
        start += size


def _grids(sides: Sequence[int], ranks: int, most: int | None = None) -> Iterator[tuple[int, ...]]:
    """The ways to write `ranks` as a product with a factor for each side. Equal sides count as alike."""
    if not sides:
        if ranks == 1:
            yield ()
        return
    for count in range(min(ranks, sides[0], most or ranks), 0, -1):
        if ranks % count == 0:
            bound = count if sides[1:2] == sides[:1] else None
            yield from ((count, *rest) for rest in _grids(sides[1:], ranks // count, bound))
