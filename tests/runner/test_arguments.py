"""Ranks compare their arguments by value."""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from threading import Lock

import networkx
import numpy as np
import pytest
from sample_protocols import Greedy, Wanderer

import mpiemu
from mpiemu.formats.options import options_of
from mpiemu.formats.topologies import load_topology
from mpiemu.runner.arguments import comparable
from mpiemu.runner.run import RunOptions


class Ring(mpiemu.Topology):
    degree = 2

    def __init__(self, step=1):
        self.size, self.step = 7, step

    def neighbor(self, address, port):
        return (address + (self.step if port else -self.step)) % self.size


@dataclass
class Table:
    rows: object


def router(limit=0, default=0, attribute=0):
    class Router(Greedy):
        setting: int = attribute

        @cached_property
        def words(self):
            return {"north", "east", "south", "west"}

        @staticmethod
        def choose(word, by=default):
            return word in {"north", "east", "south", "west"} and by < limit

    return Router


def digests(protocol="ecube", topology="hypercube:3", **keywords):
    return {
        name: each.digest for name, each in comparable(RunOptions(protocol, topology, **keywords)).items()
    }


def awkward_digests():
    names, itself = {f"{number:03b}" for number in range(8)}, []
    itself.append(itself)
    deep = reduce(lambda inner, _: Table(inner), range(2000), None)
    settings = dict.fromkeys(names, Table(names)) | {"a": object(), "b": Lock(), "c": itself, "d": deep}
    return [
        digests(router(), Ring(), faults=names, settings=settings, schedule=(name for name in names)),
        digests(Wanderer, networkx.petersen_graph(), settings={"random": np.random.default_rng(1)}),
        digests(topology=load_topology(networkx.relabel_nodes(networkx.cycle_graph(3), str))),
    ]


def test_hash_seeds_and_addresses_make_no_difference():
    program = f"import runpy; print(runpy.run_path({__file__!r})['awkward_digests']())"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "random"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True, input="")
    assert printed.strip() == str(awkward_digests())


def used(topology):
    mpiemu.run(Greedy, topology, backend="python")
    return topology


@pytest.mark.parametrize(
    ("keyword", "one", "same", "other"),
    [
        ("seed", 1, np.int32(1), 2),
        ("rate", 0.5, np.float32(0.5), 0.25),
        ("out", "a/b", Path("a/b"), "a/c"),
        ("faults", ["000", "001"], iter(["001", "000"]), ["000"]),
        ("settings", {"a": 1, "b": [1, 2]}, {"b": np.array([1, 2]), "a": 1}, {"a": 1, "b": [2, 1]}),
        ("settings", {"a": Table({1})}, {"a": Table({1})}, {"a": Table({2})}),
        ("settings", {"a": lambda x: x + 1}, {"a": lambda x: x + 1}, {"a": lambda x: x - 1}),
        ("protocol", router(), router(), router(limit=1)),
        ("protocol", router(), router(), router(default=1)),
        ("protocol", router(), router(), router(attribute=1)),
        ("topology", Ring, Ring, networkx.cycle_graph(7)),
        ("topology", Ring(), Ring(1), Ring(2)),
        ("topology", networkx.cycle_graph(4), networkx.cycle_graph(4), networkx.cycle_graph([0, 2, 1, 3])),
    ],
)
def test_only_the_argument_that_differs_has_another_digest(keyword, one, same, other):
    first, second, third = (digests(**{keyword: value}) for value in (one, same, other))
    assert first == second
    assert [name for name in first if first[name] != third[name]] == [keyword]


@pytest.mark.parametrize("build", [Ring, networkx.petersen_graph, lambda: load_topology("mesh:3x3")])
def test_what_an_earlier_call_has_cached_makes_no_difference(build):
    protocol = router()
    before = digests(protocol, build())
    mpiemu.run(protocol, "hypercube:2", backend="python")
    assert digests(protocol, used(build())) == before


def test_comm_is_a_keyword_wherever_ranks_is_but_no_option():
    kinds = [options_of(each) for name in mpiemu.__all__ if hasattr(each := getattr(mpiemu, name), "options")]
    on_ranks = [kind for kind in kinds if "ranks" in kind.declared()]
    assert RunOptions in on_ranks
    assert all("comm" in kind.__dataclass_fields__ and "comm" not in kind.declared() for kind in on_ranks)
    assert pickle.loads(pickle.dumps(RunOptions("ecube", "hypercube:3", comm=Lock()))).comm is None


def test_what_is_no_communicator_is_refused_without_loading_mpi():
    was_loaded = "mpi4py.MPI" in sys.modules
    with pytest.raises(mpiemu.InputError, match="comm= cannot be 'world'"):
        mpiemu.run("ecube", "hypercube:3", comm="world")
    assert ("mpi4py.MPI" in sys.modules) == was_loaded
