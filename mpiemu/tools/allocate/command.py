"""`allocate`: which subcubes are left, and how fast do jobs finish on them?"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import Any

from mpiemu.errors import InputError, choice
from mpiemu.formats.fault_text import list_faults, refuse_impairments
from mpiemu.formats.options import MOST, WORKLOAD, command, flag, option
from mpiemu.formats.text_files import FilePath
from mpiemu.mpi.world import Progress, World
from mpiemu.network.hypercube import Hypercube
from mpiemu.protocols.subcubes.pieces import Piece
from mpiemu.runner.shared_options import FaultOptions, RankOptions
from mpiemu.tools.allocate.allocators import ALLOCATORS, FAULT_FREE, STRATEGIES, Buddy, FaultTolerantGray, cut
from mpiemu.tools.allocate.result import AllocateResult, GrayCode, PieceReport
from mpiemu.tools.allocate.schedule import Schedule, largest_grant, serve
from mpiemu.tools.allocate.survival import survival_of
from mpiemu.tools.allocate.tasks import DISTRIBUTIONS, TASKS_DRAWN, draw_tasks, read_tasks

_LARGEST_LISTED = 12  # dimensions of a cube whose pieces come with their nodes
_MOST_FAULTS = 100_000


class AllocateOptions(RankOptions, FaultOptions):
    link_faults: int | str | None = option(
        None, "N", "Accepted only so that the refusal can say why.", is_hidden=True
    )
    strategy: str = option(
        "optimistic",
        "NAME",
        "exclusion, regular, optimistic or pessimistic; without faults also whole or split.",
        read=lambda given: choice("--strategy", given, STRATEGIES),
    )
    allocator: str = option(
        "buddy",
        "NAME",
        "buddy, gray, or ftgc: a Gray code that starts with the faults, for exclusion.",
        read=lambda given: choice("--allocator", given, ALLOCATORS),
    )
    strict: bool = flag("Let no two routes of a piece share a link.")
    tasks: FilePath | None = option(None, "FILE", "A CSV of dimension and duration.", WORKLOAD)
    workload: str | None = option(
        None,
        "NAME",
        "100 random tasks: uniform or normal.",
        WORKLOAD,
        read=lambda given: choice("--workload", given, DISTRIBUTIONS),
    )
    trials: int | None = option(
        None,
        "N",
        "Draw fresh faults and tasks N times. Without tasks: samples of the chance of survival.",
        WORKLOAD,
        within=(1, MOST),
    )


@command(AllocateOptions)
def allocate(options: AllocateOptions) -> AllocateResult:
    """Cut a faulty hypercube into subcubes, and serve a queue of tasks on them.

    The arguments are the command's options. Raises InputError for bad input.
    """
    allocation = _Allocation(options)
    return options.on_ranks(allocation.execute, options.rank_count(allocation.cube))


class _Allocation:
    """The options, with the cube, the faults and the tasks that they name."""

    def __init__(self, options: AllocateOptions) -> None:
        if not isinstance(cube := options.load_topology(), Hypercube):
            raise InputError(
                f"allocate hands out subcubes, and {cube.name} is no hypercube. Use hypercube:n."
            )
        self.options, self.cube, self.faults = options, cube, options.fault_model(cube)
        self.notes: list[str] = []
        self.tasks = [] if options.tasks is None else read_tasks(options.tasks, cube.dimensions, self.notes)
        self.queues = (options.trials or 1) if self.tasks or options.workload else 0
        # The chance of survival is worked out for a count of uniform faults, and no others.
        is_uniform = self.faults.fault_shape == "uniform" and not self.faults.listed.nodes
        self.has_survival = is_uniform and bool(self.faults.node_faults.count)
        self._check()

    def _check(self) -> None:
        options, listed, drawn = self.options, self.faults.listed, self.faults.node_faults
        refuse_impairments(listed, "allocate knows dead processors only", "Leave it out.")
        if listed.outages:
            raise InputError("allocate cuts the cube once, so its faults must last. Remove the @ times.")
        if listed.arcs or self.faults.link_faults:
            raise InputError("allocate knows dead processors only. For a dead link, list one of its ends.")
        if options.strategy in FAULT_FREE and (listed.nodes or drawn):
            raise InputError(
                f"--strategy {options.strategy} is a baseline without faults."
                " Leave them out, or use exclusion."
            )
        if (expected := len(listed.nodes) + drawn.count + drawn.rate * self.cube.size) > _MOST_FAULTS:
            raise InputError(
                f"About {expected:,.0f} dead processors are too many to cut around."
                f" Use at most {_MOST_FAULTS:,}."
            )
        if self.tasks and options.workload:
            raise InputError("--tasks and --workload both say what to run. Give one of them.")
        if (options.trials or 1) > 1 and not self.queues and not self.has_survival:
            raise InputError("--trials has nothing to repeat. Add --workload uniform, or --tasks FILE.")
        self.faults.trial(0)  # refuses more faults than there are processors, before any rank starts

    def execute(self, world: World, progress: Progress) -> AllocateResult | None:
        """Each rank serves its share of the queues whole. The driver returns the result."""
        own = []
        for number in range(world.rank, self.queues, world.size):
            progress("trials", number, self.queues)
            own.append(self._serve(number))
        schedules = [schedule for share in world.gather(own) for schedule in share if schedule]
        return world.on_driver(lambda: self._result(schedules, world.size))

    def _cut(self, dead: set[int]) -> tuple[list[Piece], list[Buddy]]:
        """The pieces, and an idle allocator for each."""
        options = self.options
        pieces = cut(self.cube.dimensions, dead, options.strategy, options.strict)
        busy = dead if options.strategy == "exclusion" else ()
        return pieces, [ALLOCATORS[options.allocator](piece.dimension, busy) for piece in pieces]

    def _serve(self, number: int) -> Schedule | None:
        """None if every processor is dead."""
        trial = self.faults.trial(number)
        dead = set(trial.faults.dead_nodes())
        if not (healthy := self.cube.size - len(dead)):
            return None
        tasks = self.tasks or draw_tasks(str(self.options.workload), self.cube.dimensions, trial.seed)
        return serve(tasks, self._cut(dead)[1], healthy)

    def _result(self, schedules: Sequence[Schedule], ranks: int) -> AllocateResult:
        options, cube, faults = self.options, self.cube, self.faults.trial(0).faults
        if len(schedules) < self.queues:
            raise InputError(f"No processor of {cube.name} is left to run a task. Use fewer faults.")
        dead = set(faults.dead_nodes())
        pieces, pools = self._cut(dead)
        survival = None
        if self.has_survival:
            samples = None if self.queues else options.trials
            survival = survival_of(cube.dimensions, self.faults.node_faults.count, samples, options.seed)
        return AllocateResult(
            topology=cube.name,
            strategy=options.strategy,
            allocator=options.allocator,
            strict=bool(options.strict),
            seed=options.seed,
            ranks=ranks,
            faults=list_faults(faults),
            healthy=cube.size - len(dead),
            pieces=[_report(piece, cube, dead) for piece in pieces],
            largest=largest_grant(pools),
            survival=survival,
            workload=options.workload,
            tasks=TASKS_DRAWN if options.workload else len(self.tasks),
            trials=len(schedules),
            folded=sum(schedule.folded for schedule in schedules),
            **_mean(schedules, "completion"),
            **_mean(schedules, "waiting"),
            **_mean(schedules, "utilisation"),
            gray_code=_gray_code(pools[0], cube) if options.strategy == "exclusion" else None,
            notes=self.notes,
        )


def _mean(schedules: Sequence[Schedule], name: str) -> dict[str, Any]:
    """With its standard error. Both are summed exactly, so the order of the trials does not matter."""
    values = [getattr(schedule, name) for schedule in schedules]
    if len(values) < 2:
        return {name: values[0] if values else None, f"{name}_error": None}
    return {name: fmean(values), f"{name}_error": stdev(values) / sqrt(len(values))}


def _gray_code(pool: Buddy, cube: Hypercube) -> GrayCode | None:
    if not isinstance(pool, FaultTolerantGray):
        return None
    return GrayCode(cube.format_address(pool.start), pool.order)


def _report(piece: Piece, cube: Hypercube, dead: set[int]) -> PieceReport:
    name = cube.format_address
    is_listed = cube.dimensions <= _LARGEST_LISTED
    return PieceReport(
        dimension=piece.dimension,
        mask=piece.mask(cube.dimensions),
        nodes=[name(node) for node in piece.nodes() if node not in dead] if is_listed else None,
        regular=piece.is_regular,
        donors={name(position): name(donor) for position, donor in piece.replacements.items()},
        relays=[name(relay) for relay in piece.relays],
        routes=[[name(node) for node in route] for route in piece.detours()],
        link_load=piece.link_load,
    )
