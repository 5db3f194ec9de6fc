"""Printing results and progress. Under a launcher, only the driver prints."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from time import monotonic
from typing import Any, TextIO

import typer

from mpiemu.engine.mpi import launched_rank, launched_size
from mpiemu.engine.world import Progress
from mpiemu.report.result import Result, to_json

_QUIET_SECONDS = 0.5  # a run that ends sooner shows no bar
_LOG_SECONDS = 30.0


def call(function: Callable[..., Result], options: Mapping[str, Any]) -> None:
    """Answer with the function of the same name, whose keywords are the command's options."""
    arguments = {name: value for name, value in options.items() if value is not None}
    as_json, shows_progress = arguments.pop("as_json"), "progress" in inspect.signature(function).parameters
    answer(
        lambda progress: function(**arguments, **({"progress": progress} if shows_progress else {})), as_json
    )


def answer(work: Callable[[Progress], Result], as_json: bool) -> None:
    """Do a command's work, print its result, and exit with 1 if it failed."""
    # A protocol's own prints must not spoil the JSON.
    with _progress_display() as progress, redirect_stdout(sys.stderr if as_json else sys.stdout):
        result = work(progress)
    if launched_rank() != 0:
        return
    if as_json:
        print(to_json(result.to_dict()))
    else:
        _print(result)
    if getattr(result, "verdict", "pass") == "fail":
        raise typer.Exit(1)


def _print(result: Result) -> None:
    from rich.console import Console

    console = Console() if _is_terminal(sys.stdout) else Console(width=120, color_system=None)
    with console.capture() as capture:
        console.print(result.__rich__(), crop=False)
    text = "\n".join(line.rstrip() for line in capture.get().splitlines())
    print(text.encode(console.encoding, "replace").decode(console.encoding))


def _is_terminal(stream: TextIO) -> bool:
    """Open MPI gives its ranks a terminal even when the job's output goes to a file."""
    return stream.isatty() and launched_size() == 1


@contextmanager
def _progress_display() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a plain line now and then."""
    display = _Bar() if _is_terminal(sys.stderr) else _Log()
    try:
        yield display.show
    finally:
        display.close()


class _Log:
    def __init__(self) -> None:
        self.since = monotonic()

    def show(self, doing: str, done: int, total: int) -> None:
        if monotonic() - self.since > _LOG_SECONDS:
            self.since = monotonic()
            share = f" ({min(done / total, 1):.0%} done)" if total else ""
            print(f"mpiemu: {doing}{share}", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


class _Bar(_Log):
    bar: Any = None

    def show(self, doing: str, done: int, total: int) -> None:
        if self.bar is None and (doing == "compiling" or monotonic() - self.since > _QUIET_SECONDS):
            from rich import progress
            from rich.console import Console

            columns = (
                progress.TextColumn("{task.description}"),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
            )
            self.bar = progress.Progress(
                *columns,
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self.task = self.bar.add_task(doing, total=None)
            self.bar.start()
        if self.bar is not None:
            self.bar.update(self.task, description=doing, completed=min(done, total), total=total or None)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
