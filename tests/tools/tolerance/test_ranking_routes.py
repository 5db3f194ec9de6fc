"""`tolerance --rank --routes`, against a plain walk of the tables and against packets."""

import random
import re
from collections import Counter
from itertools import pairwise, permutations
from pathlib import Path

import networkx as nx
import pytest

import mpiemu
from mpiemu.errors import InputError
from mpiemu.tools.tolerance.ranking import failures

TREE, ROUTES = "examples/fabrics/tree.ibnetdiscover", "examples/fabrics/tree.routes"


class RandomFabric:
    """In the hardware's terms. Hosts are `n3 HCA-1`, and some have two adapters."""

    def __init__(self, seed, flaws):
        self.rng = rng = random.Random(seed)
        self.switches = [f"S{i}" for i in range(rng.randint(3, 5))]
        self.adapters = [f"n{i % 5} HCA-{1 + i // 5}" for i in range(7)]
        self.lids = {name: lid for lid, name in enumerate(self.switches + self.adapters, 1)}
        cables = [(name, rng.choice(self.switches)) for name in self.adapters] + list(pairwise(self.switches))
        cables += [rng.sample(self.switches, 2) for _ in range(3)]
        self.far, self.speed, used = {}, {}, Counter()
        for cable in cables:
            used.update(cable)
            a, b = ((name, used[name]) for name in cable)
            self.far |= {a: b, b: a}
            self.speed |= dict.fromkeys((a, b), rng.choice([10, 40]))
        hops = dict(nx.shortest_path_length(nx.Graph(cables)))
        self.tables = {(adapter, to): 1 for adapter in self.adapters for to in self.adapters}
        for switch in self.switches:
            for to in self.adapters:
                ports = range(1, used[switch] + 1)
                onward = [port for port in ports if hops[self.far[switch, port][0]][to] < hops[switch][to]]
                self.tables[switch, to] = rng.choice([*ports, 30, 255] if rng.random() < flaws else onward)

    def save(self, folder):
        def end(name, port):
            return f"{'SW' if name[0] == 'S' else 'CA'} {self.lids[name]} {port} 0x{self.lids[name]:016x}"

        lines = [
            f"{end(*a)} 4x {'SDR' if self.speed[a] == 10 else 'QDR'} - {end(*b)} ( '{a[0]}' - '{b[0]}' )\n"
            for a, b in self.far.items()
        ]
        (folder / "fabric.ports").write_text("".join(lines))
        lines = []
        for switch in self.switches:
            lines.append(f"Unicast lids [0x0-0xf] of switch guid 0x{self.lids[switch]:016x} ({switch}):")
            for to in self.adapters:
                lid = self.lids[to]
                lines.append(f"0x{lid:04x} {self.tables[switch, to]:03} : (portguid 0x{lid:016x}: '{to}')")
            lines.append(f"{len(self.adapters)} valid lids dumped")
        (folder / "routes.txt").write_text("\n".join(lines))
        return folder / "fabric.ports", folder / "routes.txt"

    def route(self, here, to, dead):
        """Its fate, and the ports that it leaves by. `dead` has devices and sending ports."""
        taken = []
        while here != to:
            out = here, self.tables[here, to]
            if out not in self.far or (taken and here in self.adapters):
                return "hole", []
            if out in taken:
                return "loop", []
            if dead & {here, out, self.far[out][0]}:
                return "cut", []
            taken.append(out)
            here = self.far[out][0]
        return "arrived", taken

    def routes(self, adapters, dead):
        pairs = [(a, b) for a, b in permutations(adapters, 2) if a[:2] != b[:2]]
        return {pair: self.route(*pair, dead) for pair in pairs}

    def main_parts(self, adapters, dead):
        """Those of the adapters in each part that has most hosts. There are several only in a tie."""
        arcs = [(a[0], b[0]) for a, b in self.far.items() if not dead & {a, a[0], b[0]}]
        parts = [part & {*adapters} for part in nx.strongly_connected_components(nx.DiGraph(arcs)) if part]
        parts = [part for part in parts if all(self._is_attached(adapter, dead) for adapter in part)] + [
            set()
        ]
        most = max(len({name[:2] for name in part}) for part in parts)
        return [part for part in parts if len({name[:2] for name in part}) == most]

    def _is_attached(self, adapter, dead):
        switch = self.far[adapter, 1]
        return not dead & {adapter, (adapter, 1), switch, switch[0]}


