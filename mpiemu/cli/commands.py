"""The commands: what each one asks, and the options that are its own or mean something else in it."""

from dataclasses import dataclass, field

from mpiemu.cli.options import FILES, WORK, Option, flag

_SEARCH, _COMBINATIONS, _RANKING = "Search", "Combinations", "Ranking"


@dataclass(frozen=True)
class Command:
    help: str
    options: dict[str, Option] = field(default_factory=dict)


COMMANDS = {
    "run": Command(
        "What happens in this case? Run a protocol on a faulty network, and judge it from outside.",
        {
            "out": Option(str, "DIR", "Store the result in this folder.", FILES),
            "per_packet": flag("Add packets.csv to it, with a row for each packet.", FILES),
            "replay": Option(str, "FILE.html", "Write a page that replays the run round by round.", FILES),
            "draw": Option(str, "FILE", "Write a still picture: .png, .svg or .pdf.", FILES),
            "trace": Option(
                str, "FILE", "Write every hop: .jsonl, or .json for Perfetto; .gz may follow.", FILES
            ),
            "trace_packet": Option(
                list[str], "A[#N]", "Trace only the packets from A, or its Nth from 0.", FILES
            ),
            "trace_processor": Option(
                list[str], "A", "Trace only what this processor handles and sends.", FILES
            ),
        },
    ),
    "verify": Command(
        "Is there any fault set that breaks it? Finds a smallest one, and the command that replays it.",
        {
            "node_faults": Option(str, "K", "Up to K dead processors.", _SEARCH),
            "link_faults": Option(str, "L", "Up to L dead links.", _SEARCH),
            "deadlock": flag("Look for a cycle of channel dependencies too.", _SEARCH),
            "exhaustive": flag("Try all, even if that is slow.", _SEARCH),
            "samples": Option(int, "N", "Try N random fault sets.", _SEARCH),
            "replay": Option(str, "FILE.html", "Write a page that replays the counterexample.", FILES),
            "draw": Option(str, "FILE", "Write a picture of it: .png, .svg or .pdf.", FILES),
        },
    ),
    "audit": Command(
        "Is it really local? Find what leaks between processors, and measure what they need to know.",
        {
            "backend": Option(
                str, "NAME", "auto compares the backends if it compiles; compiled must; python does not."
            )
        },
    ),
    "tolerance": Command(
        "How many faults can this network stand? Judge combinations of faults or one case, or rank failures.",
        {
            "node_faults": Option(
                str, "K", "A count, or a range such as 1..16; of switches, if there are any.", _COMBINATIONS
            ),
            "link_faults": Option(str, "K", "Likewise, of links.", _COMBINATIONS),
            "exhaustive": flag("Judge all. The default where that is cheap.", _COMBINATIONS),
            "samples": Option(int, "N", "Judge N random ones.", _COMBINATIONS),
            "device": Option(str, "cpu|cuda", "Where to judge a fat-tree.", _COMBINATIONS),
            "threads": Option(int, "N", "For each process; without MPI, all cores.", _COMBINATIONS),
            "rank": flag("Rank every single switch and cable failure by its harm.", _RANKING),
            "hosts": Option(str, "LIST", "Only for a job on this Slurm hostlist.", _RANKING),
        },
    ),
    "allocate": Command(
        "Which subcubes are left, and how fast do jobs finish on them?",
        {
            "link_faults": Option(str, "N", "Accepted only so that the refusal can say why.", is_hidden=True),
            "strategy": Option(
                str,
                "NAME",
                "exclusion, regular, optimistic or pessimistic; without faults also whole or split.",
            ),
            "allocator": Option(str, "NAME", "buddy or gray."),
            "strict": flag("Let no two routes of a piece share a link."),
            "tasks": Option(str, "FILE", "A CSV of dimension and duration.", WORK),
            "workload": Option(str, "NAME", "100 random tasks: uniform or normal.", WORK),
            "trials": Option(
                int,
                "N",
                "Draw fresh faults and tasks N times. Without tasks: samples of the chance of survival.",
                WORK,
            ),
        },
    ),
    "sweep": Command(
        "Run an experiment: a grid of runs, dealt out to ranks, that can be stopped and resumed.",
        {
            "file": Option(str, "FILE", "A TOML file, or a shipped one; see mpiemu list."),
            "out": Option(str, "DIR", "The result folder. A second call goes on there."),
            "shard": Option(str, "I/N", "Run one of N parts, as in a Slurm job array."),
            "ranks_per_point": Option(int, "K", "Spread each point over K ranks."),
            "ranks": Option(str, "R", "Start this many MPI ranks."),
        },
    ),
    "plot": Command(
        "Draw a result folder as figures for a paper, in PNG, SVG and PDF.",
        {
            "folder": Option(str, "DIR", "A result folder."),
            "x": Option(str, "COLUMN", "What to put on the x axis."),
            "y": Option(list[str], "COLUMN", "What to draw; may be repeated."),
            "lines": Option(list[str], "OPTION", "What tells lines apart; may be repeated."),
            "log_x": flag("The x scale; else by the data.", opposite="--linear-x"),
            "log_y": flag("The y scale; else by the data.", opposite="--linear-y"),
            "out": Option(str, "PATH", "One .png, .svg or .pdf file, or a folder; else DIR."),
        },
    ),
    "scale": Command(
        "Do more ranks make it faster? Times a run at several rank counts, and compares the digests.",
        {
            "topology": Option(
                list[str], "TOPOLOGY", "One for strong scaling; one for each rank count for weak."
            ),
            "ranks": Option(str, "R,R,...", "The rank counts; else 1, 2, 4 and so on, up to the CPUs."),
            "repeats": Option(int, "N", "Runs at each count; the median is shown."),
            "out": Option(str, "PATH", "A .png, .svg or .pdf plot, or a folder for plots and table."),
        },
    ),
    "reproduce": Command(
        "Do the papers' claims hold? Measures them again, and writes a report with figures.",
        {
            "paper": Option(str, "PAPER", "hypercube, dualcube, rail, allocation or fattree; else all five."),
            "full": flag("Use the papers' sample sizes, which is slow."),
            "out": Option(str, "DIR", "The folder for the report."),
            "ranks": Option(str, "R", "Deal the work out to this many MPI ranks."),
        },
    ),
    "info": Command(
        "What is this network, and what do these faults leave of it?",
        {"export": Option(str, "FILE", "Write the fault-free network as .graphml, or else an edge list.")},
    ),
    "list": Command("What can I run? The built-in protocols, topologies, timings and traffic patterns."),
    "doctor": Command(
        "Is my MPI sound? Shows library, launcher and hosts, and passes words round a ring of ranks.",
        {"ranks": Option(str, "R", "Ranks in the ring test; 2 if not given.")},
    ),
}
