"""The partition dimension of a faulty hyperbus."""

from typing import Any

from mpiemu.errors import InputError
from mpiemu.model import Case


def plan_dimension(network: Case) -> int:
    """The first dimension in which alone no two buses of dead processors differ."""
    shape: Any = network.shape
    special = {shape.bus(address, side) for address in network.dead_nodes() for side in (0, 1)}
    clashes = []
    for dimension in range(shape.dimensions):
        bit = shape.bit(dimension)
        bus = min((bus for bus in special if bus ^ bit in special), default=None)
        if bus is None:
            return dimension
        clashes.append(
            f"{shape.format_bus(bus)} and {shape.format_bus(bus ^ bit)} in dimension {dimension + 1}"
        )
    raise InputError(
        "There is no valid partition. Each dimension has two buses of dead processors that differ in it"
        f" alone: {', '.join(clashes)}. Remove faults; any {shape.dimensions // 2} can be taken over."
    )
