"""A network while it is being read."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from mpiemu.errors import InputError
from mpiemu.formats.text_files import MEGABYTE, FilePath, content_lines
from mpiemu.network.graph import Cable, Device, Graph

MAX_BYTES = 1000 * MEGABYTE
MAX_NODES = 1_000_000
MAX_LINKS = 4_000_000
MAX_NESTING = 100


def check_size(text: str, most_bytes: int, kind: str) -> None:
    """For the formats whose parsers are slow or take much memory."""
    if len(text) > most_bytes:
        raise InputError(
            f"A {kind} file may have {most_bytes // MEGABYTE:,} MB. Save it as GraphML or as an edge list."
        )


def check_node_count(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"There are more than {MAX_NODES:,} nodes. Use a part of the network.")


def check_link_count(links: int) -> None:
    if links > MAX_LINKS:
        raise InputError(f"There are more than {MAX_LINKS:,} links. Use a part of the network.")


class GraphBuilder:
    """Readers add devices and cables, and keep `path` and `line` at the place that a complaint is about."""

    def __init__(self, path: FilePath = "") -> None:
        self.path, self.line = path, 0  # line 0 is for a complaint about the whole file
        self.devices: list[Device] = []
        self.places: dict[str, int] = {}  # by id
        self.cables: list[Cable] = []
        self.notes: list[str] = []

    def lines(self, text: str) -> Iterator[str]:
        """The lines that are neither blank nor comments."""
        for number, line in content_lines(text):
            self.line = number
            yield line.strip()

    def mention(self, device: Device) -> int:
        """The device's place. It is added if its id is new."""
        if device.id not in self.places:
            check_node_count(len(self.devices) + 1)
            self.places[device.id] = len(self.devices)
            self.devices.append(device)
        return self.places[device.id]

    def declare(self, device: Device) -> int:
        if device.id in self.places:
            raise InputError(f"{device.id!r} is defined twice. Remove or rename one.")
        return self.mention(device)

    def place(self, node_id: str) -> int:
        if node_id not in self.places:
            raise InputError(
                f"This links to {node_id!r}, which the file never defines. Define it, or remove the link."
            )
        return self.places[node_id]

    def connect(self, cable: Cable) -> None:
        check_link_count(len(self.cables) + 1)
        self.cables.append(cable)

    def graph(self, name: str) -> Graph:
        if self.devices and all(device.kind in ("switch", "aggregator") for device in self.devices):
            self.devices = [replace(device, kind="node") for device in self.devices]
            self.notes.append("There are only switches, so they are taken as the endpoints.")
        return Graph(name, self.devices, self.cables, self.notes)


class Format(NamedTuple):
    name: str  # as --format takes it
    recognises: Callable[[str], object]  # whether a file's text is in this format
    read: Callable[[str, GraphBuilder], None]
