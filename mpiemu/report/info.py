"""The result of `info`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mpiemu.report.result import Line, Result, describe_faults, sheet

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, repr=False)
class InfoResult(Result):
    topology: str
    processors: int
    switches: int
    links: int
    degree: int  # the most ports of a processor
    diameter: int
    first_address: str
    last_address: str
    faults: list[str] | None
    healthy: int | None  # these three are None where the network is too large to search
    components: int | None
    largest_component: int | None

    def __rich__(self) -> "RenderableType":
        lines: list[Line] = [
            ("Processors", f"{self.processors:,}, from {self.first_address} to {self.last_address}"),
            ("Links", f"{self.links:,}, at most {self.degree} on a processor"),
            ("Diameter", f"{self.diameter:,} without faults"),
            ("Faults", describe_faults(self.faults)),
        ]
        if self.components is None:
            lines.append(("Components", "unknown: the network is too large to search"))
        elif self.components > 1:
            sizes = f"the largest has {self.largest_component:,} of the {self.healthy:,} healthy processors"
            lines.append(("Components", f"{self.components:,}; {sizes}"))
        else:
            lines.append(("Components", f"{self.components}, with all {self.healthy:,} healthy processors"))
        return sheet(self.topology, lines)