def dead_of(failure):
    return {place.name if place.port is None else (place.name, place.port) for place in failure.places}


def cut(routes):
    return {pair for pair, (fate, _) in routes.items() if fate == "cut"}


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 24))]
)
def test_all_figures_agree_with_walking_each_pair(tmp_path, seed):
    made = RandomFabric(seed, flaws=seed % 2 * 0.2)
    topology, tables = made.save(tmp_path)
    job = [name for name in made.adapters if seed % 3 or not name.startswith("n1")]
    options = {"rank": True, "routes": tables, "faults_on": "all", "hosts": None if seed % 3 else "n[0,2-4]"}
    result, dead = mpiemu.tolerance(topology, **options), set()
    if seed % 4 > 1:
        given = made.rng.choice([f for f in result.failures if len(made.main_parts(job, dead_of(f))) == 1])
        result, dead = mpiemu.tolerance(topology, faults=given.fault, **options), dead_of(given)
    [senders] = made.main_parts(job, dead)
    routes, installed = made.routes(senders, dead), result.installed
    holes, loops = (sum(end.pairs for end in ends) for ends in (installed.holes, installed.loops))
    fates = Counter(arrived=installed.arrived, cut=installed.pairs_to_reroute, hole=holes, loop=loops)
    assert fates == Counter(fate for fate, _ in routes.values())
    assert (installed.pairs, installed.pairs_cut) == (len(routes), len(cut(made.routes(job, dead))))
    for fate, ends in ("hole", installed.holes), ("loop", installed.loops):
        assert all(routes[end.source, end.destination][0] == fate for end in ends)
    lengths = [len(taken) for _, taken in routes.values()]
    assert (installed.hops, installed.most_hops) == (sum(lengths), max(lengths, default=0))
    flows = Counter(out for _, taken in routes.values() for out in taken[1:-1])
    if flows:
        load = max(count / made.speed[out] for out, count in flows.items())
        assert installed.most_flows.flows == max(flows.values())
        assert installed.busiest.load == pytest.approx(load)
        assert installed.over_even_spread == pytest.approx(load / result.busiest.load - 1, abs=1e-6)
    else:
        assert installed.busiest is installed.most_flows is None
    for failure in result.failures:
        now_dead = dead | dead_of(failure)
        broken = {pair for pair in cut(made.routes(senders, now_dead)) if routes[pair][0] == "arrived"}
        assert failure.pairs_cut == len(broken), failure.fault
        left = [sum({*pair} <= part for pair in broken) for part in made.main_parts(senders, now_dead)]
        assert failure.pairs_to_reroute in left, failure.fault


def test_holes_and_loops_are_shown_with_where_they_are(tmp_path):
    made = RandomFabric(0, flaws=0)
    to = made.adapters[0]
    leaf = made.far[to, 1][0]
    made.tables[leaf, to] = next(a[1] for a, b in made.far.items() if a[0] == leaf and b[0] in made.switches)
    made.tables[made.far[made.adapters[2], 1][0], made.adapters[2]] = 255
    topology, tables = made.save(tmp_path)
    result = mpiemu.tolerance(topology, rank=True, routes=tables)
    [hole] = result.installed.holes
    assert (hole.device.name, hole.pairs, hole.destination) == (made.far["n2 HCA-1", 1][0], 6, "n2 HCA-1")
    text = " ".join(repr(result).split())
    assert f"Holes 6 pairs lost, on reaching no entry, no cable or a wrong adapter 6 at {hole.device}" in text
    assert "Loops 5 pairs lost" in text
    assert "that of the even spread" not in text


