"""What a ranking says of a place, a link, a failure and a leaf."""

from dataclasses import dataclass
from typing import Literal

from mpiemu.report.result import counted

FailureKind = Literal["switch", "cable", "host cable", "node", "link", "adapter"]
_VISIBLE_RISE = 0.0005  # less would be shown as 0.0%


@dataclass(frozen=True)
class Place:
    """A device, or one of its ports."""

    name: str
    port: int | None  # the number on the hardware, if the network has such numbers
    guid: str | None

    def __str__(self) -> str:
        port = "" if self.port is None else f" port {self.port}"
        guid = f" ({self.guid})" if self.guid else ""
        return self.name + port + guid


@dataclass(frozen=True)
class LinkLoad:
    link: str  # in --faults syntax
    flows: float  # in the busier direction; a whole number under forwarding tables
    speed: float | None  # Gb/s
    load: float  # flows over speed

    @property
    def amount(self) -> str:
        flows = counted(self.flows, "flow") if isinstance(self.flows, int) else f"{self.flows:,.1f} flows"
        return f"{flows} on {self.speed:g} Gb/s" if self.speed else flows

    def __str__(self) -> str:
        return f"{self.amount}: {self.link}"


@dataclass(frozen=True)
class Failure:
    """A rise is a fraction of the load before, and None where there was no load."""

    fault: str  # in --faults syntax
    kind: FailureKind
    places: list[Place]  # the device, or the two ends of the cable
    hosts_lost: list[str]
    hosts_degraded: list[str]  # they lose some adapters, and keep others
    unrouted_pairs: int | None = None  # ordered pairs in the main part without a route, beyond those before
    rise: float | None = None  # of the worst load between switches
    rise_with_host_cables: float | None = None  # of the worst load on any link
    steepest_rise: float | None = None  # on any one link between switches, busy or not
    busiest: LinkLoad | None = None  # between switches, after the failure
    pairs_cut: int | None = None  # with forwarding tables: the ordered pairs whose routes it breaks
    pairs_to_reroute: int | None = None  # those of them that stay in the main part

    @property
    def is_rerouted(self) -> bool:
        """In a fabric that is too large for it, unrouted pairs and loads are None."""
        return self.unrouted_pairs is not None

    @property
    def worst_rise(self) -> float:
        return max(self.rise or 0.0, self.rise_with_host_cables or 0.0)

    @property
    def only_slows(self) -> bool:
        return self.worst_rise >= _VISIBLE_RISE and not self.hosts_lost

    @property
    def is_worst_on_host_cable(self) -> bool:
        return self.worst_rise > (self.rise or 0.0)


@dataclass(frozen=True)
class ShortLeaf:
    switch: Place
    uplinks: int
    usual_uplinks: int
    speed: float | None  # Gb/s, of all its uplinks together
    usual_speed: float | None

    def __str__(self) -> str:
        text = f"{self.switch}\n  {counted(self.uplinks, 'uplink')}"
        if self.speed is None or self.usual_speed is None:
            return f"{text}; its peers have {self.usual_uplinks}"
        return (
            f"{text}, {self.speed:,g} Gb/s; its peers have {self.usual_uplinks}, {self.usual_speed:,g} Gb/s"
        )
