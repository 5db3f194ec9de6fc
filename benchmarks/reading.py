"""Does ten times the input cost ten times as much? Run as `python benchmarks/reading.py [ROWS]`."""

import gc
import json
import sys
import time
from math import isqrt
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from mpiemu.formats.fault_text import parse_faults
from mpiemu.formats.number_files import read_numbers
from mpiemu.formats.topologies import load_topology
from mpiemu.tools.allocate.tasks import read_tasks
from mpiemu.tools.sweep.experiment_file import read_experiment
from mpiemu.workloads.routing.patterns import load_pairs

LINK_LINE = ' 0 1[  ] ==( 4X 10.0 Gbps Active/ LinkUp)==> 0 2[  ] "s{i}" ( )'
YAML_HEAD = "- topology: a\n  tree:\n    switches:\n    - switch: s0\n      nodes: n[1-8]\n"
CUBE = load_topology("hypercube:24")


def lines(row, head="", tail=""):
    """A file of that many rows. In the topologies, row i adds node i + 1 and links it to node i."""
    return lambda rows: head + "".join(row.format(i=i, next=i + 1) + "\n" for i in range(rows)) + tail


def experiment(rows):
    return f'protocol = "ecube"\ntopology = "hypercube:4"\nseed = {[*range(rows // 2)]}'


def node_link(rows):
    return json.dumps({"nodes": [*range(rows + 1)], "links": [[i, i + 1] for i in range(rows)]})


def pajek(rows):
    return f"*Vertices {rows + 1}\n*Edges\n" + "".join(f"{i + 1} {i + 2}\n" for i in range(rows))


def matrix(rows):
    size = isqrt(20 * rows)
    return "\n".join(" ".join(str(int(abs(a - b) == 1)) for a in range(size)) for b in range(size))


FILES = {
    "Faults": (lines("{i:024b}"), lambda path: parse_faults(CUBE, file=path)),
    "Traffic": (lines("{i:024b},{next:024b},2", "from,to,count\n"), lambda path: load_pairs(path, 1, CUBE)),
    "Tasks": (lines("3;{next}", "dimension;duration\n"), lambda path: read_tasks(path, 4)),
    "RAIL data": (lines("{i}.5"), read_numbers),
    "Edge list": (lines("n{i},n{next}"), load_topology),
    "GraphML": (
        lines(
            '<node id="{next}"/><edge source="{i}" target="{next}"/>',
            '<graphml><graph><node id="0"/>',
            "</graph></graphml>",
        ),
        load_topology,
    ),
    "GML": (
        lines("node [ id {next} ] edge [ source {i} target {next} ]", "graph [ node [ id 0 ]\n", "]"),
        load_topology,
    ),
    "Cable list": (lines("n{i},2,n{next},1", "from,from port,to,to port\n"), load_topology),
    "JSON": (node_link, load_topology),
    "DOT": (lines("n{i} -- n{next}", "graph {\n", "}"), load_topology),
    "Pajek": (pajek, load_topology),
    "Matrix (a row for 20 entries)": (matrix, load_topology),
    "ns-3": (lambda rows: lines("{i} {next} 100Gbps 1us 0", f"{rows + 1} 0 {rows}\n")(rows), load_topology),
    "ibnetdiscover": (lines('Switch 2 "s{next}"\n[1] "s{i}"[2]', 'Switch 2 "s0"\n'), load_topology),
    "iblinkinfo": (lines(f"Switch: 0x{{next:x}} s{{next}}:\n{LINK_LINE}"), load_topology),
    "topology.yaml": (lines("    - switch: s{next}\n      children: s{i}", YAML_HEAD), load_topology),
    "topology.conf": (
        lines("SwitchName=s{next} Switches=s{i}", "SwitchName=s0 Nodes=n[1-8]\n"),
        load_topology,
    ),
    "anynet": (lines("router {i} router {next}"), load_topology),
    "Experiment (a point for two rows)": (experiment, read_experiment),
}


def seconds(path, text, read):
    path.write_text(text)
    gc.collect()
    start = time.process_time()
    read(path)
    return time.process_time() - start


def main(rows):
    print(f"| File | {rows:,} rows | {10 * rows:,} rows | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "input"
        for name, (write, read) in FILES.items():
            small = median(seconds(path, write(rows), read) for _ in range(3))
            large = seconds(path, write(10 * rows), read)
            print(f"| {name} | {small:.2f} s | {large:.2f} s | {large / small:.0f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
