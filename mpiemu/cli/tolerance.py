"""The `tolerance` command."""

from typing import Annotated

from mpiemu.cli.options import Faults, FaultsFile, FaultShape, Json, Launcher, Ranks, Seed, Topology, option
from mpiemu.cli.output import call
from mpiemu.experiments.tolerance import tolerance as judge

COMBINE, RANK = "Combinations", "Ranking"


def tolerance(
    topology: Topology,
    link_faults: Annotated[
        str | None,
        option("--link-faults", metavar="K", panel=COMBINE, help="A count, or a range such as 1..16."),
    ] = None,
    node_faults: Annotated[
        str | None,
        option(
            "--node-faults", metavar="K", panel=COMBINE, help="Likewise; of switches, where there are any."
        ),
    ] = None,
    fault_shape: FaultShape = "uniform",
    exhaustive: Annotated[
        bool, option("--exhaustive", panel=COMBINE, help="Judge all. The default where that is cheap.")
    ] = False,
    samples: Annotated[
        int | None, option("--samples", metavar="N", panel=COMBINE, help="Judge N random ones.")
    ] = None,
    device: Annotated[
        str, option("--device", metavar="cpu|cuda", panel=COMBINE, help="Where to judge a fat-tree.")
    ] = "cpu",
    threads: Annotated[
        int | None,
        option("--threads", metavar="N", panel=COMBINE, help="For each process; without MPI, all cores."),
    ] = None,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    rank: Annotated[
        bool, option("--rank", panel=RANK, help="Rank every single switch and cable failure by its harm.")
    ] = False,
    hosts: Annotated[
        str | None,
        option("--hosts", metavar="LIST", panel=RANK, help="Only for a job on this Slurm hostlist."),
    ] = None,
    seed: Seed = 0,
    ranks: Ranks = None,
    launcher: Launcher = None,
    as_json: Json = False,
) -> None:
    """How many faults can this network stand? Judge combinations of faults, or one case, or rank failures."""
    call(judge, locals())
