"""Fully adaptive minimal routing, the baseline for any network."""

from typing import Any

from mpiemu import Case, InputError, Message, Node, PacketOutcome, Routing

_MOST_CLASSES = 256  # a link has no more channels


class Minimal(Routing):
    """Of the live ports that lead nearer, take the one with the shortest queue."""

    effort = 4

    hop_classes: bool = False  # a buffer class for each hop, which rules out deadlock

    class Header:
        channel: int

    def prepare(self, shape: Any) -> None:
        self.channel_classes = max(1, shape.diameter) if self.hop_classes else 1
        if self.channel_classes > _MOST_CLASSES:
            raise InputError(
                f"hop-classes would take {shape.diameter:,} buffer classes on {shape}, and a link has at most"
                f" {_MOST_CLASSES}. Use a network of smaller diameter."
            )

    def on_message(self, node: Node, message: Message) -> None:
        if node.address == message.dest:
            return node.deliver(message)
        to_go = node.distance(node.address, message.dest)
        best, shortest, ties, is_blocked = -1, 0, 0, False
        for port in node.ports:
            if not self.leads_nearer(node, node.neighbor(port), message.dest, to_go):
                continue
            if not node.is_up(port):
                is_blocked = True
                continue
            queued = node.queue_length(port)
            if ties == 0 or queued < shortest:
                best, shortest, ties = port, queued, 1
            elif queued == shortest:
                ties += 1
                best = best if node.random_below(ties) else port  # leaves all tied ports equally likely
        if best < 0:
            return node.drop(message, "stuck" if is_blocked else "unreachable")
        if self.hop_classes:
            message.channel = message.hops
        node.send(best, message)

    def leads_nearer(self, node: Node, there: int, dest: int, to_go: int) -> bool:
        """An endpoint that does not forward may be nearer, but would keep the packet."""
        return there == dest or (node.distance(there, dest) < to_go and not node.shape.is_barrier(there))

    def assumes(self, case: Case) -> bool:
        """No fault lengthens a path: all processors are healthy, and each dead link has a live twin."""
        shape = case.shape

        def has_twin(address: int, port: int) -> bool:
            twins = shape.ports_between(address, shape.neighbor(address, port))
            return any(case.is_up(address, twin) for twin in twins)

        return (
            case.without_delay.has_plain_faults
            and next(case.dead_nodes(), None) is None
            and all(has_twin(*link) for link in case.dead_links())
        )

    def check(self, outcome: PacketOutcome) -> bool:
        """If no fault parts two neighbours, every packet that has a path arrives by a shortest one.

        It needs no loss, crash or restart. Messages may be late, and in any order.
        """
        if outcome.delivered:
            return outcome.walk == outcome.distance
        return not outcome.case.is_connected(outcome.source, outcome.dest)
