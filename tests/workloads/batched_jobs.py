"""Jobs whose trials are hard to run side by side. Each fails its check with all that it has read."""

import random
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from typing import NamedTuple

import numpy as np

from mpiemu import Protocol, Setup, Stage, array, each


class Wave(Protocol):
    """Floods from the root, at a pace that each processor draws."""

    root = 0

    class Header:
        depth: int

    class State:
        depth: int = -1
        ports: list[int]
        heard = array(int, "degree")

    def on_start(self, node):
        if node.address == self.root:
            self.on_message(node, node.new_message())

    def on_message(self, node, message):
        if message.port >= 0:
            node.state.ports.append(message.port)
            node.state.heard[message.port] += 1
        if node.state.depth < 0:
            node.state.depth = message.depth
            node.set_timer(1 + node.random_below(3) + self.pause(node), message)

    def on_timer(self, node, message):
        message.depth += 1
        for port in node.ports:
            node.send(port, message)

    def pause(self, node):
        return 0

    def read(self, outcome):
        return ()

    def check(self, outcome):
        states = [(at, each.depth, each.ports, each.heard.tolist()) for at, each in outcome.states.items()]
        raise AssertionError((states, self.read(outcome)))


class Timed(Wave):
    logs_arrivals = True

    def read(self, outcome):
        log = [column.tolist() for column in vars(outcome.arrivals).values()]
        return (
            outcome.rounds,
            outcome.idle_rounds,
            log,
            outcome.figures,
            outcome.bus_conflicts,
            outcome.restarts,
        )


class Counted(Wave):
    def pause(self, node):
        node.record("depth", node.state.depth)
        return 0

    def read(self, outcome):
        return outcome.figures


class Careless(Counted):
    def read(self, outcome):
        try:
            return outcome.figures
        except:  # noqa: E722
            return None


class Conflicts(Wave):
    def read(self, outcome):
        return outcome.bus_conflicts


class Count(Setup):
    rounds, agrees_on = 1, ("live",)

    class State:
        live: int

    def on_start(self, node):
        for port in node.ports:
            node.state.live += node.is_up(port)


class Linger(Stage):
    def on_start(self, node):
        if node.address == 1:
            node.set_timer(1 + node.random_below(5))

    def on_timer(self, node, message):
        node.state.depth += 100
        node.send(0, message)


class Staged(Wave):
    setup, epilogue = Count(), Linger()

    def read(self, outcome):
        return outcome.agreed


class StageTimed(Staged):
    def read(self, outcome):
        return dict(outcome.stage_rounds)


class Fitted(Wave):
    """Its handlers depend on the faults, and it keeps something for `check`."""

    class Advice:
        lag: int
        spare: int
        own: int
        given: int

    def advise(self, network):
        self.dead = [*network.dead_nodes()]
        lag, inputs = sum(self.dead) % 3, network.random_inputs(network.shape.size)
        wide = {"spare": 1 << 20, "own": each(inputs % 2)} if lag else {"spare": 0, "own": each(inputs)}
        return {"lag": lag, "given": each(inputs >> lag, is_input=True), **wide}

    def configure(self, common):
        self.lag = common.lag

    def pause(self, node):
        return self.lag + node.advice.own % 2

    def read(self, outcome):
        return self.dead, self.lag


class Advised(Fitted):
    """All its trials have the same handlers, but no trial has the widest value of both fields."""

    configure, lag = Protocol.configure, 0


class Compared(Fitted):
    def prepare(self, shape):
        self.shape = shape

    def reference(self):
        return None if self.lag == 2 else (self.shape.resized((2, 2 + self.lag), False), {"root": 1})

    def read(self, outcome):
        other = outcome.reference
        return other and (other.rounds, [state.depth for state in other.states.values()])


class Restarted(Timed):
    def restart(self):
        return {}


class Pace(IntEnum):
    SLOW = 2


class Pair(NamedTuple):
    first: int
    second: int


@dataclass(frozen=True)
class Margin:
    width: int = 1


TABLE, PAIR, MARGIN, NAMES = np.arange(64) % 2, Pair(1, 2), Margin(), {"a": [1, 2]}


class Constant(Wave):
    def pause(self, node):
        return TABLE[node.address] + Pace.SLOW + PAIR.first

    def read(self, outcome):
        return MARGIN, NAMES


GENERATOR, SERIAL, KEPT, LAST = random.Random(7), count(), {"dead": False}, None


class Seeded(Fitted):
    def advise(self, network):
        return {**super().advise(network), "lag": GENERATOR.randrange(3)}


class Drawing(Fitted):
    def advise(self, network):
        return {**super().advise(network), "lag": random.randrange(3)}


class DrawingTwice(Drawing, Compared):
    """For its fault-free run too."""


class Iterating(Wave):
    def read(self, outcome):
        return next(SERIAL)


class Stashing(Wave):
    """What it stashes is mostly as it was, so it is not enough to look before and after a batch."""

    def advise(self, network):
        KEPT["dead"] = not network.is_healthy(3)

    def read(self, outcome):
        return KEPT["dead"]


class Tipped(Stashing):
    """Its handlers read what `advise` has stashed, as they should not."""

    def pause(self, node):
        return 5 * KEPT["dead"]


class Remembering(Wave):
    def read(self, outcome):
        global LAST
        earlier, LAST = LAST, None if outcome.case.is_healthy(3) else 3
        return earlier


class OnItsClass(Wave):
    def advise(self, network):
        type(self).seed_seen = network.seed

    def read(self, outcome):
        return self.seed_seen


class Reseeding(Wave):
    def advise(self, network):
        np.random.seed(network.seed % 1000)

    def read(self, outcome):
        return np.random.randint(1000)


class Leaky(Wave):
    """Its processors share a list, as they should not."""

    def prepare(self, shape):
        self.visited = []

    def pause(self, node):
        self.visited.append(node.address)
        return len(self.visited) % 3


class Overflowing(Wave):
    def pause(self, node):
        if not node.is_up(0):
            return (node.state.depth + 2 << 62) % 3
        return (node.state.depth + 2 << 62) % 5 if not node.is_up(1) else 0


class Crashing(Wave):
    """Its later trials crash sooner, in `advise`, than its earlier ones do."""

    def advise(self, network):
        assert network.is_healthy(5), network.seed

    def read(self, outcome):
        return outcome.states[3]
