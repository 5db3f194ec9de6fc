"""Protocols as users write them, which between them use the whole API."""

from dataclasses import astuple

import numpy as np

from mpiemu import Protocol, Routing, Setup, array, each

WEIGHTS = [3, 1, 4, 1, 5, 9, 2, 6]


def weigh(port, scale=2):
    return WEIGHTS[port] * scale


class Greedy(Routing):
    """Step to any live neighbour that is nearer to the destination."""

    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        here = node.distance(node.address, message.dest)
        for port in node.ports:
            if node.is_up(port) and node.distance(node.neighbor(port), message.dest) < here:
                return node.send(port, message)
        node.drop(message, "stuck")


class CountingGreedy(Greedy):
    def on_message(self, node, message):
        node.count("calls")
        super().on_message(node, message)


class Wanderer(Routing):
    """A random walk that carries its trail, and reports it with the loops cut out."""

    patience: int | None = None
    mood: str = "calm"

    class Header:
        trail: list[int]
        rested: bool

    def on_message(self, node, message):
        while node.address in message.trail:
            message.trail.pop()
        message.trail.append(node.address)
        if node.address == message.dest:
            node.record("trail", len(message.trail))
            return node.deliver(message, path=message.trail)
        if self.patience is not None and message.hops >= self.patience:
            return node.drop(message, "tired" if self.mood == "calm" else "wütend ☹")
        if not message.rested and node.random() < 0.3:
            message.rested = True
            return node.set_timer(1 + node.random_below(3), message)
        self.on_timer(node, message)

    def on_timer(self, node, message):
        port = node.ports[node.random_below(len(node.ports))]
        node.send(port, message, priority=node.queue_length(port) - message.hops)


class Census(Setup):
    rounds = 1

    class State:
        live_neighbors: int

    def on_start(self, node):
        for port in node.ports:
            node.send(port, node.new_message())

    def on_message(self, node, message):
        node.state.live_neighbors += 1


class Everything(Protocol):
    """Sends every kind of field to every neighbour, and keeps what arrives."""

    class Header:
        flag: bool = True
        number: int = -7
        real: float = 0.5
        phase: complex = 1j
        grid = array(int, 2, "width", fill=1)
        bits = array(bool, 3)
        reals: list[float]
        phases: list[complex]
        numbers: list[int]

    class State:
        total: int = 100
        real: float
        phase: complex
        by_port = array(int, "degree")
        seen: list[int]
        round_ends: int

    class Advice:
        common: int
        own: int = 9
        route: list[int]

    def prepare(self, shape):
        self.width, self.table, self.setup = 3, np.arange(shape.size) ** 2, Census()

    def advise(self, network):
        routes = each([[*range(address % 3)] for address in range(network.shape.size)])
        return {"common": len([*network.dead_nodes()]), "own": each({0: 5}), "route": routes}

    def on_start(self, node):
        message = node.new_message()
        message.reals.append(0.25)
        message.phases.extend(np.array([1 + 2j, 3j]))
        message.numbers.extend(node.advice.route)
        message.bits[1] = True
        for port in node.ports:
            message.number += 1  # each send has taken its own copy
            message.grid[1, 2] = self.table[node.address] + weigh(port)
            message.numbers.append(port)
            if node.is_up(port):
                node.send(port, message)

    def on_message(self, node, message):
        state = node.state
        state.total += message.number + message.grid.sum() + message.bits.sum() + message.flag
        state.real += message.real + message.reals[0]
        state.phase += message.phase * message.phases[-1]
        state.by_port[message.port] = message.source + node.advice.common + node.advice.own
        state.seen.extend(message.numbers[-2:])

    def on_round_end(self, node):
        node.state.round_ends += 1
        node.count("total", node.state.total + len(node.state.seen))


class Watcher(Protocol):
    """Notes every port change, and pings its neighbours for ten rounds."""

    class State:
        log: list[int]
        pings: int

    def on_start(self, node):
        node.set_timer(1)

    def on_timer(self, node, message):
        for port in node.ports:
            node.send(port, node.new_message())
        if node.round < 10:
            node.set_timer(1)

    def on_message(self, node, message):
        node.state.pings += 1

    def on_port_change(self, node, port):
        node.state.log.extend((node.round, port, int(node.is_up(port))))


class Lookout(Protocol):
    """Counts the dead within two hops, in rounds 0 and 3."""

    def on_start(self, node):
        self.on_timer(node, node.new_message())
        node.set_timer(3)

    def on_timer(self, node, message):
        for address in range(node.shape.size):
            if node.distance(node.address, address) <= 2:
                node.count("early" if node.round == 0 else "late", not node.status(address))


class Dawdler(Protocol):
    """Processor 0 waits three rounds, and sends a message two hops on. The last processor sends at once."""

    logs_arrivals = True

    def on_start(self, node):
        if node.address == 0:
            node.set_timer(3, node.new_message(2))
        if node.address == node.shape.size - 1:
            node.send(1, node.new_message(node.address - 1))

    def on_timer(self, node, message):
        node.send(0, message)

    def on_message(self, node, message):
        if message.dest != node.address:
            node.send(0, message)

    def report(self, outcome):
        return {"idle": outcome.idle_rounds, "log": np.transpose(astuple(outcome.arrivals)).tolist()}


class Careless(Routing):
    """It loses packets, delivers them twice and astray, and lets copies turn up long after a loss."""

    def on_message(self, node, message):
        if message.dest == node.address or node.random_below(40) == 0:
            node.deliver(message)
            if node.random_below(6):
                return
        if node.random_below(12) == 0:
            return
        if node.random_below(8) == 0:
            node.drop(message, "bored")
        if node.random_below(10) == 0:
            return node.set_timer(1 + node.random_below(90), message)
        node.send(node.ports[node.random_below(len(node.ports))], message, node.random_below(3))

    def on_timer(self, node, message):
        self.on_message(node, message)
