"""A misused API gives the same message on both backends, with the processor, the round and the line."""

import numpy as np
import pytest
from support import BACKENDS

import mpiemu
from mpiemu import InputError, ProtocolError, Routing, array


def last_of(items, index):
    return items[index]


class Clumsy(Routing):
    mistake: int = 0

    class Header:
        items: list[int]

    class State:
        table = array(int, 4)

    def on_message(self, node, message):
        if message.hops == 0:
            return node.send(0, message)
        if self.mistake == 0:
            node.send(3, message)
        elif self.mistake == 1:
            node.is_up(-1)
        elif self.mistake == 2:
            while self.mistake:
                node.send(1, message)
        elif self.mistake == 3:
            node.state.table[node.address] = 1
        elif self.mistake == 4:
            message.items[0] = 1
        elif self.mistake == 5:
            message.items.pop()
        elif self.mistake == 6:
            node.set_timer(0)
        elif self.mistake == 7:
            node.distance(0, 8)
        elif self.mistake == 8:
            node.count("share", 1 // (message.hops - 1))
        elif self.mistake == 9:
            last_of(np.zeros(2), 2)
        elif self.mistake == 10:
            node.drop(message, "")
        elif self.mistake == 11:
            node.random_below(0)
        elif self.mistake == 12:
            raise ValueError("out of ideas")
        elif self.mistake == 14:
            node.shape.coordinate(0, 3)
        elif self.mistake == 13:
            while self.mistake:
                message.items.extend(range(1 << 20))


@pytest.mark.parametrize(
    ("mistake", "cause", "line"),
    [
        (0, "there is no port 3", "node.send(3, message)"),
        (1, "there is no port -1", "node.is_up(-1)"),
        (2, "the send buffer is full, with 500 messages", "node.send(1, message)"),
        (3, "an index is out of range", "node.state.table[node.address] = 1"),
        (4, "an index is out of range", "message.items[0] = 1"),
        (5, "an index is out of range", "message.items.pop()"),
        (6, "a timer cannot be due in 0 rounds", "node.set_timer(0)"),
        (7, "there is no processor 8", "node.distance(0, 8)"),
        (8, "division by zero", "1 // (message.hops - 1)"),
        (9, "an index is out of range", "return items[index]"),
        (10, "needs a name", 'node.drop(message, "")'),
        (11, "no random number below 0", "node.random_below(0)"),
        (12, "ValueError: out of ideas", "raise ValueError"),
        (14, "an index is out of range", "node.shape.coordinate(0, 3)"),
        (13, "a list field is full", "message.items.extend"),
    ],
)
def test_both_backends_give_the_same_message(mistake, cause, line):
    messages = set()
    for backend in BACKENDS:
        with pytest.raises(ProtocolError) as raised:
            mpiemu.run(
                Clumsy,
                "hypercube:3",
                source="001",
                dest="110",
                settings={"mistake": mistake},
                backend=backend,
                message_limit=500,
            )
        messages.add(str(raised.value))
    (message,) = messages
    assert message.startswith("Clumsy, on processor 101 in round 1: ")
    assert cause in message
    assert line in message.splitlines()[-1]


class Fractional(Routing):
    class Header:
        budget: int

    def on_message(self, node, message):
        message.budget = 1.5
        node.send(0, message)


class Undeclared(Routing):
    def on_message(self, node, message):
        node.state.seen = 1


class Redirecting(Routing):
    def on_message(self, node, message):
        message.dest = node.address


@pytest.mark.parametrize(
    ("protocol", "at_run_time", "at_compile_time"),
    [
        (
            Fractional,
            "budget is declared 64-bit int, and cannot hold 1.5",
            "budget is declared int64.*budget = 1.5",
        ),
        (
            Undeclared,
            "Declare the field in the protocol's class State",
            "State has no field seen.*state.seen = 1",
        ),
        (Redirecting, "read-only", "dest cannot be assigned to.*message.dest ="),
    ],
)
def test_a_wrong_field_is_named(protocol, at_run_time, at_compile_time):
    with pytest.raises(ProtocolError, match=at_run_time):
        mpiemu.run(protocol, "hypercube:2")
    with pytest.raises(InputError, match=at_compile_time):
        mpiemu.run(protocol, "hypercube:2", backend="compiled")


def test_a_hook_that_yields_is_refused():
    class Scripted(mpiemu.Protocol):
        def on_start(self, node):
            yield node.address

    with pytest.raises(mpiemu.InputError, match="on_start has a yield"):
        mpiemu.run(Scripted, "mesh:2")
