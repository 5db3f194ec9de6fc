"""The `run` command."""

from typing import Annotated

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
    Ranks,
    Seed,
    Settings,
    Timing,
    Topology,
    option,
)
from mpiemu.cli.output import call
from mpiemu.experiments.run import run as run_protocol

FILES = "Files"


def run(
    protocol: Protocol,
    topology: Topology,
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
    ranks: Ranks = None,
    launcher: Launcher = None,
    hop_limit: HopLimit = None,
    round_limit: case.RoundLimit = None,
    message_limit: case.MessageLimit = None,
    out: Annotated[
        str | None, option("--out", metavar="DIR", panel=FILES, help="Store the result in this folder.")
    ] = None,
    per_packet: Annotated[
        bool, option("--per-packet", panel=FILES, help="Add packets.csv to it, with a row for each packet.")
    ] = False,
    replay: Annotated[
        str | None,
        option(
            "--replay",
            metavar="FILE.html",
            panel=FILES,
            help="Write a page that replays the run round by round.",
        ),
    ] = None,
    draw: Annotated[
        str | None,
        option("--draw", metavar="FILE", panel=FILES, help="Write a still picture: .png, .svg or .pdf."),
    ] = None,
    trace: Annotated[
        str | None,
        option(
            "--trace",
            metavar="FILE",
            panel=FILES,
            help="Write every hop: .jsonl, or .json for Perfetto; .gz may follow.",
        ),
    ] = None,
    trace_packet: Annotated[
        list[str] | None,
        option(
            "--trace-packet",
            metavar="A[#N]",
            panel=FILES,
            help="Trace only the packets from A, or its Nth from 0.",
        ),
    ] = None,
    trace_processor: Annotated[
        list[str] | None,
        option(
            "--trace-processor",
            metavar="A",
            panel=FILES,
            help="Trace only what this processor handles and sends.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """What happens in this case? Run a protocol on a faulty network, and judge it from outside."""
    call(run_protocol, locals())
