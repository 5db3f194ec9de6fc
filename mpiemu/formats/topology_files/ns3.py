"""The ns-3 link list of HPCC, ASTRA-sim and SimAI: counts, the switches' numbers, and then the links."""

import re
from itertools import islice

from mpiemu.errors import InputError
from mpiemu.formats.text_files import content_lines
from mpiemu.formats.topology_files.builder import GraphBuilder, check_link_count, check_node_count
from mpiemu.formats.topology_files.hardware import parse_speed
from mpiemu.network.graph import Cable, Device, Kind

_NUMBER = "[0-9]{1,18}"
_COUNTS = re.compile(rf"({_NUMBER})\s+({_NUMBER})\s+({_NUMBER})")
# SimAI has the GPUs of a server and the NVSwitches in between, and the GPUs' type behind.
_SIMAI_COUNTS = re.compile(rf"({_NUMBER})\s+{_NUMBER}\s+({_NUMBER})\s+({_NUMBER})\s+({_NUMBER})\s+[A-Za-z].*")
_LINK = re.compile(
    rf"({_NUMBER})\s+({_NUMBER})\s+([0-9.]+[A-Za-z/]+)\s+[0-9.][0-9.eE+-]*+[a-z]*\s+([0-9.eE+-]+)"
)
_TOP = 5  # lines, among which the first link stands


def recognises(text: str) -> bool:
    first, *others = [line.strip() for _, line in islice(content_lines(text), _TOP)] or [""]
    return bool(re.match(r"(\d+\s+){2}\d+(\s|$)", first)) and any(map(_LINK.fullmatch, others))


def read(text: str, builder: GraphBuilder) -> None:
    lines = (line.partition("#")[0].strip() for line in builder.lines(text))
    size, switch_count, link_count = _counts(next(lines, ""))
    switches: set[int] = set()
    while len(switches) < switch_count and not _LINK.fullmatch(line := next(lines, "0 0 1bps 0 0")):
        switches |= {_node(word, size) for word in line.split()}
    if len(switches) != switch_count:
        raise InputError(
            f"There should be {switch_count:,} switches, but {len(switches):,} are listed. Mend one."
        )
    host: Kind = "adapter" if switches else "node"
    for name in map(str, range(size)):
        builder.declare(
            Device(name, kind="switch") if int(name) in switches else Device(name, "", host, name)
        )
    error_rates = [_connect(line, builder) for line in islice(lines, link_count)]
    if len(error_rates) < link_count:
        raise InputError(
            f"The file ends after {len(error_rates):,} of its {link_count:,} links. Mend the count in its"
            " first line, or copy the file again."
        )
    if any(rate.strip("0.") for rate in error_rates):
        builder.notes.append("The links' error rates are ignored.")
    if surplus := sum(1 for line in lines if _LINK.fullmatch(line)):
        builder.notes.append(f"Links past the count in the first line are ignored, as in ns-3: {surplus:,}.")


def _counts(line: str) -> tuple[int, int, int]:
    """Of all nodes, of switches and of links."""
    if not (counts := _COUNTS.fullmatch(line) or _SIMAI_COUNTS.fullmatch(line)):
        raise InputError(
            "These are the counts of neither ASTRA-sim's nor SimAI's link list. Make the line three numbers:"
            " all nodes, switches and links."
        )
    size, *switches, links = map(int, counts.groups())
    check_node_count(size)
    check_link_count(links)
    return size, sum(switches), links


def _connect(line: str, builder: GraphBuilder) -> str:
    """Returns the link's error rate."""
    if not (link := _LINK.fullmatch(line)) or not (speed := parse_speed(link[3])):
        raise InputError(f"{line[:60]!r} is no link. Write a line like 0 4 100Gbps 0.001ms 0.")
    size = len(builder.devices)
    builder.connect(Cable(_node(link[1], size), _node(link[2], size), speed=speed))
    return link[4]


def _node(word: str, size: int) -> int:
    if not re.fullmatch(_NUMBER, word) or int(word) >= size:
        raise InputError(f"{word[:40]!r} is none of the nodes 0 to {size - 1}. Mend it, or the first line.")
    return int(word)
