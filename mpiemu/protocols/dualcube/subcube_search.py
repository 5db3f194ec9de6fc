"""Li, Peng and Chu's route through a faulty dual-cube, worked out from partial knowledge.

The search takes every node that it has not heard of for healthy, and stops as soon as its path
relies on one. A plain hypercube is a single cluster.
"""

from collections.abc import Container
from typing import Any

# A search gives one of these, or else the waypoint: the last node before the first unknown one.
FOUND, FAILED = -1, -2
UNAIMED = -1

# The nodes that have been visited, so that the status of all their neighbours is known, and the dead ones.
Knowledge = tuple[Container[int], Container[int]]
Tree = list[tuple[int, int]]  # nodes in breadth-first order, each with its parent's place in the list


class SubcubeSearch:
    """Each step extends `path` from its last node. After FAILED, the caller cuts it back."""

    def __init__(self, shape: Any, k: int, adaptive: bool, aim: bool) -> None:
        self.shape = shape
        self.m: int = shape.cluster_dimensions
        self.k = k
        self.adaptive = adaptive
        self.aim = aim
        self.every_bit = (1 << self.m) - 1

    def route(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        """Enter dest's cluster, and go on inside it."""
        shape, source = self.shape, path[0]
        result = FOUND
        if shape.class_of(source) != shape.class_of(dest):
            result = self.direct(knowledge, path, dest)
            if result == FAILED:
                del path[1:]
                result = self.detour(knowledge, path, dest)
        elif shape.cluster_id(source) != shape.cluster_id(dest):
            result = self.via(knowledge, path, dest)
        if result != FOUND:
            return result
        return self.inside(knowledge, path, shape.node_id(dest))

    def inside(self, knowledge: Knowledge, path: list[int], goal: int) -> int:
        """To a node id in the same cluster: up to m-k stages fix a bit each, and a last sweep the rest."""
        free = self.every_bit
        aim = goal if self.adaptive else UNAIMED
        lowest_staged = 0 if self.adaptive else self.k
        for _ in range(self.m - self.k):
            differing = int(self.shape.node_id(path[-1]) ^ goal)
            bit = differing.bit_length() - 1
            if bit < lowest_staged:
                break
            free ^= 1 << bit
            result = self.stage(knowledge, path, bit, aim, free)
            if result != FOUND:
                return result
        return self.finish(knowledge, path, goal, aim, free)

    def stage(self, knowledge: Knowledge, path: list[int], bit: int, aim: int, free: int) -> int:
        """Flip a bit, at the nearest node of the subcube where that does not lead to a dead one."""
        there = self.across(path[-1], 1 << bit)
        if there not in knowledge[1]:
            return self.advance(knowledge, path, there)
        sweep, port = new_tree(path[-1]), self.shape.cluster_port(bit)
        return self.leave(knowledge, path, sweep, self.next_exit(knowledge, sweep, 0, port, aim, free), port)

    def finish(self, knowledge: Knowledge, path: list[int], goal: int, aim: int, free: int) -> int:
        """To a node id in the same subcube. Mostly it is plain what a sweep would find, and none is made."""
        here = there = path[-1]
        while there >= 0:
            here, there = there, self.nearer(knowledge, there, goal)
        hops_left = int(self.shape.node_id(here) ^ goal).bit_count()
        if hops_left == 1:  # so the goal is dead
            return FAILED
        if hops_left == 0:  # by the first of the shortest ways
            result = FOUND
            while result == FOUND and path[-1] != here:
                result = self.advance(knowledge, path, self.nearer(knowledge, path[-1], goal))
            return result
        sweep = new_tree(path[-1])
        i = 0
        while i < len(sweep) and self.shape.node_id(sweep[i][0]) != goal:
            self.expand(knowledge, sweep, i, aim, free)
            i += 1
        return self.follow(knowledge, path, sweep, i)

    def nearer(self, knowledge: Knowledge, here: int, goal: int) -> int:
        """The neighbour over the lowest bit that leads nearer to the goal and to no dead node; else -1."""
        towards = int(self.shape.node_id(here) ^ goal)
        while towards:
            there = self.across(here, towards)
            if there not in knowledge[1]:
                return there
            towards &= towards - 1
        return -1

    def across(self, here: int, bits: int) -> int:
        """The neighbour over the lowest of these bits of the node id, which in class 1 lies m bits higher."""
        return here ^ (bits & -bits) << self.m * int(self.shape.class_of(here))

    def direct(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        """From the other class into dest's cluster, over the one cross link that leads there."""
        result = self.inside(knowledge, path, self.shape.cluster_id(dest))
        if result != FOUND:
            return result
        return self.step(knowledge, path, self.shape.neighbor(path[-1], self.m))

    def via(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        """From dest's class: try the cross links of a subcube in turn, and go on directly."""
        sweep, length = new_tree(path[-1]), len(path)
        tried = -1
        while True:
            del path[length:]
            tried, result = self.cross(knowledge, path, sweep, tried, self.shape.node_id(dest))
            if result != FOUND:
                return result
            result = self.direct(knowledge, path, dest)
            if result != FAILED:
                return result

    def detour(self, knowledge: Knowledge, path: list[int], dest: int) -> int:
        """From the other class, when the direct way has failed: cross anywhere, and go on by `via`."""
        sweep, length = new_tree(path[-1]), len(path)
        tried = -1
        while True:
            del path[length:]
            tried, result = self.cross(knowledge, path, sweep, tried, self.shape.cluster_id(dest))
            if result != FOUND:
                return result
            result = self.via(knowledge, path, dest)
            if result != FAILED:
                return result

    def cross(
        self, knowledge: Knowledge, path: list[int], sweep: Tree, tried: int, goal: int
    ) -> tuple[int, int]:
        """Take the sweep's next cross link after the one that was tried. Gives its place, and the result."""
        aim = goal if self.aim else UNAIMED
        if tried >= 0:
            self.expand(knowledge, sweep, tried, aim, self.every_bit)
        i = self.next_exit(knowledge, sweep, tried + 1, self.m, aim, self.every_bit)
        return i, self.leave(knowledge, path, sweep, i, self.m)

    # A sweep is a breadth-first search inside a cluster. A place past its end means that it has run dry.

    def expand(self, knowledge: Knowledge, sweep: Tree, i: int, aim: int, free: int) -> None:
        """Queue a node's neighbours over k free bits: the lowest, those that lead to the aim first."""
        _, dead = knowledge
        here, _ = sweep[i]
        towards = 0 if aim == UNAIMED else int(self.shape.node_id(here) ^ aim) & free
        for _ in range(self.k):
            bits = towards or free
            there = self.across(here, bits)
            if there not in dead and not is_queued(sweep, there):
                sweep.append((there, i))
            free ^= bits & -bits
            towards &= free

    def next_exit(self, knowledge: Knowledge, sweep: Tree, i: int, port: int, aim: int, free: int) -> int:
        """Sweep on to a node whose neighbour on the port is not dead, and give its place."""
        _, dead = knowledge
        while i < len(sweep) and self.shape.neighbor(sweep[i][0], port) in dead:
            self.expand(knowledge, sweep, i, aim, free)
            i += 1
        return i

    def leave(self, knowledge: Knowledge, path: list[int], sweep: Tree, i: int, port: int) -> int:
        """Go to place i of the sweep, and out by the port."""
        result = self.follow(knowledge, path, sweep, i)
        if result != FOUND:
            return result
        return self.advance(knowledge, path, self.shape.neighbor(path[-1], port))

    def follow(self, knowledge: Knowledge, path: list[int], sweep: Tree, i: int) -> int:
        """Go to place i of the sweep."""
        if i >= len(sweep):
            return FAILED
        for hops_left in range(_depth(sweep, i) - 1, -1, -1):
            result = self.advance(knowledge, path, _ancestor(sweep, i, hops_left))
            if result != FOUND:
                return result
        return FOUND

    def step(self, knowledge: Knowledge, path: list[int], node: int) -> int:
        """To a neighbour that may be dead."""
        result = self.advance(knowledge, path, node)
        return FAILED if result == FOUND and node in knowledge[1] else result

    def advance(self, knowledge: Knowledge, path: list[int], node: int) -> int:
        """To a neighbour, if its status is known."""
        if path[-1] not in knowledge[0] and not self.has_been_seen(knowledge[0], node):
            return path[-1]
        path.append(node)
        return FOUND

    def has_been_seen(self, visited: Container[int], node: int) -> bool:
        for port in range(self.shape.degree):
            if self.shape.neighbor(node, port) in visited:
                return True
        return node in visited


def new_tree(root: int) -> Tree:
    return [(root, -1)]


def first_hop(tree: Tree, i: int) -> int:
    """From the root towards place i."""
    return _ancestor(tree, i, _depth(tree, i) - 1)


def _depth(tree: Tree, i: int) -> int:
    depth = 0
    while i > 0:
        i = tree[i][1]
        depth += 1
    return depth


def _ancestor(tree: Tree, i: int, generations: int) -> int:
    for _ in range(generations):
        i = tree[i][1]
    return tree[i][0]


def is_queued(tree: Tree, node: int) -> bool:
    for queued, _ in tree:  # noqa: SIM110 (`any` over a generator does not compile)
        if queued == node:
            return True
    return False
