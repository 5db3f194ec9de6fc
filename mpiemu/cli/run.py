"""The `run` command."""

from typing import Annotated

import typer

from mpiemu.cli.options import Faults, FaultsFile, Json, LinkFaults, NodeFaults, Ranks, Seed, Topology, option
from mpiemu.cli.output import call
from mpiemu.experiments.run import run as run_protocol

WORK, LIMITS = "Workload", "Limits"


def run(
    protocol: Annotated[str, typer.Argument(metavar="PROTOCOL", help="A built-in name, or file.py:Class.")],
    topology: Topology,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    node_faults: NodeFaults = None,
    link_faults: LinkFaults = None,
    source: Annotated[str | None, option("--from", metavar="A", panel=WORK, help="The source.")] = None,
    dest: Annotated[str | None, option("--to", metavar="B", panel=WORK, help="The destination.")] = None,
    traffic: Annotated[
        str | None,
        option(
            "--traffic",
            metavar="PATTERN|FILE",
            panel=WORK,
            help="uniform, all-pairs, permutation, or a file of pairs.",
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
    settings: Annotated[
        list[str] | None, option("--set", metavar="KEY=VALUE", help="A setting of the protocol.")
    ] = None,
    timing: Annotated[
        str | None, option("--timing", metavar="MODEL", help="What links carry in a round; see mpiemu list.")
    ] = None,
    promise: Annotated[
        str | None,
        option("--promise", metavar="delivery", help="Fail unless whatever is connected gets through."),
    ] = None,
    seed: Seed = 0,
    backend: Annotated[
        str, option("--backend", metavar="NAME", help="auto, python or compiled.", default=True)
    ] = "auto",
    ranks: Ranks = None,
    hop_limit: Annotated[
        int | None, option("--hop-limit", metavar="N", panel=LIMITS, help="Links that a message may cross.")
    ] = None,
    round_limit: Annotated[
        int | None, option("--round-limit", metavar="N", panel=LIMITS, help="The last round.")
    ] = None,
    message_limit: Annotated[
        int | None,
        option("--message-limit", metavar="N", panel=LIMITS, help="Messages that a rank may hold at a time."),
    ] = None,
    as_json: Json = False,
) -> None:
    """What happens in this case? Run a protocol on a faulty network, and judge it from outside."""
    call(run_protocol, locals())
