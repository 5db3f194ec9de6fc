"""Reading and writing a result folder. Every file in it is either whole or absent."""

import json
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO, Any

from mpiemu.errors import InputError
from mpiemu.formats.drafts import DRAFT_PREFIX, as_text, replacing
from mpiemu.formats.text_files import FilePath
from mpiemu.mpi.startup import library_in_use
from mpiemu.report.result import to_json
from mpiemu.runner.storage.experiment import Experiment, Point
from mpiemu.runner.storage.journal import Journal
from mpiemu.runner.storage.locks import Shard, can_lock, has_other_writers, hold_shard, taking_turns
from mpiemu.runner.storage.table import Row, flat_row, tidy, write_csv

FORMAT, VERSION = "mpiemu-results", 1


class ResultFolder:
    def __init__(self, path: FilePath) -> None:
        if not str(path).strip():  # as from a shell variable that is not set
            raise InputError("The result folder's name is empty. Give one, or . for this folder.")
        self.path = Path(path).expanduser()
        self.manifest, self.table = self.path / "experiment.json", self.path / "results.csv"
        self.points, self.locks = self.path / "points", self.path / ".locks"
        self.checkpoint, self.crashed = self.path / "mpiemu.checkpoint", self.locks / "crashed"
        self._finished: dict[str, dict[str, Any]] = {}

    def experiment(self) -> Experiment:
        return self._experiment_in(self._read_manifest())

    def results(self) -> dict[str, dict[str, Any]]:
        """Each point's JSON keys by its id, or just `error` for one that was refused."""
        results = dict(self._finished)
        for file in self.points.glob("[0-9a-f]*.json"):
            if file.stem not in results and (result := _result_in(file)) is not None:
                results[file.stem] = result
        self._finished = {id_: result for id_, result in results.items() if "error" not in result}
        return results

    def finished(self) -> set[str]:
        """The ids of the points that need not be run again."""
        self.results()
        return set(self._finished)

    def has_finished(self, point: Point) -> bool:
        """As the folder is at this moment, whoever ran the point."""
        result = _result_in(self._file_of(point))
        return result is not None and "error" not in result

    def rows(self, experiment: Experiment) -> list[Row]:
        """One for each point that has been run, in the order of the grid."""
        results = self.results()
        return [
            flat_row(point.options, results[point.id]) for point in experiment.points if point.id in results
        ]

    @contextmanager
    def writing(self, experiment: Experiment, shard: Shard, journal: Journal | None = None) -> Iterator[None]:
        """Become the one writer of a shard, if the folder is new or holds this experiment or a part of it.

        The journal is then read.
        """
        with self.explaining():
            if self.path.is_file():
                raise InputError(f"{self.path} is a file, and results need a folder. Choose another --out.")
            is_ours = self.manifest.exists() or self.locks.exists()
            if not is_ours and (self.table.exists() or self.points.exists()):
                raise InputError(f"{self.path} has results that mpiemu did not write. Choose another --out.")
            for folder in (self.locks, self.points):
                folder.mkdir(parents=True, exist_ok=True)
            lock = hold_shard(self.locks, shard)
        with lock:
            with self.explaining(), taking_turns(self.locks):
                self._refuse_another(experiment, shard)
                self._take_over_work(experiment, journal)
                self._write_manifest(experiment)
                if not can_lock(self.locks):
                    self._warn_of_no_locks()
                elif not has_other_writers(self.locks, shard):
                    self._remove_drafts()
            yield

    def save(self, point: Point, result: dict[str, Any]) -> None:
        with self.replacing(self._file_of(point)) as file:
            file.write(to_json({"options": point.options, "versions": versions(), "result": result}))

    def write_table(self) -> None:
        with self.explaining(), taking_turns(self.locks), self.replacing(self.table) as file:
            experiment = self.experiment()
            columns, rows = tidy(self.rows(experiment), list(experiment.axes))
            write_csv(file, columns, (row.values() for row in rows))

    @contextmanager
    def replacing(self, path: Path) -> Iterator[IO[str]]:
        with self.explaining(), replacing(path) as file, as_text(file) as text:
            yield text

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a failure to write, such as a full disk, into one message."""
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Finished points and batches are kept."
                " Mend that and run the same command again, or choose another --out."
            ) from None

    def _file_of(self, point: Point) -> Path:
        return self.points / f"{point.id}.json"

    def _remove_drafts(self) -> None:
        """Those of a writer that was killed."""
        for folder in (self.path, self.points):
            for draft in folder.glob(f"{DRAFT_PREFIX}*"):
                draft.unlink(missing_ok=True)

    def _refuse_another(self, experiment: Experiment, shard: Shard) -> None:
        """But an experiment that never got a result, as its protocol crashed, may be mended in place."""
        departure = self.manifest.exists() and experiment.departure_from(self.experiment())
        if departure and (self.finished() or has_other_writers(self.locks, shard)):
            fix = "Choose another --out."
            if len(experiment.points) > 1:
                fix = "Only a grid that has grown can go on there, so choose another --out."
            raise InputError(f"{self.path} holds another experiment: {departure}. {fix}")

    def _take_over_work(self, experiment: Experiment, journal: Journal | None) -> None:
        """Another command's is never thrown away unasked, unless its protocol crashed."""
        earlier = Journal(self.checkpoint, {}) if journal is None else journal
        earlier.read()
        if change := earlier.change():
            departure = self.manifest.exists() and experiment.departure_from(self.experiment())
            if not self.crashed.exists():
                raise InputError(
                    f"{self.path} holds the unfinished work of another command: {departure or change}."
                    f" Choose another --out, or delete {self.checkpoint} to start afresh."
                )
            earlier.discard()
        self.crashed.unlink(missing_ok=True)

    def _warn_of_no_locks(self) -> None:
        print(
            f"mpiemu: The file system of {self.path} has no locks, so a second command that writes there"
            " would not be noticed. Start only one at a time, or one for each shard.",
            file=sys.stderr,
            flush=True,
        )

    def _write_manifest(self, experiment: Experiment) -> None:
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "versions": self._read_manifest().get("versions") if self.manifest.exists() else versions(),
            "seeds": experiment.axes.get("seed", [0]),
            **asdict(experiment),
        }
        with self.replacing(self.manifest) as file:
            json.dump(manifest, file, indent=1)

    def _read_manifest(self) -> dict[str, Any]:
        try:
            manifest: dict[str, Any] = json.loads(self.manifest.read_bytes())
            is_ours, is_newer = manifest["format"] == FORMAT, manifest["version"] > VERSION
        except OSError as error:
            raise InputError(
                f"Cannot read {self.manifest}: {error.strerror}. Give a folder that sweep or run --out wrote."
            ) from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._damaged() from None
        if not is_ours:
            raise self._damaged()
        if is_newer:
            raise InputError(
                f"{self.path} has format version {manifest['version']},"
                f" and this mpiemu reads up to {VERSION}. Upgrade mpiemu."
            )
        return manifest

    def _experiment_in(self, manifest: dict[str, Any]) -> Experiment:
        try:
            points = [Point(point["id"], dict(point["options"])) for point in manifest["points"]]
            return Experiment(manifest["command"], manifest["title"], points, dict(manifest["hashes"]))
        except (ValueError, KeyError, TypeError):
            raise self._damaged() from None

    def _damaged(self) -> InputError:
        return InputError(f"{self.manifest} is damaged, or not mpiemu's. Restore it, or use another folder.")


def _result_in(file: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged point is run again
        return dict(json.loads(file.read_bytes())["result"])
    return None


@cache
def versions() -> dict[str, str | None]:
    from importlib.metadata import version

    packages = {name: version(name) for name in ("mpiemu", "numpy", "numba", "mpi4py")}
    return {**packages, "python": platform.python_version(), "mpi": library_in_use()}
