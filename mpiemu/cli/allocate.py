"""The `allocate` command."""

from typing import Annotated

import typer

from mpiemu.cli.options import (
    Faults,
    FaultsFile,
    FaultShape,
    Json,
    Launcher,
    NodeFaults,
    Ranks,
    Seed,
    Topology,
    option,
)
from mpiemu.cli.output import call
from mpiemu.experiments.allocate import allocate as allocate_subcubes

WORK = "Workload"


def allocate(
    topology: Topology,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    node_faults: NodeFaults = None,
    fault_shape: FaultShape = "uniform",
    # Accepted only so that the refusal can say why.
    link_faults: Annotated[str | None, typer.Option("--link-faults", hidden=True)] = None,
    strategy: Annotated[
        str,
        option(
            "--strategy",
            metavar="NAME",
            help="exclusion, regular, optimistic or pessimistic; without faults also whole or split.",
            default=True,
        ),
    ] = "optimistic",
    allocator: Annotated[
        str, option("--allocator", metavar="NAME", help="buddy or gray.", default=True)
    ] = "buddy",
    strict: Annotated[bool, option("--strict", help="Let no two routes of a piece share a link.")] = False,
    tasks: Annotated[
        str | None, option("--tasks", metavar="FILE", panel=WORK, help="A CSV of dimension and duration.")
    ] = None,
    workload: Annotated[
        str | None,
        option("--workload", metavar="NAME", panel=WORK, help="100 random tasks: uniform or normal."),
    ] = None,
    trials: Annotated[
        int | None,
        option(
            "--trials",
            metavar="N",
            panel=WORK,
            help="Draw fresh faults and tasks N times. Without tasks: samples of the chance of survival.",
        ),
    ] = None,
    seed: Seed = 0,
    ranks: Ranks = None,
    launcher: Launcher = None,
    as_json: Json = False,
) -> None:
    """Which subcubes are left, and how fast do jobs finish on them?"""
    call(allocate_subcubes, locals())
