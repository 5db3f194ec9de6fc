"""What a job's `check` and `report` are told of its messages, and the built-ins' figures that rest on it."""

from dataclasses import astuple

import numpy as np
import pytest
from support import command_json, on_both_backends

import mpiemu
from mpiemu import Protocol, ProtocolError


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


DAWDLED = [[1, 4, 0, 5, 4, 1], [4, 1, 1, 0, 2, 1], [5, 2, 1, 0, 2, 2]]


def test_a_job_is_told_its_idle_rounds_and_its_arrivals():
    result = mpiemu.run(Dawdler, "mesh:6")
    assert (result.rounds, result.idle, result.log) == (5, 2, DAWDLED)


def test_a_round_in_which_only_flits_move_is_not_idle():
    result = mpiemu.run(Dawdler, "mesh:6", timing="wormhole", packet_length=8)
    assert (result.rounds, result.idle, len(result.log)) == (12, 0, 3)


def test_every_attempt_of_a_restarted_job_counts():
    class Restarting(Dawdler):
        def restart(self):
            return {}

    result = mpiemu.run(Restarting, "mesh:6", faults="(3)@5", detect_after=2)
    assert (result.rounds, result.idle, result.log) == (5 + 2 + 5, 3 + 2 + 2, DAWDLED)


def test_the_log_has_to_be_asked_for():
    class Unlogged(Dawdler):
        logs_arrivals = False

    with pytest.raises(ProtocolError, match="Add logs_arrivals = True"):
        mpiemu.run(Unlogged, "mesh:6")


@pytest.mark.slow
def test_backends_and_ranks_observe_the_same():
    alone = on_both_backends(Dawdler, "mesh:6")
    spread = command_json("run", f"{__file__}:Dawdler", "mesh:6", "--ranks", "3")
    assert (spread["idle"], spread["log"]) == (alone.idle, alone.log) == (2, DAWDLED)
