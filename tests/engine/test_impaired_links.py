"""Single links that are lossy or slow: their syntax, their effect, and every command that meets one."""

import json
import random
import shlex
from collections import Counter
from itertools import pairwise
from math import sqrt

import networkx as nx
import pytest

import mpiemu
from mpiemu import InputError
from mpiemu.formats.fault_text import format_faults, format_link, parse_faults
from mpiemu.formats.topologies import load_topology
from mpiemu.network.topology import all_arcs

NAMES = ["n0::n1", "n0::slow", "0002:c903:0001:0001", "a b", "x:loss=5%", "5"]
NAMED = load_topology(nx.MultiGraph([*pairwise(NAMES), (NAMES[0], NAMES[1])]))
CUBE = load_topology("hypercube:2")


def run(*arguments, **options):
    return mpiemu.run(*arguments, backend="python", **options)


def read(shape, text):
    listed = [*format_faults(faults := parse_faults(shape, text))]
    assert parse_faults(shape, ",".join(listed)) == faults
    return " ".join(listed)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("01--00:loss=5%", "00--01:loss=5%"),
        ("00 -> 01 : Loss = 12,5 % , 11", "11 00->01:loss=12.5%"),
        ("00--01:loss=0,05;10", "10 00--01:loss=5%"),
        ("00--01:loss=1e-9", "00--01:loss=0.0000001%"),
        ('"00 – 01:delay=2:loss=1,5%"', "00--01:loss=1.5%:delay=2"),
        ("00->01:delay=2,10", "10 00->01:delay=2"),
        ("00->01:delay=2 01->00:delay=2 00--01:delay=2", "00--01:delay=2"),
        ("00--01:loss=1%@5..9 10--11@3:delay=1", "00--01@5..9:loss=1% 10--11@3:delay=1"),
        ("00--01:loss=0%:delay=0 11 # :loss=0,01", "11"),
    ],
)
def test_as_people_type_it(typed, meant):
    assert read(CUBE, typed) == meant


@pytest.mark.parametrize(
    "text",
    [
        "n0::n1--n0::slow[2]:loss=1%:delay=2",
        "n0::slow->0002:c903:0001:0001:delay=3",
        '"a b"--"x:loss=5%":loss=7%',
        'n0::slow "x:loss=5%" n0::n1--n0::slow[1]',
    ],
)
def test_names_may_hold_colons(text):
    assert read(NAMED, text) == text
    cells = ('"' + item.replace('"', '""') + '"' for item in format_faults(parse_faults(NAMED, text)))
    assert read(NAMED, ";".join(cells)) == text  # as a spreadsheet quotes them


def test_a_name_that_looks_like_an_effect_stays_a_name():
    assert read(NAMED, "x:loss=5% 5--x:loss=5%") == '"x:loss=5%" "x:loss=5%"--5'


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("00--01:loss=5", "cannot be '5'"),
        ("00--01:loss=0,01", "decimal one, or 01 a dead"),
        ("00--01:delay=1.5", "whole number of rounds"),
        ("00--01:delay=10001", "from 0 to 10,000"),
        ("00--01:loss=1%:loss=2%", "Cannot read"),
        ("00--01:5%", "A--B:loss=5%"),
        ("00--01:slow", "A--B:delay=2"),
        ("00--01:speed=3", "A--B:delay=2"),
        ("00->01@5:late=2", "belongs in --schedule"),
        ("00->01@5:lost", "belongs in --schedule"),
        ("00--01 loss=5%", "apart from its link"),
        ("00:loss=5%", "only a link"),
        ("00--11:loss=5%", "has no link"),
        ("00--01@9..5:loss=5%", "ends before it starts"),
    ],
)
def test_mistakes(typed, message):
    with pytest.raises(InputError, match=message):
        parse_faults(CUBE, typed)


def test_files_from_spreadsheets(tmp_path):
    (path := tmp_path / "faults.csv").write_text('Faults;\n00--01:loss=0,5%;11\n"10->00:loss=2,5 %";\n')
    listed = [*format_faults(parse_faults(CUBE, file=path))]
    assert listed == ["11", "00--01:loss=0.5%", "10->00:loss=2.5%"]
    path.write_text("link,delay\n00--01,10\n")  # which would be a dead link and a dead processor
    with pytest.raises(InputError, match="in a column"):
        parse_faults(CUBE, file=path)
    path.write_text("node-a--node-b:loss=5\nnode-a\n")  # whose first line is no title
    with pytest.raises(InputError, match="line 1: A link's loss"):
        parse_faults(load_topology(nx.Graph([("node-a", "node-b")])), file=path)


