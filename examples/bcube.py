"""BCube, the data centre network of Guo and others (2009), in which servers relay packets between switches.

mpiemu run dfs examples/bcube.py:BCube:4,1 --node-faults 2 --traffic all-pairs
"""

from mpiemu import Topology


class BCube(Topology):
    """A server's number has k + 1 digits in base n. A switch of level l joins those that differ in digit l.

    A server's port l leads to its switch of level l, and a switch's port d to the server with digit d.
    """

    def __init__(self, n: int, k: int) -> None:
        self.n, self.levels, self.per_level = n, k + 1, n**k
        self.servers, self.switches = n * self.per_level, self.levels * self.per_level
        self.size, self.degree = self.servers + self.switches, max(n, self.levels)

    def neighbor(self, address: int, port: int) -> int:
        if address < self.servers:
            if port >= self.levels:
                return -1
            higher, lower = address // self.n ** (port + 1), address % self.n**port
            return self.servers + port * self.per_level + higher * self.n**port + lower
        if port >= self.n:
            return -1
        level, index = divmod(address - self.servers, self.per_level)
        higher, lower = divmod(index, self.n**level)
        return (higher * self.n + port) * self.n**level + lower

    def format_address(self, address: int) -> str:
        if address < self.servers:
            return f"n{address}"
        level, index = divmod(address - self.servers, self.per_level)
        return f"s{level}.{index}"

    def draw_at(self, address: int) -> tuple[float, float]:
        """The servers in a row, under a row of switches for each level."""
        if address < self.servers:
            return address, 0
        level, index = divmod(address - self.servers, self.per_level)
        return (index + 0.5) * self.n - 0.5, -(level + 1) * self.servers / 6
