"""`tolerance`: how many faults can this network stand?"""

import re
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

from mpiemu.engine.mpi import launched_size, on_ranks
from mpiemu.engine.world import Progress, World, no_progress
from mpiemu.errors import InputError
from mpiemu.experiments.options import choice, rank_count, whole_number
from mpiemu.network.catalog import TopologySource, load_topology
from mpiemu.network.fattree import FatTree
from mpiemu.network.fault_shapes import parse_fault_shape
from mpiemu.network.fault_text import parse_faults
from mpiemu.network.faults import FaultSet
from mpiemu.network.text_files import FilePath

_MOST_ROWS = 10_000


def tolerance(
    topology: TopologySource,
    *,
    faults: str | Iterable[str | int] = (),
    faults_file: FilePath | None = None,
    node_faults: int | str | range | None = None,
    link_faults: int | str | range | None = None,
    fault_shape: str = "uniform",
    exhaustive: bool = False,
    samples: int | None = None,
    rank: bool = False,
    hosts: str | None = None,
    device: str = "cpu",
    seed: int = 0,
    threads: int | None = None,
    ranks: int | str | None = None,
    launcher: str | None = None,
    progress: Progress = no_progress,
) -> Any:
    """Judge combinations of some numbers of faults, or one listed case, and return a ToleranceResult.

    With `rank`, rank every single failure instead, and return a RankingResult.
    """
    shape = load_topology(topology)
    listed = parse_faults(shape, faults, faults_file)
    is_counted = node_faults is not None or link_faults is not None
    fault_shape = parse_fault_shape(fault_shape, shape)
    is_shaped = fault_shape != "uniform"
    has_listed = bool(faults) or faults_file is not None
    for is_wrong, problem in (
        (listed.outages, "tolerance judges faults that last. Leave out the @ times."),
        (hosts is not None and not rank, "--hosts asks about one job's share of the ranking. Add --rank."),
        (
            is_counted and (rank or has_listed),
            "--node-faults and --link-faults go with neither --faults nor --rank. Give one kind.",
        ),
        (
            not is_counted and (exhaustive or is_shaped or samples is not None or device != "cpu"),
            "Say how many faults to combine, with --link-faults or --node-faults.",
        ),
        (
            not (is_counted or rank or has_listed),
            "Say what to judge: --link-faults K, --node-faults K, --faults or --rank.",
        ),
        (exhaustive and samples is not None, "--exhaustive and --samples exclude each other. Give one."),
        (
            exhaustive and is_shaped,
            f"--exhaustive and --fault-shape {fault_shape} exclude each other. Give one.",
        ),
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
    from mpiemu.experiments.tolerance_study import Study, survey_all

    study = Study(
        shape,
        list(product(node_counts, link_counts)),
        exhaustive,
        None if samples is None else whole_number("--samples", samples, 1, 1 << 60),
        whole_number("--seed", seed, -(1 << 63), (1 << 64) - 1),
        choice("--device", device, ("cpu", "cuda")),
        None if threads is None else whole_number("--threads", threads, 1, 4096),
        fault_shape,
    )
    count = rank_count(ranks, shape.size)
    return on_ranks(
        partial(survey_all, study, is_alone=count is None and launched_size() == 1), count, progress, launcher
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


def _on_driver(faults: FaultSet, rank: bool, hosts: str | None, world: World, progress: Progress) -> Any:
    from mpiemu.experiments.ranking import rank_failures
    from mpiemu.experiments.tolerance_study import judge_one

    return world.on_driver(lambda: rank_failures(faults, hosts, progress) if rank else judge_one(faults))
