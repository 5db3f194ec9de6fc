"""Does ten times the trace cost ten times as much? Run as `python benchmarks/traces.py [MOST_ROWS]`."""

import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import mpiemu
from mpiemu.formats.topologies import load_topology
from mpiemu.workloads.routing.traffic_file import load_pairs

TOPOLOGY, ENDPOINTS = "hypercube:10", 1024


def write(path, rows, sources):
    """Each row is one packet with a start round of its own, one in ten, and the rows are in no order."""
    chance, starts = random.Random(rows), list(range(0, 10 * rows, 10))
    chance.shuffle(starts)
    with path.open("w") as file:
        file.write("source,dest,count,start\n")
        for start in starts:
            file.write(f"{chance.randrange(sources)},{chance.randrange(ENDPOINTS)},1,{start}\n")


def measure(path, timing):
    """Processor seconds to read the file, and for the rest of a run; and the process's peak memory in MB."""

    def seconds(work):
        start = time.process_time()
        return work(), time.process_time() - start

    run = partial(mpiemu.run, "ecube", TOPOLOGY, timing=timing, backend="compiled")
    run(traffic=path.with_name("first.csv"))  # loads the compiled code
    traffic, reading = seconds(lambda: load_pairs(path, 1, load_topology(TOPOLOGY)))
    with patch("mpiemu.workloads.routing.patterns.load_pairs", return_value=traffic):
        result, running = seconds(lambda: run(traffic=path))
    assert result.delivered == len(traffic.rows)
    return reading, running, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main(most):
    print("| Sources | Timing | Rows | Reading | Running | Peak memory |\n|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as afresh:
        path = Path(folder) / "trace.csv"
        write(path.with_name("first.csv"), 2000, ENDPOINTS)
        for sources, timing in (ENDPOINTS, "link"), (1, "link"), (ENDPOINTS, "wormhole"):
            afresh.submit(measure, path.with_name("first.csv"), timing).result()  # compiles it
            for rows in most // 100, most // 10, most:
                write(path, rows, sources)
                figures = "{:.2f} s | {:.2f} s | {:.0f} MB".format(
                    *afresh.submit(measure, path, timing).result()
                )
                print(f"| {sources:,} | {timing} | {rows:,} | {figures} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
