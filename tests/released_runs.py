"""The small runs whose results are pinned in released.jsonl, with classes as a user would write them.

Only the released API is used here, so any release can run this file. It prints the lines of that listing.
"""

import json
from pathlib import Path

import numpy as np

import mpiemu
from mpiemu import ArrayProgram, Broadcast, BusJob, Design, InputError, Protocol, Routing, Steps, each
from mpiemu.network.topology import Topology

SAMPLES = Path(__file__).with_name("samples")


class Ring(Topology):
    def __init__(self, size):
        self.name, self.size, self.links = f"ring:{size}", size, size
        self.degree, self.diameter = 2, size // 2

    def neighbor(self, address, port):
        return (address + 1 - 2 * port) % self.size

    def arrival_port(self, address, port):
        return 1 - port

    def distance(self, a, b):
        return (self.size - abs(self.size - 2 * abs(a - b))) // 2

    def parse_address(self, text):
        if not text.isdecimal():
            raise InputError(f"{text!r} is no address of {self}. Write a number.")
        return self.address(int(text))

    def format_address(self, address):
        return str(address)


class Wander(Routing):
    """Steps nearer where it can, and otherwise at random, a few times."""

    patience = 3

    class Header:
        detours: int

    def on_message(self, node, message):
        if message.dest == node.address:
            node.record("detours", message.detours)
            return node.deliver(message)
        here = node.distance(node.address, message.dest)
        for port in node.ports:
            if node.is_up(port) and node.distance(node.neighbor(port), message.dest) < here:
                return node.send(port, message)
        message.detours += 1
        if message.detours > self.patience:
            return node.drop(message, "tired")
        node.send(node.ports[node.random_below(len(node.ports))], message)


class Gossip(Broadcast):
    """Passes a new packet on after a pause, and again whenever a port comes back."""

    class State:
        has_copy: bool

    def on_message(self, node, message):
        if not node.state.has_copy:
            node.state.has_copy = True
            node.deliver(message)
            node.set_timer(1 + node.address % 2, message)

    def on_timer(self, node, message):
        for port in node.ports:
            node.send(port, message)

    def on_port_change(self, node, port):
        node.count("changes")


class Least(Protocol):
    """Floods the least of the processors' inputs."""

    class Header:
        value: int

    class State:
        least: int

    class Advice:
        value: int

    def advise(self, network):
        return {"value": each([(7 * a + 5) % 11 for a in range(network.shape.size)], is_input=True)}

    def tell(self, node, value):
        message = node.new_message()
        node.state.least = message.value = value
        for port in node.ports:
            node.send(port, message)

    def on_start(self, node):
        self.tell(node, node.advice.value)

    def on_message(self, node, message):
        if message.value < node.state.least:
            self.tell(node, message.value)

    def check(self, outcome):
        """All agree."""
        return len({state.least for state in outcome.states.values()}) == 1


class Smooth(ArrayProgram):
    def input_count(self, items, processors):
        return self.places

    def design(self, count):
        phases = [Steps(dimension, 1, words=1, up=1, down=1) for dimension in range(self.dimensions)]
        return Design(1, phases, inputs=np.arange(count), outputs=np.arange(count))

    def receive(self, work, place, phase, step, below, above):
        work[0] += below.sum() + above.sum()


class Swap(BusJob):
    def design(self):
        return 1, 1

    def send(self, memory, address, step, side):
        star = self.shape.star(address)
        return (1 - star if star < 2 else -1), memory[0]

    def receive(self, memory, address, step, sender, word):
        memory[0] += word


def run(protocol, topology, **options):
    return lambda **more: mpiemu.run(protocol, topology, **options, **more)


def verify(protocol, topology, **options):
    return lambda **more: mpiemu.verify(protocol, topology, **options, **more)


def tolerance(topology, **options):
    return lambda **_: mpiemu.tolerance(topology, **options)


