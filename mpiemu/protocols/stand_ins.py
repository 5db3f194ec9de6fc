"""Wang and Kuo's takeover, as each processor of a hyperbus runs it.

A dead processor's stand-in is its mirror image across the partition dimension. The two share no bus, but
on each of the dead one's buses, the *relay* that lies along that dimension is next to both.
"""

from typing import Any

from mpiemu.model import Message, Node, Protocol, Setup, array
from mpiemu.model.bus_job import NOBODY

OWN, WARD = 0, 1  # the two shares of the job that a processor may run


def mirror(node: Node, address: int) -> int:
    shape = node.shape
    return int(shape.processor(shape.bus(address, 0) ^ shape.bit(node.advice.dimension), shape.star(address)))


class Notices(Setup):
    """Each relay tells the stand-ins who is dead on its other bus: one a round, as a bus allows."""

    class Header:
        dead: int  # a bit for each dimension

    class State:
        ward: int = NOBODY  # the dead processor for which this one stands in
        dead_beside_ward = array(int, 2)  # on each of its buses

    def __init__(self, rounds: int) -> None:
        self.rounds = rounds

    def on_start(self, node: Node) -> None:
        if node.shape.star(node.address) == node.advice.dimension:
            self.on_timer(node, node.new_message())

    def on_timer(self, node: Node, message: Message) -> None:
        peers = node.shape.peers
        for side in range(2):
            if node.neighbor_is_dead(side * peers + node.round):
                message.dead = 0
                for port in range(side * peers, (side + 1) * peers):
                    message.dead |= node.neighbor_is_dead(port) << node.shape.dimension(node.address, port)
                node.send((1 - side) * peers + node.round, message)
        if node.round + 1 < peers:
            node.set_timer(1)

    def on_message(self, node: Node, message: Message) -> None:
        node.state.ward = mirror(node, node.address)
        node.state.dead_beside_ward[node.shape.side(message.port)] = message.dead


class StandIns(Protocol):
    """Each of the job's steps takes three rounds: between the healthy; to relays and stand-ins; from
    relays.
    """

    fitted: Any  # the job
    steps: int
    pace: int  # 3, or 1 without faults

    class Header:
        sender: int = NOBODY  # both as the job knows them; a tick of the clock has none
        receiver: int
        side: int  # the receiver's
        step: int
        word: int
        next_port: int

    class State:
        memory = array(int, 2, "memory_words")
        senders = array(int, 2, 2, fill=NOBODY)  # by share and side
        words = array(int, 2, 2)
        computed: int

    def on_start(self, node: Node) -> None:
        for share in range(1 + (node.state.ward != NOBODY)):
            node.state.memory[share, 0] = node.advice.inputs[share]
        self.tick(node)

    def on_timer(self, node: Node, message: Message) -> None:
        if message.sender == NOBODY:
            return self.tick(node)
        node.send(message.next_port, message)

    def tick(self, node: Node) -> None:
        state, step = node.state, node.round // self.pace
        for share in range(1 + (state.ward != NOBODY)):
            address, memory = state.ward if share == WARD else node.address, state.memory[share]
            if step:
                for side in range(2):
                    if state.senders[share, side] != NOBODY:
                        self.fitted.receive(
                            memory, address, step - 1, state.senders[share, side], state.words[share, side]
                        )
                    state.senders[share, side] = NOBODY
                self.fitted.compute(memory, address, step - 1)
                state.computed += 1
            for side in range(2 if step < self.steps else 0):
                dimension, word = self.fitted.send(memory, address, step, side)
                if dimension != NOBODY:
                    self.dispatch(node, share, address, side, dimension, word)
        if step < self.steps:
            node.set_timer(self.pace)

    def dispatch(self, node: Node, share: int, sender: int, side: int, dimension: int, word: int) -> None:
        shape, across, message = node.shape, node.advice.dimension, node.new_message()
        if not 0 <= dimension < shape.dimensions or dimension == shape.star(sender):
            raise ValueError("the job sends to a dimension along which no other processor of the bus lies")
        bus = shape.bus(sender, side)
        message.sender, message.receiver = sender, shape.processor(bus, dimension)
        message.side = bus & shape.bit(dimension) != 0
        message.step = node.round // self.pace
        message.word = word
        if share == WARD:  # to the other's stand-in if it is dead too, and else through the relay
            is_dead = node.state.dead_beside_ward[side] >> dimension & 1
            message.next_port, wait = shape.port(node.address, side, dimension if is_dead else across), 1
        elif node.is_up(shape.port(sender, side, dimension)):
            return node.send(shape.port(sender, side, dimension), message)
        elif shape.star(sender) == across:  # it is the relay itself
            message.next_port, wait = shape.port(sender, 1 - side, dimension), 2
        else:
            message.next_port, wait = shape.port(sender, side, across), 1
        node.set_timer(wait, message)

    def on_message(self, node: Node, message: Message) -> None:
        shape, state = node.shape, node.state
        if message.receiver != node.address and message.receiver != state.ward:
            other_side = 1 - shape.side(message.port)
            return node.send(shape.port(node.address, other_side, shape.star(message.receiver)), message)
        if node.round > (message.step + 1) * self.pace:
            return node.drop(message, "too-late")
        share = OWN if message.receiver == node.address else WARD
        state.senders[share, message.side], state.words[share, message.side] = message.sender, message.word
