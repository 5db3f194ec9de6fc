"""Tables as ibroute, dump_fts, OpenSM and ibdiagnet print them: an out port for each destination's LID."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError
from mpiemu.formats.text_files import MEGABYTE, FilePath, read_text
from mpiemu.network.distances import MAX_TABLE
from mpiemu.network.graph import MAX_LID, parse_guid

MAX_BYTES = 1000 * MEGABYTE  # of all files together
MAX_FILES = 20_000
NO_PORT = 255
HOW_TO_DUMP = "Save the tables with dump_fts > routes.txt on a host of the fabric"

_GUID = r"0x(?P<guid>[0-9a-f]{1,16})\b"
_HEADER = re.compile(rf"Unicast lids \[\w+-(?P<top>\w+)\] of switch .*?guid {_GUID}", re.I)
_FDBS_HEADER = re.compile(rf"\w*dump_ucast_routes: Switch {_GUID}", re.I)
_ANY_HEADER = re.compile(r"Unicast\s+lids\s+\[|dump_ucast_routes:\s+Switch")
_ENTRY = re.compile(
    r"0x([0-9a-f]{1,4})\s++(?::\s*+(?=\w{3}))?([0-9]{1,3}|UNREACHABLE)"
    r"(?:$|\s*+[:#](?:[^']*?portguid\s+0x([0-9a-f]{16}))?)",
    re.I,
)
_TRAILER = re.compile(r"([0-9]{1,9}) (valid )?lids dumped")
# Column titles, comments, and warnings that land in the file when both output streams are saved.
_NOISE = re.compile(r"$|#|Lid Out\b|Port Info|LID : Port\b|PLFT_NUM: 0$|ibwarn:")


@dataclass
class Dump:
    """The tables of all files together."""

    ports: dict[str, NDArray[np.uint8]] = field(default_factory=dict)  # by the switch's GUID, and then by LID
    guids: dict[int, str] = field(default_factory=dict)  # of the port that has a LID, where the files say so
    skipped: list[str] = field(default_factory=list)  # the folder's other files


@dataclass
class _Table:
    """One that is being read."""

    header: re.Match[str]
    line: int
    ports: dict[int, int] = field(default_factory=dict)

    @property
    def has_trailer(self) -> bool:
        return self.header.re is _HEADER


def read_dump(path: FilePath) -> Dump:
    """From one file, or from the files of a folder."""
    dump = Dump()
    if not isinstance(path, str | os.PathLike) or not os.path.isdir(os.path.expanduser(path)):
        text = read_text(path, MAX_BYTES)
        _Reader(dump, path).read(text)
        if "Multicast mlids" in text or "Out Port(s)" in text:
            what = "multicast tables only, and packets follow the unicast ones"
        else:
            what = "no forwarding table as ibroute, dump_fts or OpenSM print them"
    else:
        _read_folder(dump, path)
        what = "no file with a unicast forwarding table"
    if not dump.ports:
        raise InputError(f"{path} holds {what}. {HOW_TO_DUMP}.")
    return dump


def files_in(folder: FilePath) -> list[Path]:
    """Those that are read: neither hidden files, nor what is in further folders."""
    files = []
    try:
        for file in Path(os.path.expanduser(folder)).iterdir():
            if not file.name.startswith(".") and file.is_file():
                files.append(file)
            if len(files) > MAX_FILES:
                raise InputError(f"{folder} has more than {MAX_FILES:,} files. Keep the tables apart.")
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise _too_large(folder)
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path.") from None
    return sorted(files)


def _too_large(folder: FilePath) -> InputError:
    return InputError(
        f"The files in {folder} are over the limit of {MAX_BYTES // MEGABYTE:,} MB together. Keep the tables"
        " apart, or save shorter ones with dump_fts -n."
    )


def _read_folder(dump: Dump, folder: FilePath) -> None:
    room = MAX_BYTES
    for file in files_in(folder):
        try:
            text = read_text(file, MAX_BYTES)
        except InputError:  # if it was a table, its switch will be missed
            text = ""
        if (room := room - len(text)) < 0:  # packed files are larger than they look
            raise _too_large(folder)
        if _ANY_HEADER.search(text):
            _Reader(dump, file).read(text)
        else:
            dump.skipped.append(file.name)


class _Reader:
    """Adds a file's tables to a dump. Between tables may stand any text, such as a shell's prompt."""

    def __init__(self, dump: Dump, path: FilePath) -> None:
        self.dump, self.path, self.line = dump, path, 0
        self.table: _Table | None = None
        self.last_length = 0  # of the table before, in a form that has a line for every LID

    def read(self, text: str) -> None:
        if not _ANY_HEADER.search(text):
            return
        try:
            for number, match in enumerate(re.finditer(r"^.*", text, re.MULTILINE), 1):
                self.line, line = number, match[0].strip()
                if self.table and (entry := _ENTRY.match(line)):
                    self._add_entry(self.table, *entry.groups())
                else:
                    self._read_other(" ".join(line.split()))
            if self.table and not self.table.has_trailer and len(self.table.ports) < self.last_length:
                raise self._cut_off(self.table, "is shorter than the one before it")
            self._end_table(None)
        except InputError as error:
            raise InputError(f"{self.path}, line {self.line}: {error}") from None

    def _add_entry(self, table: _Table, lid_text: str, port_text: str, guid: str | None) -> None:
        lid, port = int(lid_text, 16), int(port_text) if port_text.isdigit() else NO_PORT
        if lid > MAX_LID or port > NO_PORT or lid in table.ports:
            raise InputError(
                f"A table has one entry for each LID up to {MAX_LID:#x}, with a port up to {NO_PORT}."
                " Mend this one, or dump the tables again."
            )
        table.ports[lid] = port
        if guid and self.dump.guids.setdefault(lid, guid := parse_guid(guid)) != guid:
            raise InputError(
                f"LID {lid} belongs to {guid} here, but to {self.dump.guids[lid]} in another table."
                " Use tables that were dumped at one time."
            )

    def _read_other(self, line: str) -> None:
        if header := _HEADER.match(line) or _FDBS_HEADER.match(line):
            self._end_table(None)
            self.table = _Table(header, self.line)
        elif "SubnGet" in line:  # dump_fts goes on, and prints the ports of the block before
            raise InputError("A switch did not answer, so its table is wrong. Dump the tables again.")
        elif self.table and (trailer := _TRAILER.match(line)):
            self._end_table(trailer)
        elif self.table and not _NOISE.match(line):
            raise InputError(
                f"{line[:60]!r} is no entry of a table, which gives a LID and a port, like 0x001a 017."
                " Mend the line, or dump the tables again."
            )
        elif (entry := _ENTRY.match(line)) and int(entry[1], 16) <= MAX_LID:
            raise InputError("This entry belongs to no table. Put its switch's Unicast lids line above it.")

    def _end_table(self, trailer: re.Match[str] | None) -> None:
        if (table := self.table) is None:
            return
        if table.has_trailer and trailer is None:
            raise self._cut_off(table, "lacks its last line, N valid lids dumped")
        if trailer and table.has_trailer and (count := int(trailer[1])) != len(table.ports):
            # In place of a count, OpenSM gives the top of the range.
            is_top = not trailer[2] and table.header["top"].lower() in (str(count), hex(count))
            if not is_top:
                raise InputError(
                    f"This counts {count:,} entries, but the table above has {len(table.ports):,}."
                    " Mend the count, or dump the tables again."
                )
        self._keep(table)
        self.table, self.last_length = None, 0 if table.has_trailer else len(table.ports)

    def _cut_off(self, table: _Table, sign: str) -> InputError:
        self.line = table.line
        return InputError(f"The table that starts here {sign}, so it is cut off. Dump the tables again.")

    def _keep(self, table: _Table) -> None:
        """Two tables of one switch add up, as one dump in two forms or in two ranges of LIDs does."""
        guid = parse_guid(table.header["guid"])
        earlier = self.dump.ports.get(guid, np.zeros(0, np.uint8))
        ports = np.full(max(len(earlier), max(table.ports, default=0) + 1), NO_PORT, np.uint8)
        ports[list(table.ports)] = list(table.ports.values())
        known = np.flatnonzero(earlier != NO_PORT)
        for lid in known[(ports[known] != earlier[known]) & (ports[known] != NO_PORT)][:1]:
            self.line = table.line
            raise InputError(
                f"This is a second table of switch {guid}. It sends LID {lid} to port {ports[lid]}, and the"
                f" first to port {earlier[lid]}. Keep only one."
            )
        ports[known] = earlier[known]
        self.dump.ports[guid] = ports
        if len(self.dump.ports) > MAX_TABLE:
            raise InputError(f"There are tables of more than {MAX_TABLE:,} switches. Use a smaller fabric.")
