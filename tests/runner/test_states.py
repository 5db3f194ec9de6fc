"""`--states` and `--color`."""

import csv
import json
import random
import re
import runpy
from enum import Enum
from pathlib import Path

import networkx as nx
import pytest
from support import command_json, final_states, on_both_backends

import mpiemu
from mpiemu import InputError
from mpiemu.report.replay.palette import SCALE, Palette

JOBS = Path(__file__).with_name("trial_jobs.py")
Election = runpy.run_path(str(JOBS))["Election"]


class Trail(mpiemu.Routing):
    class State:
        visits: int
        mark: float = 0.5

    def on_message(self, node, message):
        node.state.visits += 1
        if message.dest == node.address:
            return node.deliver(message)
        node.send(node.shape.first_port(node.address ^ message.dest), message)


def test_leaders_are_the_largest_of_their_components():
    result = mpiemu.run(Election, "mesh:4x4", node_faults=6, trial=3, states=True, backend="python")
    graph = nx.relabel_nodes(nx.grid_2d_graph(4, 4), lambda at: f"({at[0]},{at[1]})")
    graph.remove_nodes_from(result.faults)
    parts = [*nx.connected_components(graph)]
    expected = {at: 4 * int(max(part)[1]) + int(max(part)[3]) for part in parts for at in part}
    assert len(parts) > 1
    assert {at: state["leader"] for at, state in result.states.items()} == expected
    assert json.loads(json.dumps(result.to_dict()))["states"] == result.states
    assert result.digest == mpiemu.run(Election, "mesh:4x4", node_faults=6, trial=3).digest


def test_a_sparse_run_has_the_processors_that_it_never_met():
    result = mpiemu.run(Trail, "hypercube:7", source=0, dest=7, faults=[99], states=True, backend="python")
    assert {at for at, state in result.states.items() if state["visits"]} == set(result.walk)
    assert (len(result.states), result.states["1111111"]) == (127, {"visits": 0, "mark": 0.5})
    assert "Not shown: 111 more processors. --json has it all" in repr(result)


def test_they_are_what_check_sees_after_a_restart_and_an_epilogue():
    from mpiemu.protocols.rail import Rail

    result, seen = final_states(Rail, "mesh:3x3", faults="(2,2)@3", states=True, backend="python")
    assert result.restarts == 1
    assert [state["results"] for state in result.states.values()] == [
        state.results.tolist() for state in seen.values()
    ]


def test_any_value_becomes_plain():
    role = Enum("Role", "LEADER")

    class Odd(mpiemu.Protocol):
        class State:
            flag: int
            far: float = float("inf")
            z: complex = 1j
            things: dict

        def on_start(self, node):
            node.state.flag = True
            node.state.things = {1: {10, 9}, role.LEADER: (object(), "[bold] at 0x")}

    state = mpiemu.run(Odd, "hypercube:1", states=True).states["0"]
    things = {"1": [9, 10], "LEADER": ["<object>", "[bold] at 0x"]}
    assert json.dumps(state) == json.dumps({"flag": 1, "far": "inf", "z": [0.0, 1.0], "things": things})


def test_the_folder_has_them_in_a_file_of_their_own(tmp_path):
    result = mpiemu.run(Election, "hypercube:2", states=True, out=tmp_path)
    rows = [*csv.DictReader((tmp_path / "states.csv").read_text().splitlines())]
    assert {row["address"]: json.loads(row["heard"]) for row in rows} == {
        at: state["heard"] for at, state in result.states.items()
    }
    assert "states" not in (tmp_path / "results.csv").read_text()


@pytest.mark.slow
def test_they_are_the_same_on_any_backend_and_ranks():
    alone = on_both_backends(f"{JOBS}:Election", "mesh:3x3", faults="(1,1)@1..3 (0,1)@2", states=True)
    on_both_backends(Trail, "hypercube:7", states=True)
    flags = "--faults", "(1,1)@1..3 (0,1)@2", "--states", "--ranks", 2
    spread = command_json("run", f"{JOBS}:Election", "mesh:3x3", *flags)
    assert [*spread["states"].items()] == [*alone.states.items()]


@pytest.mark.parametrize(
    ("protocol", "options", "message"),
    [
        (Election, {"states": True, "trials": 2}, "Add --trial N"),
        ("ecube", {"states": True}, "declares no State"),
        ("ecube", {"color": "x", "draw": "a.svg"}, "declares no State"),
        (Election, {"color": "leader"}, "Add --draw FILE or --replay"),
        (Election, {"color": "leadr", "draw": "a.svg"}, "Did you mean leader"),
        (Election, {"color": "heard", "replay": "a.html"}, "not heard. Choose from: leader, is_leader"),
        ("subcube-jobs", {"color": "totl", "draw": "a.svg"}, "Did you mean total"),
    ],
)
def test_what_cannot_be_shown_is_refused(protocol, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        mpiemu.run(protocol, "hypercube:3", **options)
    assert not [*tmp_path.iterdir()]


def test_a_counterexample_is_coloured_too(tmp_path):
    options = {"node_faults": 1, "replay": tmp_path / "a.html", "backend": "python"}
    assert mpiemu.verify(Election, "mesh:3", color="leader", **options).verdict == "fail"
    assert '"colouring":{"field":"leader"' in (tmp_path / "a.html").read_text()
    with pytest.raises(InputError, match="Did you mean leader"):
        mpiemu.verify(Election, "hypercube:3", color="leadr", **options)  # which has no counterexample


def test_the_picture_fills_as_many_as_have_each_value(tmp_path):
    options = {"faults": "(0,1) (1,0)", "draw": tmp_path / "a.svg", "backend": "python"}
    mpiemu.run(Election, "mesh:3x3", color="is_leader", **options)
    fills = re.findall(r"fill: (#\w{6})", (tmp_path / "a.svg").read_text())
    (_, no), (_, yes) = Palette.of("", ["False", "True"], "False").swatches
    assert (fills.count(no.lower()), fills.count(yes.lower())) == (5 + 1, 2 + 1)  # with the legend's


@pytest.mark.parametrize("seed", range(20))
def test_every_value_has_a_colour_that_the_legend_explains(seed):
    rng = random.Random(seed)
    pool = rng.choice([range(-1, 99), [*"abcdefghijkl", None], [*map(float, range(30)), float("nan")]])
    values = [*map(repr, rng.sample(pool, rng.randrange(1, 13)))]
    palette = Palette.of("f", values, rng.choice(["-1", "None"]))
    in_legend = {fill for _, fill in palette.swatches}
    assert len(in_legend) == len(palette.swatches)
    if on_scale := [value for value in values if palette.look(value)[0] not in in_legend]:
        ends = min(on_scale, key=float), max(on_scale, key=float)
        assert [*map(float, palette.ends)] == [*map(float, ends)]
        assert [palette.fills[end].upper() for end in ends] == [SCALE[0], SCALE[-1]]


def test_a_default_that_means_unset_stays_off_the_scale():
    for default, ends in (("-1", ("0", "19")), (str(1 << 62), ("0", "19")), ("20", ("0", "20"))):
        assert Palette.of("f", [default, *map(str, range(20))], default).ends == ends
