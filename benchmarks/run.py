"""Every benchmark beside its peer: .venv/bin/python benchmarks/run.py [WORD ...] [--repeats N]"""

import argparse
import random
import tempfile
import time
from functools import partial

import peers
from measure import (
    Row,
    combinations_per_second,
    flits_per_second,
    hops_per_second,
    peak_megabytes,
    starts_per_second,
    trials_per_second,
    verified_hops_per_second,
)
from rich.console import Console
from rich.table import Table
from scipy_fattree import scipy_combinations_per_second

from mpiemu.analysis.allocation.partitions import partition

UNIFORM = "hypercube:14 --traffic uniform --packets 16"
simpy = partial(peers.simpy_hops_per_second, 14, 16)
ecube = partial(hops_per_second, f"run ecube {UNIFORM} --backend compiled")
f_routing = partial(
    hops_per_second,
    f"run f-routing {UNIFORM} --node-faults 13 --set partition=install --backend compiled",
)


def probes(m):
    line = f"run dualcube-adaptive dualcube:{m} --set k=4 --node-faults 20% --trials 10000 --backend compiled"
    return partial(trials_per_second, line)


def sorts(side, backend):
    settings = "--set technique=cet --set subarray=straight --set redistribute=off"
    return partial(
        hops_per_second, f"run rail mesh:{side}x{side} --faults (9,9) {settings} --backend {backend}"
    )


def partition_milliseconds(n):
    """The mean over 20 sets of 100 faults."""
    fault_sets = [random.Random(seed).sample(range(1 << n), 100) for seed in range(20)]
    start = time.perf_counter()
    for dead in fault_sets:
        partition(n, dead, "optimistic")
    return (time.perf_counter() - start) * 1000 / len(fault_sets)


def wormhole(side, rate):
    flow = "--timing wormhole --packet-length 4 --channels 4 --buffer 8"
    return partial(
        flits_per_second, f"run dimension-order mesh:{side}x{side} {flow} --rate {rate} --backend compiled"
    )


def fat_tree(k, n, faults, target):
    ours = partial(combinations_per_second, f"fattree:{k},{n}", faults)
    peer = partial(scipy_combinations_per_second, k, n, faults)
    return Row(
        f"tolerance fattree:{k},{n}, {faults} faults", "combinations/s", ours, "scipy.sparse", peer, target
    )


SCRATCH = tempfile.TemporaryDirectory()
GRAPH_FILE = peers.sparse_graph_file(SCRATCH.name)
ROWS = [
    Row("ecube, compiled", "hops/s", ecube, "SimPy", simpy, 50),
    Row(
        "ecube, python",
        "hops/s",
        partial(hops_per_second, f"run ecube {UNIFORM} --backend python"),
        "SimPy",
        simpy,
        0.5,
    ),
    Row(
        "f-routing, 13 faults, compiled",
        "hops/s",
        f_routing,
        "ecube",
        ecube,
        0.5,
    ),
    Row(
        "f-broadcast hypercube:20, 2 ranks",
        "MB",
        partial(
            peak_megabytes, "run f-broadcast hypercube:20 --node-faults 19 --set partition=install --ranks 2"
        ),
        "1 GB",
        lambda: 1000,
        1,
        at_most=True,
    ),
    Row(
        "one route in hypercube:30, whole command",
        "runs/s",
        partial(
            starts_per_second,
            "-m",
            "mpiemu",
            "run",
            "f-routing",
            "hypercube:30",
            "--node-faults",
            "29",
            "--set",
            "partition=install",
        ),
        "import numpy",
        partial(starts_per_second, "-c", "import numpy"),
        None,
    ),
    Row(
        "dualcube-adaptive, m=7",
        "trials/s",
        probes(7),
        "networkx",
        partial(peers.networkx_trials_per_second, 7, 0.2),
        10,
    ),
    Row("dualcube-adaptive, m=9", "trials/s", probes(9), "m=7", probes(7), 0.5),
    Row(
        "rail sort, mesh:128x128, compiled",
        "hops/s",
        sorts(128, "compiled"),
        "python, 32x32",
        sorts(32, "python"),
        20,
    ),
    Row(
        "partition hypercube:20, 100 faults",
        "ms",
        partial(partition_milliseconds, 20),
        "hypercube:10",
        partial(partition_milliseconds, 10),
        20,
        at_most=True,
    ),
    fat_tree(8, 3, 100, target=250),
    fat_tree(16, 3, 4096, target=50),
    Row(
        "tolerance fattree:8,5, 4096 faults",
        "MB",
        partial(peak_megabytes, "tolerance fattree:8,5 --link-faults 4096 --samples 100000 --threads 1"),
        "1 GB",
        lambda: 1000,
        1,
        at_most=True,
    ),
    Row(
        "tolerance of a graph file, 5 faults",
        "combinations/s",
        partial(combinations_per_second, GRAPH_FILE, 5),
        "networkx",
        partial(peers.networkx_combinations_per_second, GRAPH_FILE, 5),
        50,
    ),
    Row(
        "verify f-routing hypercube:5, 4 faults",
        "hops/s",
        partial(verified_hops_per_second, "verify f-routing hypercube:5 --node-faults 4 --exhaustive"),
        "f-routing run",
        f_routing,
        0.25,
    ),
    Row("wormhole, mesh:64x64 at rate 0.05", "flits/s", wormhole(64, 0.05), "SimPy", simpy, 15),
    Row("wormhole, mesh:32x32 at rate 0.1", "flits/s", wormhole(32, 0.1), "SimPy", simpy, 15),
    Row("wormhole, mesh:8x8 at rate 0.35", "flits/s", wormhole(8, 0.35), "SimPy", simpy, 15),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose name has one of these")
    parser.add_argument("--repeats", type=int, default=3)
    options, console = parser.parse_args(), Console(width=140)
    table = Table("Work", "Unit", "mpiemu", "Peer", "Its figure", "Ratio", "Target", box=None)
    for row in ROWS:
        if options.words and not any(word in row.work for word in options.words):
            continue
        with console.status(row.work):
            ours, peer = row.measure(options.repeats)
        verdict = "met" if row.is_met(ours / peer) else "MISSED"
        target = "" if row.target is None else f"{'≤' if row.at_most else '≥'} {row.target}: {verdict}"
        table.add_row(row.work, row.unit, show(ours), row.peer_name, show(peer), show(ours / peer), target)
    console.print(table)


def show(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    main()
