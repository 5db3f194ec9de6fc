"""What the tools have in common: their ids, speeds and stray lines, and cables listed from both ends."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import GraphBuilder
from mpiemu.network.graph import MAX_LID, Cable, Device, PortAddress

# Progress, warnings and errors, which land in the file when both output streams are saved, and the prompt
# of a copy from the terminal.
STRAY_LINE = re.compile(
    r"DR path |ibwarn:|ibpanic:|iberror:|(?>\S*(ibnetdisc|iblinkinfo))\S*:|\S+\.c:\d+"
    r"|(\[[^\]]*\]|\S*) ?[$#>]($| (sudo )?\S*(ibnetdiscover|iblinkinfo)\b)"
)
LANE_GBPS = {
    "SDR": 2.5, "DDR": 5.0, "QDR": 10.0, "FDR10": 10.0, "FDR": 14.0,
    "EDR": 25.0, "HDR": 50.0, "NDR": 100.0, "XDR": 200.0,
}  # fmt: skip

Port = tuple[str, int]  # a device's id, and the number on the hardware


class CableEnd(NamedTuple):
    """A cable as one of its ends reports it."""

    line: int
    near: Port
    far: Port
    speed: float | None


def scan_lines(text: str, builder: GraphBuilder) -> Iterator[str]:
    """A copy from a web page has no-break spaces, which would hide speeds and vendors' names."""
    return builder.lines(text.replace("\xa0", " "))


def make_device(
    letter: str, node_id: str, description: str, guid: str, addresses: tuple[PortAddress, ...] = ()
) -> Device:
    """`letter` is S for a switch. A router leads out of the subnet, so within it, it is an adapter."""
    if letter == "S":
        return Device(node_id, description, "switch", "", guid, addresses)
    inside_switch = "aggregation node" in description.lower()
    return Device(node_id, description, "aggregator" if inside_switch else "adapter", "", guid, addresses)


def parse_lid(digits: str) -> int:
    """Until a subnet manager gives it a LID, a port shows 0 or 65535."""
    return int(digits) if int(digits) <= MAX_LID else 0


def lay_cables(builder: GraphBuilder, ends: Iterable[CableEnd], unlisted: Container[str] = ()) -> None:
    """`unlisted` holds the devices that are known to report nothing themselves."""
    seen: dict[Port, tuple[Port, int]] = {}
    reporters: set[Port] = set()
    for end in ends:
        builder.line, near, far = end.line, end.near, end.far
        if far[0] not in builder.places:
            raise InputError(
                f"This links to {far[0]!r}, which the file never defines. If it is cut short, save it again."
            )
        reporters.add(near)
        if near not in seen:
            builder.connect(Cable(builder.place(near[0]), builder.place(far[0]), near[1], far[1], end.speed))
        for port, other in (near, far), (far, near):
            earlier, line = seen.setdefault(port, (other, end.line))
            if earlier != other:
                raise InputError(
                    f"Port {port[1]} of {port[0]} leads to {other[0]}[{other[1]}] here, but to"
                    f" {earlier[0]}[{earlier[1]}] on line {line}. Mend one, or scan the fabric again."
                )
    if one_sided := sum(device not in unlisted for device, _ in seen.keys() - reporters):
        builder.notes.append(f"Cables listed from one end only: {one_sided:,}. The file may be cut short.")
    # A scan follows the cables, so it finds no device without one.
    if uncabled := len(builder.devices) - len({device for device, _ in seen}):
        builder.notes.append(f"Devices without a cable: {uncabled:,}. The file may be cut short.")
