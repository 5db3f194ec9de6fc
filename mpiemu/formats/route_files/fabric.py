"""A network in the terms of InfiniBand's tables: GUIDs, LIDs, and the port numbers on the hardware."""

from typing import NamedTuple

from mpiemu.errors import InputError
from mpiemu.network.distances import MAX_TABLE
from mpiemu.network.graph import Graph
from mpiemu.network.topology import Topology


class Port(NamedTuple):
    """What a LID stands for."""

    address: int
    number: int  # on the hardware; 0 for a switch


class Fabric:
    def __init__(self, shape: Topology) -> None:
        self.shape = graph = _checked(shape)
        self.switches = range(graph.size - graph.switches, graph.size)
        self.cabled: list[dict[int, int]] = [{} for _ in graph.devices]  # our port, by the hardware's number
        # By switch and number, where a route ends that leaves there: at the switch itself, or at an adapter.
        self.ends = {switch: {0: Port(switch, 0)} for switch in self.switches}
        for cable, (a_port, b_port) in zip(graph.cables, graph.cable_ports.tolist(), strict=True):
            a, b = Port(cable.a, cable.a_port or 0), Port(cable.b, cable.b_port or 0)
            for near, far, ours in (a, b, a_port), (b, a, b_port):
                self.cabled[near.address][near.number] = ours
                if near.address in self.switches and far.address not in self.switches:
                    self.ends[near.address][near.number] = far
        self.by_guid: dict[str, Port] = {}
        self.by_lid: dict[int, Port] = {}
        self.with_guid: set[Port] = set()  # those whose own GUID is known, and not just their node's
        for address in range(graph.size):
            self._index(address)
        self.with_lid = set(self.by_lid.values())

    def _index(self, address: int) -> None:
        device, numbers = (
            self.shape.devices[address],
            [0] if address in self.switches else self.cabled[address],
        )
        if device.guid and len(numbers) == 1:  # an export of a port list has the port's GUID here
            self.by_guid[device.guid] = Port(address, min(numbers))
        for own in device.addresses:
            port = Port(address, own.port)
            if own.guid:
                self.by_guid[own.guid] = port
                self.with_guid.add(port)
            if own.lid:
                self.by_lid |= dict.fromkeys(range(own.lid, own.lid + 2**own.lmc), port)

    def name(self, port: Port) -> str:
        return self.shape.names[port.address]


def _checked(shape: Topology) -> Graph:
    if not isinstance(shape, Graph) or not any(d.guid for d in shape.devices if d.kind == "switch"):
        lacking = "no GUIDs of switches"
    elif not all(cable.a_port and cable.b_port for cable in shape.cables):
        lacking = "cables without port numbers from 1 up"
    elif shape.size > MAX_TABLE:
        raise InputError(
            f"Forwarding tables are read for up to {MAX_TABLE:,} nodes, and {shape} has {shape.size:,}."
            " Use a smaller fabric."
        )
    else:
        return shape
    raise InputError(
        f"{shape} has {lacking}, which forwarding tables refer to. As the topology, give the output of"
        " ibnetdiscover for the same fabric."
    )
