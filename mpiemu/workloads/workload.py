"""The seam between the runner and a kind of protocol. The runner and the tools ask this, and never which."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from mpiemu.engine.advice import Answers
from mpiemu.engine.backend import Limits
from mpiemu.engine.machine import Machine
from mpiemu.engine.program import Program
from mpiemu.engine.timing.timing import Timing
from mpiemu.engine.totals import Totals
from mpiemu.errors import InputError
from mpiemu.formats.options import Options, SomeOptions
from mpiemu.model import Case, Overlay, Protocol
from mpiemu.model.drawn_case import each_case
from mpiemu.model.misuse import running
from mpiemu.mpi.world import Progress, World
from mpiemu.network.faults import NEVER, FaultSet
from mpiemu.workloads.findings import Findings, Violation
from mpiemu.workloads.result import RunResult
from mpiemu.workloads.trials import EVERYONE, FaultModel, Trial, Trials

SomeFindings = TypeVar("SomeFindings", bound=Findings)


class Emulator(typing.Protocol):
    """What the runner lends to a workload. All ranks of its world make the same calls."""

    world: World

    @property
    def progress(self) -> Progress: ...

    @property
    def program(self) -> Program: ...

    @property
    def limits(self) -> Limits: ...

    def load(self, program: Program, events: float | None = None) -> Totals:
        """Choose a backend for that many handler calls, or else for the plan's. Returns what it took."""

    def emulate(
        self, trials: Sequence[Trial], advice: Answers | None = None, limits: Limits | None = None
    ) -> Any:
        """Run the loaded program. Only the driver needs trials and advice, and only it gets the findings."""

    def alone(self) -> "Emulator":
        """One that runs on this rank by itself."""

    def unrecorded(self) -> "Emulator": ...


