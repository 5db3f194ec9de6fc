"""ROUTE, the fault-free baseline in Wang and Kuo's paper."""

from mpiemu import Case, Message, Node, PacketOutcome, Routing


class Ecube(Routing):
    """Always cross the lowest dimension that still differs; any fault on the way is fatal."""

    topologies = ("hypercube",)

    def on_message(self, node: Node, message: Message) -> None:
        differing = node.address ^ message.dest
        if differing == 0:
            return node.deliver(message)
        port = node.shape.first_port(differing)
        if node.is_up(port):
            return node.send(port, message)
        node.drop(message, "stuck")

    def assumes(self, case: Case) -> bool:
        return case.without_delay.has_at_most(0)

    def check(self, outcome: PacketOutcome) -> bool:
        """Without faults, every packet arrives by a shortest path.

        It needs no loss, crash or restart. Messages may be late, and in any order.
        """
        return outcome.delivered and outcome.walk == outcome.distance
