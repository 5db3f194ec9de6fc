"""The `audit` command."""

from typing import Annotated

from mpiemu.cli.options import (
    Faults,
    FaultsFile,
    FaultShape,
    Json,
    Launcher,
    LinkFaults,
    NodeFaults,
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
from mpiemu.experiments.auditing import audit as audit_protocol

WORK = "Workload"


def audit(
    protocol: Protocol,
    topology: Topology,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    node_faults: NodeFaults = None,
    link_faults: LinkFaults = None,
    fault_shape: FaultShape = "uniform",
    loss: Annotated[str, option("--loss", metavar="P%", panel="Faults", help="As in run.")] = "0",
    delay: Annotated[int, option("--delay", metavar="D", panel="Faults", help="As in run.")] = 0,
    detect_after: Annotated[
        int, option("--detect-after", metavar="D", panel="Faults", help="As in run.")
    ] = 0,
    source: Annotated[str | None, option("--from", metavar="A", panel=WORK, help="The source.")] = None,
    dest: Annotated[str | None, option("--to", metavar="B", panel=WORK, help="The destination.")] = None,
    traffic: Annotated[
        str | None, option("--traffic", metavar="PATTERN|FILE", panel=WORK, help="As in run.")
    ] = None,
    packets: Annotated[
        int | None, option("--packets", metavar="N", panel=WORK, help="Packets per processor.")
    ] = None,
    settings: Settings = None,
    timing: Timing = None,
    radius: Radius = 1,
    seed: Seed = 0,
    ranks: Ranks = None,
    launcher: Launcher = None,
    as_json: Json = False,
) -> None:
    """Is it really local? Find what leaks between processors, and measure what they need to know."""
    call(audit_protocol, locals())
