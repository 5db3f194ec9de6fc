"""--per-link, against traces, brute force and the run's own totals."""

import csv
import json
from collections import Counter
from itertools import permutations
from pathlib import Path

import networkx as nx
import pytest
from interruptions import stopped
from support import comparable

import mpiemu
from mpiemu import InputError
from mpiemu.network.graph import Cable, Device, Graph

STEADY = {"rate": 0.4, "warmup": 5, "measure": 20}
TROUBLE = {
    "faults": "000--001 011@2..5 100->110@1 101--111:loss=30% 010->000:delay=2",
    "detect_after": 1,
    "traffic": "all-pairs",
    "timing": "link",
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **options):
    return mpiemu.run(*arguments, **{"backend": "python", "per_link": True} | options)


def column(result, name):
    counts = Counter()
    for row in result.links:
        counts[row["from"], row["to"]] += row[name]
    return +counts


def table(path="links.csv"):
    with open(path, newline="") as file:
        return [*csv.DictReader(file)]


class Asker(mpiemu.Routing):
    """It finds port 0 down, but drops only its first packet for that reason."""

    def on_message(self, node, message):
        if message.index < 2:
            node.is_up(0)
        if message.index == 1:
            node.is_up(1)
        if message.index == 3:
            node.is_up(0)
            return node.deliver(message)
        node.drop(message, "no-wish")


def test_ecube_loads_all_links_of_a_hypercube_alike():
    result = run("ecube", "hypercube:4", traffic="all-pairs")
    assert [(row["messages"], row["load"], row["lost"]) for row in result.links] == [(8, 2, 0)] * 64
    assert table() == [{key: "" if v is None else str(v) for key, v in row.items()} for row in result.links]
    assert result.to_dict()["links"] == result.links and "are in links.csv" in repr(result)


def test_a_packet_that_is_dropped_at_a_dead_way_out_counts_there():
    result = run("ecube", "hypercube:4", traffic="all-pairs", faults="0110 0000--0100 1001->1011")
    carried, dropped, dead = Counter(), Counter(), {(0, 4), (4, 0), (9, 11)}
    for here, dest in permutations(set(range(16)) - {6}, 2):
        while here != dest:
            there = here ^ 1 << (here ^ dest).bit_length() - 1
            is_down = there == 6 or (here, there) in dead
            (dropped if is_down else carried)[f"{here:04b}", f"{there:04b}"] += 1
            here = dest if is_down else there
    assert (column(result, "messages"), column(result, "lost.dropped")) == (carried, dropped)
    assert Counter(row["state"] for row in result.links) == {"up": 53, "dead": 3, "end dead": 8}


def test_other_drops_belong_to_no_link():
    result = run(Asker, "hypercube:2", faults="00--10", source="00", dest="11", packets=5)
    assert (result.lost, column(result, "lost")) == ({"no-wish": 4}, {("00", "10"): 1})


@pytest.mark.parametrize(
    ("protocol", "topology", "options"),
    [
        ("dfs", "hypercube:3", TROUBLE),
        ("ecube", "hypercube:3", TROUBLE | {"timing": "one-port", "loss": "5%"}),
        ("dimension-order", "torus:2x3", STEADY | {"faults": "(0,0)--(1,0)[2]:loss=50%"}),
        ("dimension-order", "mesh:3x3", STEADY | {"timing": "wormhole"}),
        ("dfs", "hyperbus:3", {"packets": 1, "timing": "bus"}),
        ("f-broadcast", "hypercube:3", {"faults": "011"}),
        ("naive-broadcast", "hypercube:3", {"faults": "100@1", "detect_after": 3}),
        ("ecube", "hypercube:9", {}),
        ("rail", "mesh:4x4", {"faults": "(1,1)@3"}),
    ],
)
def test_against_the_trace(protocol, topology, options):
    result = run(protocol, topology, trace="t.jsonl", **options)
    window = range(5, 25) if "rate" in options else range(10**6)
    lines = [*map(json.loads, Path("t.jsonl").read_text().splitlines())]
    lines = [line for line in lines if line.get("phase") == "run" and line["round"] in window]
    hops = Counter((line["from"], line["at"]) for line in lines if line["event"] == "hop")
    assert column(result, "messages") == hops != {}
    for reason in ("loss", "dead-link", "dead-processor"):
        senders = Counter(row["from"] for row in result.links for _ in range(row[f"lost.{reason}"]))
        assert senders == Counter(line["at"] for line in lines if line.get("reason") == reason)
    assert result.digest == run(protocol, topology, per_link=False, **options).digest
    if "rate" in options:
        busiest = max(row["load"] for row in result.links)
        assert (result.link_rounds, busiest) == (20, pytest.approx(result.busiest_links[0]["load"]))


