"""`forwarding-tables` does what a plain walk of the tables does, and the reports say who is cut off."""

import os
import random
import shlex
import shutil
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import networkx as nx
import pytest
from table_dumps import EXAMPLES, RING, RING_TABLES, TREE, TREE_TABLES, random_subnet

import mpiemu
from mpiemu import InputError
from mpiemu.cli.main import run_command
from mpiemu.protocols.fabrics import forwarding_tables
from mpiemu.runner.storage.inputs import hash_inputs

NAME = "forwarding-tables"
FABRICS, ROUTES = os.environ.get("MPIEMU_FABRICS"), os.environ.get("MPIEMU_PLAFRIM_ROUTES")
CUT = {"topology": TREE, "settings": TREE_TABLES, "faults": "leaf1--spine1", "traffic": "all-pairs"}


@pytest.fixture
def saved(tmp_path):
    def save(subnet):
        (tmp_path / "fabric").write_text(subnet.topology())
        (tmp_path / "my routes").write_text(subnet.dump())
        settings = {"routes": tmp_path / "my routes"}
        return {"topology": str(tmp_path / "fabric"), "settings": settings, "backend": "python"}

    return save


def lost_pairs(result):
    return sorted((a, b) for group in result.lost_pairs for a, b in product(*group.values()) if a != b)


@pytest.mark.parametrize("seed", range(6))
def test_packets_fare_as_in_a_walk_of_the_tables(saved, seed):
    subnet, draw = random_subnet(seed, switches=6, hosts=9), random.Random(seed)
    faults = [draw.choice(sorted(subnet.tables))] * (seed % 2) + ["s2--s3", "h4--s4"][: seed % 3]
    dead = [set(fault.split("--")) for fault in faults]
    walks = subnet.walks()
    cables = {pair: [{end[0], subnet.far[end][0]} for end in left] for pair, (left, _) in walks.items()}
    lost = sorted(pair for pair in walks if any(each <= cable for each in dead for cable in cables[pair]))
    result = mpiemu.run(NAME, **saved(subnet), faults=faults, traffic="all-pairs")
    assert bool(lost) == bool(faults)
    assert (lost_pairs(result), result.delivered) == (lost, len(walks) - len(lost))
    hops = sum(len(cables[pair]) for pair in walks if pair not in lost)
    assert result.mean_hops * result.delivered == pytest.approx(hops)
    assert set(result.undelivered) <= {"dead-link", "dead-processor"}


@pytest.mark.parametrize("reason", ["no-route", "loop", "wrong-adapter"])
def test_a_bad_table_loses_packets_with_its_reason_and_breaks_the_promise(saved, reason):
    subnet = random_subnet(0)
    there = {"no-route": None, "loop": "s1", "wrong-adapter": "h4"}[reason]
    ports = (port for (at, port), far in subnet.far.items() if (at, far[0]) == ("s0", there))
    subnet.tables["s0"][subnet.lids["h0", 1]] = next(ports, 255)
    result = mpiemu.run(NAME, **saved(subnet), traffic="all-pairs")
    assert (result.verdict, result.undelivered) == ("fail", {reason: 4})
    assert result.lost_pairs == [{"from": ["h1", "h2", "h3", "h4"], "to": ["h0"]}]


def test_the_text_names_who_loses_contact():
    text = " ".join(str(mpiemu.run(NAME, **CUT, backend="python")).split())
    assert "Lost pairs 21 from node4, node5, node6, node7, node8, node9 to node1, node3 from node1," in text
    result = mpiemu.run(NAME, **CUT | {"faults": "leaf1"}, backend="python")
    assert [len(side) for group in result.to_dict()["lost_pairs"] for side in group.values()] == [3, 9, 6, 3]
    assert "42; --json names all" in str(result)
    assert "node6 and 3 more" in str(result)
    assert "lost_pairs" not in mpiemu.run(NAME, **CUT, trials=2, backend="python").to_dict()


def test_credit_loops_are_those_of_the_walks(saved):
    verdicts = set()
    for seed in range(5):
        subnet = random_subnet(seed, switches=4 + seed, hosts=8)
        depends = nx.DiGraph(pair for left, _ in subnet.walks().values() for pair in pairwise(left))
        result = mpiemu.verify(NAME, **saved(subnet), deadlock=True)
        assert result.verdict == ("pass" if nx.is_directed_acyclic_graph(depends) else "fail")
        verdicts.add(result.verdict)
    assert verdicts == {"pass", "fail"}


@pytest.mark.parametrize(("engine", "has_loop"), [("minhop", True), ("updn", False)])
def test_a_ring_with_a_credit_loop_really_deadlocks(engine, has_loop):
    where = {"settings": {"routes": EXAMPLES / f"ring-{engine}.routes"}, "backend": "python"}
    found = mpiemu.verify(NAME, RING, **where, deadlock=True)
    assert found.verdict == ("fail" if has_loop else "pass")
    result = mpiemu.run(NAME, RING, **where, timing="wormhole", buffer=2, rate=0.9, warmup=0, measure=300)
    assert result.deadlock == has_loop
    if has_loop:
        assert len(found.counterexample.cycle) == len(result.deadlock_cycle) == 5


