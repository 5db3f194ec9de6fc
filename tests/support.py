"""What several test files share."""

import json
import runpy
import subprocess
import sys
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import networkx as nx

import mpiemu
from mpiemu.engine.timing import TIMINGS
from mpiemu.mpi.world import World
from mpiemu.network.faults import FaultSet, PortStatus
from mpiemu.runner.emulation import Emulator
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import plan_run
from mpiemu.workloads.catalog import WORKLOADS
from mpiemu.workloads.trials import Trial

BACKENDS = ("python", "compiled")


def request(protocol, topology, **options):
    return EmulationOptions(protocol, topology, **options)


def comparable(result):
    """All of a result that must not depend on placement or backend."""
    return {
        key: value
        for key, value in result.to_dict().items()
        if key not in ("seconds", "mpi", "backend", "ranks")
    }


def on_both_backends(protocol, topology, **options):
    python, compiled = (mpiemu.run(protocol, topology, backend=backend, **options) for backend in BACKENDS)
    assert (python.backend, compiled.backend) == BACKENDS
    assert comparable(python) == comparable(compiled)
    return python


def command(*arguments, prefix=(), timeout=120, **keywords):
    line = [*prefix, sys.executable, "-m", "mpiemu", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=timeout, **keywords)


def command_json(*arguments, statuses=(0,), **keywords):
    finished = command(*arguments, "--json", **keywords)
    assert finished.returncode in statuses, finished.stderr
    return json.loads(finished.stdout)


def graph_of(faults):
    """The healthy part of a network, for networkx."""
    shape, graph = faults.shape, nx.DiGraph()
    graph.add_nodes_from(filter(faults.is_healthy, range(shape.size)))
    arcs = [(a, port) for a in graph for port in shape.ports(a) if faults.status(a, port) == PortStatus.UP]
    graph.add_edges_from((a, int(shape.neighbor(a, port))) for a, port in arcs)
    return graph


def fault_sets(shape, most, links=True):
    """Every set of up to that many dead processors and dead links between healthy ones."""
    arcs = [(a, port) for a in range(shape.size) for port in shape.ports(a) if a < shape.neighbor(a, port)]
    reverse = FaultSet(shape).reverse
    for count in range(most + 1):
        for chosen in combinations([*range(shape.size), *(arcs if links else ())], count):
            nodes = frozenset(fault for fault in chosen if isinstance(fault, int))
            cut = {arc for fault in chosen if isinstance(fault, tuple) for arc in (fault, reverse(*fault))}
            if all(a not in nodes for a, _ in cut):
                yield FaultSet(shape, nodes, frozenset(cut))


def run_cases(protocol, shape, cases, **options):
    """Run (faults, source) cases side by side, as trials are run."""
    plan = plan_run(request(protocol, shape, trials=2, **options))
    emulator = Emulator(plan, World())
    plan.workload.prepare(emulator, 1)
    trials = [Trial(number, number, *case) for number, case in enumerate(cases)]
    batches = (trials[start : start + 2000] for start in range(0, len(trials), 2000))
    return sum(map(emulator.run, batches), plan.workload.finds())


def final_states(protocol, topology, **options):
    states = {}

    class Checked(protocol):
        def check(self, outcome):
            states.update(outcome.states)
            return True

    return mpiemu.run(Checked, topology, **options), states


@contextmanager
def added(name):
    """Run a file of tests/ that adds a workload or a timing, and take that out again afterwards."""
    workloads, timings = [*WORKLOADS], dict(TIMINGS)
    try:
        yield SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name(f"{name}.py"))))
    finally:
        WORKLOADS[:] = workloads
        TIMINGS.clear()
        TIMINGS.update(timings)


def draw_little_at_a_time(monkeypatch):
    """So that a short run of steady traffic restocks and judges many times."""
    monkeypatch.setattr("mpiemu.workloads.routing.births._PACKETS_AHEAD", 1)
    monkeypatch.setattr("mpiemu.workloads.routing.births._LEAST_FROM_EACH", 2)
