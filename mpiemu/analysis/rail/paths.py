"""Shortest healthy paths in a faulty array."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import numpy as np

from mpiemu.model import Case
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.faults import PortStatus


class Paths:
    """Over the links that are up both ways. Of equally short paths, that with the lowest ports is taken."""

    def __init__(self, case: Case) -> None:
        self.shape = shape = case.shape
        everyone, ports = np.arange(shape.size), np.arange(shape.degree)
        there = shape.neighbor(everyone[:, None], ports) % shape.size
        is_up = FaultTable([case.faults]).port_status(0, everyone) == PortStatus.UP
        is_up &= is_up[there, ports ^ 1]
        self.links = [
            [(port, b) for port, b in enumerate(row) if b >= 0] for row in np.where(is_up, there, -1).tolist()
        ]
        self.coordinates = everyone[:, None] // shape.strides % shape.sides
        self._points, self._known = self.coordinates.tolist(), dict[tuple[int, int], list[int]]()

    def nearest_first(self, start: int) -> Iterator[int]:
        queue, seen = deque([start]), {start}
        while queue:
            yield (here := queue.popleft())
            for _, there in self.links[here]:
                if there not in seen:
                    seen.add(there)
                    queue.append(there)

    def ports(self, start: int, goal: int) -> list[int]:
        """Searches deepen from the fault-free distance, so a path costs about its length."""
        if (start, goal) not in self._known:
            self._known[start, goal] = self._search(start, goal) if start != goal else []
        return self._known[start, goal]

    def _search(self, start: int, goal: int) -> list[int]:
        sides = self.shape.sides * (1 if self.shape.wraps else 2)
        gaps = [
            np.minimum(gap := abs(np.arange(side) - to), side - gap).tolist()
            for side, to in zip(sides, self._points[goal], strict=True)
        ]
        hopeless: dict[int, int] = {}  # the most hops with which a search from here has failed
        for length in count(sum(map(list.__getitem__, gaps, self._points[start]))):
            ports, stack = [], [(start, iter(self.links[start]))]
            while stack:
                left = length - len(stack)
                for port, there in stack[-1][1]:
                    if (
                        hopeless.get(there, -1) < left
                        and sum(map(list.__getitem__, gaps, self._points[there])) <= left
                    ):
                        ports.append(port)
                        if there == goal:
                            return ports
                        stack.append((there, iter(self.links[there])))
                        break
                else:
                    hopeless[stack.pop()[0]] = left + 1
                    del ports[-1:]
        raise AssertionError("count() does not end")