class Workload(ABC, Generic[SomeOptions, SomeFindings]):
    """It is made on the driver and sent to every rank, so it keeps no faults and no program."""

    name: ClassVar[str]
    protocols: ClassVar[type[Protocol]]  # the base class of those that get it
    description: ClassVar[str]  # of such a protocol, in the refusal of another workload's option
    takes: ClassVar[type[Options]] = Options
    finds: type[SomeFindings]

    # Its size, from which the plan works out memory, limits, batches and backend.

    usual_packet_length: ClassVar[int] = 4  # in flits, under a timing that has them
    can_batch: ClassVar[bool] = True  # whether trials may run side by side
    can_repeat: ClassVar[bool] = True  # whether a trial may be given up and run again, unknown to the user
    reads_states: ClassVar[bool] = False  # whether it is judged by those that the processors end with
    is_dense = True  # whether every processor takes part
    packets = 0  # in one trial, of those that the checker follows one by one
    packets_to_come = 0  # that it draws later, as others leave; in a saturated network they pile up instead
    hops: float  # in one trial
    rounds = 0  # that a trial may need, besides the usual limit
    measured_rounds = range(NEVER)  # in which the links' load is counted

    def __init__(
        self, options: SomeOptions, program: Program, timing: Timing, listed: FaultSet, is_single: bool
    ) -> None:
        """Raises InputError for bad input. With a single trial, paths and addresses are worth reporting."""
        self.options, self.timing, self.is_single = options, timing, is_single
        self.protocol_name, self.shape, self.hops = program.name, program.shape, program.shape.size

    @classmethod
    def usual_timing(cls, options: SomeOptions, program: Program) -> str:
        return program.protocol.timing

    def message_bytes(self, program: Program) -> int:
        program.lay_out()
        return max(phase.message.dtype.itemsize for phase in program.phases)

    def memory(self) -> float:
        """About how many bytes its checker holds for one trial."""
        return 0

    # Its inputs, its run and its result.

    def trial(self, faults: FaultModel, number: int) -> Trial:
        return faults.trial(number)

    def trials(self, faults: FaultModel, numbers: range) -> Trials:
        """`trial` for each number. To be quick, override it with one that draws them side by side."""
        return Trials.of([self.trial(faults, number) for number in numbers])

    def case(self, trial: Trial) -> Case:
        timing = self.timing
        return Case(trial.faults, timing.name, trial.seed, timing.is_all_port, timing.has_one_round_hops)

    def each_case(self, trials: Trials) -> Iterator[Case]:
        """`case` for each trial, as it is read."""
        timing, seeds = self.timing, trials.seeds.tolist()
        return each_case(trials.faults, timing.name, seeds, timing.is_all_port, timing.has_one_round_hops)

    def inputs(self, advice: Answers) -> set[str]:
        """The fields of the advice that count as input. Where there are packets, those are the only input."""
        return set()

    def fit(self, program: Program, advice: Answers, world: World) -> None:
        """Make a program ready for the trial that the driver has this advice for."""

    def input_depends_on_faults(self, program: Program, trial: Trial, advice: Answers) -> bool | None:
        """None without input or faults, or if it cannot be told."""
        return None

    def prepare(self, emulator: Emulator, events: float) -> Totals:
        """Once, on all ranks, before trials that take about that many handler calls in all."""
        return emulator.load(emulator.program, events)

    def run(self, emulator: Emulator, trials: Sequence[Trial]) -> SomeFindings:
        findings: SomeFindings = emulator.emulate(trials)
        if self.is_single and trials:
            outcome = findings.outcome(self.case(trials[0].with_outages(findings.totals.outages)))
            with running(self.protocol_name, "report"):
                findings.report = dict(emulator.program.protocol.report(outcome))
        return findings

    @abstractmethod
    def checker(self, machine: Machine, trials: Sequence[Trial]) -> Any:
        """This rank's `Checker` for a batch."""

    def result(self, shared: RunResult, findings: SomeFindings, trial: Trial | None) -> RunResult:
        """Its own keys, added to the shared ones. There is a trial if it was the only one."""
        return shared

    def notes(self, findings: SomeFindings, faults: FaultModel) -> Iterator[str]:
        return iter(())

    def overlay(self) -> Overlay | None:
        """What pictures mark, unless the protocol has something."""
        return None

    averages_reports = False  # over the trials of a run; a search reads none
    keeps_packets = False
    names_lost_pairs = False  # as for a real network, whose operator asks which machines lose contact

    def keep_packets(self) -> None:
        """Have the findings hold what `packet_table` needs."""
        raise InputError(
            f"{self.protocol_name} routes no packets, so --per-packet does not apply. Leave it out."
        )

    def packet_table(self, findings: SomeFindings) -> Iterator[Sequence[Any]]:
        """A header, and a row for each packet."""
        return iter(())

    # Its cases for `verify`: all that there is to try of one fault set.

    requirements: Sequence[str] = ()  # what has to hold under any faults, whatever the protocol promises
    has_sources: ClassVar[bool] = False  # whether a case is a packet from one source, which can be sampled
    has_dests: ClassVar[bool] = False  # and whether that packet is for one destination
    least_healthy: ClassVar[int] = 1  # endpoints, without which a fault set has no case
    events_per_trial: ClassVar[float] = 1e3  # what a trial costs besides its handler calls
    source = dest = EVERYONE  # unless --from or --to has fixed it

    @property
    def options_for_every_case(self) -> Mapping[str, Any]:
        """Under which `cases` are run. There are some if a trial then has several cases, in company."""
        return {}

    def ends(self, faults: FaultSet) -> Iterator[tuple[int, int]]:
        """The source and the destination of each case."""
        yield EVERYONE, EVERYONE

    def count_ends(self) -> int:
        """At most how many those are."""
        return 1

    def cases(self, trial: Trial) -> list[Trial]:
        """The trials that cover a fault set, numbered from this one's number on."""
        if self.options_for_every_case:
            return [trial]
        return [
            replace(trial, number=number, source=source, dest=dest)
            for number, (source, dest) in enumerate(self.ends(trial.faults), trial.number)
        ]

    def size_of_cases(self, events: float) -> tuple[int, float]:
        """At most how many trials those are, and about how many handler calls, given a usual trial's."""
        return self.count_ends(), self.count_ends() * events

    def count_cases(self, findings: SomeFindings, trials: Sequence[Trial]) -> int:
        return len(trials)

    def options_for(self, trial: Trial, violation: Violation) -> dict[str, Any]:
        """The options of `run` that single out the case in which a violation was found."""
        return {}

    def _choices(self, fixed: int) -> Sequence[int]:
        """For one end of a case."""
        return self.shape.endpoints if fixed == EVERYONE else [fixed]
