"""Flooding: the costly baseline that no fault can fool."""

from typing import Any

from mpiemu import Broadcast, BroadcastOutcome, Case, Message, Node


class Flood(Broadcast):
    """Pass the first copy on to all other live neighbours, and ignore the rest."""

    effort = 10

    class State:
        has_copy: bool

    def prepare(self, shape: Any) -> None:
        self.hop_limit = shape.size

    def on_message(self, node: Node, message: Message) -> None:
        if node.state.has_copy:
            return
        node.state.has_copy = True
        node.deliver(message)
        if node.address != message.source and node.shape.is_barrier(node.address):
            return
        for port in node.ports:
            if port != message.port and node.is_up(port):
                node.send(port, message)

    def assumes(self, case: Case) -> bool:
        return not (case.loss or case.has_restarts or case.has_one_way_faults)

    def check(self, outcome: BroadcastOutcome) -> bool:
        """Every processor that is connected to the source gets one copy.

        It needs no loss and no restart. Messages may be late, and in any order. Under crashes, connected
        means by processors and links that never die.
        """
        if outcome.duplicates:
            return False
        # More may be reached, before they die or through others that do.
        return not outcome.missed or outcome.reached >= outcome.case.ever_dead.count_reachable(outcome.source)
