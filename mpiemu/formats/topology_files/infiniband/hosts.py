"""Which machine holds an adapter. Only its description tells: `oak mlx5_0` is in oak."""

import re
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import replace

from mpiemu.formats.topology_files.builder import GraphBuilder

_CARD = r"HCA-|mlx\d|hfi\d|qib\d"  # what a host calls one of its cards
_MODEL = "ConnectX|BlueField|InfiniHost|Mellanox Technologies"
_NO_HOST_NAME = re.compile(
    rf"$|localhost\b|MT\d{{4,5}}\b|(Mellanox|NVIDIA|QLogic|Voltaire|Intel) (?!{_CARD})"
    rf"|(Cisco|Dell|HPE?|IBM|Lenovo|Oracle|Sun|Supermicro|MCX\S+|MT_\d+)\s.*({_MODEL})"
    rf"|(?>\S*({_MODEL})\S*)(?!\s+({_CARD}))"
)
_HOST_AND_MODEL = re.compile(rf"(?!.*\s({_CARD}))\S+\s.*({_MODEL})")


def apply_name_map(builder: GraphBuilder, names: Mapping[str, str]) -> None:
    """`names`, by id, replace the descriptions that name no host."""
    renamed = {
        place: device
        for place, device in enumerate(builder.devices)
        if device.kind == "adapter" and names.get(device.id, "").strip() not in ("", device.label.strip())
    }
    repeated, kept = _repeated(builder) if renamed else (), 0
    for place, device in renamed.items():
        if _host(device.label, repeated):
            kept += 1
        else:
            builder.devices[place] = replace(device, label=names[device.id])
    if kept:
        builder.notes.append(f"Adapters that name their host, so that the name map is not used: {kept:,}.")


def name_hosts(builder: GraphBuilder) -> None:
    repeated, nameless, twins = _repeated(builder), 0, 0
    for place, device in enumerate(builder.devices):
        if device.kind == "adapter":
            host = _host(device.label, repeated)
            builder.devices[place] = replace(device, host=host or device.id)
            nameless += not host
            twins += bool(host) and device.label in repeated
    if nameless:
        builder.notes.append(f"Adapters that name no host: {nameless:,}. Each counts as a host of its own.")
    if twins:
        builder.notes.append(
            f"Adapters that repeat a host's name and a model: {twins:,}. They share that host."
        )


def _host(description: str, repeated: Container[str]) -> str:
    """Nothing for a vendor's default, or for a description that several machines share."""
    # No machine has two cards called mlx5_0, but it may well have two of one model.
    is_shared = description in repeated and not _HOST_AND_MODEL.match(description.strip())
    return "" if is_shared or _NO_HOST_NAME.match(description.strip()) else description.split()[0]


def _repeated(builder: GraphBuilder) -> set[str]:
    """The descriptions that several cards have."""
    ports = {cable.a: cable.a_port for cable in builder.cables} | {c.b: c.b_port for c in builder.cables}
    # A port list shows a two-port card as two adapters, which share a description but not a port number.
    copies = Counter((device.label, ports.get(place)) for place, device in enumerate(builder.devices))
    return {label for (label, _), count in copies.items() if count > 1}
