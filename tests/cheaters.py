"""Protocols that cheat, each on the line that names it and the kind of its leak, and one that does not."""

import functools
import itertools
import os
import random
import time
from typing import ClassVar

import numpy as np

from mpiemu import Broadcast, Protocol, Routing

LOAD, DEAD, BLANK, TICKETS, CALLS = {}, set(), [], itertools.count(), 0
SQUARES = [number * number for number in range(16)]


class Plain(Routing):
    """Steps nearer by the port that `pick` prefers."""

    def pick(self, node, message):
        return 0

    def on_message(self, node, message):
        choice = self.pick(node, message) or 0
        if message.dest == node.address:
            return node.deliver(message)
        here = node.distance(node.address, message.dest)
        nearer = [p for p in node.ports if node.distance(node.neighbor(p), message.dest) < here]
        node.send(nearer[int(choice) % len(nearer)], message)


@functools.cache
def bits_of(number):
    return [bit for bit in range(8) if number >> bit & 1]


class Honest(Plain):
    tables: ClassVar[dict] = {}
    notes: ClassVar[list] = []

    class State:
        seen: set

    def prepare(self, shape):
        self.tables[shape.size] = self.weights = np.arange(shape.size)

    def advise(self, network):
        self.notes.append("never read by a handler")

    def pick(self, node, message):
        node.state.seen.add(message.source)
        own = random.Random(node.address).randrange(4) + node.random_below(4)
        return SQUARES[node.address] + len(bits_of(message.dest)) + self.weights[node.address] + own


class GlobalDict(Plain):
    def pick(self, node, message):
        LOAD[message.dest] = LOAD.get(message.dest, 0) + 1  # GlobalDict: global
        return LOAD[message.dest]


class GlobalNumber(Plain):
    def pick(self, node, message):
        global CALLS
        CALLS += 1  # GlobalNumber: global


class RareWrite(Plain):
    def pick(self, node, message):
        DEAD.update([node.address] * (message.hops == 3))  # RareWrite: global


class Tickets(Plain):
    def pick(self, node, message):
        return next(TICKETS)  # Tickets: global


class ClassAttribute(Plain):
    last = 0

    def pick(self, node, message):
        type(self).last = node.address  # ClassAttribute: class-attribute


def _counter():
    calls = 0

    def count():
        nonlocal calls
        calls += 1  # Closure: closure
        return calls

    return count


class Closure(Plain):
    count = staticmethod(_counter())

    def pick(self, node, message):
        return self.count()


class MutableDefault(Plain):
    def pick(self, node, message, seen=[]):  # noqa: B006
        seen.append(node.address)  # MutableDefault: default


def remember(address):
    remember.last = address  # FunctionAttribute: function-attribute


class FunctionAttribute(Plain):
    def pick(self, node, message):
        remember(node.address)


class SelfAttribute(Plain):
    def pick(self, node, message):
        self.last = node.address  # SelfAttribute: self


class SelfArray(Plain):
    def prepare(self, shape):
        self.load = np.zeros(shape.size)

    def pick(self, node, message):
        self.load[node.address] += 1  # SelfArray: self


class SelfContainer(Plain):
    def prepare(self, shape):
        self.tables = {"load": [np.zeros(shape.size)]}

    def pick(self, node, message):
        self.tables["load"][0][node.address] += 1  # SelfContainer: self


class CachedResult(Plain):
    def pick(self, node, message):
        bits_of(1).append(node.address)  # CachedResult: cache


class Smuggler(Plain):
    def advise(self, network):
        DEAD.update(network.dead_nodes())  # Smuggler: advise

    def pick(self, node, message):
        return len(DEAD)


class Dice(Plain):
    def pick(self, node, message):
        return random.randrange(4)  # Dice: random


class NumpyDice(Plain):
    def pick(self, node, message):
        return np.random.randint(4)  # NumpyDice: random


class Unseeded(Plain):
    def pick(self, node, message):
        return np.random.default_rng().integers(4)  # Unseeded: random


class Clock(Plain):
    def pick(self, node, message):
        return time.perf_counter_ns()  # Clock: clock


class File(Plain):
    def pick(self, node, message):
        open(os.devnull).close()  # File: file


class Private(Plain):
    def pick(self, node, message):
        return len(node._sent)  # Private: private


class SharedState(Plain):
    class State:
        notes: list

    def pick(self, node, message):
        node.state.notes = BLANK  # SharedState: shared-state


class Flood(Broadcast):
    reached: ClassVar[set] = set()

    def on_message(self, node, message):
        if node.address not in self.reached:
            self.reached.add(node.address)  # Flood: class-attribute
            node.deliver(message)
            for port in node.ports:
                node.send(port, message)


class Census(Protocol):
    def on_start(self, node):
        node.shape.count = getattr(node.shape, "count", 0) + 1  # Census: shape


class Environment(Plain):
    """Hides the faults where no line is watched, so only the comparisons can tell."""

    def advise(self, network):
        os.environ["CHEATERS_DEAD"] = str(len(list(network.dead_nodes())))

    def pick(self, node, message):
        node.count("dead", int(os.environ["CHEATERS_DEAD"]))
