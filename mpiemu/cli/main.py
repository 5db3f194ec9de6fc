"""The `mpiemu` command: its subcommands, and how failures leave it."""

import os
import signal
import sys
import threading
import time
from typing import Annotated

import typer

from mpiemu.cli.allocate import allocate
from mpiemu.cli.audit import audit
from mpiemu.cli.options import (
    Faults,
    FaultsFile,
    FaultShape,
    Json,
    Launcher,
    LinkFaults,
    NodeFaults,
    Seed,
    Topology,
    option,
)
from mpiemu.cli.output import answer, call
from mpiemu.cli.reproduce import reproduce
from mpiemu.cli.run import run
from mpiemu.cli.scale import scale
from mpiemu.cli.sweep import plot, sweep
from mpiemu.cli.tolerance import tolerance
from mpiemu.cli.verify import verify
from mpiemu.engine.mpi import launched_rank, launched_size
from mpiemu.errors import InputError, MpiemuError
from mpiemu.experiments.doctor import doctor as examine_mpi
from mpiemu.experiments.info import info as describe
from mpiemu.experiments.listing import catalog

INTERRUPTED = 130
_GRACE_SECONDS = 3.0

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command()(verify)
app.command()(audit)
app.command()(tolerance)
app.command()(allocate)
app.command()(sweep)
app.command()(plot)
app.command()(scale)
app.command()(reproduce)


@app.callback(invoke_without_command=True)
def mpiemu(
    context: typer.Context, version: Annotated[bool, option("--version", help="Print the version.")] = False
) -> None:
    """Emulate faulty interconnection networks on MPI, with protocols that are local by construction."""
    if version:
        from importlib.metadata import version as installed

        print("mpiemu", installed("mpiemu"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command()
def info(
    topology: Topology,
    faults: Faults = None,
    faults_file: FaultsFile = None,
    node_faults: NodeFaults = None,
    link_faults: LinkFaults = None,
    fault_shape: FaultShape = "uniform",
    seed: Seed = 0,
    export: Annotated[
        str | None,
        option(
            "--export", metavar="FILE", help="Write the fault-free network as .graphml, or else an edge list."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """What is this network, and what do these faults leave of it?"""
    call(describe, locals())


@app.command("list")
def list_(as_json: Json = False) -> None:
    """What can I run? The built-in protocols, topologies, timings and traffic patterns."""
    answer(lambda _: catalog(), as_json)


@app.command()
def doctor(
    ranks: Annotated[
        int | None, option("--ranks", metavar="R", help="Ranks in the ring test; 2 if not given.")
    ] = None,
    launcher: Launcher = None,
    as_json: Json = False,
) -> None:
    """Is my MPI sound? Shows library, launcher and hosts, and passes words round a ring of ranks."""
    answer(lambda _: examine_mpi(ranks=ranks, launcher=launcher), as_json)


def main() -> None:
    if launched_size() == 1:
        _answer_interrupts()
    sys.exit(run_command(sys.argv[1:]))


def run_command(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        status = app(arguments, prog_name="mpiemu", standalone_mode=False) or 0
        return _fail("interrupted.", INTERRUPTED) if status == INTERRUPTED else int(status)
    except MpiemuError as error:
        return _fail(str(error), error.exit_status)
    except typer.TyperException as error:
        return _fail(
            f"{error.format_message().rstrip('.')}. See --help.".replace("?.", "?"), InputError.exit_status
        )
    except MemoryError:
        return _fail(
            "out of memory. Use a smaller network or workload, or more machines.", MpiemuError.exit_status
        )
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return MpiemuError.exit_status


def _fail(message: str, status: int) -> int:
    # A launcher ends the job at the first bad status, so the other ranks must not get in before the driver.
    if launched_rank() != 0:
        return 0
    print(f"mpiemu: {message}", file=sys.stderr, flush=True)
    return status


def _answer_interrupts() -> None:
    """Python cannot raise KeyboardInterrupt inside compiled code, so a thread stands ready to end it."""
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)

    def watch() -> None:
        while os.read(signals, 1)[0] != signal.SIGINT:
            pass
        time.sleep(_GRACE_SECONDS)
        print("\x1b[?25h" * sys.stderr.isatty(), end="", file=sys.stderr)  # the bar hides the cursor
        os._exit(_fail("interrupted.", INTERRUPTED))

    threading.Thread(target=watch, daemon=True).start()
