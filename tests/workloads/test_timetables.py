"""Traffic files with starts and rates, against schedules that are worked out here."""

import csv
import os
import random
from collections import Counter
from math import sqrt

import pytest
from support import comparable, draw_little_at_a_time, on_both_backends

import mpiemu
from mpiemu import InputError

STEADY = {"warmup": 10, "measure": 40}


@pytest.fixture
def saved(tmp_path):
    def save(header, *rows):
        lines = [header, *(row if isinstance(row, str) else ",".join(map(str, row)) for row in rows)]
        (path := tmp_path / "traffic.csv").write_text("\n".join(lines))
        return path

    return save


@pytest.fixture
def packets(tmp_path):
    def run(topology, traffic, **options):
        """The result, and each packet's source, destination, birth, end and fate."""
        folder = tmp_path / f"run{len([*tmp_path.iterdir()])}"
        result = mpiemu.run("ecube", topology, traffic=traffic, out=folder, per_packet=True, **options)
        rows = csv.DictReader((folder / "packets.csv").read_text().splitlines())
        return result, [
            (int(row["source"], 2), int(row["dest"], 2), int(row["created"]), int(row["ended"]), row["fate"])
            for row in rows
        ]

    return run


def test_packets_queue_for_a_link_from_their_start(saved, packets):
    chance = random.Random(1)
    rows = [(0, 1, chance.randrange(4), chance.randrange(60)) for _ in range(30)]
    births, free, expected = sorted(start for *_, count, start in rows for _ in range(count)), 0, []
    for birth in births:  # a link takes one packet a round
        free = max(free, birth) + 1
        expected.append((0, 1, birth, free, "delivered"))
    result, found = packets("hypercube:2", saved("from,to,count,time", *rows), timing="link")
    assert found == expected
    assert result.latency.mean == pytest.approx(sum(end - birth for *_, birth, end, _ in found) / len(births))


