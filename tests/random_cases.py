"""Seeded random runs, which mix the engine's features in ways that nobody would think of."""

import random

import networkx as nx
from sample_protocols import Everything, Watcher

from mpiemu import Routing
from mpiemu.formats.topologies import load_topology

TOPOLOGIES = [
    *["hypercube:4", "dualcube:2", "dualcube:3", "hyperbus:3", "fattree:2,3"],
    *["mesh:6x6", "mesh:5x7", "mesh:4x1x6", "torus:6x6", "torus:4x3x4"],
    nx.MultiGraph([(a, (a + step) % 13) for a in range(13) for step in (1, 1, 5)[: 2 + a % 2]]),
]
_LAST_OUTAGE = 6  # the round in which it may start


class Rover(Routing):
    """What it does with a packet depends on all that its processor has handled, and in which order."""

    channel_classes = 2

    class Header:
        channel: int
        trail: list[int]

    class State:
        memory: int

    def on_message(self, node, message):
        seen = message.source + 3 * message.index + 5 * message.port + sum(message.trail[-3:])
        node.state.memory = (31 * node.state.memory + seen) % 1009
        message.trail.append(node.address)
        if node.address == message.dest:
            if message.index % 2:
                return node.deliver(message, path=message.trail)
            return node.deliver(message)
        if node.random() < 0.1:
            return node.set_timer(1 + node.state.memory % 4, message)
        if node.random() < 0.03:
            self.on_timer(node, message)  # a second copy
        self.on_timer(node, message)

    def on_timer(self, node, message):
        port = node.ports[node.state.memory % len(node.ports)]
        here = node.distance(node.address, message.dest)
        for nearer in node.ports:
            if node.is_up(nearer) and node.distance(node.neighbor(nearer), message.dest) < here:
                port = nearer if node.random() < 0.8 else port
        message.channel = node.state.memory % 2
        node.send(port, message, priority=node.queue_length(port) % 3 - message.hops % 2)

    def on_port_change(self, node, port):
        node.state.memory += port


def random_case(seed, protocols=(Rover, Rover, Rover, "flood", Everything, Watcher), topologies=TOPOLOGIES):
    """A protocol, a topology and the options of a run."""
    dice = random.Random(seed)
    protocol, topology = dice.choice(protocols), dice.choice(topologies)
    shape = load_topology(topology)
    timings = ["free", "link", "one-port", "wormhole", *["bus"] * 2 * shape.name.startswith("hyperbus")]
    options = {"seed": seed, "timing": dice.choice(timings), "hop_limit": 20}

    def maybe(chance, **choices):
        if dice.random() < chance:
            options.update({name: dice.choice(values) for name, values in choices.items()})

    maybe(0.3, node_faults=[1, "10%"])
    maybe(0.3, link_faults=[1, "10%"])
    maybe(0.25, round_limit=range(12))
    if options["timing"] == "wormhole":
        maybe(0.8, packet_length=[1, 2, 5], channels=[1, 2, 3], buffer=[1, 2, 6])
    else:
        maybe(0.3, loss=[0, "10%"], delay=[0, 1, 3])
        maybe(0.5, faults=[_outages(dice, shape)], detect_after=[0, 0, 2])
    if "faults" in options and "round_limit" in options:  # a fault beyond the limit would be refused
        options["round_limit"] = max(options["round_limit"], _LAST_OUTAGE)
    if protocol is Rover:
        maybe(0.3, rate=[0.05, 0.3], warmup=[0, 3], measure=[8])
        maybe(0.7 * ("rate" not in options), packets=[1, 4])
    if options["timing"] != "wormhole":
        maybe(0.3, reorder=[True])
        maybe(0.3, schedule=[_schedule(dice, shape)])
    return protocol, topology, options


def _outages(dice, shape):
    items = []
    for address in dice.sample(range(shape.size), 3):
        beside = int(shape.neighbor(address, dice.choice(shape.ports(address))))
        here, there, start = (
            shape.quote_address(address),
            shape.quote_address(beside),
            dice.randint(1, _LAST_OUTAGE),
        )
        what = dice.choice([here, f"{here}--{there}", f"{here}->{there}"])
        items.append(what + dice.choice([f"@{start}", f"@{start}..{start + dice.randint(1, 5)}"]))
    return items


def _schedule(dice, shape):
    entries = []
    for address in dice.sample(range(shape.size), 8):
        beside = int(shape.neighbor(address, dice.choice(shape.ports(address))))
        here, there, round_ = shape.quote_address(address), shape.quote_address(beside), dice.randint(1, 3)
        entries.append(f"{there}->{here}@{round_}:{dice.choice(['lost', 'late=1', 'late=4'])}")
        entries.append(f"{here}@{round_}:order={dice.choice(['2', '3.2'])}")
    return entries
