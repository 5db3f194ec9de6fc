"""Dumped tables, matched to a fabric. Whatever does not fit gets a note, or is refused if it is ambiguous."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError
from mpiemu.formats.route_files.dumps import HOW_TO_DUMP, NO_PORT, read_dump
from mpiemu.formats.route_files.fabric import Fabric, Port
from mpiemu.formats.text_files import FilePath
from mpiemu.network.topology import Topology

_SAME_TIME = "Save the fabric with ibnetdiscover and the tables with dump_fts, at the same time."


@dataclass(frozen=True, eq=False)
class Routes:
    # By address and destination, the port to send on. It is -1 for no entry, and for one without a cable.
    ports: NDArray[np.int16]
    notes: tuple[str, ...]


def read_routes(path: FilePath, shape: Topology, *, dead: Collection[int] = ()) -> Routes:
    """The InfiniBand forwarding tables in a file or a folder, for the fabric that they were dumped from.

    Switches that are known to be `dead` need no table, as a dump made after their death has none.
    """
    return _Matching(path, Fabric(shape), dead).routes()


class _Note(Enum):
    STRAY_FILE = "Files without a unicast table: {}. They are skipped."
    STRANGE_SWITCH = "Tables of switches that the fabric lacks: {}. They are skipped."
    STRANGE_LID = "Destinations that the fabric lacks: {}. Their entries are skipped."
    NO_LID = "Nodes without a LID in the fabric's file: {}. Each gets the one whose routes end at it."
    OTHER_LID = "Nodes with another LID than in the fabric's file: {}. They are known by their GUIDs."
    MISLED = "Nodes whose routes end at another node: {}. A cable may have been moved."
    MANY_LIDS = "Nodes with several LIDs (LMC): {}. Only the routes to the first are used."
    MANY_PORTS = (
        "Adapters with several ports: {}. Only the first is used; ibnetdiscover --ports has them all."
    )
    IN_NO_TABLE = "Adapters that are in no table: {}. Packets to them are lost."
    GAP = "Tables that lack an adapter that others have: {}. Packets to it are lost there."
    NO_CABLE = "Ports that tables use, but that have no cable: {}. Packets are lost there."


class _Matching:
    def __init__(self, path: FilePath, fabric: Fabric, dead: Collection[int]) -> None:
        self.path, self.fabric, self.shape, self.dump = path, fabric, fabric.shape, read_dump(path)
        self.noted = defaultdict(list, {_Note.STRAY_FILE: self.dump.skipped})
        self.tables = self._tables(dead)

    def routes(self) -> Routes:
        shape, first = self.shape, self._first_lids()
        lids = np.zeros(shape.size, np.int64)  # by destination; 0 for none
        lids[list(first)] = [lid for _, lid in first.values()]
        ports = np.empty((shape.size, shape.size), np.int16)
        for address, cabled in enumerate(self.fabric.cabled):
            if address in self.tables:
                ports[address] = self._row(address, lids)
            else:
                ports[address] = cabled.get(first[address][0] if address in first else min(cabled or [0]), -1)
        ports[sorted({*self.fabric.switches} - {*self.tables})] = -1
        np.fill_diagonal(ports, -1)
        self.noted[_Note.IN_NO_TABLE] = [shape.names[end] for end in shape.endpoints if end not in first]
        notes = ((note, list(dict.fromkeys(self.noted[note]))) for note in _Note)
        return Routes(ports, tuple(note.value.format(_some(names)) for note, names in notes if names))

    def _row(self, switch: int, lids: NDArray[np.int64]) -> NDArray[np.int64]:
        table, cabled, name = self.tables[switch], self.fabric.cabled[switch], self.shape.names[switch]
        numbers = np.where((lids > 0) & (lids < len(table)), table.take(lids, mode="clip"), NO_PORT)
        if ((numbers == NO_PORT) & (lids > 0))[: self.shape.endpoint_count].any():
            self.noted[_Note.GAP].append(name)
        for number in sorted({*numbers.tolist()} - {0, NO_PORT, *cabled}):
            self.noted[_Note.NO_CABLE].append(f"port {number} of {name}")
        return np.array([*(cabled.get(number, -1) for number in range(NO_PORT)), -1])[numbers]

    def _tables(self, dead: Collection[int]) -> dict[int, NDArray[np.uint8]]:
        """By the switch's address."""
        tables, fabric, strangers = {}, self.fabric, self.noted[_Note.STRANGE_SWITCH]
        for guid in sorted(self.dump.ports, key=lambda guid: guid not in fabric.by_guid):
            table = self.dump.ports[guid]
            # A header gives the node's GUID, and ibnetdiscover's port list that of its port 0.
            own = (self.dump.guids.get(lid, "") for lid in np.flatnonzero(table == 0).tolist())
            port = fabric.by_guid.get(guid) or fabric.by_guid.get(next(own, ""))
            if port is None or port.address not in fabric.switches or port.address in tables:
                strangers.append(guid)
            else:
                tables[port.address] = table
        if not tables:
            raise InputError(
                f"The tables in {self.path} are of another fabric: {self.shape} has none of their switches,"
                f" such as {strangers[0]}. {_SAME_TIME}"
            )
        if bare := [self.shape.names[switch] for switch in sorted({*fabric.switches} - {*tables, *dead})]:
            raise InputError(
                f"Switches of {self.shape} without a table in {self.path}: {_some(bare)}. {HOW_TO_DUMP},"
                " which asks every switch."
            )
        return tables

    def _first_lids(self) -> dict[int, tuple[int, int]]:
        """By address, the number of its lowest port that the tables know, and that port's lowest LID."""
        first: dict[int, tuple[int, int]] = {}
        for port, lid in sorted((port, lid) for lid, port in self._owners().items()):
            number, lowest = first.setdefault(port.address, (port.number, lid))
            if lowest != lid:
                self._note(_Note.MANY_LIDS if number == port.number else _Note.MANY_PORTS, port)
        return first

    def _owners(self) -> dict[int, Port]:
        """What each LID of the tables stands for. A GUID decides where there is one, as it never changes."""
        fabric, guids, owners = self.fabric, self.dump.guids, dict[int, Port]()
        named = {fabric.by_guid.get(guid) for guid in guids.values()}
        for lid, ends in self._ends().items():
            if owner := fabric.by_guid.get(guids.get(lid, "")):
                if owner in fabric.with_lid and owner not in (fabric.by_lid.get(lid), owners.get(lid - 1)):
                    self._note(_Note.OTHER_LID, owner)
                if ends - {owner}:
                    self._note(_Note.MISLED, owner)
            else:
                owner = self._without_guid(lid, ends, owners.get(lid - 1))
                is_taken = owner in named and owner != owners.get(lid - 1)
                if owner is None or is_taken or (lid in guids and owner in fabric.with_guid):
                    self.noted[_Note.STRANGE_LID].append(f"LID {lid}")
                    continue
                for end in sorted(ends - {owner}):
                    raise InputError(
                        f"The tables in {self.path} lead LID {lid} to {fabric.name(end)}, but in {self.shape}"
                        f" it belongs to {fabric.name(owner)}. LIDs or cables have changed. {_SAME_TIME}"
                    )
                if owner not in fabric.with_lid:
                    self._note(_Note.NO_LID, owner)
            owners[lid] = owner
        return owners

    def _without_guid(self, lid: int, ends: set[Port], before: Port | None) -> Port | None:
        """A port list gives only the first of a port's LIDs, and an export may give none."""
        if lid in self.fabric.by_lid or len(ends) != 1:
            return self.fabric.by_lid.get(lid)
        (end,) = ends
        return end if end == before or end not in self.fabric.with_lid else None

    def _ends(self) -> dict[int, set[Port]]:
        """For each LID with an entry, in order, the ports at which its routes end."""
        is_used = np.zeros(max(map(len, self.tables.values())), bool)
        ends = defaultdict(set)
        for switch, table in self.tables.items():
            is_used[: len(table)] |= table != NO_PORT
            for lid in np.flatnonzero(np.isin(table, [*self.fabric.ends[switch]]) & (table != NO_PORT)):
                ends[int(lid)].add(self.fabric.ends[switch][int(table[lid])])
        return {lid: ends[lid] for lid in np.flatnonzero(is_used).tolist() if lid}

    def _note(self, note: _Note, port: Port) -> None:
        self.noted[note].append(self.fabric.name(port))


def _some(names: list[str]) -> str:
    return f"{len(names):,} ({', '.join(names[:3])}{', ...' * (len(names) > 3)})"
