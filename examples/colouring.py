"""A self-stabilising colouring: from any state, neighbours come to have different colours.

    mpiemu run examples/colouring.py torus:6x6 --node-faults 3 --color colour --draw colours.svg

Of two neighbours that clash, the lower address gives way. So they settle from the highest address down.
"""

from typing import Any

from mpiemu import Case, Message, Node, Protocol, RunOutcome, array


class Colouring(Protocol):
    """Keep telling the neighbours your colour. If it will not do, take the lowest that none of them has."""

    beats = 3  # A real machine would repeat its colour for ever. A run has to end.

    class Header:
        colour: int

    class State:
        colour: int
        heard = array(int, "degree")  # each neighbour's colour

    def on_start(self, node: Node) -> None:
        """This is no part of the algorithm: it fills the memory with rubbish, and starts the clock."""
        node.state.colour = node.random_below(2 * node.shape.degree + 2)
        for port in node.ports:
            node.state.heard[port] = node.random_below(2 * node.shape.degree + 2)
        node.set_timer(1)

    def on_timer(self, node: Node, message: Message) -> None:
        announce(node)
        if node.round < self.beats:
            node.set_timer(1)

    def on_message(self, node: Node, message: Message) -> None:
        node.state.heard[message.port] = message.colour

    def on_round_end(self, node: Node) -> None:
        state, live = node.state, [port for port in node.ports if node.is_up(port)]
        taken = [state.heard[port] for port in live]
        claimed = [state.heard[port] for port in live if node.neighbor(port) > node.address]
        if state.colour in claimed or not 0 <= state.colour <= len(live):
            state.colour = 0
            while state.colour in taken:
                state.colour += 1
            announce(node)

    def assumes(self, case: Case) -> bool:
        """Out of order, an old colour may arrive last. Loss is left in, so that --loss shows its harm."""
        return not (case.has_timed_faults or case.has_one_way_faults or case.delay or case.reorder)

    def check(self, outcome: RunOutcome) -> bool:
        """No two neighbours have one colour, and no colour is above the number of its owner's live links.

        It needs no loss, crash or restart, and each link's messages in the order in which they were sent.
        """
        case, name = outcome.case, outcome.case.shape.format_address
        for address, state in outcome.states.items():
            live = [port for port in case.shape.ports(address) if case.is_up(address, port)]
            assert 0 <= state.colour <= len(live), f"{name(address)} has colour {state.colour}"
            for port in live:
                other = case.shape.neighbor(address, port)
                assert outcome.states[other].colour != state.colour, (
                    f"{name(address)} and {name(other)} clash"
                )
        return True

    def report(self, outcome: RunOutcome) -> dict[str, Any]:
        return {"colours": len({state.colour for state in outcome.states.values()})}


def announce(node: Node) -> None:
    message = node.new_message()
    message.colour = node.state.colour
    for port in node.ports:
        if node.is_up(port):
            node.send(port, message)
