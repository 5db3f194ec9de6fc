"""Li, Peng and Chu's routing in its central form, which reads any node's status: the probe's reference."""

from collections import deque


class CentralRouter:
    def __init__(self, m, k, adaptive, is_healthy, aim=False):
        self.m, self.k, self.adaptive, self.is_healthy, self.aim = m, k, adaptive, is_healthy, aim

    def fields(self, x):
        """Class, cluster id and node id."""
        kind, high, low = x >> 2 * self.m, x >> self.m & (1 << self.m) - 1, x & (1 << self.m) - 1
        return (1, low, high) if kind else (0, high, low)

    def link(self, x, d):
        return x ^ 1 << (2 * self.m if d == self.m else d + self.m * self.fields(x)[0])

    def sweep(self, start, goal, free):
        """Tree paths in breadth-first order; over the lowest k links if there is no goal."""
        queue, marked = deque([[start]]), {start}
        while queue:
            yield (path := queue.popleft())
            differing = 0 if goal is None else self.fields(path[-1])[2] ^ goal
            links = range(self.k) if goal is None else sorted(free, key=lambda d: (not differing >> d & 1, d))
            for y in (self.link(path[-1], d) for d in links[: self.k]):
                if self.is_healthy(y) and y not in marked:
                    marked.add(y)
                    queue.append([*path, y])

    def inside(self, start, goal):
        path, free, aim = [start], set(range(self.m)), goal if self.adaptive else None
        for _ in range(self.m - self.k):
            wrong = [
                d
                for d in range(0 if self.adaptive else self.k, self.m)
                if (self.fields(path[-1])[2] ^ goal) >> d & 1
            ]
            if not wrong:
                break
            free.remove(j := max(wrong))
            found = next(
                (p for p in self.sweep(path[-1], aim, free) if self.is_healthy(self.link(p[-1], j))), None
            )
            if found is None:
                return None
            path += [*found[1:], self.link(found[-1], j)]
        found = next((p for p in self.sweep(path[-1], aim, free) if self.fields(p[-1])[2] == goal), None)
        return found and path + found[1:]

    def direct(self, start, dest):
        path = self.inside(start, self.fields(dest)[1])
        return (
            [*path, self.link(path[-1], self.m)]
            if path and self.is_healthy(self.link(path[-1], self.m))
            else None
        )

    def via(self, start, goal, onward):
        for path in self.sweep(start, goal if self.aim else None, range(self.m)):
            across = self.link(path[-1], self.m)
            if self.is_healthy(across) and (rest := onward(across)):
                return path + rest
        return None

    def route(self, source, dest):
        kind, cluster, node = self.fields(dest)

        def via_direct(start):
            return self.via(start, node, lambda y: self.direct(y, dest))

        if self.fields(source)[0] != kind:
            entry = self.direct(source, dest) or self.via(source, cluster, via_direct)
        else:
            entry = [source] if self.fields(source)[1] == cluster else via_direct(source)
        rest = entry and self.inside(entry[-1], node)
        return rest and entry + rest[1:]
