"""The options that describe what is run. Those of a workload or a timing are declared beside it."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, Self

from mpiemu.engine.program import Program
from mpiemu.engine.timing import TIMINGS
from mpiemu.engine.timing.wormhole import WormholeOptions
from mpiemu.errors import InputError
from mpiemu.formats.numerals import parse_share
from mpiemu.formats.options import FAULTS, LIMITS, MOST, WORKLOAD, Options, argument, flag, option
from mpiemu.formats.schedule_text import parse_schedule
from mpiemu.model import Protocol
from mpiemu.model.loading import load_class
from mpiemu.network.faults import Conditions
from mpiemu.network.schedule import MOST_LATE
from mpiemu.network.topology import Topology
from mpiemu.protocols import BUILT_IN
from mpiemu.runner.shared_options import NetworkOptions, read_once
from mpiemu.workloads.catalog import WORKLOADS, workload_of
from mpiemu.workloads.routing.options import RoutingOptions
from mpiemu.workloads.workload import Workload


def parse_settings(given: Mapping[str, Any] | Iterable[str]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    settings = {}
    for item in [given] if isinstance(given, str) else given:
        key, equals, value = str(item).partition("=")
        if not equals:
            raise InputError(f"--set {item} has no value. Write --set {item}=VALUE.")
        settings[key.strip()] = value
    return settings


class ProtocolOptions(Options):
    protocol: str | type[Protocol] = argument("PROTOCOL", "A built-in name, or file.py:Class.", kw_only=False)
    settings: Mapping[str, Any] | Iterable[str] | None = option(
        None, "KEY=VALUE", "A setting of the protocol.", read=parse_settings, repeats=True
    )
    timing: str | None = option(None, "MODEL", "What links carry in a round; see mpiemu list.")
    radius: int = option(1, "R", "How many hops node.status may look.", within=(1, MOST))
    backend: str = option("auto", "NAME", "auto, python or compiled.")

    def load_protocol(self) -> tuple[type[Protocol], str]:
        return load_class(self.protocol, Protocol, BUILT_IN, "protocol")

    def protocol_settings(self) -> dict[str, Any]:
        return parse_settings(self.settings or {})


class DetectionOptions(Options):
    detect_after: int = option(
        0, "D", "Rounds before neighbours notice a change.", FAULTS, within=(0, 10_000)
    )


class NoiseOptions(DetectionOptions):
    loss: float | str = option(
        0, "P%", "Each link crossing is lost at this rate. For one link: --faults A--B:loss=5%.", FAULTS
    )
    delay: int = option(
        0,
        "D",
        "Each takes 0 to D rounds more. For one link, always D: --faults A--B:delay=D.",
        FAULTS,
        within=(0, MOST_LATE),
    )
    reorder: bool = flag("Shuffle each processor's arrivals; else the lowest sender goes first.", FAULTS)
    schedule: str | Iterable[str] = option(
        (),
        "TEXT",
        "What befalls single messages: A->B@5:lost, A->B@5:late=2, or B@5:order=2.1.",
        FAULTS,
        read=read_once,
        repeats=True,
    )


class LimitOptions(Options):
    hop_limit: int | None = option(None, "N", "Links that a message may cross.", LIMITS, within=(0, MOST))
    round_limit: int | None = option(None, "N", "The last round.", LIMITS, within=(0, MOST))


class EmulationOptions(
    LimitOptions, WormholeOptions, RoutingOptions, NoiseOptions, NetworkOptions, ProtocolOptions
):
    """All that decides a run's result. The last base comes first, in the arguments and in --help.

    `complete` finds the options of every workload and timing. As bases, type checkers know them too.
    """

    is_open: ClassVar[bool] = True
    trials: int | None = option(None, "N", "Draw fresh faults N times.", WORKLOAD, within=(1, 1 << 40))
    trial: int | None = option(
        None, "N", "Run only trial N, counted from 0, as it runs among others.", WORKLOAD, within=(0, 1 << 40)
    )
    message_limit: int | None = option(
        None, "N", "Messages that a rank may hold at a time.", LIMITS, within=(0, MOST)
    )

    @classmethod
    def complete(cls) -> type[Self]:
        groups = [each.takes for each in WORKLOADS] + [each.takes for each in TIMINGS.values()]
        lacking = [group for group in dict.fromkeys(groups) if not issubclass(cls, group)]
        bases: Any = cls, *lacking
        return _extended(bases) if lacking else cls

    def trial_numbers(self) -> range:
        if self.trial is None:
            return range(self.trials or 1)
        if self.trials and self.trial >= self.trials:
            raise InputError(
                f"--trials {self.trials} has no trial {self.trial}, as they count from 0. Give --trial a"
                f" number up to {self.trials - 1}, or leave out --trials."
            )
        return range(self.trial, self.trial + 1)

    def conditions(self, shape: Topology) -> Conditions:
        if (loss := parse_share(str(self.loss))) is None:
            raise InputError(f"--loss cannot be {self.loss!r}. Give a rate from 0% to 100%, such as 5%.")
        schedule = parse_schedule(shape, self.schedule or ())
        return Conditions(loss, self.delay, self.detect_after, self.radius, bool(self.reorder), schedule)

    def workload_kind(self, program: Program) -> type[Workload[Any, Any]]:
        return workload_of(program.kind)

    def load_program(self) -> Program:
        shape = self.load_topology()
        return Program(*self.load_protocol(), self.protocol_settings(), shape, self.load_protocol)


@cache
def _extended(bases: tuple[type, ...]) -> Any:
    return type(bases[0].__name__, bases, {"__module__": __name__})