def test_what_a_limit_stops_is_not_lost_on_a_link():
    result = run("ecube", "hypercube:3", traffic="all-pairs", timing="link", round_limit=2)
    assert result.lost["round-limit"] and not column(result, "lost")


@pytest.mark.parametrize(
    ("protocol", "options"),
    [("ecube", {"packets": 1, "node_faults": 1}), ("ecube", STEADY), ("subcube-jobs", {"node_faults": 1})],
)
def test_trials_add_up(protocol, options):
    many = run(protocol, "hypercube:3", trials=3, **options)
    singles = [run(protocol, "hypercube:3", trial=number, **options) for number in range(3)]
    for name in ("messages", "lost"):
        assert column(many, name) == sum((column(each, name) for each in singles), Counter())
    assert many.link_rounds == sum(each.link_rounds for each in singles)


def test_a_resumed_run_keeps_its_counts():
    options = {"packets": 1, "trials": 12, "loss": "20%"}
    stopped(lambda: run("ecube", "hypercube:2", out="out", **options), 1)
    with pytest.raises(InputError, match="--per-link has changed"):
        run("ecube", "hypercube:2", out="out", per_link=False, **options)
    resumed = run("ecube", "hypercube:2", out="out", **options)
    assert resumed.resumed and not Path("links.csv").exists()
    assert resumed.links == run("ecube", "hypercube:2", **options).links
    assert table("out/links.csv") == table()
    assert not [name for name in table("out/results.csv")[0] if name.startswith("link")]


def test_cables_have_their_ports_and_speeds_and_names_stay_text():
    devices = [Device("=1+1"), Device("007")]
    fabric = Graph("pair", devices, [Cable(0, 1, 3, 7, 100.0), Cable(1, 0, 8, 4)])
    result = run("dfs", fabric, source="007", dest="=1+1", faults='007--"=1+1"[1]')
    assert [[*row.values()][:9] for row in table()] == [
        ['"=1+1"->007[1]', "'=1+1", "007", "1", "3", "7", "100.0", "dead", "0"],
        ['"=1+1"->007[2]', "'=1+1", "007", "2", "4", "8", "", "up", "0"],
        ['007->"=1+1"[1]', "007", "'=1+1", "1", "7", "3", "100.0", "dead", "0"],
        ['007->"=1+1"[2]', "007", "'=1+1", "2", "8", "4", "", "up", "1"],
    ]
    assert run("dfs", fabric, faults=result.links[3]["link"]).links[3]["state"] == "dead"


def test_exec_counts_as_for_its_busiest_links():
    Path("a.py").write_text("from mpi4py import MPI\nMPI.COMM_WORLD.allgather(1)")
    result = mpiemu.execute("mesh:2x3", "a.py", per_link=True, backend="python")
    assert column(result, "messages").total() == result.messages > 0
    assert all(
        column(result, "messages")[it["from"], it["to"]] == it["packets"] for it in result.busiest_links
    )


def test_no_other_file_is_overwritten():
    Path("links.csv").write_text("a,b\nb,c\n")
    with pytest.raises(InputError, match="which this run reads"):
        run("dfs", "links.csv")
    with pytest.raises(InputError, match="which it has not written"):
        run("dfs", nx.path_graph(3))
    assert Path("links.csv").read_text() == "a,b\nb,c\n"


def test_a_table_that_is_too_large_is_refused():
    with pytest.raises(InputError, match="up to 262,144 links, and hypercube:30 has"):
        run("ecube", "hypercube:30")


@pytest.mark.slow
def test_the_picture_shades_each_link_by_its_busier_direction():
    Path("pairs.csv").write_text("(0),(1),4\n(1),(0),1\n(2),(1),2\n")
    run("dimension-order", "mesh:4", traffic="pairs.csv", draw="a.svg")
    picture = Path("a.svg").read_text()
    darkest, middle = picture.index("stroke: #081d58"), picture.index("stroke: #1d9")
    assert middle < darkest
    assert all(f"<!-- {words} -->" in picture for words in ("4", "idle", "mostly this way"))


@pytest.mark.slow
@pytest.mark.parametrize("where", [{"ranks": 2}, {"ranks": "all"}, {"backend": "compiled"}])
def test_placement_and_backend_change_nothing(where):
    alone = run("ecube", "hypercube:3", **TROUBLE)
    assert all(column(alone, f"lost.{why}") for why in ("loss", "dead-link", "dead-processor", "dropped"))
    assert comparable(run("ecube", "hypercube:3", **TROUBLE, **where)) == comparable(alone)
