"""Choosing a backend once for all the trials whose handlers are alike."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from mpiemu.engine.advice import Answers
from mpiemu.engine.backend import Limits
from mpiemu.engine.program import HOOKS, Program
from mpiemu.engine.totals import Totals
from mpiemu.network.topology import Topology
from mpiemu.workloads.job.checker import JobFindings
from mpiemu.workloads.job.reach import Reach
from mpiemu.workloads.trials import Trial
from mpiemu.workloads.workload import Emulator

_READ_BY_THE_ENGINE = (*HOOKS, "rounds", "agrees_on", "forgets")
_MOST_KEPT = 16


@dataclass(frozen=True)
class Loaded:
    emulator: Emulator  # with the backend
    choice: Totals  # what `load` said
    reach: Reach  # of the handlers
    key: Hashable | None


class Backends:
    """Compiled handlers write to nothing but their node, so one backend serves all programs that are alike.

    Python's may write to anything, so each program runs its own, and only the choice is kept.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, Loaded] = {}
        self.messages_per_trial: int | None = None  # the largest mean of any batch so far

    def load(self, emulator: Emulator, program: Program) -> Loaded:
        reach, key = likeness(program, emulator.program.shape)
        emulator = emulator.unrecorded()  # a copy, which will hold the backend
        # Compiled code reads the arrays of the program that it was loaded for. A check may have changed them.
        if (kept := self._kept.pop(key, None)) is None or not kept.reach.is_unchanged():
            return Loaded(emulator, emulator.load(program), reach, key)
        if kept.choice.backend == "compiled":
            return kept
        emulator.load(program, 1)  # too little work to try compiling again
        return Loaded(emulator, kept.choice, reach, key)

    def emulate(
        self, loaded: Loaded, trials: Sequence[Trial], advice: Answers, limits: Limits
    ) -> JobFindings:
        """A backend is kept unless it has failed or diverged, as it would tell of no further divergence."""
        findings: JobFindings = loaded.emulator.emulate(trials, advice, limits)
        sent = (findings.totals.messages + findings.totals.setup_messages) // len(trials)
        self.messages_per_trial = max(sent, self.messages_per_trial or 0)
        if loaded.key and not findings.totals.notes:
            self._kept[loaded.key] = replace(loaded, choice=replace(loaded.choice, compiling=0.0))
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return findings


def likeness(program: Program, planned: Topology) -> tuple[Reach, Hashable | None]:
    """What its handlers reach, and a key that is equal only for programs that run alike, if there is one."""
    reach = Reach([*program.handlers.values(), program.shape], planned, _READ_BY_THE_ENGINE)
    return reach, reach.contents and (reach.contents, _declared(program))


def _declared(program: Program) -> Hashable:
    records = tuple(
        (
            tuple((field.name, field.kind, field.item, field.shape) for field in layout.fields),
            layout.blank.tobytes(),
        )
        for layout in program.lay_out()
    )
    return records, tuple((phase.name, phase.hooks) for phase in program.phases), program.protocol.effort
