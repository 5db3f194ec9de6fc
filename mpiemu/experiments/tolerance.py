"""`tolerance`: how many faults can this network stand?"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import comb, lgamma, log
from time import perf_counter
from typing import TYPE_CHECKING, Any

from mpiemu.analysis.tolerance.judge import Judge
from mpiemu.engine.mpi import launched_size, on_ranks
from mpiemu.engine.world import Progress, World, no_progress
from mpiemu.errors import InputError
from mpiemu.experiments.options import choice, rank_count, whole_number
from mpiemu.network.catalog import load_topology
from mpiemu.network.fattree import FatTree
from mpiemu.network.fault_text import format_faults, parse_faults
from mpiemu.network.faults import FaultSet
from mpiemu.network.text_files import FilePath
from mpiemu.network.topology import Topology
from mpiemu.report.tolerance import CutOff, ToleranceResult, ToleranceRow

if TYPE_CHECKING:
    from mpiemu.analysis.tolerance.survey import Tally

_CHEAP, _SAMPLING, _TOO_LONG = 5e9, 30e9, 86_400e9  # nanoseconds of work
_DEFAULT_SAMPLES = 100_000
_MOST_ROWS = 10_000
_MOST_NAMES = 1_000_000


@dataclass(frozen=True)
class _Study:
    shape: Topology
    counts: list[tuple[int, int]]  # of node faults and link faults, for each row
    exhaustive: bool
    samples: int | None
    seed: int
    device: str
    threads: int | None


def tolerance(
    topology: Any,
    *,
    faults: str | Iterable[str | int] = (),
    faults_file: FilePath | None = None,
    node_faults: int | str | range | None = None,
    link_faults: int | str | range | None = None,
    exhaustive: bool = False,
    samples: int | None = None,
    rank: bool = False,
    hosts: str | None = None,
    device: str = "cpu",
    seed: int = 0,
    threads: int | None = None,
    ranks: int | str | None = None,
    progress: Progress = no_progress,
) -> Any:
    """Judge combinations of some numbers of faults, or one listed case, and return a ToleranceResult.

    With `rank`, rank every single failure instead, and return a RankingResult.
    """
    shape = load_topology(topology)
    listed, is_counted = (
        parse_faults(shape, faults, faults_file),
        node_faults is not None or link_faults is not None,
    )
    has_listed = bool(faults) or faults_file is not None
    for is_wrong, problem in (
        (listed.outages, "tolerance judges faults that last. Leave out the @ times."),
        (hosts is not None and not rank, "--hosts asks about one job's share of the ranking. Add --rank."),
        (
            is_counted and (rank or has_listed),
            "--node-faults and --link-faults go with neither --faults nor --rank. Give one kind.",
        ),
        (
            not is_counted and (exhaustive or samples is not None or device != "cpu"),
            "Say how many faults to combine, with --link-faults or --node-faults.",
        ),
        (
            not (is_counted or rank or has_listed),
            "Say what to judge: --link-faults K, --node-faults K, --faults or --rank.",
        ),
        (exhaustive and samples is not None, "--exhaustive and --samples exclude each other. Give one."),
        (
            device == "cuda" and not isinstance(shape, FatTree),
            "--device cuda analyses fat-trees only. Leave it out.",
        ),
    ):
        if is_wrong:
            raise InputError(problem)
    if not is_counted:
        return on_ranks(partial(_on_driver, listed, rank, hosts), None, progress)
    fallible_links = shape.fallible_links if shape.switches else shape.links
    node_counts = _counts(
        "--node-faults", node_faults, len(shape.fallible), "switches" if shape.switches else "nodes"
    )
    link_counts = _counts("--link-faults", link_faults, fallible_links, "links that can fail")
    if len(node_counts) * len(link_counts) > _MOST_ROWS:
        raise InputError(f"That would be more than {_MOST_ROWS:,} rows. Give a shorter range.")
    study = _Study(
        shape,
        list(product(node_counts, link_counts)),
        exhaustive,
        None if samples is None else whole_number("--samples", samples, 1, 1 << 60),
        whole_number("--seed", seed, -(1 << 63), (1 << 64) - 1),
        choice("--device", device, ("cpu", "cuda")),
        None if threads is None else whole_number("--threads", threads, 1, 4096),
    )
    count = rank_count(ranks, shape.size)
    return on_ranks(
        partial(_survey_all, study, is_alone=count is None and launched_size() == 1), count, progress
    )


def _counts(option: str, given: int | str | range | None, most: int, things: str) -> range:
    match = re.fullmatch(r"([0-9]{1,12})(?:\.\.([0-9]{1,12}))?", "".join(str(given or 0).split()))
    counts = (
        given
        if isinstance(given, range)
        else range(int(match[1]), int(match[2] or match[1]) + 1)
        if match
        else range(0)
    )
    if not counts or counts[0] < 0 or counts.step < 0:
        raise InputError(
            f"{option} takes a count such as 4 here, or a rising range such as 1..16, not {given!r}."
        )
    if counts[-1] > most:
        raise InputError(
            f"{option} {counts[-1]} is more than the network's {most:,} {things}. Ask for fewer."
        )
    return counts


def _judge_for(shape: Topology, device: str = "cpu", rank: int = 0) -> Judge:
    if not isinstance(shape, FatTree):
        from mpiemu.analysis.tolerance.connectivity import ConnectivityJudge

        return ConnectivityJudge(shape)
    if device == "cuda":
        from mpiemu.analysis.tolerance.cuda import cuda_judge

        return cuda_judge(shape, rank)
    from mpiemu.analysis.tolerance.fattree import FatTreeJudge

    return FatTreeJudge(shape)


def _on_driver(faults: FaultSet, rank: bool, hosts: str | None, world: World, progress: Progress) -> Any:
    from mpiemu.experiments.ranking import rank_failures

    return world.on_driver(lambda: rank_failures(faults, hosts, progress) if rank else _judge_one(faults))


def _judge_one(faults: FaultSet) -> ToleranceResult:
    shape, judge = faults.shape, _judge_for(faults.shape)
    start, pairs, names, groups = perf_counter(), 0, 0, []
    for sources, dests in judge.cut_off(faults):
        pairs, names = pairs + len(sources) * len(dests), names + len(sources) + len(dests)
        if names <= _MOST_NAMES:
            groups.append(
                CutOff(*([shape.format_address(int(x)) for x in side] for side in (sources, dests)))
            )
    row = ToleranceRow.of(
        len(faults.nodes),
        len([*faults.dead_links()]),
        1,
        int(pairs > 0),
        pairs,
        pairs**2,
        True,
        None,
        perf_counter() - start,
    )
    notes = [f"The list of who is cut off stops at {_MOST_NAMES:,} names."] * (names > _MOST_NAMES)
    return _result(judge, [row], 1, notes, faults=[*format_faults(faults)], cut_off=groups)


def _survey_all(study: _Study, world: World, progress: Progress, is_alone: bool) -> ToleranceResult | None:
    from mpiemu.analysis.tolerance.combinations import Combinations
    from mpiemu.analysis.tolerance.survey import Tally, share, survey

    def make_ready() -> Judge:
        judge = _judge_for(study.shape, study.device, world.rank)
        for seed in (None, 0):
            survey(
                judge, Combinations(len(study.shape.fallible), judge.links, *study.counts[-1], seed), range(1)
            )
        return judge

    progress("compiling", 0, 0)
    judge = world.on_driver(make_ready) or make_ready()  # the driver first, to fill numba's cache
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = study.threads or (cores if is_alone and study.device == "cpu" else 1)
    sizes = (
        world.broadcast(
            world.on_driver(lambda: [_size(study, judge, *row, world.size * threads) for row in study.counts])
        )
        or []
    )
    rows, tallies = [], []
    for (nodes, links), (total, is_exact) in zip(study.counts, sizes, strict=True):
        start, own = perf_counter(), share(range(total), world.rank, world.size)
        combinations = Combinations(
            len(study.shape.fallible), judge.links, nodes, links, None if is_exact else study.seed
        )
        show = partial(_show, progress, f"{nodes + links} faults", len(own))
        tallies.append(tally := sum(world.gather(survey(judge, combinations, own, threads, show)), Tally()))
        seconds = perf_counter() - start
        mean = judge.exact_mean(nodes, links) if world.rank == 0 else None
        rows.append(
            ToleranceRow.of(
                nodes, links, total, tally.not_tolerated, tally.pairs, tally.squares, is_exact, mean, seconds
            )
        )
    return (
        _result(judge, rows, world.size, [], **_smallest(study, judge, tallies)) if world.rank == 0 else None
    )


def _show(progress: Progress, doing: str, total: int, done: int) -> None:
    progress(doing, done, total)


def _size(study: _Study, judge: Judge, nodes: int, links: int, workers: int) -> tuple[int, bool]:
    """How many combinations to judge, and whether they are all that there are."""
    from mpiemu.analysis.tolerance.survey import nanoseconds_for

    each, pools = (
        nanoseconds_for(judge, nodes + links),
        ((len(study.shape.fallible), nodes), (judge.links, links)),
    )
    digits = sum(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) for n, k in pools) / log(10)
    total = comb(*pools[0]) * comb(*pools[1]) if digits < 30 else None
    if study.exhaustive and (total is None or total * each / workers > _TOO_LONG):
        amount = f"{total:,}" if total else f"about 10^{digits:.0f}"
        raise InputError(
            f"{nodes + links} faults make {amount} combinations, which would take days or more. Use --samples N."
        )
    if total and (study.exhaustive or (study.samples is None and total * each <= _CHEAP)):
        return total, True
    return study.samples or int(min(_DEFAULT_SAMPLES, max(100, _SAMPLING // each))), False


def _smallest(study: _Study, judge: Judge, tallies: "list[Tally]") -> dict[str, Any]:
    from mpiemu.analysis.tolerance.survey import as_faults, smallest_failing

    found = next((tally.first[1] for tally in tallies if tally.first), None)
    if found is None:
        return {}
    of_nodes, of_links = (any(column) for column in zip(*study.counts, strict=True))
    chosen, is_certain = smallest_failing(judge, found, of_nodes, of_links or not of_nodes)
    return {"smallest_failing_set": [*format_faults(as_faults(judge, chosen))], "none_is_smaller": is_certain}


def _result(
    judge: Judge, rows: list[ToleranceRow], ranks: int, notes: list[str], **further: Any
) -> ToleranceResult:
    from mpiemu.analysis.tolerance.survey import disconnected_by

    shape, before = judge.shape, disconnected_by(judge, [], [])
    if before:
        notes = [
            f"The network is split before any fault: {before:,} ordered pairs are disconnected, and count in every combination.",
            *notes,
        ]
    return ToleranceResult(
        topology=shape.name,
        method=judge.method,
        endpoints=len(shape.endpoints),
        combinations=sum(row.combinations for row in rows),
        not_tolerated=sum(row.not_tolerated for row in rows),
        disconnected_pairs=sum(row.disconnected_pairs for row in rows),
        exact=all(row.exact for row in rows),
        seconds=sum(row.seconds for row in rows),
        rows=rows,
        disconnected_before=before,
        ranks=ranks,
        notes=[*shape.notes, *notes],
        **further,
    )
