"""What the heading of a column says that it holds."""

import re
from collections.abc import Sequence

from mpiemu.formats.tables import DESTINATION, SOURCE

_END = re.compile(rf"{SOURCE.heading}|{DESTINATION.heading}|(node|end|switch)[ _]?[ab]", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W_]")
# The words that headings are made of, as in "Remote Port", "side_a_device" and "end1".
_SIDE_WORDS = {
    "source", "src", "from", "origin", "sender", "start", "tail", "local", "destination", "dest", "dst", "to",
    "target", "receiver", "end", "head", "remote", "peer", "neighbor", "neighbour",
}  # fmt: skip
_SIDES = _SIDE_WORDS | set("abzuvij012")
_DEVICES = {
    "node", "vertex", "device", "dev", "host", "hostname", "server", "system", "switch", "router", "leaf",
    "spine", "endpoint",
}  # fmt: skip
_NAMING = {"id", "name", "address", "label", "side", "guid", "dpid", "ip", "mac", "fields"}
_PORTS = {"port", "interface", "intf", "iface", "if", "ifname", "termination"}
_SPEEDS = {"speed", "gbps", "mbps"}
_OTHERS = _SPEEDS | {
    "id", "index", "idx", "no", "nr", "number", "row", "link", "edge", "cable", "weight", "cost", "length",
    "m", "km", "distance", "bandwidth", "capacity", "latency", "delay", "ms", "us", "ns", "time", "timestamp",
    "date", "type", "kind", "color", "colour", "status", "lat", "lon", "latitude", "longitude", "count",
}  # fmt: skip


def end_columns(cells: Sequence[str]) -> list[int]:
    """Of the columns that may hold a link's ends, the two that plainly do, or else none."""
    places = [place for place, cell in enumerate(cells) if _is_end(cell)]
    if places[:2] == [0, 1] and _words(cells[0]) - _SIDES == _words(cells[1]) - _SIDES:
        return [0, 1]
    choices = (
        places,
        [place for place in places if _END.fullmatch(cells[place])],
        [place for place in places if _words(cells[place]) & _DEVICES],
        [place for place in places if _words(cells[place]) & _SIDES],
    )
    return next((choice for choice in choices if len(choice) == 2), [])


def port_columns(cells: Sequence[str], ends: Sequence[int]) -> list[int]:
    """In the order of the ends."""
    ports = [place for place, cell in enumerate(cells) if _is_port(cell)]
    if not ends or len(ports) != 2:
        return []
    first, second, first_port = (_words(cells[place]) & _SIDES for place in (*ends, ports[0]))
    return ports[::-1] if first != second == first_port else ports


def is_known(heading: str) -> bool:
    return _is_end(heading) or is_attribute(heading) or _words(heading) <= _NAMING


def is_attribute(heading: str) -> bool:
    """Whether it is something that a link has, such as a weight or a port."""
    return _is_port(heading) or set() < _words(heading) <= _OTHERS


def is_speed(heading: str) -> bool:
    return bool(_words(heading) & _SPEEDS)


def is_no_name(heading: str) -> bool:
    """Nobody calls a node source or Remote Device, but node1 and leaf are common."""
    words = _words(heading)
    return bool(_END.fullmatch(heading) or (words & {*_SIDE_WORDS, "device"} and words.isdisjoint("012")))


def _is_end(heading: str) -> bool:
    words = _words(heading)
    is_a_device = (
        words <= _SIDES | _DEVICES | _NAMING and bool(words - _NAMING) and not all(map(str.isdecimal, words))
    )
    return is_a_device or bool(_END.fullmatch(heading))


def _is_port(heading: str) -> bool:
    words = _words(heading) - _SIDES
    return bool(words & _PORTS) and words <= _PORTS | _DEVICES | _NAMING | {"number", "num", "no"}


def _words(heading: str) -> set[str]:
    """Without a unit in brackets."""
    return {word.lower() for word in _WORD.findall(re.sub(r"\s[(\[].*", "", heading))}
