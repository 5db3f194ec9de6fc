"""The `scale` command."""

from typing import Annotated

import typer

from mpiemu.cli import case
from mpiemu.cli.options import (
    Backend,
    Channels,
    Faults,
    FaultsFile,
    FaultShape,
    HopLimit,
    Json,
    Launcher,
    LinkFaults,
    NodeFaults,
    Promise,
    Protocol,
    Radius,
    Seed,
    Settings,
    Timing,
    option,
)
from mpiemu.cli.output import call
from mpiemu.experiments.scale import scale as measure_scaling


def scale(
    protocol: Protocol,
    topology: Annotated[
        list[str],
        typer.Argument(
            metavar="TOPOLOGY...", help="One for strong scaling; one for each rank count for weak."
        ),
    ],
    ranks: Annotated[
        str | None,
        option("--ranks", metavar="R,R,...", help="The rank counts; else 1, 2, 4 and so on, up to the CPUs."),
    ] = None,
    repeats: Annotated[
        int, option("--repeats", metavar="N", help="Runs at each count; the median is shown.", default=True)
    ] = 3,
    launcher: Launcher = None,
    out: Annotated[
        str | None,
        option("--out", metavar="PATH", help="A .png, .svg or .pdf plot, or a folder for plots and table."),
    ] = None,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    node_faults: NodeFaults = None,
    link_faults: LinkFaults = None,
    fault_shape: FaultShape = "uniform",
    loss: case.Loss = "0",
    delay: case.Delay = 0,
    detect_after: case.DetectAfter = 0,
    radius: Radius = 1,
    source: case.Source = None,
    dest: case.Dest = None,
    traffic: case.Traffic = None,
    packets: case.Packets = None,
    trials: case.Trials = None,
    ceiling: case.Ceiling = False,
    rate: case.Rate = None,
    warmup: case.Warmup = None,
    measure: case.Measure = None,
    packet_length: case.PacketLength = None,
    channels: Channels = None,
    buffer: case.Buffer = None,
    settings: Settings = None,
    timing: Timing = None,
    promise: Promise = None,
    seed: Seed = 0,
    backend: Backend = "auto",
    hop_limit: HopLimit = None,
    round_limit: case.RoundLimit = None,
    message_limit: case.MessageLimit = None,
    as_json: Json = False,
) -> None:
    """Do more ranks make it faster? Times a run at several rank counts, and compares the digests."""
    call(measure_scaling, locals())
