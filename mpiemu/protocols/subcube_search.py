"""Li, Peng and Chu's route through a faulty dual-cube, worked out from partial knowledge.

The search takes every node that it has not heard of for healthy, and stops as soon as its path
relies on one. A plain hypercube is a single cluster.
"""

from typing import Any

# A search gives one of these, or else the waypoint: the last node before the first unknown one.
FOUND, FAILED = -1, -2
UNAIMED = -1

Knowledge = tuple[set[int], set[int]]  # the nodes whose status is known, and the dead among them


class SubcubeSearch:
    """Each step extends `path` from its last node. After FAILED, the caller cuts it back."""

    def __init__(self, shape: Any, k: int, adaptive: bool, aim: bool) -> None:
        self.shape = shape
        self.m = shape.cluster_dimensions
        self.k = k
        self.adaptive = adaptive
        self.aim = aim
        self.every_bit = (1 << self.m) - 1

    def route(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        shape, source, result = self.shape, path[0], FOUND
        if shape.class_of(source) != shape.class_of(dest):
            result = self.direct(knowledge, path, dest)
            if result == FAILED:
                del path[1:]
                result = self.detour(knowledge, path, dest)
        elif shape.cluster_id(source) != shape.cluster_id(dest):
            result = self.via(knowledge, path, dest)
        return self.inside(knowledge, path, shape.node_id(dest)) if result == FOUND else result

    def inside(self, knowledge: Knowledge, path: list[int], goal: int) -> int:
        """To a node id in the same cluster: up to m-k stages fix a bit each, and a last sweep the rest."""
        free, aim = self.every_bit, goal if self.adaptive else UNAIMED
        for _ in range(self.m - self.k):
            bit = int(self.shape.node_id(path[-1]) ^ goal).bit_length() - 1
            if bit < (0 if self.adaptive else self.k):
                break
            free ^= 1 << bit
            sweep, port = [(path[-1], -1)], self.shape.cluster_port(bit)
            result = self.leave(
                knowledge, path, sweep, self.next_exit(knowledge, sweep, 0, port, aim, free), port
            )
            if result != FOUND:
                return result
        sweep, i = [(path[-1], -1)], 0
        while i < len(sweep) and self.shape.node_id(sweep[i][0]) != goal:
            self.expand(knowledge, sweep, i, aim, free)
            i += 1
        return self.follow(knowledge, path, sweep, i) if i < len(sweep) else FAILED

    def direct(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        """From the other class into dest's cluster, over the one cross link that leads there."""
        result = self.inside(knowledge, path, self.shape.cluster_id(dest))
        return (
            self.step(knowledge, path, self.shape.neighbor(path[-1], self.m)) if result == FOUND else result
        )

    def via(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        """From dest's class: try the cross links of a subcube in turn, and go on directly."""
        sweep, length, i = [(path[-1], -1)], len(path), -1
        while True:
            i, result = self.cross(knowledge, path, length, sweep, i, self.shape.node_id(dest))
            if result != FOUND:
                return result
            result = self.direct(knowledge, path, dest)
            if result != FAILED:
                return result

    def detour(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        """From the other class, when the direct way has failed: cross anywhere, and go on by `via`."""
        sweep, length, i = [(path[-1], -1)], len(path), -1
        while True:
            i, result = self.cross(knowledge, path, length, sweep, i, self.shape.cluster_id(dest))
            if result != FOUND:
                return result
            result = self.via(knowledge, path, dest)
            if result != FAILED:
                return result

    def cross(
        self,
        knowledge: Knowledge,
        path: list[int],
        length: int,
        sweep: list[tuple[int, int]],
        tried: int,
        goal: int,
    ) -> tuple[int, int]:
        """Cut the path back, and take the sweep's next cross link after the one that was tried."""
        del path[length:]
        aim = goal if self.aim else UNAIMED
        if tried >= 0:
            self.expand(knowledge, sweep, tried, aim, self.every_bit)
        i = self.next_exit(knowledge, sweep, tried + 1, self.m, aim, self.every_bit)
        return i, self.leave(knowledge, path, sweep, i, self.m)

    # A sweep is a breadth-first search inside a cluster: a list of nodes, each with its parent's place.

    def expand(self, knowledge: Knowledge, sweep: list[tuple[int, int]], i: int, aim: int, free: int) -> None:
        """Queue a node's neighbours over k free bits: the lowest, those that lead to the aim first."""
        here, links = sweep[i][0], 0
        towards = 0 if aim == UNAIMED else (self.shape.node_id(here) ^ aim) & free
        for bits in (towards, free & ~towards):
            for bit in range(self.m):
                if bits >> bit & 1 and links < self.k:
                    links += 1
                    there = self.shape.neighbor(here, self.shape.cluster_port(bit))
                    if there not in knowledge[1] and not _is_queued(sweep, there):
                        sweep.append((there, i))

    def next_exit(
        self, knowledge: Knowledge, sweep: list[tuple[int, int]], i: int, port: int, aim: int, free: int
    ) -> int:
        """Sweep on to a node whose neighbour on the port is not dead. Gives len(sweep) if there is none."""
        while i < len(sweep) and self.shape.neighbor(sweep[i][0], port) in knowledge[1]:
            self.expand(knowledge, sweep, i, aim, free)
            i += 1
        return i

    def leave(
        self, knowledge: Knowledge, path: list[int], sweep: list[tuple[int, int]], i: int, port: int
    ) -> int:
        result = self.follow(knowledge, path, sweep, i) if i < len(sweep) else FAILED
        return self.step(knowledge, path, self.shape.neighbor(path[-1], port)) if result == FOUND else result

    def follow(self, knowledge: Knowledge, path: list[int], sweep: list[tuple[int, int]], i: int) -> int:
        for node in tree_path(sweep, i):
            result = self.step(knowledge, path, node)
            if result != FOUND:
                return result
        return FOUND

    def step(self, knowledge: Knowledge, path: list[int], node: int) -> int:
        known, dead = knowledge
        if node not in known:
            return path[-1]
        path.append(node)
        return FAILED if node in dead else FOUND


def tree_path(tree: list[tuple[int, int]], i: int) -> list[int]:
    """From the root, which is left out, to place i."""
    backwards = []
    while i > 0:
        backwards.append(tree[i][0])
        i = tree[i][1]
    return backwards[::-1]


def _is_queued(sweep: list[tuple[int, int]], node: int) -> bool:
    for queued, _ in sweep:  # noqa: SIM110 (`any` over a generator does not compile)
        if queued == node:
            return True
    return False
