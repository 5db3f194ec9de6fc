"""iblinkinfo's output: a line for each port, either below a heading for its device or, with -l, on its own.

Each form leaves something out. Below headings, the far end of a cable has no GUID. With -l, nothing says
which devices are switches.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import GraphBuilder, check_link_count
from mpiemu.formats.topology_files.infiniband.hosts import name_hosts
from mpiemu.formats.topology_files.infiniband.subnet import (
    LANE_GBPS,
    STRAY_LINE,
    CableEnd,
    lay_cables,
    make_device,
    parse_lid,
    scan_lines,
)
from mpiemu.network.graph import Device, PortAddress, parse_guid

_FIRST_LINE = re.compile(r'\s*+(?:(?:CA|Router): |Switch:? 0x|0x[0-9a-f]{16} "  )')
_ARROW = re.compile(r"==\(([^=\n]*)\)==>")
_GUID = "0x([0-9a-fA-F]{1,16})"
_PORT = r"(\d{1,5})\s+(\d{1,4})\[[^\]]*\]\s*+"  # a LID, a number, and the number on a chassis' front
_HEADING = re.compile(rf"(?:Switch:?\s+{_GUID}\b|(CA|Router):)(.*):")
_NEAR_END = re.compile(rf'(?:{_GUID}\s+(?:"(.*)"\s*+)?)?{_PORT}')
_FAR_END = re.compile(
    rf'\s*+(?:(?:{_GUID}\s+)?{_PORT}"(.*)"|\[\s*\]\s*""|"Port not available")\s*+(?:\([^"]*\))?'
)
_RATE = re.compile(r"\s*+(\d{1,2})X\s+(\d{1,3}(?:\.\d+)?) Gbps")
_LETTERS = {None: "S", "CA": "H", "Router": "R"}
_MOST_ADAPTER_PORTS = 4
_AGAIN = "Save the whole output of iblinkinfo again."


class _End(NamedTuple):
    """A port as the far end of its cable describes it."""

    lid: int
    name: str
    port: int


@dataclass(eq=False)
class _Node:
    name: str
    guid: str = ""
    letter: str = ""  # as in ibnetdiscover's ids, if the file says what this is
    stand_in_id: str = ""  # where it has no GUID
    is_listed: bool = True  # it has lines of its own
    ports: dict[int, PortAddress] = field(default_factory=dict)

    def device(self) -> Device:
        has_many_ports = len(self.ports) > 1 or max(self.ports, default=0) > _MOST_ADAPTER_PORTS
        letter, addresses = self.letter or ("S" if has_many_ports else "H"), tuple(self.ports.values())
        if letter == "S":
            addresses = tuple(address._replace(port=0) for address in addresses[:1])
        node_id = self.stand_in_id or f"{letter}-{self.guid[2:]}"
        return make_device(letter, node_id, self.name, self.guid, addresses)


class _Link(NamedTuple):
    line: int
    node: _Node
    near: _End
    far: _End
    far_guid: str
    speed: float | None


def recognises(text: str) -> bool:
    return bool(_ARROW.search(text) or _FIRST_LINE.match(text))


def read(text: str, builder: GraphBuilder) -> None:
    listing = _Listing(text, builder)
    if not listing.links:
        builder.line = 0
        raise InputError("It lists no cable that is up. Save the whole output of iblinkinfo, without --down.")
    peers = _find_peers(listing, builder)
    builder.line = 0
    devices = {node: node.device() for node in [*listing.nodes.values(), *dict.fromkeys(peers)]}
    for device in devices.values():
        builder.declare(device)
    unlisted = {device.id: device for node, device in devices.items() if not node.is_listed}
    ends = (
        CableEnd(line, (devices[node].id, near.port), (devices[peer].id, far.port), speed)
        for (line, node, near, far, _, speed), peer in zip(listing.links, peers, strict=True)
    )
    lay_cables(builder, ends, unlisted)
    # Nothing says how many ports a switch has, but the device that the scan started from comes last.
    if not unlisted and not builder.notes and devices[[*listing.nodes.values()][-1]].kind == "switch":
        builder.notes.append("A switch comes last. Unless the scan ran on it, the file may be cut short.")
    name_hosts(builder)
    switches = sum(device.kind == "switch" for device in unlisted.values())
    others = len(unlisted) - switches
    remarks = {
        "Switches without lines of their own: {:,}. The file is a part, and may lack cables.": switches,
        "Adapters without lines of their own: {:,}. The file is cut short, or of --switches-only.": others,
        "Ports that are up, but not Active: {:,}. Their cables count as working.": listing.inactive,
        "Ports that are up, but whose far end did not answer: {:,}. Devices may be missing.": listing.silent,
    }
    builder.notes += [remark.format(count) for remark, count in remarks.items() if count]


class _Listing:
    """The devices that have lines of their own, and what those lines say."""

    def __init__(self, text: str, builder: GraphBuilder) -> None:
        self.nodes: dict[str, _Node] = {}  # by GUID
        self.links: list[_Link] = []
        self.inactive = self.silent = 0  # ports
        self._heading: _Node | None = None
        for line in scan_lines(text, builder):
            near, state, far = (*_ARROW.split(line, maxsplit=1), "", "")[:3]
            if state and (here := _NEAR_END.fullmatch(near)) and (there := _FAR_END.fullmatch(far)):
                self._add_port(builder.line, here, state, there)
                check_link_count(len(self.links) // 2)
            elif heading := _HEADING.fullmatch(line):
                self._heading = _Node(heading[3].strip(), parse_guid(heading[1]), _LETTERS[heading[2]])
            elif not STRAY_LINE.match(line):
                raise InputError(
                    f"{line[:60]!r} is neither a heading, like CA: oak mlx5_0:, nor a whole line about a"
                    f" port. {_AGAIN}"
                )

    def _add_port(self, line: int, here: re.Match[str], state: str, there: re.Match[str]) -> None:
        guid, lid, port = parse_guid(here[1]), parse_lid(here[3]), int(here[4])
        if here[2] is None:
            node = self._below_heading(guid, lid)
        else:
            node = self.nodes.get(guid) or self.nodes.setdefault(guid, _Node(here[2].strip(), guid))
        node.ports[port] = PortAddress(port, lid, 0, guid or node.guid)
        if "Down" in state:
            return
        if there[2] is None:
            self.silent += 1
            return
        self.inactive += "Active" not in state
        near, far = _End(lid, node.name, port), _End(parse_lid(there[2]), there[4].strip(), int(there[3]))
        self.links.append(_Link(line, node, near, far, parse_guid(there[1]), _parse_speed(state)))

    def _below_heading(self, guid: str, lid: int) -> _Node:
        """Only an adapter's lines start with a GUID, and all of a switch's with the same LID."""
        node = self._heading
        first = node and next(iter(node.ports.values()), None)
        if not node or (node.letter == "S") == bool(guid) or (first and not guid and first.lid != lid):
            raise InputError(f"The heading of this port's device is missing. {_AGAIN}")
        node.guid = node.guid or guid  # the card's own is not shown
        if self.nodes.setdefault(node.guid, node) is not node:
            raise InputError(f"{node.guid} is listed twice. Keep the output of one run.")
        return node


def _find_peers(listing: _Listing, builder: GraphBuilder) -> list[_Node]:
    """The device at the far end of each link.

    Without a subnet manager there are no LIDs, and names repeat. So the best sign is a line that tells of
    the same cable from its other end.
    """
    by_cable: defaultdict[tuple[_End, _End], set[_Node]] = defaultdict(set)
    for link in listing.links:
        by_cable[link.near, link.far].add(link.node)
    by_name: defaultdict[tuple[int, str], set[_Node]] = defaultdict(set)
    for node in listing.nodes.values():
        for address in node.ports.values():
            if address.lid or node.letter == "S":
                by_name[address.lid, node.name].add(node)
    peers, unlisted = [], dict[tuple[str, str], _Node]()
    for builder.line, node, near, far, guid, _ in listing.links:
        if guid in listing.nodes:
            found = {listing.nodes[guid]}
        else:
            found = set() if guid else by_cable.get((far, near)) or by_name.get((far.lid, far.name), set())
        is_switch = node.letter in ("H", "R") or far.port > _MOST_ADAPTER_PORTS  # if it has no lines
        if len(found) > 1 or (is_switch and not (found or guid or far.lid)):
            raise InputError(
                f"No LID tells which {far.name[:64]!r} this cable leads to. Save the whole output of"
                " iblinkinfo -l, which gives GUIDs."
            )
        if not found:
            stand_in_id = "" if guid else f"lid{far.lid}" if far.lid else f"{node.guid}-port{near.port}"
            new = _Node(far.name, guid, "S" if is_switch else "", stand_in_id, is_listed=False)
            found = {unlisted.setdefault((guid or stand_in_id, far.name), new)}
        peers.append(peer := next(iter(found)))
        peer.ports.setdefault(far.port, PortAddress(far.port, far.lid, 0, peer.guid))
    return peers


def _parse_speed(state: str) -> float | None:
    """Gb/s. A lane's signalling rate is shown, which is up to 6.25% above the nominal one."""
    rate = _RATE.match(state)
    lanes, signalling = (int(rate[1]), float(rate[2])) if rate else (0, 0)
    return next((lanes * gbps for gbps in LANE_GBPS.values() if gbps <= signalling < 1.07 * gbps), None)