@pytest.mark.parametrize("faults", ["leaf3--spine2", "spine1", "leaf1->spine2 node9--leaf3"])
def test_the_pairs_cut_are_the_packets_that_a_run_loses(faults):
    installed = mpiemu.tolerance(TREE, rank=True, routes=ROUTES, faults=faults).installed
    run = mpiemu.run(
        "forwarding-tables",
        TREE,
        settings={"routes": ROUTES},
        traffic="all-pairs",
        faults=faults,
        backend="python",
    )
    assert (run.delivered, run.sent - run.delivered) == (installed.arrived, installed.pairs_cut)
    assert installed.predate_faults


def test_tables_predate_only_the_faults_that_rerouting_would_avoid():
    def installed(faults):
        ring = "examples/fabrics/ring"
        result = mpiemu.tolerance(
            f"{ring}.ibnetdiscover", rank=True, routes=f"{ring}-updn.routes", faults=faults
        )
        return result.installed.predate_faults, result.installed.pairs_cut, result.installed.pairs_to_reroute

    assert installed("node1") == (None, 8, 0)
    assert installed("") == (None, 0, 0)
    result = mpiemu.tolerance(TREE, rank=True, routes=ROUTES, faults="leaf3--spine2", hosts="node[1-6]")
    assert result.installed.predate_faults is False
    assert "the tables avoid the faults" in repr(result)


def test_tables_dumped_after_a_switch_has_died_give_the_real_load(tmp_path):
    tables = re.split(r"(?=Unicast lids)", Path(ROUTES).read_text())
    rerouted = (re.sub(r"(?m)^(0x\w+) 008", r"\1 007", table) for table in tables if "(spine2):" not in table)
    (routes := tmp_path / "routes.txt").write_text("".join(rerouted))
    installed = mpiemu.tolerance(TREE, rank=True, routes=routes, faults="spine2").installed
    assert (installed.predate_faults, installed.arrived, installed.busiest.flows) == (False, 72, 3 * 6)
    with pytest.raises(InputError, match=r"without a table .*spine2"):
        mpiemu.tolerance(TREE, rank=True, routes=routes, faults="spine1")


def test_the_text_has_both_loads_and_the_worst_cuts():
    result = mpiemu.tolerance(TREE, rank=True, routes=ROUTES)
    text = " ".join(repr(result).split())
    assert "installed 12 flows on 10 Gb/s: leaf3--spine2 even spread 9.0 flows" in text
    assert "The installed load is 33.3% above that of the even spread." in text
    assert "on the installed routes 42 pairs cut 3 switches, such as until repair" in text
    assert "15 to 21 pairs cut 6 cables, such as until rerouting leaf3 port 8" in text


def test_tables_are_followed_where_rerouting_would_take_too_long(monkeypatch):
    def cuts(result):
        return {f.fault: (f.hosts_lost, f.pairs_cut, f.pairs_to_reroute) for f in result.failures}

    full = mpiemu.tolerance(TREE, rank=True, routes=ROUTES, faults="leaf3--spine2")
    monkeypatch.setattr(failures, "MAX_STEPS", 10)
    brief = mpiemu.tolerance(TREE, rank=True, routes=ROUTES, faults="leaf3--spine2")
    assert (brief.installed, cuts(brief)) == (full.installed, cuts(full))
    assert {(f.rise, f.unrouted_pairs) for f in brief.failures} == {(None, None)}
    assert "too large to reroute" in repr(brief)
    assert "raise the worst load" not in repr(brief)


def test_routes_need_a_ranking():
    with pytest.raises(InputError, match=r"--routes .* Add --rank"):
        mpiemu.tolerance(TREE, routes=ROUTES, faults="spine1")


def test_a_sweep_finds_the_tables_beside_its_file(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "all.txt").write_text(Path(ROUTES).read_text())
    (tmp_path / "cuts.toml").write_text(
        f'command = "tolerance"\ntopology = "{Path(TREE).resolve()}"\nrank = true\nroutes = "tables"\n'
        'faults = ["spine1", "leaf3--spine2"]\n'
    )
    rows = mpiemu.sweep(tmp_path / "cuts.toml", out=tmp_path / "out").rows
    assert [(row["installed.pairs_cut"], row["comparison.rise"]) for row in rows] == [(27, 1), (21, 1)]
