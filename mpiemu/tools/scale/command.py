"""`scale`: do more ranks make it faster, and leave the result as it is?"""

import re
import socket
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from operator import call
from pathlib import Path
from statistics import median
from typing import Any, cast

from mpiemu.errors import InputError
from mpiemu.formats.options import MOST, argument, command, option
from mpiemu.formats.text_files import FilePath
from mpiemu.formats.topologies import TopologySource, load_topology
from mpiemu.mpi import launched_rank, launched_size, on_ranks
from mpiemu.mpi.resources import allowed_cpus, cpu_quota, slurm_slots
from mpiemu.mpi.world import Progress, T, World
from mpiemu.report.result import counted
from mpiemu.runner.execution import execute
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import plan_run
from mpiemu.runner.shared_options import RankOptions, rank_count
from mpiemu.tools.scale.noise import MOST_UNCERTAINTY, uncertainty
from mpiemu.tools.scale.result import ScaleResult, ScaleRow, prepare_files, write_file
from mpiemu.workloads.result import RunResult

_BRIEF_SECONDS = 0.1  # a shorter run shows the cost of a round, and little of the work


@dataclass(frozen=True)
class _Launch:
    """What was measured at one rank count."""

    runs: list[RunResult]
    hosts: int
    oversubscribed: bool

    @property
    def messages(self) -> int:
        return self.runs[0].messages + self.runs[0].setup.messages

    @property
    def seconds(self) -> float:
        return median(run.seconds.run for run in self.runs)


class ScaleOptions(RankOptions, EmulationOptions):
    topology: TopologySource | Sequence[TopologySource] = argument(  # type: ignore[assignment]
        "TOPOLOGY", "One for strong scaling; one for each rank count for weak.", kw_only=False, repeats=True
    )
    ranks: int | str | Iterable[int | str] | None = option(  # type: ignore[assignment]
        None, "R,R,...", "The rank counts; else 1, 2, 4 and so on, up to the CPUs."
    )
    repeats: int = option(3, "N", "Runs at each count; the median is shown.", within=(1, MOST))
    out: FilePath | None = option(None, "PATH", "A .png, .svg or .pdf plot, or a folder for plots and table.")


@command(ScaleOptions)
def scale(options: ScaleOptions) -> ScaleResult:
    """Time a run at several rank counts: on one topology (strong scaling), or a list of one for each (weak).

    It takes the options of `run` that decide the result. `out` is a .png, .svg or .pdf file, or a folder.
    With `comm`, each count is timed on that many of its first ranks, while the others wait.
    """
    running = None if options.comm is None else launched_size()
    if launched_size() > 1 and not running:
        raise InputError("scale starts its own ranks, once for each count. Run it without mpiexec or srun.")
    given = options.topology
    topologies: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    sizes = [load_topology(topology, format=options.format).size for topology in topologies]
    topology_of = dict(sorted(zip(_rank_counts(options.ranks, sizes, running), cycle(topologies))))
    emulation = partial(options.pick, EmulationOptions.complete())
    if options.launcher is None:  # a launcher's hosts may have more memory
        for count, topology in topology_of.items():
            plan_run(emulation(topology=topology), count)
    once = _on_driver if running else call
    files = [] if options.out is None else once(partial(prepare_files, Path(options.out).expanduser()))

    launches: list[_Launch] = []
    for count, topology in topology_of.items():

        def show(_: str, done: int, total: int, count: int = count) -> None:
            doing = f"timing {counted(count, 'rank')}"
            if launched_rank() == 0:
                options.progress(doing, len(launches) * total + done, len(topology_of) * total)

        show("starting", 0, options.repeats)
        # `auto` chooses by the work of one rank, and so would change backends on the way.
        backend = "python" if launches and launches[0].runs[0].backend == "python" else options.backend
        job = partial(
            _measure, emulation(topology=topology, backend=backend), options.repeats, bool(launches)
        )
        job = partial(_on_first_ranks, count, job) if running else job
        launches.append(on_ranks(job, running or count, show, options.launcher))

    result = _summarize(launches, list(topology_of.values()), [str(file) for file in files])
    for file in files:
        once(partial(write_file, result, file))
    return result


def _on_driver(work: Callable[[], T]) -> T:
    return cast(T, on_ranks(lambda world, _: world.on_driver(work), None))


def _on_first_ranks(
    count: int, job: Callable[[World, Progress], Any], world: World, progress: Progress
) -> Any:
    with world.groups_of(count) as group:
        return job(group, progress) if world.rank < count else None


