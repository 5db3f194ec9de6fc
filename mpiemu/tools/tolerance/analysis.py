"""Judging one listed set of faults, or many combinations on all ranks."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import comb, lgamma, log, sqrt
from time import perf_counter
from typing import Any

from mpiemu.errors import InputError
from mpiemu.formats.fault_text import format_faults
from mpiemu.mpi.resources import allowed_cpus
from mpiemu.mpi.world import Progress, World
from mpiemu.network.fattree import FatTree
from mpiemu.network.faults import Arc, FaultSet
from mpiemu.network.topology import Topology
from mpiemu.report.rates import Rate
from mpiemu.runner.storage.checkpoint import Checkpoint
from mpiemu.tools.tolerance.combinations import Combinations, ShapedSamples
from mpiemu.tools.tolerance.judges import judge_for
from mpiemu.tools.tolerance.judges.judge import Judge
from mpiemu.tools.tolerance.options import Counts, ToleranceOptions
from mpiemu.tools.tolerance.result import CutOff, ToleranceResult, ToleranceRow
from mpiemu.tools.tolerance.smallest_set import smallest_failing
from mpiemu.tools.tolerance.tally import Tally, share, tally_of

_CHEAP, _SAMPLING, _TOO_LONG = 5e9, 30e9, 86_400e9  # nanoseconds of work
_DEFAULT_SAMPLES = 100_000
_MOST_NAMES = 1_000_000
_SHAPING = 500_000  # nanoseconds for each fault of a shape, which is drawn in Python
_MOST_SHAPED_LINKS = 2_000_000
_MOST_LINKS_COMPARED = 100_000


def judge_listed(faults: FaultSet) -> ToleranceResult:
    shape, judge = faults.shape, judge_for(faults.shape)
    start, pairs, names, groups = perf_counter(), 0, 0, []
    for sources, dests in judge.cut_off(faults):
        pairs, names = pairs + len(sources) * len(dests), names + len(sources) + len(dests)
        if names <= _MOST_NAMES:
            groups.append(
                CutOff(*([shape.format_address(int(x)) for x in side] for side in (sources, dests)))
            )
    counts = len(faults.nodes), len([*faults.dead_links()])
    row = _row(*counts, 1, Tally(int(pairs > 0), pairs), True, perf_counter() - start)
    notes = [f"The list of who is cut off stops at {_MOST_NAMES:,} names."] if names > _MOST_NAMES else []
    notes += _note_on_detours(faults, pairs)
    return _result(judge, [row], 1, notes, faults=[*format_faults(faults)], cut_off=groups)


def _note_on_detours(faults: FaultSet, pairs: int) -> list[str]:
    """Says why `info` and `run --ceiling` find fewer pairs disconnected in a fat-tree, if they do."""
    if not (pairs and isinstance(faults.shape, FatTree) and faults.shape.links <= _MOST_LINKS_COMPARED):
        return []
    from mpiemu.network.components import Components

    if (by_any_path := Components(faults).count_cut_off()) == pairs:
        return []
    return [
        f"If routes may go down and up again, as for info and run --ceiling, {by_any_path:,} ordered pairs"
        " are disconnected."
    ]


def judge_combinations(
    options: ToleranceOptions,
    shape: Topology,
    counts: Counts,
    is_alone: bool,
    world: World,
    progress: Progress,
    checkpoint: Checkpoint,
) -> ToleranceResult | None:
    """What each rank does. The driver returns the result, with a row for each of the counts."""

    def compiled_judge() -> Judge:
        judge = judge_for(shape, options.device, world.rank)
        for seed in (None, 0):
            tally_of(judge, Combinations(judge.nodes, judge.links, *counts[-1], seed), range(1))
        return judge

    def judge_share(
        combinations: Combinations, total: int, show: Callable[[int, int], None], numbers: range
    ) -> Tally:
        own = share(numbers, world.rank, world.size)
        return tally_of(
            judge, combinations, own, threads, lambda done, _: show(numbers.start + done * world.size, total)
        )

    progress("compiling", 0, 0)
    judge = world.on_driver(compiled_judge) or compiled_judge()  # the driver first, to fill the code cache
    threads = options.threads or (len(allowed_cpus()) if is_alone and options.device == "cpu" else 1)
    sizes = world.on_driver(lambda: [_size(options, judge, *row, world.size * threads) for row in counts])
    sizes = world.broadcast(sizes or [])
    link_ids: dict[Arc, int] = {}
    if options.is_shaped and any(links for _, links in counts):
        link_ids = world.on_driver(lambda: _link_ids(judge)) or _link_ids(judge)
    rows, tallies = [], []
    for (nodes, links), (total, is_exact) in zip(counts, sizes, strict=True):
        start, pools = perf_counter(), (judge.nodes, judge.links, nodes, links)
        combinations = (
            ShapedSamples(*pools, options.seed, shape, options.fault_shape, link_ids)
            if options.is_shaped
            else Combinations(*pools, None if is_exact else options.seed)
        )
        show = partial(progress, f"{nodes + links} faults")
        work = partial(judge_share, combinations, total, show)
        stage = f"{'all' if is_exact else 'samples'}: {total} of {nodes} nodes and {links} links"
        tallies.append(tally := checkpoint.add_up(world, stage, total, work, Tally(), threads))
        seconds = perf_counter() - start
        mean = judge.exact_mean(nodes, links) if world.rank == 0 and not options.is_shaped else None
        rows.append(_row(nodes, links, total, tally, is_exact, seconds, mean))
    if world.rank != 0:
        return None
    note = f"The samples have the shape {options.fault_shape}. A smallest failing set may have any shape."
    notes = [*([note] if options.is_shaped else []), *checkpoint.notes("combinations")]
    return _result(
        judge, rows, world.size, notes, resumed=checkpoint.resumed, **_smallest(judge, counts, tallies)
    )


def _link_ids(judge: Judge) -> dict[Arc, int]:
    """The judge's id for each arc."""
    if judge.links > _MOST_SHAPED_LINKS:
        raise InputError(
            f"{judge.shape} has {judge.links:,} links that can fail, and tolerance shapes the faults of up to"
            f" {_MOST_SHAPED_LINKS:,}. Use a smaller network, or --fault-shape uniform."
        )
    return {arc: link for link in range(judge.links) for arc in judge.arcs(link)}


