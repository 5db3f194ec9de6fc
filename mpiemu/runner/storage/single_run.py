"""`run --out`: one run as an experiment of one point."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mpiemu.formats.options import option_name
from mpiemu.formats.text_files import FilePath
from mpiemu.formats.topologies import NetworkxGraph, load_topology
from mpiemu.model.settings import format_setting, setting_key
from mpiemu.mpi.world import World
from mpiemu.network.topology import Topology
from mpiemu.report.states import States, state_rows
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.storage.experiment import SETTING, Experiment, Point
from mpiemu.runner.storage.folder import ResultFolder
from mpiemu.runner.storage.inputs import hash_inputs
from mpiemu.runner.storage.locks import Shard
from mpiemu.runner.storage.objects import hash_object, is_object
from mpiemu.runner.storage.table import write_csv
from mpiemu.workloads.result import RunResult

# The order of a table's first columns is part of the stored format. Newer options follow these.
_COLUMNS = """protocol topology faults faults-file node-faults link-faults fault-shape faults-on
    endpoints-forward loss delay detect-after radius from to traffic packets rate warmup measure packet-length
    channels buffer trials ceiling seed timing backend promise hop-limit round-limit message-limit"""


class RunStore:
    def __init__(self, out: FilePath, options: EmulationOptions, has_packets: bool) -> None:
        self.folder, self.options, self.has_packets = ResultFolder(out), options, has_packets

    @contextmanager
    def opened(self, world: World) -> Iterator[None]:
        """A folder that cannot take the result is refused before the run."""
        with ExitStack() as stack:
            world.on_driver(lambda: self._open(stack))
            yield

    def save(self, result: RunResult, packets: Iterator[Sequence[Any]], states: States | None) -> None:
        """The states have a file of their own, or the table would get columns for each processor."""
        self.folder.save(self.point, result.with_keys(states=None).to_dict())
        self.folder.write_table()
        if self.has_packets:
            self._write("packets.csv", packets)
        if states is not None:
            self._write("states.csv", state_rows(states))

    def _write(self, name: str, rows: Iterator[Sequence[Any]]) -> None:
        with self.folder.replacing(self.folder.path / name) as file:
            write_csv(file, next(rows), rows)

    def _open(self, stack: ExitStack) -> None:
        declared = {option_name(name): each for name, each in self.options.declared().items()}
        defaults = {name: each.default for name, each in declared.items()}
        given: dict[str, Any] = dict.fromkeys(_COLUMNS.split())
        given |= {name: getattr(self.options, each.name) for name, each in declared.items()}
        given |= {SETTING + setting_key(key): value for key, value in (given.pop("set") or {}).items()}
        shape = load_topology(self.options.topology)
        options = {
            name: _as_typed(name, value, shape)
            for name, value in given.items()
            if value not in (None, [], "") and str(value) != str(defaults.get(name))
        }
        hashes = hash_inputs({name: [value] for name, value in options.items()}, Path.cwd())
        hashes |= {options[name]: hash_object(value) for name, value in given.items() if is_object(value)}
        self.point = Point.of(options, defaults)
        experiment = Experiment("run", "", [self.point], hashes)
        stack.enter_context(self.folder.writing(experiment, Shard()))


def _as_typed(name: str, value: Any, shape: Topology) -> Any:
    """What would stand for a Python argument in an experiment file."""
    if name == "faults" and not isinstance(value, str):
        texts = (
            item if isinstance(item, str) else shape.quote_address(shape.address(item)) for item in value
        )
        return ",".join(texts)
    if name == "schedule" and not isinstance(value, str):
        return ",".join(value)
    if name in ("from", "to"):
        return value if isinstance(value, str) else shape.format_address(shape.address(value))
    if isinstance(value, Topology | NetworkxGraph):
        return shape.name
    if isinstance(value, type) or name.startswith(SETTING) or name in ("node-faults", "link-faults", "loss"):
        return format_setting(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "item", lambda: value)()
