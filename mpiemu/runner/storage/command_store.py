"""`--out`: one command as an experiment, whose work is kept in the folder until its result is."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from mpiemu.errors import ProtocolError
from mpiemu.formats.options import option_name
from mpiemu.formats.text_files import FilePath
from mpiemu.formats.topologies import NetworkxGraph, load_topology
from mpiemu.model.settings import format_setting, setting_key
from mpiemu.mpi.world import OtherRankFailed, World
from mpiemu.network.topology import Topology
from mpiemu.runner.shared_options import NetworkOptions, RankOptions
from mpiemu.runner.storage.checkpoint import Checkpoint, Keeping
from mpiemu.runner.storage.experiment import SETTING, Experiment, Point
from mpiemu.runner.storage.folder import ResultFolder, versions
from mpiemu.runner.storage.inputs import hash_inputs
from mpiemu.runner.storage.journal import Journal
from mpiemu.runner.storage.locks import Shard
from mpiemu.runner.storage.objects import hash_object, hash_values_read, is_object

# The order of a table's first columns is part of the stored format. Newer options follow these.
_COLUMNS = """protocol topology faults faults-file node-faults link-faults fault-shape faults-on
    endpoints-forward loss delay detect-after radius from to traffic packets rate warmup measure packet-length
    channels buffer trials ceiling seed timing backend promise hop-limit round-limit message-limit"""


class CommandStore:
    has_packets = has_links = False

    def __init__(
        self,
        out: FilePath,
        command: str,
        options: NetworkOptions,
        left_out: Iterable[str] = (),
        grid: Sequence[Mapping[str, Any]] = ({},),
    ) -> None:
        """`left_out` names options that have no say in the result. Each point has its own ones in `grid`."""
        self.folder, self.command, self.grid = ResultFolder(out), command, grid
        left_out = {"out", *left_out, *RankOptions.__dataclass_fields__}
        declared = {
            option_name(name): each for name, each in options.declared().items() if name not in left_out
        }
        self._defaults = {name: each.default for name, each in declared.items()}
        given: dict[str, Any] = dict.fromkeys(_COLUMNS.split())
        given |= {name: getattr(options, each.name) for name, each in declared.items()}
        given |= {SETTING + setting_key(key): value for key, value in (given.pop("set", None) or {}).items()}
        self._given = given
        # Here, as a script's classes have neither their source nor their module on the ranks that it starts.
        classes = {name: value for name, value in given.items() if isinstance(value, type | Topology)}
        self._object_hashes = {name: hash_object(value) for name, value in classes.items()}
        self._value_hashes = {name: hash_values_read(value) for name, value in classes.items()}

    @contextmanager
    def opened(self, world: World) -> Iterator[Checkpoint]:
        """A folder that cannot take the result is refused before the work."""
        with ExitStack() as stack:
            journal = world.on_driver(lambda: self._open(stack)) or Journal(self.folder.checkpoint, {})
            try:
                yield Keeping(world, self.folder, journal)
            except (ProtocolError, OtherRankFailed) as failure:
                if world.rank == 0 and isinstance(getattr(failure, "error", failure), ProtocolError):
                    with suppress(OSError):
                        self.folder.crashed.touch()
                raise

    def save_points(self, results: Iterable[dict[str, Any]]) -> None:
        """The kept work goes last of all."""
        for point, result in zip(self._points, results, strict=True):
            self.folder.save(point, result)
        self.folder.write_table()
        with self.folder.explaining():
            self.folder.checkpoint.unlink(missing_ok=True)

    def _open(self, stack: ExitStack) -> Journal:
        experiment = self._experiment()
        journal = Journal(self.folder.checkpoint, self._owner(experiment), is_bulky=self.has_packets)
        stack.enter_context(self.folder.writing(experiment, Shard(), journal))
        return journal

    def _experiment(self) -> Experiment:
        shape = load_topology(self._given["topology"], format=self._given.get("format"))
        grid = [self._typed(self._given | dict(own), shape) for own in self.grid]
        options, self._points = grid[0], [Point.of(each, self._defaults) for each in grid]
        hashes = hash_inputs({name: [value] for name, value in options.items()}, Path.cwd())
        for name, value in self._given.items():
            if is_object(value):
                hashes[options[name]] = self._object_hashes.get(name) or hash_object(value)
        return Experiment(self.command, "", self._points, hashes)

    def _typed(self, given: dict[str, Any], shape: Topology) -> dict[str, Any]:
        return {
            name: _as_typed(name, value, shape)
            for name, value in given.items()
            if value not in (None, [], "") and str(value) != str(self._defaults.get(name))
        }

    def _owner(self, experiment: Experiment) -> dict[str, str]:
        """All that kept work depends on, by what to call it in a refusal."""
        options, ids = experiment.points[0].options, " ".join(point.id for point in experiment.points)
        return {
            "the command": f"{self.command} {hashlib.sha256(ids.encode()).hexdigest()}",
            "the choice of --per-packet": str(self.has_packets),
            "the choice of --per-link": str(self.has_links),
            **experiment.hashes,
            **{f"a value that {options[name]} reads": each for name, each in self._value_hashes.items()},
            "mpiemu": f"{versions()['mpiemu']} {_hash_of_mpiemu()}",
        }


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


@cache
def _hash_of_mpiemu() -> str:
    """A checkout changes from day to day under one version."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