def _rank_counts(
    given: int | str | Iterable[int | str] | None, sizes: list[int], running: int | None
) -> list[int]:
    if not sizes:
        raise InputError("scale needs a topology. Give one, or one for each rank count.")
    if given is None:
        cpus = running or slurm_slots() or max(2, int(min(len(allowed_cpus()), cpu_quota())))
        given = [1 << power for power in range(len(sizes) if len(sizes) > 1 else cpus.bit_length())]
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = re.findall(r"[^,\s]+", str(given))
    items = list(given)
    if not items:
        raise InputError("--ranks is empty. Give rank counts, such as 1,2,4.")
    if len(sizes) not in (1, len(items)):
        raise InputError(
            f"There are {len(sizes)} topologies for {counted(len(items), 'rank count')}."
            " Give one topology for strong scaling, or one for each count for weak scaling."
        )
    counts = [rank_count(str(item), sizes[number % len(sizes)]) or 1 for number, item in enumerate(items)]
    if len(set(counts)) < len(counts):
        raise InputError("--ranks names a count twice. Name each once, and use --repeats for more runs.")
    if running and max(counts) > running:
        raise InputError(f"scale cannot time {max(counts)} ranks, as comm= has {running}. Give fewer ranks=.")
    return counts


def _measure(
    options: EmulationOptions, repeats: int, always_compiles: bool, world: World, progress: Progress
) -> Any:
    """What each rank does. The driver returns a _Launch."""
    runs: list[RunResult] = []

    def show(doing: str, *_: int) -> None:
        progress(doing, len(runs), repeats)

    for _ in range(repeats):
        runs.append(execute(options, world, show, always_compiles=always_compiles))
        options = replace(options, backend=world.broadcast(runs[0].backend if world.rank == 0 else ""))

    hosts = defaultdict(list)
    for host, cpus, quota in world.gather((socket.gethostname(), allowed_cpus(), cpu_quota())):
        hosts[host].append((cpus, quota))
    return _Launch(runs, len(hosts), any(map(_is_oversubscribed, hosts.values())))


def _is_oversubscribed(ranks: list[tuple[set[int], float]]) -> bool:
    """A launcher may bind each rank to a CPU of its own, so it is their union that counts."""
    cpus, quotas = zip(*ranks, strict=True)
    return bool(len(ranks) > min(len(set().union(*cpus)), max(1, *quotas)))


def _summarize(launches: list[_Launch], topologies: list[Any], files: list[str]) -> ScaleResult:
    runs = [run for launch in launches for run in launch.runs]
    digests: dict[int, set[str]] = defaultdict(set)
    for launch, topology in zip(launches, topologies, strict=True):
        # Two graphs may go by one name, so only the same text or object counts as the same network.
        digests[topologies.index(topology)].update(run.digest for run in launch.runs)
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    if launches[0].seconds < _BRIEF_SECONDS:
        notes.append("These runs are too brief to time well. Use a larger network or workload.")
    rows = [_row(launch, launches[0]) for launch in launches]
    return ScaleResult(
        protocol=runs[0].protocol,
        scaling="strong" if len(digests) == 1 else "weak",
        backend=runs[0].backend,
        repeats=len(launches[0].runs),
        rows=rows,
        digests_agree=all(len(seen) == 1 for seen in digests.values()) if len(runs) > len(digests) else None,
        broken=list({broken.rule: broken for run in reversed(runs) for broken in run.broken}.values()),
        notes=[*notes, *_noise_notes(rows)],
        files=files,
        noisy=None if rows[0].noisy is None else any(row.noisy for row in rows),
    )


def _noise_notes(rows: list[ScaleRow]) -> Iterator[str]:
    if rows[0].noisy is None:
        yield "There are too few repeats to tell how noisy the times are. Use --repeats 3 or more."
    if noisy := [f"{row.uncertainty:.0%} on {counted(row.ranks, 'rank')}" for row in rows if row.noisy]:
        spoiled = "every speed-up" if rows[0].noisy else "the speed-up there"
        yield (
            f"The repeats are too noisy to trust: the time is uncertain by {', '.join(noisy)}, and that"
            f" spoils {spoiled}. Use more --repeats, longer runs or a quieter machine."
        )


def _row(launch: _Launch, first: _Launch) -> ScaleRow:
    typical = min(launch.runs, key=lambda run: abs(run.seconds.run - launch.seconds))
    # Routes grow with the network, so twice the processors are more than twice the work.
    speedup = max(1, launch.messages) / max(1, first.messages) * first.seconds / launch.seconds
    all_seconds = [run.seconds.run for run in launch.runs]
    doubt = uncertainty(all_seconds)
    return ScaleRow(
        ranks=typical.ranks,
        hosts=launch.hosts,
        oversubscribed=launch.oversubscribed,
        topology=typical.topology,
        processors=typical.processors,
        messages=launch.messages,
        seconds=launch.seconds,
        all_seconds=all_seconds,
        speedup=speedup,
        efficiency=speedup * first.runs[0].ranks / typical.ranks,
        digests=[run.digest for run in launch.runs],
        mpi=typical.mpi,
        uncertainty=doubt,
        noisy=None if doubt is None else doubt > MOST_UNCERTAINTY,
    )