def test_mutated_lists_are_read_or_refused():
    chance, outcomes = random.Random(1), Counter()
    for _ in range(1500):
        text = [*"00--01@2..5:loss=2,5%:delay=3, '10->11:delay=1'"]
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(text))
            text[place : place + chance.randint(0, 2)] = chance.choice(["", *":=,%@.-e0 9\"'#[]"])
        try:
            outcomes["read"] += bool(read(CUBE, "".join(text)))
        except InputError:
            outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 50


@pytest.mark.parametrize(("everywhere", "hops_rate"), [(0, 0.3), (0.2, 0.44)])
def test_losses_are_binomial_and_add_to_those_of_all_links(everywhere, hops_rate):
    for source, dest, rate in (("0", "1", hops_rate), ("1", "0", everywhere)):
        route = {"source": source, "dest": dest, "packets": 2000, "loss": everywhere}
        lost = run("ecube", "hypercube:1", faults="0->1:loss=30%", **route).lost.get("loss", 0)
        assert abs(lost - 2000 * rate) <= 4 * sqrt(2000 * rate * (1 - rate))


def test_only_that_link_loses_and_it_looks_alive():
    result = run("dfs", "hypercube:3", faults="000--001:loss=100%", source="000", dest="001", ceiling=True)
    assert (result.undelivered, result.ceiling.rate, result.promise.checked) == ({"loss": 1}, 1, 0)
    result = run("ecube", "hypercube:3", faults="000--001:loss=100%", traffic="all-pairs")
    assert result.undelivered == {"loss": 8}  # four pairs use each direction


@pytest.mark.parametrize("options", [{"traffic": "all-pairs", "timing": "link"}, {"trials": 20, "delay": 2}])
def test_all_links_listed_are_the_same_as_the_option(options):
    shape = load_topology("torus:2x3")  # with parallel links
    arcs = zip(*(column.tolist() for column in all_arcs(shape)), strict=True)
    listed = [f"{format_link(shape, *arc, both_ways=False)}:loss=20%" for arc in arcs]
    one, other = (run("dfs", shape, **options, **how) for how in ({"faults": listed}, {"loss": "20%"}))
    assert (one.digest, one.lost) == (other.digest, other.lost)
    assert one.lost["loss"]


@pytest.mark.parametrize(
    ("faults", "schedule", "rounds"),
    [
        ("100--110:delay=4", "", 7),
        ("110->100:delay=4", "", 3),
        ("000--100:delay=1 110--111:delay=2", "", 6),
        ("100--110:delay=1 100--110@2..3:delay=5", "", 8),
        ("100--110:delay=1 100--110@3:delay=5", "", 4),
        ("100--110@0..2:delay=5", "", 3),
        ("100--110:delay=4:loss=100%", "100->110@2:late=1", 4),
    ],
)
def test_exact_latencies(faults, schedule, rounds):
    result = run("ecube", "hypercube:3", faults=faults, schedule=schedule, source="000", dest="111")
    assert (result.path, result.rounds) == (["000", "100", "110", "111"], rounds)


def test_a_slow_link_is_slow_every_time_on_top_of_the_random_delay(tmp_path):
    for delay, rounds in ((0, {6}), (2, {6, 7, 8})):
        route = {"source": "0", "dest": "1", "packets": 60, "trace": tmp_path / "t.jsonl"}
        run("ecube", "hypercube:1", faults="0--1:delay=5", delay=delay, **route)
        lines = map(json.loads, route["trace"].read_text().splitlines())
        assert {line["round"] for line in lines if line["event"] == "hop"} == rounds


def test_the_round_limit_allows_for_slow_links():
    faults = [f"({i})--({i + 1}):delay=10000" for i in range(12)]
    assert run("dimension-order", "mesh:13", faults=faults, source="(0)", dest="(12)").rounds == 120_012
    with pytest.raises(InputError, match="0--1@50:loss=1% would never take place"):
        run("ecube", "hypercube:1", faults="0--1@50:loss=1%", round_limit=9)


