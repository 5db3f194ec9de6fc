"""Protocols that keep messages going for as many rounds as the bare exchange does."""

from mpiemu import Protocol

ECHO_ROUNDS, TOKEN_ROUNDS = 200, 4000


class Echo(Protocol):
    """One each way on every link."""

    def on_start(self, node):
        for port in node.ports:
            node.send(port, node.new_message())

    def on_message(self, node, message):
        if node.round < ECHO_ROUNDS:
            node.send(message.port, message)


class Token(Protocol):
    """A single one, which tours the network."""

    hop_limit = TOKEN_ROUNDS

    def on_start(self, node):
        if node.address == 0:
            node.send(0, node.new_message())

    def on_message(self, node, message):
        if node.round < TOKEN_ROUNDS:
            node.send((message.port + 1) % len(node.ports), message)
