"""Routers with choices, for `verify --deadlock`. In a quiet mesh, the unsafe ones close no cycle."""

import random

import numpy as np

from mpiemu import Routing, Setup, array

SOUTH, NORTH, EAST, WEST = range(4)
SEEN = {}


class Minimal(Routing):
    """`choose` picks among the live ports that lead nearer."""

    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        ports = self.allowed(node, message.dest)
        if not ports:
            return node.drop(message, "stuck")
        node.send(self.choose(node, message, ports), message)

    def allowed(self, node, dest):
        here = node.distance(node.address, dest)
        return [p for p in node.ports if node.is_up(p) and node.distance(node.neighbor(p), dest) < here]

    def choose(self, node, message, ports):
        return ports[0]


class WestFirst(Minimal):
    """Glass and Ni's turn model: whatever is chosen among these ports, there is no cycle."""

    def allowed(self, node, dest):
        ports = super().allowed(node, dest)
        return [WEST] if WEST in ports else ports


class Shortest:
    def choose(self, node, message, ports):
        return min(ports, key=node.queue_length)


class Threshold:
    def choose(self, node, message, ports):
        return ports[-1] if node.queue_length(ports[0]) > 1000 else ports[0]


class Weighted:
    def choose(self, node, message, ports):
        is_better = 7 * node.queue_length(ports[-1]) + 50 < 2.5 * node.queue_length(ports[0])
        return ports[-1] if is_better else ports[0]


class Ties:
    def choose(self, node, message, ports):
        lengths = np.array([node.queue_length(port) for port in ports])
        tied = [port for port, length in zip(ports, lengths, strict=True) if length == lengths.min()]
        return tied[0]


class Rarely:
    def choose(self, node, message, ports):
        return ports[-1] if node.random() < 1e-12 else ports[0]


class Lottery:
    def choose(self, node, message, ports):
        return ports[-1] if node.random_below(10**6) == 777 else ports[0]


class Scaled:
    def choose(self, node, message, ports):
        return ports[int(node.random() * 1.0001) % len(ports)]


class Late:
    def choose(self, node, message, ports):
        return ports[node.round // 5000 % len(ports)]


class Toggle:
    class State:
        turn: int

    def choose(self, node, message, ports):
        node.state.turn = (node.state.turn + 1) % 12
        return ports[-1] if node.state.turn == 11 and message.hops == 0 else ports[0]


class ByIndex:
    def choose(self, node, message, ports):
        return ports[message.index % len(ports)]


class Wrapped:
    """Sends a message of its own ahead, by the other way."""

    def on_message(self, node, message):
        if message.port < 0:
            super().on_message(node, node.new_message(message.dest))
        if message.index >= 0 or message.dest != node.address:
            super().on_message(node, message)

    def choose(self, node, message, ports):
        return ports[-1 if message.index < 0 else 0]


class Named:
    policy = "queue"

    def choose(self, node, message, ports):
        return getattr(self, f"by_{self.policy}")(node, ports)

    def by_queue(self, node, ports):
        return min(ports, key=node.queue_length)


class Level:
    class Header:
        level: int

    def choose(self, node, message, ports):
        port = ports[-1] if message.level == 7 else ports[0]
        message.level = min(node.queue_length(port), 7)
        return port


class Piped(Shortest):
    """Holds each packet for a round."""

    def on_message(self, node, message):
        node.set_timer(1, message)

    def on_timer(self, node, message):
        super().on_message(node, message)


CHOOSERS = (
    Named,
    Piped,
    Shortest,
    Threshold,
    Weighted,
    Ties,
    Rarely,
    Lottery,
    Scaled,
    Late,
    Toggle,
    ByIndex,
    Wrapped,
)


class Tiring:
    """Changes its way only after more packets than can be tried."""

    class State:
        sent = array(int, "degree")

    def choose(self, node, message, ports):
        node.state.sent[ports[0]] += 1
        return ports[-1] if node.state.sent[ports[0]] > 10_000 else ports[0]


class Bits:
    def choose(self, node, message, ports):
        return ports[-1] if node.queue_length(ports[0]) >> 10 else ports[0]


class Unseeded:
    def choose(self, node, message, ports):
        return ports[-1] if random.random() < 1e-12 else ports[0]


class OwnGenerator:
    def prepare(self, shape):
        self.dice = np.random.default_rng(0)

    def choose(self, node, message, ports):
        return ports[0] if self.dice.integers(1 << 40) else ports[-1]


class FreshGenerator:
    def choose(self, node, message, ports):
        return ports[0] if np.random.default_rng().integers(1 << 40) else ports[-1]


class Coin(Setup):
    class State:
        turns: bool

    def on_start(self, node):
        node.state.turns = node.random() < 1e-6


class Tossed:
    setup = Coin()

    def choose(self, node, message, ports):
        return ports[-1] if node.state.turns else ports[0]


class Redrawing:
    def choose(self, node, message, ports):
        while node.random_below(2) == 0:
            pass
        return ports[0]


class Remembering:
    def choose(self, node, message, ports):
        SEEN[node.address] = SEEN.get(node.address, 0) + 1
        return ports[-1] if SEEN[node.address] > 10**9 else ports[0]


class Crashing:
    def choose(self, node, message, ports):
        return ports[2 if node.queue_length(ports[0]) > 9 else 0]


class Contradictory:
    """Turns only if its queues are as no queues can be."""

    def choose(self, node, message, ports):
        a, b = node.queue_length(ports[0]), node.queue_length(ports[-1])
        return ports[-1] if (a < b and b < a + 1) or (a + b < 3 and a > 2) or a < 0 else ports[0]


def router(chooser, base=Minimal):
    return type(chooser.__name__, (chooser, base), {})