def _size(options: ToleranceOptions, judge: Judge, nodes: int, links: int, workers: int) -> tuple[int, bool]:
    """How many combinations to judge, and whether they are all that there are."""
    each = judge.nanoseconds_for(nodes + links)
    pools = ((judge.nodes, nodes), (judge.links, links))
    if options.is_shaped:
        each += _SHAPING * (nodes + links)
    digits = sum(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) for n, k in pools) / log(10)
    total = comb(*pools[0]) * comb(*pools[1]) if digits < 30 else None
    if options.exhaustive and (total is None or total * each / workers > _TOO_LONG):
        amount = f"{total:,}" if total else f"about 10^{digits:.0f}"
        raise InputError(
            f"{nodes + links} faults make {amount} combinations, which would take days or more. Use"
            " --samples N."
        )
    may_judge_all = options.samples is None and not options.is_shaped
    if total and may_judge_all and (options.exhaustive or total * each <= _CHEAP):
        return total, True
    return options.samples or int(min(_DEFAULT_SAMPLES, max(100, _SAMPLING // each))), False


def _smallest(judge: Judge, counts: Counts, tallies: list[Tally]) -> dict[str, Any]:
    found = next((tally.first[1] for tally in tallies if tally.first), None)
    if found is None:
        return {}
    of_nodes, of_links = (any(column) for column in zip(*counts, strict=True))
    chosen, is_certain = smallest_failing(judge, found, of_nodes, of_links or not of_nodes)
    return {"smallest_failing_set": [*format_faults(judge.faults(*chosen))], "none_is_smaller": is_certain}


def _row(
    nodes: int,
    links: int,
    total: int,
    tally: Tally,
    is_exact: bool,
    seconds: float,
    mean: Fraction | None = None,
) -> ToleranceRow:
    spread = tally.squares * total - tally.pairs**2
    return ToleranceRow(
        node_faults=nodes,
        link_faults=links,
        combinations=total,
        not_tolerated=tally.not_tolerated,
        disconnected_pairs=tally.pairs,
        exact=is_exact,
        seconds=seconds,
        interval=None if is_exact else Rate.of(tally.not_tolerated, total),
        mean_pairs=tally.pairs / total,
        mean_pairs_error=None if is_exact or total < 2 else sqrt(spread / (total**2 * (total - 1))),
        exact_mean_pairs=None if mean is None else float(mean),
    )


def _result(
    judge: Judge, rows: list[ToleranceRow], ranks: int, notes: list[str], **further: Any
) -> ToleranceResult:
    shape, before = judge.shape, judge.count_one([], [])
    if before:
        notes = [
            f"The network is split before any fault: {before:,} ordered pairs are disconnected, and"
            " count in every combination.",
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
