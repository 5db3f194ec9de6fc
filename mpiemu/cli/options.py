"""The options that several commands share."""

from typing import Annotated, Any

import typer


def option(
    *names: str, help: str, panel: str | None = None, metavar: str | None = None, default: Any = False
) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, metavar=metavar, show_default=default)


Topology = Annotated[
    str, typer.Argument(metavar="TOPOLOGY", help="Such as hypercube:4, or a file; see mpiemu list.")
]
Faults = Annotated[
    list[str] | None,
    option(
        "--faults",
        metavar="TEXT",
        panel="Faults",
        help="A is a processor, A--B a link, A->B one direction. A@5..9 is dead from round 5 and back in 9.",
    ),
]
FaultsFile = Annotated[
    str | None, option("--faults-file", metavar="PATH", panel="Faults", help="The same, from a file.")
]
NodeFaults = Annotated[
    str | None,
    option(
        "--node-faults", metavar="N|P%", panel="Faults", help="Random dead processors: a count, or a rate."
    ),
]
LinkFaults = Annotated[
    str | None,
    option("--link-faults", metavar="N|P%", panel="Faults", help="Random dead links: a count, or a rate."),
]
FaultShape = Annotated[
    str,
    option(
        "--fault-shape",
        metavar="NAME",
        panel="Faults",
        help="How random faults lie: uniform, clustered or blocks.",
        default=True,
    ),
]
Seed = Annotated[int, option("--seed", metavar="N", help="Decides all that is random.", default=True)]
Ranks = Annotated[
    str | None,
    option("--ranks", metavar="R|all", help="Start this many MPI ranks; all gives one per processor."),
]
Launcher = Annotated[
    str | None,
    option(
        "--launcher",
        metavar="COMMAND",
        help="What starts the ranks, with any options; srun in a Slurm job, else mpiexec.",
    ),
]
Json = Annotated[bool, option("--json", help="Print one JSON object.")]
Protocol = Annotated[str, typer.Argument(metavar="PROTOCOL", help="A built-in name, or file.py:Class.")]
Radius = Annotated[
    int, option("--radius", metavar="R", help="How many hops node.status may look.", default=True)
]
Settings = Annotated[
    list[str] | None, option("--set", metavar="KEY=VALUE", help="A setting of the protocol.")
]
Timing = Annotated[
    str | None, option("--timing", metavar="MODEL", help="What links carry in a round; see mpiemu list.")
]
Promise = Annotated[
    str | None,
    option("--promise", metavar="delivery", help="Fail unless whatever is connected gets through."),
]
Backend = Annotated[str, option("--backend", metavar="NAME", help="auto, python or compiled.", default=True)]
HopLimit = Annotated[
    int | None, option("--hop-limit", metavar="N", panel="Limits", help="Links that a message may cross.")
]
Channels = Annotated[
    int | None,
    option(
        "--channels", metavar="V", panel="Load", help="Virtual channels on a link; else one for each class."
    ),
]
