"""`scale`: its arithmetic in this process, and its launches on real ranks."""

import csv
import json
import sys
from dataclasses import replace
from itertools import product
from statistics import mean, median

import networkx as nx
import pytest
from support import command

import mpiemu
from mpiemu.errors import InputError
from mpiemu.mpi import jobs_going_to
from mpiemu.mpi.resources import allowed_cpus, cpu_quota
from mpiemu.mpi.world import World, no_progress
from mpiemu.tools.scale.noise import uncertainty

module = sys.modules[mpiemu.scale.__module__]

LEAKY = """
from mpiemu import Routing

seen = []

class Leaky(Routing):
    def on_message(self, node, message):
        seen.append(node.address)
        if message.dest == node.address:
            return node.deliver(message)
        ports = [port for port in node.ports if (node.address ^ message.dest) >> port & 1]
        node.send(ports[len(seen) % len(ports)], message)
"""


def timed(*steps):
    """Real runs in this process, each step made to look as if it took these ranks and seconds."""
    remaining = iter(steps)

    def launch(job):
        step, (ranks, times) = job(World(), no_progress), next(remaining)
        runs = zip(step.runs, times, strict=True)
        return replace(
            step,
            runs=[replace(run, ranks=ranks, seconds=replace(run.seconds, run=time)) for run, time in runs],
        )

    return jobs_going_to(launch)


def test_strong_scaling_compares_medians():
    with timed((2, [9, 8, 1]), (8, [4, 5, 3])):
        result = mpiemu.scale("ecube", "hypercube:4", ranks="8, 2", packets=2, seed=5)
    assert [(row.seconds, row.speedup, row.efficiency) for row in result.rows] == [(8, 1, 1), (4, 2, 0.5)]
    assert result.rows[1].digests == [mpiemu.run("ecube", "hypercube:4", packets=2, seed=5).digest] * 3
    assert (result.scaling, result.digests_agree, result.verdict) == ("strong", True, "pass")
    assert list(result.charts()[0].curves[1].y) == [8, 2]


@pytest.mark.parametrize(
    ("first", "second", "noisy", "note"),
    [
        ([10, 10, 11], [5, 5, 5], [False, False], None),
        ([10, 10, 11], [5, 6, 5], [False, True], "by 20% on 2 ranks, and that spoils the speed-up there"),
        ([10, 8.9, 10], [5, 5, 5], [True, False], "by 11% on 1 rank, and that spoils every speed-up"),
        ([10] * 5, [5, 5, 5, 5, 9], [False, True], "by 80% on 2 ranks"),
        ([10] * 6, [5, 1, 5, 5, 5, 9], [False, False], None),
        ([10, 10], [5, 5], [None, None], "too few repeats"),
        ([10], [5], [None, None], "too few repeats"),
    ],
)
def test_noisy_repeats_are_named(first, second, noisy, note):
    with timed((1, first), (2, second)):
        result = mpiemu.scale("ecube", "hypercube:2", ranks="1,2", repeats=len(first))
    facts = result.to_dict()
    assert [row["noisy"] for row in facts["rows"]] == noisy
    assert (facts["noisy"], facts["verdict"]) == (noisy[0] or noisy[1], "pass")
    assert note in " ".join(repr(result).split()) if note else not result.notes


@pytest.mark.parametrize("repeats", range(3, 13))
def test_the_interval_is_the_narrowest_that_holds_the_median_three_times_in_four(repeats):
    times = range(100, 100 + repeats)
    left_out = (repeats - 1 - round(uncertainty(times) * median(times))) // 2
    below = [sum(sides) for sides in product((0, 1), repeat=repeats)]  # repeats under the true median
    held, if_narrower = (mean(n < count < repeats - n for count in below) for n in (left_out, left_out + 1))
    assert held >= 0.75 > if_narrower


