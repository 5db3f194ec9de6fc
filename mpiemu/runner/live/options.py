"""The options of a live run, and what it cannot do."""

from math import isfinite
from pathlib import Path

from mpiemu.errors import InputError
from mpiemu.formats.drafts import check_writable, explaining_failure
from mpiemu.formats.fault_text import format_faults
from mpiemu.formats.options import Options, flag, option
from mpiemu.formats.text_files import FilePath
from mpiemu.network.faults import NEVER, NO_PORT, FaultSet
from mpiemu.runner.plan import Plan

LIVE = "Live"  # a panel of --help


class LiveOptions(Options):
    live: bool = flag(
        "With --ranks all: a fault kills its process, and kill -9 is a fault. Needs ULFM.", LIVE
    )
    pace: float | None = option(None, "SECONDS", "The least time for a round.", LIVE)
    pids: FilePath | None = option(
        None, "FILE", "Write each processor's host and process id, as JSON, when round 0 begins.", LIVE
    )

    def check_live(self) -> None:
        for name in ("pace", "pids"):
            if getattr(self, name) is not None and not self.live:
                raise InputError(f"--{name} belongs to a live run. Add --live, with --ranks all.")
        pace = self.pace or 0
        if not (isinstance(pace, int | float) and isfinite(pace) and pace >= 0):
            raise InputError(f"--pace cannot be {self.pace!r}. Give the seconds for a round, such as 0.5.")

    def clear_pids(self) -> None:
        """An earlier run's numbers may belong to other processes by now."""
        if self.pids is not None:
            with explaining_failure(path := Path(self.pids)):
                check_writable(path)
                if path.is_file():
                    path.unlink()


def require_live(plan: Plan, ranks: int) -> None:
    """Refuse what no process that dies could stand for."""
    shape = plan.shape
    if plan.trials > 1:
        raise InputError(
            "--live runs a single trial, as the dead stay dead. Leave out --trials, or add --trial N."
        )
    if ranks != shape.size or ranks < 2:
        raise InputError(
            f"--live needs a rank for each processor, and at least two. {shape} has {shape.size:,}, and"
            f" this run has {ranks:,}. Add --ranks all, or start that many with your launcher."
        )
    faults = plan.trial(plan.first).faults
    if revived := tuple(each for each in faults.outages if each.port == NO_PORT and each.end != NEVER):
        first = next(format_faults(FaultSet(shape, outages=revived)))
        raise InputError(
            f"With --live, a dead processor cannot come back, as in {first}. Leave out its return, or --live."
        )
    if not any(map(faults.at_any_time().is_healthy, range(shape.size))):
        raise InputError("With --live, these faults would leave no rank to report. List fewer faults.")
    if faults.conditions.radius > 1:
        raise InputError("With --live, only its neighbours learn that a rank has died. Leave out --radius.")
    if not plan.timing.has_timed_faults:
        raise InputError(
            f"A processor cannot die in mid-run under {plan.timing.name} timing. Use --timing link."
        )