@pytest.mark.parametrize("timing", ["free", "link", "one-port", "wormhole"])
def test_a_late_burst_is_the_same_burst(timing, saved):
    def run(start):
        rows = [(source, 7 - source // 2, 3, start) for source in range(5)]
        return mpiemu.run("ecube", "hypercube:3", traffic=saved("from,to,n,round", *rows), timing=timing)

    early, late = run(0), run(10**8)
    assert (late.delivered, late.rounds, late.latency) == (15, early.rounds + 10**8, early.latency)


def test_the_order_of_the_rows_and_the_company_of_trials_change_nothing(saved):
    rows = [(start % 3, 7 - start % 5, 1, start) for start in range(20)]
    options = {"timing": "link", "node_faults": 1, "packets": 2}
    together = mpiemu.run("ecube", "hypercube:3", traffic=saved("from,to,n,t", *rows), trials=4, **options)
    path = saved("from,to,n,t", *reversed(rows))
    alone = [mpiemu.run("ecube", "hypercube:3", traffic=path, trial=trial, **options) for trial in range(4)]
    assert together.sent == sum(each.sent for each in alone) < 160
    assert int(together.digest, 16) == sum(int(each.digest, 16) for each in alone) % 2**64


def test_ends_that_die_and_return(saved, packets):
    rows = [
        (source, dest, start) for source, dest in [(0, 1), (1, 0), (0, 2), (2, 0)] for start in (5, 15, 25)
    ]
    result, found = packets("hypercube:2", saved("from,to,time", *rows), faults="01@0..10 10@10..20")
    fates = {(source, dest, birth): fate for source, dest, birth, _, fate in found}
    lost = {(2, 0, 15): "unsent", (0, 2, 15): fates[0, 2, 15]}
    assert fates == {row: "delivered" for row in rows if row not in [(0, 1, 5), (1, 0, 5)]} | lost
    assert fates[0, 2, 15] != "delivered" and "dead from the start: 2 packets" in result.notes[1]


def test_a_promise_covers_a_packet_to_a_processor_that_has_returned(saved):
    class Idle(mpiemu.Routing):
        def on_message(self, node, message):
            node.drop(message, "idle")

        def assumes(self, case):
            return True

        def check(self, outcome):
            return outcome.delivered

    path = saved("from,to,time", "00,01,20")
    assert mpiemu.run(Idle, "hypercube:2", traffic=path, faults="01@0..10").verdict == "fail"


def test_a_round_limit_leaves_later_packets_unsent(saved):
    result = mpiemu.run(
        "ecube", "hypercube:2", traffic=saved("from,to,t", "00,01,0", "00,01,50"), round_limit=9
    )
    assert result.undelivered == {"unsent": 1} and "--round-limit" in result.notes[0]


@pytest.mark.parametrize(("timing", "gap"), [(None, 10), ("wormhole", 40)])
def test_a_count_with_a_rate_is_paced_evenly(timing, gap, saved, packets):
    path = saved("from,to,count,start,rate", "0,1,4,7,0.1", "0,2,1,20,", "3,2,3,0,8")
    result, found = packets("hypercube:2", path, timing=timing)
    paced = sorted([(7 + gap * k, 1) for k in range(4)] + [(20, 2)])
    assert [(birth, dest) for source, dest, birth, *_ in found if source == 0] == paced
    assert (result.timing, result.delivered, result.offered) == (timing or "link", 8, None)


@pytest.mark.parametrize("options", [{"node_faults": 1, "trials": 2}, {"timing": "wormhole"}])
def test_flows_that_spell_out_a_pattern_are_that_pattern(options, saved):
    def run(traffic, **more):
        keys = comparable(mpiemu.run("ecube", "hypercube:3", traffic=traffic, **STEADY, **options, **more))
        return keys | {"notes": None, "replay": None}

    pattern = run("bit-complement", rate=0.4)
    assert run(saved("from,to,rate", *[(source, 7 - source, 0.4) for source in range(8)])) == pattern
    assert run(saved("from,to", *[(source, 7 - source) for source in range(8)]), rate=0.4) == pattern


def test_each_flow_has_its_own_rate_from_its_own_start(saved, packets):
    flows = [(0, 1, 0, 0.9), (0, 2, 0, 0.1), (0, 4, 300, 0.5), (5, 4, 100, 0.3)]
    path = saved("from,to,start,rate,count", *flows, "0,7,250,,3", "6,7,30,0.5,2")
    result, found = packets("hypercube:3", path, warmup=100, measure=400)
    born = Counter((source, dest) for source, dest, *_ in found)
    for source, dest, start, rate in flows:  # traffic lasts for 600 rounds
        mean = rate * (600 - start)
        assert abs(born[source, dest] - mean) < 3 * sqrt(mean)
        assert min(row[2] for row in found if row[:2] == (source, dest)) >= start
    assert [birth for _, dest, birth, *_ in found if dest == 7] == [250, 250, 250, 30, 32]
    assert result.offered == pytest.approx(sum(100 <= row[2] < 500 for row in found) / 400 / 8)
    assert result.accepted == pytest.approx(sum(100 <= row[3] < 500 for row in found) / 400 / 8)


def test_a_rate_is_shared_among_a_sources_rows_by_their_counts(saved, packets):
    _, found = packets("hypercube:2", saved("0,1,3", "0,2,1", "0,3,0"), rate=1, warmup=0, measure=320)
    born = Counter(dest for _, dest, *_ in found)
    assert born.total() == 400 and born.keys() == {1, 2} and abs(born[2] - 100) < 3 * sqrt(75)


def test_a_source_that_offers_too_much_saturates(saved):
    result = mpiemu.run("ecube", "hypercube:2", traffic=saved("from,to,rate", "00,01,3"), **STEADY)
    assert (result.offered, result.accepted, result.saturated) == (3 / 4, 1 / 4, True)
    assert result.undelivered["unsent"] and "00 offers 3 flits a round, but has 2 links" in result.notes[0]


MIXED = (
    "from,to,start,rate,count",
    "0,7,0,.3,",
    "0,3,20,1.2,",
    "2,5,9,.1,",
    "5,0,0,.4,",
    "0,6,4,.2,9",
    "4,1,70,,5",
)


@pytest.mark.slow
def test_the_length_of_a_stretch_changes_nothing(saved, monkeypatch):
    options = {"traffic": saved(*MIXED), "faults": "101@0..30 010@40..60", "trials": 2, **STEADY}
    at_once = mpiemu.run("ecube", "hypercube:3", **options)
    draw_little_at_a_time(monkeypatch)
    assert comparable(mpiemu.run("ecube", "hypercube:3", **options)) == comparable(at_once)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (["0,1,0,0.5,"], {"rate": 0.2}, "rates of its own"),
        (["0,1,5,,"], {"rate": 0.2}, "starts or rates of its own"),
        (["0,1,0,,0"], {"rate": 0.2}, "nothing to send"),
        (["0,1,0,0.5,"], {"packets": 2}, "a steady flow has none"),
        (["0,1,0,0.5,9"], {"warmup": 2}, "a rate and no count"),
        (["0,1,0,0.5,", "0,2,1750,,"], {}, "ends before round 1,750.*Raise --warmup"),
        (["0,1,0,1e-30,2"], {}, "lasts beyond round"),
        (["0,1,0,600,", "0,2,0,600,"], {}, "from 00 add up to 1200"),
    ],
)
def test_what_cannot_go_together(rows, options, cause, saved):
    with pytest.raises(InputError, match=cause):
        mpiemu.run("ecube", "hypercube:2", traffic=saved(MIXED[0], *rows), **options)


def test_a_run_of_trials_reads_its_file_once():
    out, into = os.pipe()
    with open(out), open(into, "w") as pipe:
        pipe.write("from,to,time\n00,11,5")
        pipe.close()
        assert mpiemu.run("ecube", "hypercube:2", traffic=f"/dev/fd/{out}", trials=3).delivered == 3


@pytest.mark.slow
def test_both_backends_agree(saved):
    rows = [(start % 7, 7 - start % 5, start % 3, start * start // 9) for start in range(40)]
    for topology in "hypercube:3", "hypercube:8":  # a dense run and a sparse one
        path, bits = saved("from,to,n,t", *rows), int(topology[-1])
        result = on_both_backends(
            "ecube", topology, traffic=path, timing="link", faults=f"{2:0{bits}b}@9..99"
        )
        assert result.undelivered["unsent"]
    assert on_both_backends("ecube", "hypercube:3", traffic=saved(*MIXED), **STEADY).measured
