"""The fields that a set-up `forgets` are back at their defaults when the protocol starts."""

import pytest
from support import BACKENDS, final_states

import mpiemu
from mpiemu import InputError, Protocol, Setup, array
from mpiemu.protocols import BUILT_IN


class Scribble(Setup):
    rounds = 1
    agrees_on = ("kept",)
    forgets = ("number", "table", "trail")

    class State:
        kept: int
        number: float = 1.5
        table = array(int, 2, 2, fill=7)
        trail: list[int]

    def on_start(self, node):
        node.state.kept = 3
        if node.address % 2:
            node.state.number = 0.0
            node.state.table[1, 0] = 0
            node.state.trail.append(9)


class Job(Protocol):
    setup = Scribble()

    def on_start(self, node):
        node.state.trail.append(node.address)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_kind_of_field_is_reset_and_the_others_are_kept(backend, monkeypatch):
    monkeypatch.setattr("mpiemu.engine.compiled.states.CHUNK", 3)
    result, states = final_states(Job, "hypercube:3", backend=backend)
    found = [(each.kept, each.number, each.table.tolist(), each.trail) for each in states.values()]
    assert (result.backend, found) == (backend, [(3, 1.5, [[7, 7], [7, 7]], [a]) for a in range(8)])


def test_after_agreeing_on_the_partition_no_processor_holds_a_fault():
    options = {"faults": "0000 0110--0111", "settings": {"partition": "agree"}}
    _, states = final_states(BUILT_IN["f-partition"], "hypercube:4", **options)
    assert [(state.partition, state.faults) for state in states.values()] == [(0b1100, [])] * 15


@pytest.mark.parametrize(
    ("names", "complaint"),
    [(("trial",), "Did you mean trail"), (("kept",), "so does agrees_on"), ("trail", "a tuple of names")],
)
def test_a_mistake_in_the_names_is_refused(names, complaint, monkeypatch):
    monkeypatch.setattr(Scribble, "forgets", names)
    with pytest.raises(InputError, match=complaint):
        mpiemu.run(Job, "hypercube:2")


def test_a_mistake_in_what_is_agreed_on_is_refused_too(monkeypatch):
    monkeypatch.setattr(Scribble, "agrees_on", ("kep",))
    with pytest.raises(InputError, match="agrees_on names 'kep', which is no field of State"):
        mpiemu.run(Job, "hypercube:2")
