"""How each keyword of the commands' functions is typed on the command line, and its help."""

from dataclasses import dataclass
from typing import Any

FAULTS, WORK, LOAD, LIMITS, FILES = "Faults", "Workload", "Load", "Limits", "Files"


@dataclass(frozen=True)
class Option:
    """Its name and its default are the keyword's. A positional parameter becomes an argument."""

    kind: Any  # list[str] may be repeated, and bool is a flag
    metavar: str
    help: str
    panel: str | None = None
    opposite: str | None = None  # the flag that stands for False
    is_hidden: bool = False


def flag(help: str, panel: str | None = None, opposite: str | None = None) -> Option:
    return Option(bool, "", help, panel, opposite)


SHARED = {
    "protocol": Option(str, "PROTOCOL", "A built-in name, or file.py:Class."),
    "topology": Option(str, "TOPOLOGY", "Such as hypercube:4, or a file; see mpiemu list."),
    "faults": Option(
        list[str],
        "TEXT",
        "A is a processor, A--B a link, A->B one direction. A@5..9 is dead from round 5 and back in 9.",
        FAULTS,
    ),
    "faults_file": Option(str, "PATH", "The same, from a file.", FAULTS),
    "node_faults": Option(str, "N|P%", "Random dead processors: a count, or a rate.", FAULTS),
    "link_faults": Option(str, "N|P%", "Random dead links: a count, or a rate.", FAULTS),
    "fault_shape": Option(str, "NAME", "How random faults lie: uniform, clustered or blocks.", FAULTS),
    "faults_on": Option(
        str,
        "switches|all",
        "Where there are switches: all lets random faults hit endpoints and their cables.",
        FAULTS,
    ),
    "endpoints_forward": Option(
        str,
        "yes|no",
        "Whether endpoints pass packets on; else plain nodes do, and adapters and hosts do not.",
    ),
    "loss": Option(str, "P%", "Each link crossing is lost at this rate.", FAULTS),
    "delay": Option(int, "D", "Each takes 0 to D rounds more.", FAULTS),
    "detect_after": Option(int, "D", "Rounds before neighbours notice a change.", FAULTS),
    "radius": Option(int, "R", "How many hops node.status may look."),
    "source": Option(str, "A", "The source.", WORK),
    "dest": Option(str, "B", "The destination.", WORK),
    "traffic": Option(str, "PATTERN|FILE", "A pattern (see mpiemu list), or a file of pairs.", WORK),
    "packets": Option(int, "N", "Packets per processor.", WORK),
    "trials": Option(int, "N", "Draw fresh faults N times.", WORK),
    "ceiling": flag("Add the share that is connected at all.", WORK),
    "rate": Option(float, "R", "Steady traffic, in flits per processor and round.", LOAD),
    "warmup": Option(int, "N", "Rounds before measuring; 500.", LOAD),
    "measure": Option(int, "N", "Rounds of measuring; 1000.", LOAD),
    "packet_length": Option(int, "N", "Wormhole: flits in a packet.", LOAD),
    "channels": Option(int, "V", "Virtual channels on a link; else one for each class.", LOAD),
    "buffer": Option(int, "N", "Wormhole: flits in a channel's buffer; 8.", LOAD),
    "settings": Option(list[str], "KEY=VALUE", "A setting of the protocol."),
    "seed": Option(int, "N", "Decides all that is random; 0 if not given."),
    "timing": Option(str, "MODEL", "What links carry in a round; see mpiemu list."),
    "backend": Option(str, "NAME", "auto, python or compiled."),
    "promise": Option(str, "delivery", "Fail unless whatever is connected gets through."),
    "hop_limit": Option(int, "N", "Links that a message may cross.", LIMITS),
    "round_limit": Option(int, "N", "The last round.", LIMITS),
    "message_limit": Option(int, "N", "Messages that a rank may hold at a time.", LIMITS),
    "ranks": Option(str, "R|all", "Start this many MPI ranks; all gives one per processor."),
    "launcher": Option(
        str, "COMMAND", "What starts the ranks, with any options; srun in a Slurm job, else mpiexec."
    ),
    "json": flag("Print one JSON object."),
}
