"""`run --out`: one run as an experiment of one point."""

from collections.abc import Iterator, Sequence
from typing import Any

from mpiemu.formats.text_files import FilePath
from mpiemu.report.states import States, state_rows
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.storage.command_store import CommandStore
from mpiemu.runner.storage.table import write_csv
from mpiemu.workloads.result import RunResult


class RunStore(CommandStore):
    def __init__(
        self,
        out: FilePath,
        options: EmulationOptions,
        has_packets: bool,
        is_live: bool,
        has_links: bool = False,
    ) -> None:
        """A live run is another point than the same run without --live."""
        super().__init__(out, "run", options, grid=[{"live": True} if is_live else {}])
        self.has_packets, self.has_links = has_packets, has_links

    def save(self, result: RunResult, packets: Iterator[Sequence[Any]], states: States | None) -> None:
        """The states have a file of their own, or the table would get columns for each processor."""
        if self.has_packets:
            self._write("packets.csv", packets)
        if states is not None:
            self._write("states.csv", state_rows(states))
        self.save_points([result.with_keys(states=None).to_dict()])

    def _write(self, name: str, rows: Iterator[Sequence[Any]]) -> None:
        with self.folder.replacing(self.folder.path / name) as file:
            write_csv(file, next(rows), rows)