def test_promises_see_them():
    slow = run("f-broadcast", "hypercube:3", faults="000--100:delay=9")
    assert (slow.promise.checked, slow.verdict, slow.rounds > 9) == (1, "pass", True)
    assert run("f-broadcast", "hypercube:3", faults="000--100:loss=1%:delay=9").promise.checked == 0
    assert run("reliable-routing", "hypercube:1", faults="0--1:loss=100%").verdict == "pass"


def test_late_messages_are_no_double_booking_of_a_bus():
    faults = "00*--0*0:delay=1"
    result = run("dfs", "hyperbus:3", faults=faults, traffic="all-pairs", timing="bus")
    assert (result.verdict, result.delivered) == ("pass", result.sent)


def test_a_printed_replay_repeats_its_trial():
    many = run("ecube", "hypercube:2", faults="00--01:loss=33,3% 10->11@1:delay=2", packets=1, trials=20)
    flags = dict(zip(*[iter(shlex.split(many.replay)[4:])] * 2, strict=True))
    assert flags["--faults"] == "00--01:loss=33.3%,10->11@1:delay=2"
    assert run("ecube", "hypercube:2", faults=flags["--faults"], packets=1, trial=int(flags["--trial"])).lost


def test_trials_side_by_side_are_those_alone():
    options = {"faults": "000--001:loss=50% 010->110:delay=2", "node_faults": 1, "packets": 1}
    alone = sum(int(run("ecube", "hypercube:3", trial=n, **options).digest, 16) for n in range(16))
    assert int(run("ecube", "hypercube:3", trials=16, **options).digest, 16) == alone % 2**64


@pytest.mark.parametrize(
    ("command", "arguments", "options"),
    [
        (mpiemu.tolerance, (), {}),
        (mpiemu.tolerance, (), {"rank": True}),
        (mpiemu.tolerance, (), {"link_faults": 1}),
        (mpiemu.allocate, (), {}),
        (mpiemu.synthesize, (), {}),
        (mpiemu.verify, ("ecube",), {}),
        (mpiemu.run, ("ecube",), {"timing": "wormhole"}),
    ],
)
def test_commands_that_cannot_have_one_name_it(command, arguments, options):
    with pytest.raises(InputError, match="00--01:delay=2 is a lossy or slow link"):
        command(*arguments, "hypercube:2", faults="00--01:delay=2", **options)


def test_a_schedule_sends_them_to_the_faults():
    with pytest.raises(InputError, match="belongs in --faults"):
        run("ecube", "hypercube:1", schedule="0->1@5:delay=2")


def test_info_takes_them_for_alive():
    result = mpiemu.info("hypercube:1", faults="0--1:loss=100%")
    assert (result.components, result.faults) == (1, ["0--1:loss=100%"])
    assert "count as alive" in result.notes[0]


def test_exec_picks_a_router_that_retries(tmp_path):
    (script := tmp_path / "a.py").write_text("from mpi4py import MPI\nprint(MPI.COMM_WORLD.allreduce(1))")
    result = mpiemu.execute("hypercube:2", script, faults="00--01:loss=50%", backend="python", slowdown=True)
    assert (result.protocol, result.output, result.slowdown > 1) == ("reliable-routing", ["4\n"] * 4, True)


@pytest.mark.slow
def test_pictures_and_pages_show_them(tmp_path):
    files = {"draw": tmp_path / "a.svg", "replay": tmp_path / "a.html"}
    run("flood", "hypercube:2", faults="00--01:loss=5% 10->11@2..4:delay=3", **files)
    assert all(f"<!-- {words} -->" in files["draw"].read_text() for words in ("5%", "+3 →", "slow link"))
    assert "[2,1,2,4,0.0,3]" in files["replay"].read_text()


class Restarter(mpiemu.Protocol):
    """Processor 0 sends one message on its first port, in each attempt."""

    def restart(self):
        return {}

    def on_start(self, node):
        if node.address == 0:
            node.send(0, node.new_message())
            node.set_timer(20)

    def on_timer(self, node, message):
        pass

    def on_message(self, node, message):
        node.count("arrivals")


def test_the_rounds_go_on_when_a_job_starts_again():
    assert run(Restarter, "hypercube:2", faults="11@5 00--10@6..7:loss=100%").lost["loss"] == 1
    assert "loss" not in run(Restarter, "hypercube:2", faults="11@5 00--10@2..6:loss=100%").lost
