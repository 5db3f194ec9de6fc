"""The groups of options that mean the same in several commands."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Self

from mpiemu.errors import InputError
from mpiemu.formats.fault_text import parse_amount, parse_faults
from mpiemu.formats.options import FAULTS, Options, argument, option
from mpiemu.formats.text_files import FilePath
from mpiemu.formats.topologies import TopologySource, load_topology
from mpiemu.mpi import calling, on_ranks
from mpiemu.mpi.live import Job
from mpiemu.mpi.meeting import Argument
from mpiemu.mpi.world import Progress, T, no_progress
from mpiemu.network.fault_shapes import parse_fault_shape
from mpiemu.network.faults import Conditions, FaultSet
from mpiemu.network.topology import Topology
from mpiemu.runner.arguments import comparable
from mpiemu.workloads.trials import FaultModel


def read_once(given: Any) -> Any:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else given


class FaultOptions(Options):
    topology: TopologySource = argument(
        "TOPOLOGY", "Such as hypercube:4, or a file; see mpiemu list.", kw_only=False
    )
    faults: str | Iterable[str | int] = option(
        (),
        "TEXT",
        "A is a processor, A--B a link, A->B one direction. A@5..9 is dead from round 5 and back in 9."
        " A--B:loss=5% is a lossy link, and A--B:delay=3 a slow one.",
        FAULTS,
        read=read_once,
        repeats=True,
    )
    faults_file: FilePath | None = option(None, "PATH", "The same, from a file.", FAULTS)
    node_faults: int | str | None = option(
        None, "N|P%", "Random dead processors: a count, or a rate.", FAULTS
    )
    link_faults: int | str | None = option(None, "N|P%", "Random dead links: a count, or a rate.", FAULTS)
    fault_shape: str = option(
        "uniform", "NAME", "How random faults lie: uniform, clustered or blocks.", FAULTS
    )
    seed: int = option(0, "N", "Decides all that is random; 0 if not given.", within=(-(2**63), 2**64 - 1))

    def load_topology(self) -> Topology:
        return load_topology(self.topology)

    def conditions(self, shape: Topology) -> Conditions:
        return Conditions()

    def listed_faults(self, shape: Topology) -> FaultSet:
        return replace(
            parse_faults(shape, self.faults or (), self.faults_file), conditions=self.conditions(shape)
        )

    def fault_model(self, shape: Topology) -> FaultModel:
        return FaultModel(
            self.listed_faults(shape),
            parse_amount(self.node_faults, "--node-faults"),
            parse_amount(self.link_faults, "--link-faults"),
            parse_fault_shape(self.fault_shape, shape),
            self.seed,
        )


class NetworkOptions(FaultOptions):
    """For the commands that take networks with switches."""

    faults_on: str = option(
        "switches",
        "switches|all",
        "Where there are switches: all lets random faults hit endpoints and their cables.",
        FAULTS,
    )
    endpoints_forward: bool | str | None = option(
        None,
        "yes|no",
        "Whether endpoints pass packets on; else plain nodes do, and adapters and hosts do not.",
    )
    format: str | None = option(
        None, "NAME", "How to read a topology file that leaves a doubt, such as edges, arcs or matrix."
    )

    def load_topology(self) -> Topology:
        return load_topology(self.topology, self.faults_on, self.endpoints_forward, self.format)


class RankOptions(Options):
    ranks: int | str | None = option(
        None, "R|all", "Start this many MPI ranks; for one network, all gives one per processor."
    )
    launcher: str | None = option(
        None, "COMMAND", "What starts the ranks, with any options; srun in a Slurm job, else mpiexec."
    )
    progress: Progress = no_progress  # no flag: the command line shows a bar
    comm: Any = None  # no flag either: an mpi4py communicator, whose ranks all make the call

    @classmethod
    def carry_out(cls, function: Callable[[Self], T], read: Callable[[], Self], comm: Any) -> T:
        with calling(function.__name__, comm) as call:
            options = read()
            if call and call.size > 1:
                where = "left out" if comm is None else "given"
                call.arguments = comparable(options) | {"comm": Argument(where, where)}
            return function(options)

    def __getstate__(self) -> dict[str, Any]:
        """The caller's callback and communicator stay with the caller."""
        return vars(self) | {"progress": no_progress, "comm": None}

    def rank_count(self, network: Topology | FaultOptions | None = None) -> int | None:
        """Options that name a network load it only if its size is needed."""
        if str(self.ranks).strip().lower() != "all":
            return None if self.ranks is None else rank_count(self.ranks, 0)
        if network is None:
            raise InputError("There is no one network here, so --ranks all names no count. Give a number.")
        return (network if isinstance(network, Topology) else network.load_topology()).size

    def on_ranks(self, job: Job[T | None], count: int | None) -> T:
        """What the job returns on the driver."""
        result: Any = on_ranks(job, count, self.progress, self.launcher)
        return result  # type: ignore[no-any-return]


def rank_count(given: int | str, processors: int) -> int:
    text = str(given).strip().lower()
    if text != "all" and not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 0):
        raise InputError(
            f"--ranks cannot be {given!r}. Give a number from 1 up, or all for one rank per processor."
        )
    return processors if text == "all" else int(text)
