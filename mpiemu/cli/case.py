"""The options that describe the case of a `run`, which `scale` takes too."""

from typing import Annotated

from mpiemu.cli.options import option

WORK, LOAD, LIMITS = "Workload", "Load", "Limits"

Loss = Annotated[
    str, option("--loss", metavar="P%", panel="Faults", help="Each link crossing is lost at this rate.")
]
Delay = Annotated[int, option("--delay", metavar="D", panel="Faults", help="Each takes 0 to D rounds more.")]
DetectAfter = Annotated[
    int,
    option("--detect-after", metavar="D", panel="Faults", help="Rounds before neighbours notice a change."),
]
Source = Annotated[str | None, option("--from", metavar="A", panel=WORK, help="The source.")]
Dest = Annotated[str | None, option("--to", metavar="B", panel=WORK, help="The destination.")]
Traffic = Annotated[
    str | None,
    option(
        "--traffic",
        metavar="PATTERN|FILE",
        panel=WORK,
        help="A pattern (see mpiemu list), or a file of pairs.",
    ),
]
Packets = Annotated[int | None, option("--packets", metavar="N", panel=WORK, help="Packets per processor.")]
Trials = Annotated[int | None, option("--trials", metavar="N", panel=WORK, help="Draw fresh faults N times.")]
Ceiling = Annotated[bool, option("--ceiling", panel=WORK, help="Add the share that is connected at all.")]
Rate = Annotated[
    float | None,
    option("--rate", metavar="R", panel=LOAD, help="Steady traffic, in flits per processor and round."),
]
Warmup = Annotated[
    int | None, option("--warmup", metavar="N", panel=LOAD, help="Rounds before measuring; 500.")
]
Measure = Annotated[
    int | None, option("--measure", metavar="N", panel=LOAD, help="Rounds of measuring; 1000.")
]
PacketLength = Annotated[
    int | None, option("--packet-length", metavar="N", panel=LOAD, help="Wormhole: flits in a packet.")
]
Buffer = Annotated[
    int | None,
    option("--buffer", metavar="N", panel=LOAD, help="Wormhole: flits in a channel's buffer; 8."),
]
RoundLimit = Annotated[int | None, option("--round-limit", metavar="N", panel=LIMITS, help="The last round.")]
MessageLimit = Annotated[
    int | None,
    option("--message-limit", metavar="N", panel=LIMITS, help="Messages that a rank may hold at a time."),
]
