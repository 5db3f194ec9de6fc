"""Both forms of ibnetdiscover's output. Each lists a cable from both of its ends."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import GraphBuilder
from mpiemu.network.graph import Cable, Device, PortAddress

TOPOLOGY_SIGNATURE = re.compile(
    r'^[ \t]*(?:(?:Switch|Ca|Hca|Rt)[ \t]+\d+[ \t]+"[^"\n]+"|vendid=0x)', re.MULTILINE
)
PORTS_SIGNATURE = re.compile(r"^[ \t]*(?:SW|CA|RT)[ \t]+\d+[ \t]+\d+[ \t]+0x", re.MULTILINE)

_RECORD = re.compile(r'(Switch|Ca|Hca|Rt)\s+\d+\s+"([^"]+)"\s*(?:#[^"]*(?:"(.*)")?.*)?')
_OWN_LID = re.compile(r"\blid (\d{1,5}) lmc (\d)")
_OWN_GUID = re.compile(r'[^"]*\((?:0x)?([0-9a-fA-F]{1,16})\)')
_PORT_NUMBER = r"\[(\d{1,4})\](?:\[ext \d+\])?\s*+(?:\([0-9a-fA-Fx]+\))?\s*+"
_PORT = re.compile(rf'{_PORT_NUMBER}"([^"]+)"\s*{_PORT_NUMBER}(#.*)?')
_DETAIL = re.compile(r"(vendid|devid|\w*guid)=|Chassis\b|Non-Chassis|Hostname:")

_END = r"(SW|CA|RT)\s+(\d{1,9})\s+(\d{1,4})\s+0x([0-9a-fA-F]{16})\s++"
_NEAR_END = re.compile(rf"{_END}(\S+\s+\S+)\s++")
_FAR_END = re.compile(rf"-\s+{_END}\(\s*'(.*)'\s*\)")
_LETTERS = {"SW": "S", "CA": "H", "RT": "R"}  # as in the ids of the topology file

# Progress, warnings and errors, which land in the file when both output streams are saved.
_DIAGNOSTIC = re.compile(r"DR path |ibwarn:|ibpanic:|iberror:|\S*ibnetdisc\S*:|\S+\.c:\d+")

_LANE_GBPS = {
    "SDR": 2.5, "DDR": 5.0, "QDR": 10.0, "FDR10": 10.0, "FDR": 14.0,
    "EDR": 25.0, "HDR": 50.0, "NDR": 100.0, "XDR": 200.0,
}  # fmt: skip
_RATE = re.compile(rf"\b(1|2|4|8|12)x ?({'|'.join(_LANE_GBPS)})\b")
_NO_HOST_NAME = re.compile(
    r"$|localhost\b|MT\d{4,5}\b|(Mellanox|NVIDIA|QLogic|Voltaire|Intel) (?!HCA-|mlx\d|hfi\d|qib\d)"
    r"|.*(ConnectX|BlueField|InfiniHost|Mellanox Technologies)"
)

_Port = tuple[str, int]  # a device's id, and the number on the hardware


class _CableEnd(NamedTuple):
    """A cable as one of its ends reports it."""

    line: int
    near: _Port
    far: _Port
    speed: float | None


def read_topology(text: str, builder: GraphBuilder) -> None:
    """A record for each device, with a line for each cabled port."""
    ends: list[_CableEnd] = []
    switch_guid = ""
    for line in builder.lines(text):
        if line.startswith("switchguid="):
            switch_guid = line
        elif record := _RECORD.fullmatch(line):
            guid = re.fullmatch("[SHR]-([0-9a-fA-F]{16})", record[2])
            place = builder.declare(
                _make_device(record[1][0], record[2], record[3] or "", f"0x{guid[1].lower()}" if guid else "")
            )
            if record[1] == "Switch":
                _add_address(builder, place, _address(0, line.rpartition('"')[2], switch_guid))
            switch_guid = ""
        elif port := _PORT.fullmatch(line):
            if not builder.devices:
                raise InputError("This port belongs to no device. Put its Switch or Ca line above it.")
            speed = _parse_speed((port[4] or "").rpartition('"')[2])
            near, far = (builder.devices[-1].id, int(port[1])), (port[2], int(port[3]))
            ends.append(_CableEnd(builder.line, near, far, speed))
            if builder.devices[-1].kind != "switch":
                _add_address(builder, -1, _address(near[1], (port[4] or "").partition('"')[0], line))
        elif not _DETAIL.match(line) and not _DIAGNOSTIC.match(line):
            raise InputError(
                f'{line[:60]!r} is neither a device, like Switch 36 "S-01", nor a port, like [1] "H-02"[1].'
                " Mend the line, or run ibnetdiscover again."
            )
    _lay_cables(builder, ends)
    _name_hosts(builder)


def read_ports(text: str, builder: GraphBuilder) -> None:
    """What --ports prints: a line for each port, with both ends of its cable."""
    ends: list[_CableEnd] = []
    for line in builder.lines(text):
        if _DIAGNOSTIC.match(line):
            continue
        near = _NEAR_END.match(line)
        rest = line[near.end() :] if near else ""
        if near and (far := _FAR_END.fullmatch(rest)):
            here, _, there = far[5].partition("' - '")
            ports = _port(builder, near, here), _port(builder, far, there)
            ends.append(_CableEnd(builder.line, *ports, _parse_speed(near[5])))
        elif near and re.fullmatch("'.*'", rest):  # a port without a cable
            _port(builder, near, rest[1:-1])
        else:
            raise InputError(
                f"{line[:60]!r} is no whole line of a port list, which gives the type, LID, port, GUID, width"
                " and speed, and then the far end. Mend the line, or run ibnetdiscover --ports again."
            )
    _lay_cables(builder, ends)
    _name_hosts(builder)


def _port(builder: GraphBuilder, end: re.Match[str], description: str) -> tuple[str, int]:
    letter, guid = _LETTERS[end[1]], end[4].lower()
    place = builder.mention(_make_device(letter, f"{letter}-{guid}", description, f"0x{guid}"))
    port, lid = int(end[3]), int(end[2])
    _add_address(builder, place, PortAddress(0 if letter == "S" else port, lid, 0, f"0x{guid}"))
    return f"{letter}-{guid}", port


def _address(port: int, lid_text: str, guid_text: str) -> PortAddress:
    lid, guid = _OWN_LID.search(lid_text), _OWN_GUID.match(guid_text)
    base, lmc = (int(lid[1]), int(lid[2])) if lid else (0, 0)
    return PortAddress(port, base, lmc, f"0x{guid[1].lower():0>16}" if guid else "")


def _add_address(builder: GraphBuilder, place: int, address: PortAddress) -> None:
    device = builder.devices[place]
    if all(known.port != address.port for known in device.addresses):
        builder.devices[place] = replace(device, addresses=(*device.addresses, address))


def _parse_speed(text: str) -> float | None:
    """Gb/s, from a width and a rate such as 4xNDR."""
    rate = _RATE.search(text)
    return int(rate[1]) * _LANE_GBPS[rate[2]] if rate else None


def _make_device(letter: str, node_id: str, description: str, guid: str) -> Device:
    """`letter` is S for a switch. A router leads out of the subnet, so within it, it is an adapter."""
    if letter == "S":
        return Device(node_id, description, "switch", guid=guid)
    inside_switch = "aggregation node" in description.lower()
    return Device(node_id, description, "aggregator" if inside_switch else "adapter", guid=guid)


def _lay_cables(builder: GraphBuilder, ends: Iterable[_CableEnd]) -> None:
    seen: dict[_Port, tuple[_Port, int]] = {}
    reporters: set[_Port] = set()
    for end in ends:
        builder.line, near, far = end.line, end.near, end.far
        reporters.add(near)
        if near not in seen:
            builder.connect(Cable(builder.place(near[0]), builder.place(far[0]), near[1], far[1], end.speed))
        for port, other in (near, far), (far, near):
            earlier, line = seen.setdefault(port, (other, end.line))
            if earlier != other:
                raise InputError(
                    f"Port {port[1]} of {port[0]} leads to {other[0]}[{other[1]}] here, but to"
                    f" {earlier[0]}[{earlier[1]}] on line {line}. Mend one, or run ibnetdiscover again."
                )
    if one_sided := len(seen) - len(reporters):
        builder.notes.append(f"Cables listed from one end only: {one_sided:,}. The file may be cut short.")


def _name_hosts(builder: GraphBuilder) -> None:
    """A description starts with the host's name, unless it is a default that many machines share."""
    ports = {cable.a: cable.a_port for cable in builder.cables} | {c.b: c.b_port for c in builder.cables}
    # The port list shows a two-port card as two adapters, which share a description but not a port number.
    copies = Counter((device.label, ports.get(place)) for place, device in enumerate(builder.devices))
    shared = {label for (label, _), count in copies.items() if count > 1}
    nameless = 0
    for place, device in enumerate(builder.devices):
        if device.kind == "adapter":
            anonymous = device.label in shared or bool(_NO_HOST_NAME.match(device.label.strip()))
            builder.devices[place] = replace(device, host=device.id if anonymous else device.label.split()[0])
            nameless += anonymous
    if nameless:
        builder.notes.append(f"Adapters that name no host: {nameless:,}. Each counts as a host of its own.")