def test_weak_scaling_allows_for_the_work():
    with timed((1, [1]), (2, [3])):
        result = mpiemu.scale("ecube", ["hypercube:2", "hypercube:3"], traffic="all-pairs", repeats=1)
    # All pairs of an n-cube are n 4^n / 2 hops apart.
    assert [(row.messages, row.speedup, row.efficiency) for row in result.rows] == [(16, 1, 1), (96, 2, 1)]
    assert (result.scaling, result.digests_agree) == ("weak", None)
    assert "not compared" in repr(result)


def test_unnamed_graphs_are_different_networks_and_a_broken_promise_fails():
    with timed((1, [1, 1]), (2, [1, 1])):
        result = mpiemu.scale("dfs", [nx.cycle_graph(5), nx.cycle_graph(9)], packets=1, repeats=2)
    assert (result.scaling, result.verdict) == ("weak", "pass")
    with timed((1, [1])):
        result = mpiemu.scale(
            "ecube", "hypercube:3", ranks=1, repeats=1, faults="001", traffic="all-pairs", promise="delivery"
        )
    assert result.verdict == "fail"


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        ([({0}, 8), ({1}, 8)], False),
        ([({0}, 8), ({0}, 8)], True),
        ([({0, 1}, 1.5)] * 2, True),
        ([({0}, 0.5)], False),
    ],
)
def test_oversubscription(ranks, expected):
    assert module._is_oversubscribed(ranks) == expected


@pytest.mark.parametrize(
    ("topology", "options", "message"),
    [
        ("hypercube:3", {"ranks": "1,x"}, "--ranks cannot be 'x'"),
        ("hypercube:3", {"ranks": [1, 0]}, "--ranks cannot be"),
        ("hypercube:3", {"ranks": ","}, "empty"),
        ("hypercube:3", {"ranks": "8,all"}, "twice"),
        ("hypercube:3", {"repeats": 0}, "--repeats"),
        ("hypercube:3", {"pakets": 1}, "packets"),
        ("hypercube:3", {"out": "plot.jpg"}, "as .jpg"),
        ("hypercube:3", {"out": "README.md/plot.png"}, "Cannot write"),
        (["hypercube:3", "hypercube:4"], {"ranks": "1,2,4"}, "2 topologies for 3 rank counts"),
        (["hypercube:3", "hypercube:4"], {"faults": "001"}, "001"),
        ([], {}, "needs a topology"),
    ],
)
def test_bad_input_is_refused_before_any_launch(topology, options, message):
    with timed(), pytest.raises(InputError, match=message):
        mpiemu.scale("ecube", topology, **options)


@pytest.mark.slow
def test_on_real_ranks(tmp_path):
    finished = command(
        "scale", "ecube", "hypercube:5", "--packets=4", "--ranks=1,4", "--out", tmp_path, "--json"
    )
    result, digest = json.loads(finished.stdout), mpiemu.run("ecube", "hypercube:5", packets=4).digest
    one, four = result["rows"]
    assert (one["ranks"], four["ranks"], four["digests"], finished.returncode) == (1, 4, [digest] * 3, 0)
    assert (one["oversubscribed"], four["oversubscribed"]) == (
        False,
        min(len(allowed_cpus()), cpu_quota()) < 4,
    )
    assert (one["mpi"]["cut_links"], four["mpi"]["cut_links"]) == (0, 32)
    assert json.loads((tmp_path / "scale.json").read_text()) == result
    assert [row["ranks"] for row in csv.DictReader((tmp_path / "scale.csv").read_text().splitlines())] == [
        "1",
        "4",
    ]
    assert (tmp_path / "scale.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_protocol_that_depends_on_placement_fails(tmp_path):
    (tmp_path / "leaky.py").write_text(LEAKY)
    finished = command(
        "scale", "leaky.py:Leaky", "hypercube:5", "--packets=4", "--ranks=1,2", "--repeats=1", cwd=tmp_path
    )
    assert (finished.returncode, "They differ" in finished.stdout) == (1, True)
