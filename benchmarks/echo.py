"""A protocol that keeps one message going each way on every link, as the bare exchange does."""

from mpiemu import Protocol

ROUNDS = 200


class Echo(Protocol):
    def on_start(self, node):
        for port in node.ports:
            node.send(port, node.new_message())

    def on_message(self, node, message):
        if node.round < ROUNDS:
            node.send(message.port, message)
