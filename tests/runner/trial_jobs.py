"""Small protocols for the tests of trials, states and colours."""

import numpy as np

from mpiemu import Protocol, Routing, array


class Election(Protocol):
    """Flood the largest address."""

    patience = 99
    loud: bool = False
    name = "plain"

    class Header:
        leader: int

    class State:
        leader: int = -1
        is_leader: bool
        heard: list[int]
        by_port = array(int, "degree")

    def adopt(self, node, leader):
        node.state.leader = leader
        node.state.is_leader = leader == node.address
        message = node.new_message()
        message.leader = leader
        for port in node.ports:
            node.send(port, message)

    def on_start(self, node):
        self.adopt(node, node.address)

    def on_message(self, node, message):
        node.state.by_port[message.port] += 1
        if message.leader > node.state.leader and node.round <= self.patience:
            node.state.heard.append(message.leader)
            self.adopt(node, message.leader)

    def check(self, outcome):
        """There is one leader."""
        return sum(state.is_leader for state in outcome.states.values()) == 1


class Reporting(Election):
    def report(self, outcome):
        leaders = [address for address, state in outcome.states.items() if state.is_leader]
        keys = {
            "leaders": np.int64(len(leaders)),
            "unique": np.bool_(len(leaders) == 1),
            "awkward": 0.1 * leaders[0] + 1e9 * (len(leaders) - 1),
            "time": {"last": outcome.rounds, "unit": "rounds"},
            "rounds": outcome.rounds + 100,
            "who": leaders,
            "undefined": float("nan"),
        }
        return keys | ({"second": leaders[1]} if len(leaders) > 1 else {})


class Choosy(Election):
    def assumes(self, case):
        return case.is_healthy(0)


class Naming(Election):
    def report(self, outcome):
        return {"success": len(outcome.states) > 6, "states": 3, "replay": "mine", "trial": 5}


class Wander(Routing):
    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        node.send(node.ports[node.random_below(len(node.ports))], message)

    def check(self, outcome):
        """It arrives."""
        return outcome.delivered


class Brittle(Wander):
    def on_message(self, node, message):
        if not node.is_up(0) and not node.is_up(1):
            raise ValueError("hemmed in")
        node.drop(message, "idle")
