"""The star graph of Akers, Harel and Krishnamurthy (1987), and a router that uses its coordinates.

mpiemu run examples/star.py:StarRouter examples/star.py:Star:5 --node-faults 3 --traffic all-pairs
"""

from itertools import permutations

import numpy as np

from mpiemu import Message, Node, PacketOutcome, Routing, Topology


class Star(Topology):
    """Each processor is an order of n symbols. Port p swaps the first symbol with the one in place p + 1."""

    def __init__(self, n: int) -> None:
        self.symbols = np.array(list(permutations(range(n))))
        self.numbers = {tuple(order): address for address, order in enumerate(self.symbols.tolist())}
        self.size, self.degree = len(self.symbols), n - 1

    def neighbor(self, address: int, port: int) -> int:
        order = self.symbols[address].tolist()
        order[0], order[port + 1] = order[port + 1], order[0]
        return self.numbers[tuple(order)]

    def format_address(self, address: int) -> str:
        return "".join(str(symbol + 1) for symbol in self.symbols[address])


class StarRouter(Routing):
    """Send the first symbol to its place. If it is there already, fetch one that is not."""

    topologies = ("star",)

    def on_message(self, node: Node, message: Message) -> None:
        if message.dest == node.address:
            return node.deliver(message)
        here, goal = node.shape.symbols[node.address], node.shape.symbols[message.dest]
        for port in node.ports:
            is_nearer = here[port + 1] != goal[port + 1] if here[0] == goal[0] else here[0] == goal[port + 1]
            if is_nearer and node.is_up(port):
                return node.send(port, message)
        node.drop(message, "blocked")

    def check(self, outcome: PacketOutcome) -> bool:
        """A packet that arrives took a shortest path, and without faults all arrive.

        It needs no loss, crash or restart. Messages may be late, and in any order.
        """
        if outcome.delivered:
            return outcome.hops == outcome.distance
        return not outcome.case.without_delay.has_at_most(0)