def test_a_printed_command_works_when_pasted(saved, capsys):
    found = mpiemu.verify(NAME, **saved(random_subnet(0)), link_faults=1, promise="delivery").counterexample
    assert run_command([*shlex.split(found.replay)[1:], "--backend", "python"]) == 1
    assert f"from {found.source} to {found.dest}: dead-link" in capsys.readouterr().out


def test_every_result_has_the_notes_on_the_tables(saved):
    where = saved(random_subnet(0, lmc=1))
    for result in (
        mpiemu.run(NAME, **where),
        mpiemu.run(NAME, **where, trials=2),
        mpiemu.verify(NAME, **where),
    ):
        assert sum("several LIDs" in note for note in result.notes) == 1


@pytest.mark.parametrize("command", [mpiemu.run, mpiemu.verify, mpiemu.audit])
def test_bad_input_is_refused_before_any_case(command):
    with pytest.raises(InputError, match=r"dump_fts > routes\.txt"):
        command(NAME, TREE)
    with pytest.raises(InputError, match="Cannot read nowhere"):
        command(NAME, TREE, settings={"routes": "nowhere"})


def test_a_switch_is_told_its_own_table_and_no_more():
    class Curious(forwarding_tables.ForwardingTables):
        def on_message(self, node, message):
            assert not hasattr(self, "shares")
            assert len(node.advice.table) == node.shape.size * (node.address not in node.shape.endpoints)
            super().on_message(node, message)

    # 14 entries from -1 to 4, and one bit for an adapter's port.
    assert mpiemu.run(Curious, **CUT, backend="python").setup.advice_bits == 14 * 4 + 1


def test_trials_that_share_their_tables_run_as_those_with_copies():
    class Copying(forwarding_tables.ForwardingTables):
        def advise(self, network):
            return {name: mpiemu.each(value.shares) for name, value in super().advise(network).items()}

    where = {"settings": TREE_TABLES, "link_faults": 1, "trials": 20, "backend": "python"}
    shared, copied = (mpiemu.run(protocol, TREE, **where) for protocol in (NAME, Copying))
    assert (shared.digest, shared.setup) == (copied.digest, copied.setup)
    assert 0 < shared.delivered < 20


def test_a_users_copy_gives_the_same(tmp_path):
    copy = shutil.copy(forwarding_tables.__file__, tmp_path / "mine.py")
    mine, built_in = (
        mpiemu.run(name, **CUT, backend="python") for name in (f"{copy}:ForwardingTables", NAME)
    )
    assert mine.digest == built_in.digest


@pytest.mark.slow
@pytest.mark.parametrize("where", [{"backend": "compiled"}, {"ranks": 2}, {"ranks": "all"}])
def test_placement_and_backend_change_nothing(where):
    case = {"settings": RING_TABLES, "faults": "sw1--sw2", "traffic": "all-pairs", "backend": "python"}
    one, other = (mpiemu.run(NAME, RING, **case | changes) for changes in ({}, where))
    assert (one.digest, one.lost_pairs) == (other.digest, other.lost_pairs)


@pytest.mark.parametrize("routes", ["tables", "tables/all"])
def test_a_sweep_finds_the_tables_beside_its_file_and_notices_a_change(tmp_path, routes):
    (tmp_path / "tables").mkdir()
    shutil.copy(RING_TABLES["routes"], tmp_path / "tables" / "all")
    (tmp_path / "ring.toml").write_text(
        f'protocol = "{NAME}"\ntopology = "{RING}"\ntraffic = "all-pairs"\nset.routes = "{routes}"\n'
    )
    for _ in range(2):
        assert mpiemu.sweep(tmp_path / "ring.toml", out=tmp_path / "out").rows[0]["delivered"] == 20
    shutil.copy(EXAMPLES / "ring-updn.routes", tmp_path / "tables" / "all")
    with pytest.raises(InputError, match="tables"):
        mpiemu.sweep(tmp_path / "ring.toml", out=tmp_path / "out")


@pytest.mark.parametrize("name", ["routes", "set.routes"])
def test_a_file_more_in_the_folder_is_a_change(tmp_path, name):
    (tmp_path / "tables").mkdir()
    hashes = []
    for file in ("first", ".hidden", "second"):
        (tmp_path / "tables" / file).write_text("the same")
        hashes.append(hash_inputs({name: ["tables"]}, tmp_path)["tables"])
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.skipif(not (FABRICS and ROUTES), reason="MPIEMU_FABRICS and MPIEMU_PLAFRIM_ROUTES are not set")
def test_the_tables_of_plafrim():
    crossings, path = Counter(), Path(FABRICS) / "plafrim.ports"

    class Counting(forwarding_tables.ForwardingTables):
        def on_message(self, node, message):
            crossings[node.address, message.port] += 1
            super().on_message(node, message)

    where = {"topology": path, "settings": {"routes": ROUTES}, "backend": "python"}
    result = mpiemu.run(Counting, **where, traffic="all-pairs")
    assert (result.delivered, result.messages, result.max_hops) == (15_500, 67_104, 7)
    assert max(flows for (_, port), flows in crossings.items() if port >= 0) == 2646
    assert mpiemu.verify(NAME, **where, deadlock=True).verdict == "pass"
