"""Dumped tables, matched to a fabric: from GUIDs, LIDs and the hardware's ports to our addresses and ports."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError
from mpiemu.formats.route_files.dumps import HOW_TO_DUMP, NO_PORT, read_dump
from mpiemu.formats.text_files import FilePath
from mpiemu.network.distances import MAX_TABLE
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Topology

_SAME_TIME = "Save the fabric with ibnetdiscover and the tables with dump_fts, at the same time."

_Port = tuple[int, int]  # a device's address, and the number on the hardware; 0 for a switch


@dataclass(frozen=True, eq=False)
class Routes:
    # By address and destination, the port to send on. It is -1 for no entry, and for one without a cable.
    ports: NDArray[np.int16]
    notes: tuple[str, ...]


def read_routes(path: FilePath, shape: Topology) -> Routes:
    """The InfiniBand forwarding tables in a file or a folder, for the fabric that they were dumped from."""
    if not isinstance(shape, Graph) or not any(d.guid for d in shape.devices if d.kind == "switch"):
        lacking = "no GUIDs of switches"
    elif any(None in (cable.a_port, cable.b_port) for cable in shape.cables):
        lacking = "cables without port numbers"
    elif shape.size > MAX_TABLE:
        raise InputError(
            f"Forwarding tables are read for up to {MAX_TABLE:,} nodes, and {shape} has {shape.size:,}."
            " Use a smaller fabric."
        )
    else:
        return _Matching(path, shape).routes()
    raise InputError(
        f"{shape} has {lacking}, and forwarding tables are written in those terms. As the topology, give the"
        " output of ibnetdiscover for the same fabric."
    )


class _Matching:
    def __init__(self, path: FilePath, shape: Graph) -> None:
        self.path, self.shape, self.dump = path, shape, read_dump(path)
        self.notes: list[str] = []
        self._note("Files without a unicast table", self.dump.skipped, "They are skipped.")
        self.switches = range(shape.size - shape.switches, shape.size)
        # By device, our port for each number on the hardware.
        self.cabled: list[dict[int, int]] = [{} for _ in shape.devices]
        for cable, (a_port, b_port) in zip(shape.cables, shape.cable_ports.tolist(), strict=True):
            self.cabled[cable.a][cable.a_port or 0], self.cabled[cable.b][cable.b_port or 0] = a_port, b_port
        self.by_guid: dict[str, _Port] = {}
        self.by_lid: dict[int, _Port] = {}
        for address, device in enumerate(shape.devices):
            if address in self.switches or len(self.cabled[address]) == 1:
                self.by_guid[device.guid] = self._port(address, 0)
            for own in device.addresses:
                self.by_guid[own.guid] = address, own.port
                self.by_lid |= dict.fromkeys(range(own.lid, own.lid + 2**own.lmc), (address, own.port))
                self.by_lid.pop(0, None)
        self.by_guid.pop("", None)

    def routes(self) -> Routes:
        tables = self._tables()
        ports = np.full((self.shape.size, self.shape.size), -1, np.int16)
        lids = np.zeros(self.shape.size, np.int64)  # by destination; LID 0 has no entry
        for address, (number, lid) in self._first_lids(self._owners(tables)).items():
            lids[address] = lid
            ports[address] = self.cabled[address].get(number, -1)
        for address in np.flatnonzero(lids[: self.switches.start] == 0):
            ports[address] = self.cabled[address].get(min(self.cabled[address], default=0), -1)
        uncabled, missing = [], []
        for switch, table in tables.items():
            ours = np.array([self.cabled[switch].get(number, -1) for number in range(NO_PORT)] + [-1])
            numbers = np.where((lids > 0) & (lids < len(table)), table.take(lids, mode="clip"), NO_PORT)
            ports[switch] = ours[numbers]
            name = self.shape.names[switch]
            uncabled += [f"port {n} of {name}" for n in np.unique(numbers) if 0 < n < NO_PORT and ours[n] < 0]
            missing += [name] * bool(((numbers == NO_PORT) & (lids > 0))[: self.shape.endpoint_count].any())
        np.fill_diagonal(ports, -1)
        unknown = [self.shape.names[address] for address in self.shape.endpoints if not lids[address]]
        self._note("Adapters that are in no table", unknown, "Packets to them are lost.")
        self._note("Tables that lack an adapter that others have", missing, "Its packets are lost there.")
        self._note("Ports that tables use, but that have no cable", uncabled, "Packets are lost there.")
        return Routes(ports, tuple(self.notes))

    def _tables(self) -> dict[int, NDArray[np.uint8]]:
        """By the switch's address."""
        tables, strangers = {}, []
        for guid, table in self.dump.ports.items():
            # A header gives the node's GUID, and ibnetdiscover's port list that of its port 0.
            guids = guid, *(self.dump.guids.get(lid, "") for lid in np.flatnonzero(table == 0).tolist()[:1])
            address = next((self.by_guid[each][0] for each in guids if each in self.by_guid), -1)
            if address in self.switches and address not in tables:
                tables[address] = table
                self._check_own_lid(address, self.dump.own_lids.get(guid, 0))
            else:
                strangers.append(guid)
        if not tables:
            raise InputError(
                f"The tables in {self.path} are of another fabric: {self.shape} has none of their switches,"
                f" such as {strangers[0]}. {_SAME_TIME}"
            )
        if bare := [self.shape.names[switch] for switch in self.switches if switch not in tables]:
            raise InputError(
                f"{self.path} has no table for {len(bare):,} of the {len(self.switches):,} switches of"
                f" {self.shape}: {_some(bare)}. {HOW_TO_DUMP}, which asks every switch."
            )
        self._note("Tables of switches that the fabric lacks", strangers, "They are skipped.")
        return dict(sorted(tables.items()))

    def _check_own_lid(self, switch: int, lid: int) -> None:
        listed = next((own.lid for own in self.shape.devices[switch].addresses), 0)
        if lid and listed and lid != listed and lid not in self.dump.guids:
            name = self.shape.names[switch]
            raise InputError(
                f"Switch {name} has LID {lid} in {self.path}, but {listed} in {self.shape}. {_SAME_TIME}"
            )

    def _owners(self, tables: dict[int, NDArray[np.uint8]]) -> dict[int, _Port]:
        """The port that each LID of the tables stands for: by its GUID, its LID, or where its routes end."""
        ends: dict[int, set[_Port]] = {}
        is_used = np.zeros(max(map(len, tables.values())), bool)
        for switch, table in tables.items():
            is_used[: len(table)] |= table != NO_PORT
            for number, end in self._ends_at(switch).items():
                for lid in np.flatnonzero(table == number).tolist():
                    ends.setdefault(lid, set()).add(end)
        with_lid, with_guid = set(self.by_lid.values()), set(map(self.by_guid.get, self.dump.guids.values()))
        owners, renumbered, misled, gone = {}, [], [], []
        for lid in (np.flatnonzero(is_used[1:]) + 1).tolist():
            guid, listed, reached = self.dump.guids.get(lid), self.by_lid.get(lid), ends.get(lid, set())
            if guid in self.by_guid:
                owners[lid] = owner = self.by_guid[guid]
                renumbered += [self._name(owner)] * (owner in with_lid and self._lid_differs(lid, owner))
                misled += [self._name(owner)] * bool(reached - {owner})
            elif listed and listed not in with_guid:
                owners[lid] = listed
                for end in sorted(reached - {listed}):
                    raise InputError(
                        f"The tables in {self.path} lead LID {lid} to {self._name(end)}, but in {self.shape}"
                        f" it is {self._name(listed)}'s. LIDs or cables have changed. {_SAME_TIME}"
                    )
            elif len(reached) == 1 and (end := min(reached)) not in with_guid and self._may_own(end, lid):
                owners[lid] = end
            elif not listed or guid:
                gone.append(f"LID {lid}")
        self._note("Nodes with another LID than in the fabric's file", renumbered, "Their GUIDs are used.")
        self._note("Nodes whose route ends at another node", misled, "A cable may have been moved.")
        self._note("Destinations that the fabric lacks", gone, "Their entries are skipped.")
        return owners

    def _lid_differs(self, lid: int, owner: _Port) -> bool:
        return self.by_lid.get(lid) != owner and self.dump.guids.get(lid - 1) != self.dump.guids[lid]

    def _may_own(self, port: _Port, lid: int) -> bool:
        return not any(own.lid for own in self.shape.devices[port[0]].addresses)

    def _ends_at(self, switch: int) -> dict[int, _Port]:
        """By the number on the hardware, where a route ends that leaves by it: here, or at an adapter."""
        ends = {0: (switch, 0)}
        for number, port in self.cabled[switch].items():
            if (there := int(self.shape.neighbor(switch, port))) not in self.switches:
                ends[number] = self._port(there, int(self.shape.arrival_port(switch, port)))
        ends.pop(NO_PORT, None)
        return ends

    def _port(self, address: int, ours: int) -> _Port:
        numbers = (number for number, port in self.cabled[address].items() if port == ours)
        return address, 0 if address in self.switches else next(numbers)

    def _first_lids(self, owners: dict[int, _Port]) -> dict[int, tuple[int, int]]:
        """By address, the lowest port that the tables know, and its lowest LID."""
        first: dict[int, tuple[int, int]] = {}
        two_ports, many_lids = [], []
        for (address, number), lid in sorted((owner, lid) for lid, owner in owners.items()):
            if first.setdefault(address, (number, lid))[1] != lid:
                (many_lids if first[address][0] == number else two_ports).append(self.shape.names[address])
        self._note("Nodes with several LIDs (LMC)", many_lids, "Only the routes to the first are used.")
        self._note(
            "Adapters with several ports",
            two_ports,
            "Each sends and receives on its first; in the output of ibnetdiscover --ports, all take part.",
        )
        return first

    def _name(self, port: _Port) -> str:
        return self.shape.names[port[0]]

    def _note(self, what: str, found: Sequence[str], consequence: str) -> None:
        if names := list(dict.fromkeys(found)):
            self.notes.append(f"{what}: {len(names):,} ({_some(names)}). {consequence}")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + ", ..." * (len(names) > 3)
