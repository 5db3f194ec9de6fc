"""`tolerance --rank`: which single failure would hurt most?"""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import count

import numpy as np

from mpiemu.errors import InputError
from mpiemu.formats.fault_text import list_faults
from mpiemu.formats.route_files.routes import read_routes
from mpiemu.formats.text_files import FilePath
from mpiemu.formats.topology_files.hostlist import expand_hostlist
from mpiemu.mpi.world import Progress, no_progress
from mpiemu.network.faults import FaultSet
from mpiemu.network.hyperbus import Hyperbus
from mpiemu.network.topology import Flags, Topology
from mpiemu.report.result import counted, shortened
from mpiemu.tools.tolerance.ranking.fabric import Fabric
from mpiemu.tools.tolerance.ranking.impact import Impact
from mpiemu.tools.tolerance.ranking.result import RankingResult
from mpiemu.tools.tolerance.ranking.survey import Survey

MAX_LINKS = 30_000
MAX_STEPS = 20_000_000_000  # a few minutes


def rank_failures(
    faults: FaultSet,
    hosts: str | None = None,
    progress: Progress = no_progress,
    routes: FilePath | None = None,
) -> RankingResult:
    """Fail each live cable, and each device that can fail, in turn, on top of the faults of round 0."""
    shape = faults.shape
    _check_rankable(shape)
    fabric = Fabric(shape)
    chosen = _choose_adapters(fabric, hosts)
    impact, listed = Impact(fabric, chosen), list_faults(faults.at(0))
    tables = None if routes is None else read_routes(routes, shape, dead=faults.at(0).nodes)
    ports, remarks = (tables.ports, tables.notes) if tables else (None, ())
    survey = Survey(impact, faults.at(0), ports)
    reroute = len(survey) * impact.traffic.steps <= MAX_STEPS
    if not reroute and tables is None:
        raise _too_large(shape, "Name the hosts of a smaller job with --hosts, or use a smaller network.")
    impact.drop_false_levels()
    whole = None if listed == [] else Survey(impact, FaultSet(shape), ports)
    surveys, done = [survey] if whole is None else [whole, survey], count(1)
    for each in surveys:
        each.rank(reroute, lambda: progress("Ranking failures", next(done), sum(map(len, surveys))))
    condition = survey.condition()
    return RankingResult(
        topology=shape.name,
        faults=listed,
        job=hosts,
        hosts=len(np.unique(fabric.host_of[chosen])),
        adapters=int(chosen.sum()),
        switches=shape.switches,
        routing="shortest" if impact.levels is None else "up-then-down",
        hosts_already_lost=condition.hosts_lost,
        unrouted_pairs=condition.unrouted_pairs,
        busiest=condition.busiest,
        busiest_host_cable=survey.busiest(~fabric.is_trunk),
        short_leaves=condition.short_leaves,
        failures=survey.failures,
        notes=[*shape.notes, *remarks, *_notes(impact, faults, reroute)],
        comparison=None if whole is None else whole.compared_with(survey),
        installed=survey.installed(has_faults=whole is not None),
    )


def _check_rankable(shape: Topology) -> None:
    if isinstance(shape, Hyperbus):
        raise InputError(f"--rank weighs cables with two ends, and {shape} has buses. Leave --rank out.")
    if max(shape.links, shape.size) > MAX_LINKS:
        raise _too_large(shape, f"Use a network with at most {MAX_LINKS:,} of each.")
    if not shape.endpoints:
        raise InputError(f"{shape} has only switches, so no traffic to rank by. Use a file with its hosts.")
    if not shape.switches and not any(map(shape.forwards, shape.endpoints)):
        raise InputError(
            f"Nothing in {shape} forwards, so it has no routes to rank. Add --endpoints-forward yes."
        )


def _too_large(shape: Topology, fix: str) -> InputError:
    return InputError(f"{shape} is too large to rank: {shape.size:,} nodes and {shape.links:,} links. {fix}")


def _choose_adapters(fabric: Fabric, hostlist: str | None) -> Flags:
    if hostlist is None:
        return np.ones(fabric.adapters, bool)
    places = {name: host for host, name in enumerate(fabric.hosts)}
    names = list(dict.fromkeys(expand_hostlist(hostlist)))
    if not names:
        raise InputError(f"--hosts names no host. Give a hostlist, with names such as {fabric.hosts[0]}.")
    if unknown := [name for name in names if name not in places]:
        close = get_close_matches(unknown[0], fabric.hosts, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Its hosts have names such as {fabric.hosts[0]}."
        raise InputError(f"{fabric.shape} has no host {shortened(unknown, 5)}, named in --hosts. {hint}")
    return np.isin(fabric.host_of, [places[name] for name in names])


def _notes(impact: Impact, faults: FaultSet, reroute: bool) -> Iterator[str]:
    fabric = impact.fabric
    if (planes := impact.main_part.planes) > 1:
        yield f"It has {planes:,} separate parts before any fault. Each is judged on its own."
    if fabric.guessed_speeds:
        cables = counted(fabric.guessed_speeds, "cable")
        yield f"The usual speed, {fabric.usual_speed:g} Gb/s, stands in for the unknown one of {cables}."
    if faults.outages:
        yield "Faults that come and go are taken as they are in round 0."
    if not reroute:
        yield (
            "It is too large to reroute after every failure, so their loads and unrouted pairs are left out."
            " To get those, name a smaller job with --hosts."
        )
