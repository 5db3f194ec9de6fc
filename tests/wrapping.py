"""Protocols whose integers outgrow 64 bits, for the tests of the fall-back to Python."""

from mpiemu import Protocol, Routing

LINE = "mixed = (mixed ^ word) * 16777619"


class Hashed(Routing):
    """Picks a port by a hash. The settings say where the hash grows long, and what a wrapped one leads to."""

    first = 0  # the lowest address at which it does
    after = 0  # hops
    trouble = 0  # 1 for a port that does not exist, 2 for an endless loop

    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        mixed = 2166136261
        if node.address >= self.first and message.hops >= self.after:
            for word in (message.source, message.dest, node.address):
                mixed = (mixed ^ word) * 16777619
            has_wrapped = mixed >> 60 < 8  # never in Python
            if has_wrapped and self.trouble == 1:
                node.send(99, message)
            while has_wrapped and self.trouble == 2:
                node.count("spins")
        here = node.distance(node.address, message.dest)
        skip = mixed % here
        for port in node.ports:
            if node.distance(node.neighbor(port), message.dest) < here:
                if skip == 0:
                    return node.send(port, message)
                skip -= 1


class Relay(Protocol):
    """A job that passes a number round. A processor whose turn does not come gives up with an error."""

    class Header:
        number: int

    class State:
        number: int

    def on_start(self, node):
        node.set_timer(node.address + 1)

    def on_message(self, node, message):
        node.state.number = message.number

    def on_timer(self, node, message):
        if node.address and not node.state.number:
            node.send(99, message)
        message.number = (node.state.number + 5) ** 4 % (2**61 - 1)
        node.record("number", message.number)
        node.send(node.ports[0] if node.neighbor(node.ports[0]) > node.address else node.ports[-1], message)
