"""Shortest healthy paths in a faulty array."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count

import numpy as np

from mpiemu import Case
from mpiemu.protocols.mesh.subarray.embedding import Health


class Paths:
    """Over the links that are up both ways. Of equally short paths, that with the lowest ports is taken."""

    def __init__(self, case: Case) -> None:
        self.shape = shape = case.shape
        everyone = np.arange(shape.size)[:, None]
        neighbors = shape.neighbor(everyone, np.arange(shape.degree))
        self.neighbors = rows = np.where(Health.of(case).ports, neighbors, -1).tolist()
        self.links = [[(port, there) for port, there in enumerate(row) if there >= 0] for row in rows]
        self.coordinates = everyone // shape.strides % shape.sides
        self._points = self.coordinates.tolist()
        self._gaps = [_gaps_along(side, shape.wraps) for side in shape.sides.tolist()]
        self._known: dict[tuple[int, int], list[int]] = {}

    def nearest_first(self, start: int) -> Iterator[int]:
        queue, seen = deque([start]), {start}
        while queue:
            here = queue.popleft()
            yield here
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
        points, links = self._points, self.links
        gaps = [gaps_to(to) for gaps_to, to in zip(self._gaps, points[goal], strict=True)]
        least = sum(map(list.__getitem__, gaps, points[start]))
        hopeless: dict[int, int] = {}  # the most hops with which a search from here has failed
        for length in count(least):
            ports, stack = [], [(start, least, iter(links[start]))]
            while stack:
                (here, distance, onward), left = stack[-1], length - len(stack)
                for port, there in onward:
                    axis = port >> 1
                    to_go = distance - gaps[axis][points[here][axis]] + gaps[axis][points[there][axis]]
                    if to_go <= left and hopeless.get(there, -1) < left:
                        ports.append(port)
                        if there == goal:
                            return ports
                        stack.append((there, to_go, iter(links[there])))
                        break
                else:
                    hopeless[stack.pop()[0]] = left + 1
                    del ports[-1:]
        raise AssertionError("count() does not end")


def _gaps_along(side: int, wraps: bool) -> Callable[[int], list[int]]:
    """For a coordinate, the hops to it from each of that dimension."""

    @cache
    def gaps(to: int) -> list[int]:
        return [min(abs(at - to), side - abs(at - to)) if wraps else abs(at - to) for at in range(side)]

    return gaps
