"""The `reproduce` command."""

from typing import Annotated

import typer

from mpiemu.cli.options import Json, Launcher, option
from mpiemu.cli.output import answer
from mpiemu.experiments.papers import PAPERS
from mpiemu.experiments.papers import reproduce as measure


def reproduce(
    paper: Annotated[
        str | None, typer.Argument(metavar="PAPER", help=f"One of {', '.join(PAPERS)}; else all five.")
    ] = None,
    full: Annotated[bool, option("--full", help="Use the papers' sample sizes, which is slow.")] = False,
    out: Annotated[
        str, option("--out", metavar="DIR", help="The folder for the report.", default=True)
    ] = "reproduction",
    ranks: Annotated[
        int | None, option("--ranks", metavar="R", help="Deal the work out to this many MPI ranks.")
    ] = None,
    launcher: Launcher = None,
    as_json: Json = False,
) -> None:
    """Do the papers' claims hold? Measures them again, and writes a report with figures."""
    answer(
        lambda progress: measure(
            paper, full=full, out=out, ranks=ranks, launcher=launcher, progress=progress
        ),
        as_json,
    )
