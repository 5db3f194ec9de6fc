"""The baseline for fat-tree tolerance: products of scipy.sparse link matrices."""

import time

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class SparseFatTree:
    """Link ids are those of `FatTreeJudge`."""

    def __init__(self, k: int, n: int) -> None:
        self.k, self.n, self.leaves = k, n, k ** (n - 1)
        self.links = 2 * (n - 1) * k**n
        self.lower, port = np.divmod(np.arange(k**n), k)
        self.upper = [self.lower + (port - self.lower // k**s % k) * k**s for s in range(n - 1)]

    def disconnected_pairs(self, failed: NDArray[np.integer]) -> int:
        healthy = np.ones(self.links, bool)
        healthy[failed] = False
        up, down = healthy.reshape(2, self.n - 1, -1)
        # From the top down: which switches of a stage reach which, by going up and then down.
        reaches = np.eye(self.leaves, dtype=bool)
        for stage in reversed(range(self.n - 1)):
            reaches = self._matrix(stage, up[stage]) @ reaches @ self._matrix(stage, down[stage]).T
            np.fill_diagonal(reaches, True)
        return self.k**2 * int(reaches.size - np.count_nonzero(reaches))

    def _matrix(self, stage: int, healthy: NDArray[np.bool_]) -> sparse.csr_array:
        ends = self.lower[healthy], self.upper[stage][healthy]
        return sparse.csr_array((healthy[healthy], ends), shape=(self.leaves, self.leaves))


def scipy_combinations_per_second(k: int, n: int, faults: int, combinations: int = 60) -> float:
    """On one core, drawing included."""
    tree, random = SparseFatTree(k, n), np.random.default_rng(0)
    tree.disconnected_pairs(np.arange(faults))  # the first call pays for imports
    start = time.process_time()
    for _ in range(combinations):
        tree.disconnected_pairs(random.choice(tree.links, faults, replace=False))
    return combinations / (time.process_time() - start)
