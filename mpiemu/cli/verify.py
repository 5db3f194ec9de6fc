"""The `verify` command."""

from typing import Annotated

from mpiemu.cli.options import (
    Backend,
    Channels,
    Faults,
    FaultsFile,
    FaultShape,
    HopLimit,
    Json,
    Launcher,
    Promise,
    Protocol,
    Radius,
    Ranks,
    Seed,
    Settings,
    Timing,
    Topology,
    option,
)
from mpiemu.cli.output import call
from mpiemu.experiments.verifying import verify as search

SEARCH, FILES = "Search", "Files"


def verify(
    protocol: Protocol,
    topology: Topology,
    node_faults: Annotated[
        int, option("--node-faults", metavar="K", panel=SEARCH, help="Up to K dead processors.")
    ] = 0,
    link_faults: Annotated[
        int, option("--link-faults", metavar="L", panel=SEARCH, help="Up to L dead links.")
    ] = 0,
    deadlock: Annotated[
        bool, option("--deadlock", panel=SEARCH, help="Look for a cycle of channel dependencies too.")
    ] = False,
    exhaustive: Annotated[
        bool, option("--exhaustive", panel=SEARCH, help="Try all, even if that is slow.")
    ] = False,
    samples: Annotated[
        int | None, option("--samples", metavar="N", panel=SEARCH, help="Try N random fault sets.")
    ] = None,
    fault_shape: FaultShape = "clustered",
    channels: Channels = None,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    promise: Promise = None,
    settings: Settings = None,
    timing: Timing = None,
    radius: Radius = 1,
    hop_limit: HopLimit = None,
    seed: Seed = 0,
    backend: Backend = "auto",
    ranks: Ranks = None,
    launcher: Launcher = None,
    replay: Annotated[
        str | None,
        option(
            "--replay", metavar="FILE.html", panel=FILES, help="Write a page that replays the counterexample."
        ),
    ] = None,
    draw: Annotated[
        str | None,
        option("--draw", metavar="FILE", panel=FILES, help="Write a picture of it: .png, .svg or .pdf."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Is there any fault set that breaks it? Finds a smallest one, and the command that replays it."""
    call(search, locals())
