"""A small job, as a user would write it: a breadth-first tree from processor 0."""

from mpiemu import Protocol


class Bfs(Protocol):
    class Header:
        depth: int

    class State:
        depth: int = -1

    def on_start(self, node):
        if node.address == 0:
            self.join(node, 0)

    def on_message(self, node, message):
        if node.state.depth < 0:
            self.join(node, message.depth)

    def join(self, node, depth):
        node.state.depth, offer = depth, node.new_message()
        offer.depth = depth + 1
        for port in node.ports:
            node.send(port, offer)

    def check(self, outcome):
        """Each processor is as deep as it is far from the root."""
        shape = outcome.case.shape
        return all(state.depth == shape.distance(address, 0) for address, state in outcome.states.items())
