"""The `run` command."""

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

WORK, LOAD, LIMITS, FILES = "Workload", "Load", "Limits", "Files"


def run(
    protocol: Protocol,
    topology: Topology,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    node_faults: NodeFaults = None,
    link_faults: LinkFaults = None,
    fault_shape: FaultShape = "uniform",
    loss: Annotated[
        str, option("--loss", metavar="P%", panel="Faults", help="Each link crossing is lost at this rate.")
    ] = "0",
    delay: Annotated[
        int, option("--delay", metavar="D", panel="Faults", help="Each takes 0 to D rounds more.")
    ] = 0,
    detect_after: Annotated[
        int,
        option(
            "--detect-after", metavar="D", panel="Faults", help="Rounds before neighbours notice a change."
        ),
    ] = 0,
    radius: Radius = 1,
    source: Annotated[str | None, option("--from", metavar="A", panel=WORK, help="The source.")] = None,
    dest: Annotated[str | None, option("--to", metavar="B", panel=WORK, help="The destination.")] = None,
    traffic: Annotated[
        str | None,
        option(
            "--traffic",
            metavar="PATTERN|FILE",
            panel=WORK,
            help="A pattern (see mpiemu list), or a file of pairs.",
        ),
    ] = None,
    packets: Annotated[
        int | None, option("--packets", metavar="N", panel=WORK, help="Packets per processor.")
    ] = None,
    trials: Annotated[
        int | None, option("--trials", metavar="N", panel=WORK, help="Draw fresh faults N times.")
    ] = None,
    ceiling: Annotated[
        bool, option("--ceiling", panel=WORK, help="Add the share that is connected at all.")
    ] = False,
    rate: Annotated[
        float | None,
        option("--rate", metavar="R", panel=LOAD, help="Steady traffic, in flits per processor and round."),
    ] = None,
    warmup: Annotated[
        int | None, option("--warmup", metavar="N", panel=LOAD, help="Rounds before measuring; 500.")
    ] = None,
    measure: Annotated[
        int | None, option("--measure", metavar="N", panel=LOAD, help="Rounds of measuring; 1000.")
    ] = None,
    packet_length: Annotated[
        int | None, option("--packet-length", metavar="N", panel=LOAD, help="Wormhole: flits in a packet.")
    ] = None,
    channels: Channels = None,
    buffer: Annotated[
        int | None,
        option("--buffer", metavar="N", panel=LOAD, help="Wormhole: flits in a channel's buffer; 8."),
    ] = None,
    settings: Settings = None,
    timing: Timing = None,
    promise: Promise = None,
    seed: Seed = 0,
    backend: Backend = "auto",
    ranks: Ranks = None,
    launcher: Launcher = None,
    hop_limit: HopLimit = None,
    round_limit: Annotated[
        int | None, option("--round-limit", metavar="N", panel=LIMITS, help="The last round.")
    ] = None,
    message_limit: Annotated[
        int | None,
        option("--message-limit", metavar="N", panel=LIMITS, help="Messages that a rank may hold at a time."),
    ] = None,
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
