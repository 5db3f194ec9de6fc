"""Both forms of ibnetdiscover's output, and ibsim's net files, which are the first form with a few extras."""

import re
from dataclasses import replace

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import GraphBuilder
from mpiemu.formats.topology_files.infiniband.hosts import apply_name_map, name_hosts
from mpiemu.formats.topology_files.infiniband.subnet import (
    LANE_GBPS,
    STRAY_LINE,
    CableEnd,
    Port,
    lay_cables,
    make_device,
    parse_lid,
    scan_lines,
)
from mpiemu.network.graph import PortAddress, parse_guid

TOPOLOGY_SIGNATURE = re.compile(
    r'^[ \t]*(?:(?:Switch|Ca|Hca|Rt)[ \t]+(?:\d+[ \t]+"|: 0x)|vendid=0x)', re.MULTILINE
)
PORTS_SIGNATURE = re.compile(
    r"^[ \t]*(?:(?:SW|CA|RT)[ \t]+\d+[ \t]+\d+[ \t]+0x|DR path slid "
    r"|\A(?:SW|CA|RT)  +\d[ \d]*\Z)",  # cut within its first line, where it looks like an edge list
    re.MULTILINE,
)

_RECORD = re.compile(r'(Switch|Ca|Hca|Rt)\s+\d+\s+"([^"]+)"\s*(?:#[^"]*(?:"(.*)")?.*)?')
_PORT_NUMBER = r"\[(\d{1,4})\](?:\[ext \d+\])?\s*+(?:\([0-9a-fA-Fx]+\))?\s*+"
_PORT = re.compile(rf'{_PORT_NUMBER}"([^"]+)"\s*+(?:{_PORT_NUMBER})?((?:[a-z]=\w+\s*+)*+)(#.*)?')
_OWN_LID = re.compile(r"\blid (\d{1,5}) lmc (\d)")
_OWN_GUID = re.compile(r'[^"]*\((?:0x)?([0-9a-fA-F]{1,16})\)')
_DETAIL = re.compile(r"(vendid|devid|pdebug|\w*guids?)[=+]|Chassis\b|Non-Chassis|Hostname:")
_ORIGIN = re.compile(r"# Initiated from node ([0-9a-f]{16})")
_IBSIM_SETTING = re.compile(r"(width|speed|speedext)\s*=")
_IBSIM_DIRECTIVE = re.compile(r"(include|module|do)\b|@")

_END = r"(SW|CA|RT)\s+(\d{1,9})\s+(\d{1,4})\s+0x([0-9a-fA-F]{16})\s++"
_NEAR_END = re.compile(rf"{_END}(\S+\s+\S+)\s++")
_FAR_END = re.compile(rf"-\s+{_END}\(\s*'(.*)'\s*\)")
_LETTERS = {"SW": "S", "CA": "H", "RT": "R"}  # as in the ids of the topology file

_RATE = re.compile(rf"\b(1|2|4|8|12)x ?({'|'.join(LANE_GBPS)})\b")


def read_topology(text: str, builder: GraphBuilder) -> None:
    """A record for each device, with a line for each cabled port."""
    ends: list[CableEnd] = []
    mapped_names: dict[str, str] = {}  # --node-name-map renames an adapter only where it is the far end
    guid_line, has_options = "", False
    for line in scan_lines(text, builder):
        if record := _RECORD.fullmatch(line):
            _declare(builder, record, guid_line)
            guid_line = ""
        elif port := _PORT.fullmatch(line):
            if not builder.devices:
                raise InputError("This port belongs to no device. Put its Switch or Ca line above it.")
            comment = (port[5] or "").split('"')  # this end's LID, the far end's description, the speed
            mapped_names[port[2]] = '"'.join(comment[1:-1])
            near, far = (builder.devices[-1].id, int(port[1])), (port[2], int(port[3] or 1))
            ends.append(CableEnd(builder.line, near, far, _parse_speed(comment[-1])))
            if builder.devices[-1].kind != "switch":
                _add_address(builder, -1, _address(near[1], comment[0], line))
            has_options |= bool(port[4])
        elif line.startswith("switchguid="):
            guid_line = line
        elif _IBSIM_SETTING.match(line):
            has_options = True
        elif not _DETAIL.match(line) and not STRAY_LINE.match(line):
            raise InputError(_complaint(line))
    lay_cables(builder, ends)
    apply_name_map(builder, mapped_names)
    name_hosts(builder)
    origin = _ORIGIN.search(text)
    if origin and all(device.guid != parse_guid(origin[1]) for device in builder.devices):
        builder.notes.append("The device that the scan started from is missing. The file may be cut short.")
    if has_options:  # ibsim's examples give w=4 as four lanes, and its program runs that as eight
        builder.notes.append("ibsim's options for width and speed are ignored.")


