"""Dimension-order routing, the fault-free baseline for meshes and tori."""

from typing import Any

from mpiemu import Case, Message, Node, PacketOutcome, Routing


class DimensionOrder(Routing):
    """Correct one coordinate after another, the last first; any fault on the way is fatal."""

    topologies = ("mesh", "torus")

    dateline: bool = True  # without it a torus has one buffer class, and can deadlock

    class Header:
        channel: int  # 1 from a ring's wrap link until the packet leaves that ring

    def prepare(self, shape: Any) -> None:
        self.channel_classes = 2 if shape.wraps and self.dateline else 1

    def on_message(self, node: Node, message: Message) -> None:
        if node.address == message.dest:
            return node.deliver(message)
        port = self.next_port(node, message.dest)
        if node.shape.has_parallel_links and node.shape.sides[port >> 1] == 2:
            port ^= node.distance(message.source, message.dest) & 1  # so that both links carry a share
        if not node.is_up(port):
            return node.drop(message, "stuck")
        if self.dateline and node.shape.faces_outwards(node.address, port):
            message.channel = 1
        elif message.port != port ^ 1:  # it turns into a new ring
            message.channel = 0
        node.send(port, message)

    def next_port(self, node: Node, dest: int) -> int:
        shape = node.shape
        dimension = shape.dimensions - 1
        while shape.coordinate(node.address, dimension) == shape.coordinate(dest, dimension):
            dimension -= 1
        here = shape.coordinate(node.address, dimension)
        goal = shape.coordinate(dest, dimension)
        goes_up = goal > here
        if shape.wraps:
            hops_up = (goal - here) % shape.sides[dimension]
            hops_down = (here - goal) % shape.sides[dimension]
            # A tie arises only at the source's coordinate, whose parity shares the load between both ways.
            goes_up = here % 2 == 0 if hops_up == hops_down else hops_up < hops_down
        return int(shape.port(dimension, 1 if goes_up else -1))

    def assumes(self, case: Case) -> bool:
        return case.without_delay.has_at_most(0)

    def check(self, outcome: PacketOutcome) -> bool:
        """Without faults, every packet arrives by a shortest path.

        It needs no loss, crash or restart. Messages may be late, and in any order.
        """
        return outcome.delivered and outcome.walk == outcome.distance
