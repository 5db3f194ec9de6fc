"""`tolerance`: how many faults can this network stand?

The analyses load numba or scipy, so each is imported only once the options have passed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Protocol, cast, overload

from mpiemu.formats.options import Keywords, command
from mpiemu.formats.topologies import TopologySource
from mpiemu.mpi import check_launcher, launched_size, on_ranks
from mpiemu.mpi.world import Progress, World
from mpiemu.network.fault_shapes import parse_fault_shape
from mpiemu.network.faults import FaultSet
from mpiemu.runner.storage.checkpoint import Checkpoint
from mpiemu.runner.storage.command_store import CommandStore
from mpiemu.tools.tolerance.options import Counts, ToleranceOptions
from mpiemu.tools.tolerance.ranking.result import RankingResult
from mpiemu.tools.tolerance.result import ToleranceResult


class _ByRank(Protocol[Keywords]):
    """Tells type checkers which of the two results a call gives."""

    @overload
    def __call__(self, topology: TopologySource, *, rank: Literal[True], **more: Any) -> RankingResult: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *arguments: Keywords.args, **options: Keywords.kwargs) -> ToleranceResult: ...


def _typed_by_rank(function: Callable[Keywords, Any]) -> _ByRank[Keywords]:
    return cast(Any, function)


@_typed_by_rank
@command(ToleranceOptions)
def tolerance(options: ToleranceOptions) -> ToleranceResult | RankingResult:
    """Judge combinations of some numbers of faults, or one listed case. `rank` ranks single failures.

    The arguments are the command's options. Raises InputError for bad input.
    """
    shape = options.load_topology()
    listed, ranks = options.listed_faults(shape), options.rank_count(shape)
    options = replace(options, fault_shape=parse_fault_shape(options.fault_shape, shape))
    options.check(listed)
    counts = options.counts(shape) if options.is_counted else []
    store, options = _store(options, counts), replace(options, topology=shape)
    if options.is_counted:
        is_alone = ranks is None and options.comm is None and launched_size() == 1
        from mpiemu.tools.tolerance.analysis import judge_combinations

        count = partial(judge_combinations, options, shape, counts, is_alone)
        return options.on_ranks(partial(_storing, store, count), ranks)
    check_launcher(options.launcher, ranks)
    job = partial(_storing, store, partial(_on_driver, options, listed))
    result: ToleranceResult | RankingResult = on_ranks(job, None, options.progress)
    if ranks or options.threads:
        note = "--ranks and --threads share out combinations, so this used neither."
        return replace(result, notes=[*result.notes, note])
    return result


def _store(options: ToleranceOptions, counts: Counts) -> CommandStore | None:
    """Each row is a point, as in a sweep."""
    if options.out is None:
        return None
    given = {"node-faults": options.node_faults, "link-faults": options.link_faults}
    grid = [
        {name: count for name, count in zip(given, row, strict=True) if given[name] is not None}
        for row in counts
    ]
    return CommandStore(options.out, "tolerance", options, ["threads"], grid or [{}])


def _storing(
    store: CommandStore | None,
    judge: Callable[[World, Progress, Checkpoint], Any],
    world: World,
    progress: Progress,
) -> Any:
    if store is None:
        return judge(world, progress, Checkpoint())
    with store.opened(world) as checkpoint:
        result = judge(world, progress, checkpoint)
        if world.rank == 0:
            points = result.by_row() if isinstance(result, ToleranceResult) else [result]
            store.save_points(point.to_dict() for point in points)
        return result


def _on_driver(
    options: ToleranceOptions, faults: FaultSet, world: World, progress: Progress, _: Checkpoint
) -> ToleranceResult | RankingResult:
    if options.rank:
        from mpiemu.tools.tolerance.ranking.failures import rank_failures

        rank = partial(rank_failures, faults, options.hosts, progress, options.routes)
        return cast(RankingResult, world.on_driver(rank))
    from mpiemu.tools.tolerance.analysis import judge_listed

    return cast(ToleranceResult, world.on_driver(lambda: judge_listed(faults)))