def _declare(builder: GraphBuilder, record: re.Match[str], guid_line: str) -> None:
    letter, guid = record[1][0], re.fullmatch("[SHR]-([0-9a-fA-F]{16})", record[2])
    addresses = (_address(0, record[0].rpartition('"')[2], guid_line),) if letter == "S" else ()
    builder.declare(make_device(letter, record[2], record[3] or "", parse_guid(guid and guid[1]), addresses))


def _complaint(line: str) -> str:
    if directive := _IBSIM_DIRECTIVE.match(line):
        return (
            f"Only ibsim can follow {directive[0]!r} lines. Start it on this file, and save what"
            " ibnetdiscover finds there."
        )
    if re.match(r"\w+\s+: 0x", line):
        return "This lists devices, but no cables. Run ibnetdiscover without options."
    return (
        f'{line[:60]!r} is neither a device, like Switch 36 "S-01", nor a port, like [1] "H-02"[1].'
        " Mend the line, or run ibnetdiscover again."
    )


def read_ports(text: str, builder: GraphBuilder) -> None:
    """What --ports prints: a line for each port, with both ends of its cable."""
    ends: list[CableEnd] = []
    finished: set[str] = set()  # by GUID. A switch's ports are listed from the highest down to 1.
    ends_early = False
    for line in scan_lines(text, builder):
        if near := _NEAR_END.match(line):
            if int(near[3]) == 1:
                finished.add(near[4])
            ends_early = near[1] == "SW" and near[4] not in finished
        rest = line[near.end() :] if near else ""
        if near and (far := _FAR_END.fullmatch(rest)):
            here, _, there = far[5].partition("' - '")
            ports = _port(builder, near, here), _port(builder, far, there)
            ends.append(CableEnd(builder.line, *ports, _parse_speed(near[5])))
        elif near and re.fullmatch("'.*'", rest):  # a port without a cable
            _port(builder, near, rest[1:-1])
        elif not STRAY_LINE.match(line):
            raise InputError(
                f"{line[:60]!r} is no whole line of a port list, which gives the type, LID, port, GUID, width"
                " and speed, and then the far end. Mend the line, or run ibnetdiscover --ports again."
            )
    lay_cables(builder, ends)
    if ends_early and not builder.notes:
        builder.notes.append("The last switch has no line for its port 1. The file may be cut short.")
    name_hosts(builder)


def _port(builder: GraphBuilder, end: re.Match[str], description: str) -> Port:
    letter, port, guid = _LETTERS[end[1]], int(end[3]), parse_guid(end[4])
    node_id = f"{letter}-{guid[2:]}"
    if node_id not in builder.places:
        address = PortAddress(0 if letter == "S" else port, parse_lid(end[2]), 0, guid)
        builder.mention(make_device(letter, node_id, description, guid, (address,)))
    return node_id, port


def _address(port: int, lid_text: str, guid_text: str) -> PortAddress:
    lid, guid = _OWN_LID.search(lid_text), _OWN_GUID.match(guid_text)
    base, lmc = (parse_lid(lid[1]), int(lid[2])) if lid else (0, 0)
    return PortAddress(port, base, lmc, parse_guid(guid and guid[1]))


def _add_address(builder: GraphBuilder, place: int, address: PortAddress) -> None:
    device = builder.devices[place]
    if all(known.port != address.port for known in device.addresses):
        builder.devices[place] = replace(device, addresses=(*device.addresses, address))


def _parse_speed(text: str) -> float | None:
    """Gb/s, from a width and a rate such as 4xNDR."""
    rate = _RATE.search(text)
    return int(rate[1]) * LANE_GBPS[rate[2]] if rate else None