ALL = {"traffic": "all-pairs"}
STEADY = {"warmup": 10, "measure": 30}
RUNS = {
    # Every built-in
    "ecube": run("ecube", "hypercube:4", faults="0110,0001--0011", **ALL),
    "naive-broadcast": run("naive-broadcast", "hypercube:4", faults="0010"),
    "f-routing": run("f-routing", "hypercube:4", faults="1010,1001,1111", source="1000", dest="1011"),
    "f-routing, installed": run(
        "f-routing", "hypercube:5", node_faults=2, link_faults=2, packets=2, settings=["partition=install"]
    ),
    "f-broadcast": run("f-broadcast", "hypercube:4", node_faults=3, seed=2),
    "dualcube-adaptive": run("dualcube-adaptive", "dualcube:3", node_faults="10%", traffic="uniform"),
    "dualcube-fixed": run("dualcube-fixed", "dualcube:2", node_faults=2, traffic="permutation"),
    "xy-routing": run("xy-routing", "mesh:5x5", faults="(2,1)", **ALL),
    "dimension-order": run("dimension-order", "torus:4x3", link_faults=2, **ALL),
    "safety-level": run("safety-level", "hypercube:4", node_faults=3, **ALL),
    "fault-ring": run("fault-ring", "mesh:6x6", faults="(2,2) (2,3)", traffic="transpose"),
    "updown": run("updown", "fattree:2,3", faults="s0.0->s1.0 s2.1", **ALL),
    "dfs": run("dfs", "mesh:5x5", node_faults=6, fault_shape="clustered", ceiling=True, **ALL),
    "reliable-routing": run("reliable-routing", "hypercube:3", loss="10%", delay=2, **ALL),
    "flood": run("flood", "torus:4x4", node_faults=3, fault_shape="blocks"),
    "rail": run("rail", "mesh:4x4", faults="(1,2)"),
    "rail, cet": run("rail", "mesh:5x5", faults="(2,2)", settings=["technique=cet", "subarray=straight"]),
    "rail, lockstep": run("rail", "mesh:4x4", faults="(0,1)", settings=["technique=set-lockstep"]),
    "rail, fft": run("rail", "torus:5x5", faults="(1,1)", settings=["program=fft"]),
    "takeover": run("takeover", "hyperbus:3", faults="00*,0*1"),
    "subcube-jobs": run("subcube-jobs", "hypercube:4", faults="0000,1111"),
    # Every timing
    "link": run("ecube", "hypercube:4", timing="link", traffic="hotspot", packets=3),
    "one-port": run("flood", "hypercube:4", timing="one-port", faults="0101"),
    "bus": run("dfs", "hyperbus:3", timing="bus", node_faults=1, traffic="uniform"),
    "wormhole": run("dimension-order", "mesh:3x3", timing="wormhole", buffer=2, **ALL),
    "steady link": run("ecube", "hypercube:4", rate=0.5, **STEADY),
    "steady wormhole": run("dimension-order", "torus:4x4", timing="wormhole", rate=0.3, **STEADY),
    "deadlock": run(
        "dimension-order", "torus:8", timing="wormhole", channels=1, buffer=2, rate=0.9, warmup=0, measure=200
    ),
    # Faults in time
    "late notice": run("dfs", "hypercube:3", source="000", dest="111", faults="110@2", detect_after=20),
    "outages": run("reliable-routing", "mesh:3x3", faults="(1,1)@1..6 (0,0)--(0,1)@2..4", **ALL),
    "restart": run("rail", "mesh:4x4", faults="(2,2)@7"),
    # Trials
    "trials of pairs": run("dualcube-adaptive", "dualcube:3", node_faults="30%", trials=40, ceiling=True),
    "trials of traffic": run("ecube", "hypercube:4", node_faults="20%", trials=5, **ALL),
    "trials of broadcasts": run("naive-broadcast", "hypercube:4", link_faults="3%", trials=20),
    "trials of a job": run(Least, "mesh:3x3", node_faults=1, trials=3),
    # Networks with switches, and files
    "fat-tree": run("dfs", "fattree:2,3", node_faults=2, link_faults="10%", seed=1, **ALL),
    "flooded fat-tree": run("flood", "fattree:2,2", node_faults=1, seed=3),
    "slurm": run("dfs", SAMPLES / "tree.conf", **ALL),
    "edge list": run("dfs", SAMPLES / "ring.csv", link_faults=1, **ALL),
    # A user's own
    "own router": run(Wander, "hypercube:4", node_faults=4, timing="link", **ALL),
    "own broadcast": run(Gossip, "mesh:3x4", faults="(1,1)@2..5"),
    "own job": run(Least, "hypercube:3", faults="010"),
    "own array program": run("rail", "mesh:5x5", node_faults=2, settings={"program": Smooth}),
    "own bus job": run("takeover", "hyperbus:3", faults="0*1", settings={"job": Swap}),
    "own topology": run(Wander, Ring(8), faults="3", **ALL),
    # Other commands
    "verify, passing": verify("f-routing", "hypercube:3", node_faults=2),
    "verify, failing": verify("ecube", "hypercube:3", node_faults=1, promise="delivery"),
    "verify, a cycle": verify("dimension-order", "torus:5", deadlock=True, channels=1),
    "tolerance": tolerance("fattree:2,3", link_faults=2),
}

# Times and places differ from run to run, and sentences may be reworded.
_UNPINNED = {"seconds", "mpi", "backend", "ranks", "notes", "topology", "protocol"}


def pinned_keys(result):
    text = json.dumps(result.to_dict(), default=lambda value: value.tolist())
    return json.loads(text, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in _UNPINNED})


if __name__ == "__main__":
    for name, command in RUNS.items():
        print(json.dumps({"name": name, **pinned_keys(command(backend="python"))}))
