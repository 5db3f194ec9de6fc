"""The `sweep` and `plot` commands."""

from typing import Annotated

import typer

from mpiemu.cli.options import Json, Launcher, option
from mpiemu.cli.output import call
from mpiemu.experiments import plotting, sweeping


def sweep(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A TOML file, or a shipped one; see mpiemu list.")
    ],
    out: Annotated[
        str, option("--out", metavar="DIR", help="The result folder. A second call goes on there.")
    ],
    shard: Annotated[
        str | None, option("--shard", metavar="I/N", help="Run one of N parts, as in a Slurm job array.")
    ] = None,
    ranks_per_point: Annotated[
        int, option("--ranks-per-point", metavar="K", help="Spread each point over K ranks.")
    ] = 1,
    ranks: Annotated[str | None, option("--ranks", metavar="R", help="Start this many MPI ranks.")] = None,
    launcher: Launcher = None,
    as_json: Json = False,
) -> None:
    """Run an experiment: a grid of runs, dealt out to ranks, that can be stopped and resumed."""
    call(sweeping.sweep, locals())


def plot(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A result folder.")],
    x: Annotated[str | None, option("--x", metavar="COLUMN", help="What to put on the x axis.")] = None,
    y: Annotated[
        list[str] | None, option("--y", metavar="COLUMN", help="What to draw; may be repeated.")
    ] = None,
    lines: Annotated[
        list[str] | None, option("--lines", metavar="OPTION", help="What tells lines apart; may be repeated.")
    ] = None,
    log_x: Annotated[bool | None, option("--log-x/--linear-x", help="The x scale; else by the data.")] = None,
    log_y: Annotated[bool | None, option("--log-y/--linear-y", help="The y scale; else by the data.")] = None,
    out: Annotated[
        str | None,
        option("--out", metavar="PATH", help="One .png, .svg or .pdf file, or a folder; else DIR."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Draw a result folder as figures for a paper, in PNG, SVG and PDF."""
    call(plotting.plot, locals())
