"""The options of `sweep` itself, and those of the commands that it runs, which an experiment file gives."""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass
from typing import Any

from mpiemu.formats.options import MOST, Options, argument, option, option_name, options_of
from mpiemu.formats.text_files import FilePath
from mpiemu.mpi import jobs_going_to
from mpiemu.mpi.world import World, no_progress
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import plan_run
from mpiemu.runner.run import run
from mpiemu.runner.shared_options import RankOptions
from mpiemu.runner.storage.experiment import SETTING, Point
from mpiemu.runner.storage.inputs import Inputs
from mpiemu.tools.allocate.command import allocate
from mpiemu.tools.synthesize.command import synthesize
from mpiemu.tools.synthesize.options import QuestionOptions
from mpiemu.tools.tolerance.command import tolerance


class SweepOptions(RankOptions):
    file: FilePath | Mapping[str, Any] = argument(
        "FILE", "A TOML file, or a shipped one; see mpiemu list.", kw_only=False
    )
    out: FilePath = argument("DIR", "The result folder. A second call goes on there.", kw_only=True)
    shard: str | None = option(None, "I/N", "Run one of N parts, as in a Slurm job array.")
    ranks_per_point: int = option(1, "K", "Spread each point over K ranks.", within=(1, MOST))


def by_flag(options: type[Options]) -> dict[str, Field[Any]]:
    return {option_name(keyword): each for keyword, each in options.complete().declared().items()}


@dataclass(frozen=True)
class Command:
    function: Callable[..., Any]
    options: type[Options]  # all but those that write the files of one run

    def check(self, point: Point, inputs: Inputs, ranks: int) -> None:
        """Raise the InputError that the command would raise before its work."""
        if self.function is run:
            plan_run(EmulationOptions.complete()(**self._arguments(point, inputs)), ranks)
        else:
            with jobs_going_to(lambda _: None):
                self.function(**self._arguments(point, inputs))

    def run(self, point: Point, inputs: Inputs, world: World) -> Any:
        """Every rank of the world calls this, and its driver gets the result."""
        with jobs_going_to(lambda job: job(world, no_progress)):
            return self.function(**self._arguments(point, inputs))

    def _arguments(self, point: Point, inputs: Inputs) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        declared = by_flag(self.options)
        for name, value in point.options.items():
            if name.startswith(SETTING):
                arguments.setdefault("settings", {})[name.removeprefix(SETTING)] = inputs.resolve(name, value)
            else:
                arguments[declared[name].name] = inputs.resolve(name, value)
        return arguments


COMMANDS = {
    "run": Command(run, EmulationOptions),
    "tolerance": Command(tolerance, options_of(tolerance)),
    "allocate": Command(allocate, options_of(allocate)),
    "synthesize": Command(synthesize, QuestionOptions),
}
