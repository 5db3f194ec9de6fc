"""A job whose result changes with any message that is lost or late, and any port that changes."""

from mpiemu import Protocol


class Gossip(Protocol):
    """In every round, each processor tells its neighbours a hash of all that it has met, and when."""

    rounds = 60

    class Header:
        word: int

    class State:
        word: int
        changes: int

    def on_start(self, node):
        node.state.word = node.address
        node.set_timer(1)

    def on_message(self, node, message):
        self.absorb(node, message.word + message.port)

    def on_port_change(self, node, port):
        node.state.changes += 1
        self.absorb(node, port)

    def on_timer(self, node, message):
        message.word = node.state.word
        for port in node.ports:
            node.send(port, message)
        if node.round < self.rounds:
            node.set_timer(1)

    def absorb(self, node, word):
        node.state.word = (node.state.word * 31 + word + node.round) % 1_000_003
