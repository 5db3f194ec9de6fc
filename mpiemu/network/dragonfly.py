"""The dragonfly of Kim, Dally, Scott and Abts (2008), with one link between each two groups."""

import cmath
import re

from mpiemu.errors import InputError
from mpiemu.network.topology import MAX_DEGREE, MAX_PROCESSORS, Topology


class Dragonfly(Topology):
    """Each router has p endpoints, a link to the other a - 1 routers of its group, and h global links.

    A router's ports are in that order. Endpoints have the first addresses, and routers the last. A group's
    global links are counted router by router, and number k leads k + 1 groups onward: a palm tree.
    """

    regular = False
    endpoints_forward = False
    connectivity = 1  # an endpoint hangs on one cable

    def __init__(self, p: int, a: int, h: int) -> None:
        self.p, self.a, self.h, self.groups = p, a, h, a * h + 1
        self.name = f"dragonfly:{p},{a},{h}"
        self.endpoints_per_group, self.switches = p * a, a * self.groups
        self.endpoint_count = p * self.switches
        self.size = self.endpoint_count + self.switches
        self.first_global_port = p + a - 1
        self.degree = self.first_global_port + h
        self.diameter = 5 if a > 1 else 3
        self.fallible_links = self.switches * (a - 1 + h) // 2
        self.links = self.endpoint_count + self.fallible_links
        if min(p, a, h) < 1:
            raise InputError(
                f"{self} needs at least 1 endpoint on a router (p), 1 router in a group (a) and 1 global link"
                " on a router (h). Write it like dragonfly:2,4,2."
            )
        if self.size > MAX_PROCESSORS or self.degree > MAX_DEGREE:
            raise InputError(
                f"{self} has more than {MAX_PROCESSORS:,} processors, or {MAX_DEGREE:,} ports on a router."
                " Use a smaller p, a or h."
            )

    def router(self, group: int, place: int) -> int:
        return self.endpoint_count + group * self.a + place

    def router_of(self, address: int) -> int:
        """The router on which an endpoint hangs. A router is its own."""
        return address if address >= self.endpoint_count else self.endpoint_count + address // self.p

    def locate(self, address: int) -> tuple[int, int]:
        """The group, and the router's place in it."""
        return divmod(self.router_of(address) - self.endpoint_count, self.a)

    def gateway(self, group: int, other: int) -> int:
        """The router of a group that has the link to the other."""
        return self.router(group, (other - group - 1) % self.groups // self.h)

    def port_to(self, router: int, there: int) -> int:
        """A router's port to an adjacent one."""
        (group, place), (its_group, its_place) = self.locate(router), self.locate(there)
        if group == its_group:
            return self.p + (its_place - place - 1) % self.a
        return self.first_global_port + (its_group - group - 1) % self.groups % self.h

    def neighbor(self, address: int, port: int) -> int:
        if address < self.endpoint_count:
            return self.router_of(address) if port == 0 else -1
        if port < self.p:
            return (address - self.endpoint_count) * self.p + port
        group, place = self.locate(address)
        if port < self.first_global_port:
            return self.router(group, (place + port - self.p + 1) % self.a)
        onward = place * self.h + port - self.first_global_port + 1
        return self.router((group + onward) % self.groups, self.a - 1 - place)

    def arrival_port(self, address: int, port: int) -> int:
        if address < self.endpoint_count:
            return address % self.p
        return 0 if port < self.p else self.port_to(self.neighbor(address, port), address)

    def distance(self, a: int, b: int) -> int:
        if a == b:
            return 0
        start, end = self.router_of(a), self.router_of(b)
        (group, place), (its_group, its_place) = self.locate(start), self.locate(end)
        cables = (a != start) + (b != end)
        if group == its_group:
            return cables + (start != end)
        hops = 1 + (start != self.gateway(group, its_group)) + (end != self.gateway(its_group, group))
        # Two global links in a row lead to the same place in any group that is fewer than h away.
        if place == its_place and (its_group - group + self.h - 1) % self.groups < 2 * self.h - 1:
            hops = min(hops, 2)
        return cables + hops

    def format_address(self, address: int) -> str:
        group, place = self.locate(address)
        return (
            f"n{group}.{place}.{address % self.p}" if address < self.endpoint_count else f"r{group}.{place}"
        )

    def parse_address(self, text: str) -> int:
        if re.fullmatch(r"(r|n[0-9]{1,18}\.)[0-9]{1,18}\.[0-9]{1,18}", text.lower()):
            group, place, *slot = map(int, text[1:].split("."))
            if group < self.groups and place < self.a and max(slot, default=0) < self.p:
                return (group * self.a + place) * self.p + slot[0] if slot else self.router(group, place)
        raise InputError(
            f"{text[:60]!r} is no address of {self}. Write a router by its group and place, as r0.0 to"
            f" {self.format_address(self.size - 1)}, or an endpoint by its router and number, as n0.0.0 to"
            f" {self.format_address(self.endpoint_count - 1)}."
        )

    def draw_at(self, address: int) -> tuple[float, float]:
        """A ring of groups, each a ring of routers inside a ring of their endpoints."""
        group, place = self.locate(address)
        inner = max(0.6, self.a / 4.5)
        outer = max(inner + 1.2, self.endpoints_per_group / 5)
        spot = _on_ring((group + 0.5) / self.groups, (outer + 1) * max(2, self.groups / 2.3))
        if address >= self.endpoint_count:
            spot += _on_ring((place + 0.5) / self.a, inner)
        else:
            spot += _on_ring((place * self.p + address % self.p + 0.5) / self.endpoints_per_group, outer)
        return spot.real, spot.imag

    def draw_box(self, address: int) -> str:
        return f"group {self.locate(address)[0]}"


def _on_ring(turns: float, radius: float) -> complex:
    """Clockwise from the top."""
    return cmath.rect(radius, cmath.tau * (turns - 0.25))
