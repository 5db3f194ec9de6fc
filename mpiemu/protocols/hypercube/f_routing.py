"""F_ROUTING, from Wang and Kuo's partitioning scheme, with a repair for dead links."""

from typing import Any

from mpiemu import Message, Node, PacketOutcome, Routing
from mpiemu.protocols.hypercube.partitioned import Partitioned
from mpiemu.protocols.hypercube.squares import NO_PAIR


class FRouting(Partitioned, Routing):
    """Cross external dimensions first; when they are blocked, step aside to a buddy in the square."""

    def prepare(self, shape: Any) -> None:
        super().prepare(shape)
        self.hop_limit = 2 * shape.dimensions  # no legal route is longer

    def on_message(self, node: Node, message: Message) -> None:
        if message.detour:
            return self.relay(node, message)
        differing = node.address ^ message.dest
        if differing == 0:
            return node.deliver(message)
        internal = self.internal(node)
        if internal == NO_PAIR:
            return node.drop(message, "no-partition")

        dest_is_buddy = (differing & ~internal) == 0 and differing != internal
        if self.repair and dest_is_buddy:
            port = node.shape.first_port(differing)
            if node.link_is_dead(port):
                return self.start_detour(node, message, port, internal)
        # The three rules. Once the second has failed, all usable buddies are equally far from dest.
        for choices in (differing & ~internal, differing & internal, internal):
            while choices:
                port = node.shape.first_port(choices)
                if node.is_up(port):
                    return node.send(port, message)
                choices ^= node.shape.bit(port)
        node.drop(message, "stuck")

    def check(self, outcome: PacketOutcome) -> bool:
        """With up to n-1 faults, every packet arrives within 2H+2 hops (2H+4 if links are dead).

        It needs no loss, crash or restart. After the set-up, messages may be late, and in any order.
        """
        slack = outcome.walk - 2 * outcome.distance
        return outcome.delivered and (slack <= 2 or (slack <= 4 and outcome.case.has_dead_links))
