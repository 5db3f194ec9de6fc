"""Adaptive routing in the fat-tree, on the routes that Bermúdez Garzón, Gómez, López and Gómez analyse."""

from typing import Any

from mpiemu import Case, Message, Node, PacketOutcome, Routing


class UpDown(Routing):
    """Climb by the live port with the shortest queue, and then take the only way down."""

    topologies = ("fattree",)
    effort = 2

    def prepare(self, shape: Any) -> None:
        self.k = shape.k  # a switch has k ports down, and then k up
        self.first_switch = shape.endpoint_count

    def on_message(self, node: Node, message: Message) -> None:
        if node.address == message.dest:
            return node.deliver(message)
        if message.dest >= self.first_switch:
            return node.drop(message, "not-a-node")
        if node.address < self.first_switch:
            port = 0  # a node has no other
        elif self.is_above(node, message.dest):
            port = message.dest // self.leaves_below(node) % self.k
            if not node.is_up(port):
                return node.drop(message, "no-way-down")
        else:
            port = self.way_up(node)
        if port < 0 or not node.is_up(port):
            return node.drop(message, "no-way-up")
        node.send(port, message)

    def leaves_below(self, node: Node) -> int:
        return int(self.k ** node.shape.stage(node.address))

    def is_above(self, node: Node, dest: int) -> bool:
        """Whether dest's leaf is one of those below this switch."""
        leaves = self.leaves_below(node)
        return bool(node.shape.index(node.address) // leaves == dest // self.k // leaves)

    def way_up(self, node: Node) -> int:
        """The live upward port with the shortest queue; or -1."""
        best = -1
        shortest = ties = 0
        for port in range(self.k, 2 * self.k):
            if node.is_up(port):
                length = node.queue_length(port)
                if best < 0 or length < shortest:
                    best, shortest = port, length
                    ties = 1
                elif length == shortest:
                    ties += 1
                    if node.random_below(ties) == 0:  # leaves each of the tied ports equally likely
                        best = port
        return best

    def assumes(self, case: Case) -> bool:
        """Only upward links and top switches are dead, and every other switch keeps a way up."""
        if case.has_timed_faults or case.loss:
            return False
        shape = case.shape
        weakened: set[int] = set()
        k = shape.k
        first_top = shape.size - shape.per_stage
        for address in case.dead_nodes():
            if address < first_top:
                return False
            weakened.update(int(shape.neighbor(address, port)) for port in range(k))
        for address, port in case.dead_links():
            if port < k or not case.is_up(shape.neighbor(address, port), shape.arrival_port(address, port)):
                return False
            weakened.add(address)
        return all(any(case.is_up(switch, port) for port in range(k, 2 * k)) for switch in weakened)

    def check(self, outcome: PacketOutcome) -> bool:
        """Faults that a packet sees while it still has a choice cost it nothing.

        It needs no loss, crash or restart. Messages may be late, and in any order.
        """
        return outcome.delivered and outcome.walk == outcome.distance
