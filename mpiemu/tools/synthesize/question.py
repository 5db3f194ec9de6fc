"""What is asked: the network as arrays, the faults to survive, and what a rule may see."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mpiemu.errors import InputError
from mpiemu.formats.fault_text import refuse_impairments
from mpiemu.network.fault_draw import room_for_faults
from mpiemu.network.faults import FaultSet
from mpiemu.network.topology import Flags, Ints, Topology
from mpiemu.report.result import counted
from mpiemu.tools.synthesize.options import QuestionOptions
from mpiemu.tools.verify.fault_space import FaultSpace
from mpiemu.workloads.trials import EVERYONE

ANY_SOURCE = -1
_MOST_PROCESSORS, _MOST_PORTS = 1024, 1 << 15
_MOST_ROUTES = 10**10  # to one destination, in all fault sets


class Task(NamedTuple):
    """A part of a rule that shares no line with another: a destination and, if the rule sees it, a source."""

    dest: int
    source: int = ANY_SOURCE


@dataclass(frozen=True)
class Network:
    neighbor: Ints  # by address and port; -1 where there is no port
    arrival_port: Ints
    distance: Ints  # without faults, between any two
    is_barrier: Flags

    @classmethod
    def of(cls, shape: Topology) -> "Network":
        addresses = np.arange(shape.size)
        here, port = np.meshgrid(addresses, np.arange(shape.degree), indexing="ij")
        neighbor = np.asarray(shape.far_ends(here, port), np.int64)
        exists = neighbor >= 0
        arrival_port = np.full_like(neighbor, -1)
        arrival_port[exists] = shape.arrival_port(here[exists], port[exists])
        a, b = np.divmod(np.arange(shape.size**2), shape.size)
        distance = np.asarray(shape.distance(a, b), np.int64).reshape(shape.size, shape.size)
        return cls(neighbor, arrival_port, distance, np.asarray(shape.is_barrier(addresses), bool))


@dataclass(frozen=True)
class Question:
    shape: Topology
    network: Network
    space: FaultSpace
    dest: int | None  # None for all
    sees_port: bool
    sees_source: bool
    radius: int
    header_bits: int
    slack: int | None

    @classmethod
    def of(cls, options: QuestionOptions) -> "Question":
        """Raises InputError for bad input, and for what is far too large."""
        shape = options.load_topology()
        _check_network(shape)
        listed = options.listed_faults(shape)
        refuse_impairments(listed, "A rule is for dead processors and links")
        if listed.outages:
            raise InputError("A rule is for faults that last. Leave out the @ and its rounds in --faults.")
        dest = None if options.dest is None else _destination(options.dest, listed)
        ends = EVERYONE, EVERYONE if dest is None else dest
        nodes = shape.size if options.node_faults == "all" else int(options.node_faults)
        links = max(1, 2 * shape.links) if options.link_faults == "all" else int(options.link_faults)
        space = FaultSpace(listed, nodes, links, ends=ends)
        _check_space(space)
        question = cls(
            shape,
            Network.of(shape),
            space,
            dest,
            "port" in options.sees,
            "source" in options.sees,
            options.radius,
            options.header_bits,
            None if options.slack is None else int(options.slack),
        )
        if len(question.endpoints) < 2:
            raise InputError(f"{shape} has no two healthy endpoints to route between. Use a larger network.")
        return question

    @property
    def endpoints(self) -> list[int]:
        return [address for address in self.shape.endpoints if address not in self.space.listed.nodes]

    @property
    def headers(self) -> int:
        return 1 << self.header_bits

    @property
    def arrivals(self) -> int:
        """How many ways of coming to a processor the rule can tell apart. Starting there is one."""
        return self.shape.degree + 1 if self.sees_port else 1

    @property
    def longest_walk(self) -> int:
        """A packet that has gone further has been somewhere twice in the same state, and so is in a loop."""
        return self.headers * (2 * self.shape.links + 1 if self.sees_port else self.shape.size)

    def describe_faults(self) -> str:
        space = self.space
        fallible, _ = room_for_faults(space.listed, () if self.dest is None else (self.dest,))
        kinds = (
            (space.most_nodes, fallible, "dead processor"),
            (space.most_links, space.link_count, "dead link"),
        )
        amounts = [
            f"any number of {kind}s" if most >= all_ else f"up to {counted(most, kind)}"
            for most, all_, kind in kinds
            if most
        ]
        if space.listed.nodes or space.listed.arcs:
            return " and ".join(["the listed faults", *(f"{amount} besides" for amount in amounts)])
        return " and ".join(amounts) or "no faults"

    def describe_view(self) -> str:
        seen = ["the destination", "which of its ports are up"]
        if self.sees_port:
            seen.append("the arrival port")
        if self.sees_source:
            seen.append("the source")
        if self.radius:
            seen.append(f"the dead processors within {counted(self.radius, 'hop')}")
        if self.header_bits:
            seen.append(counted(self.header_bits, "header bit"))
        return f"{', '.join(seen[:-1])} and {seen[-1]}"

    def describe_promise(self) -> str:
        to = "" if self.dest is None else f" to {self.shape.format_address(self.dest)}"
        within = "" if self.slack is None else f" within its distance plus {counted(self.slack, 'hop')}"
        return f"With {self.describe_faults()}, every packet{to} that has a way arrives{within}."

    def tasks(self) -> Iterator[Task]:
        endpoints = self.endpoints
        for dest in endpoints if self.dest is None else [self.dest]:
            if self.sees_source:
                yield from (Task(dest, source) for source in endpoints if source != dest)
            else:
                yield Task(dest)


def _destination(given: int | str, listed: FaultSet) -> int:
    dest = listed.shape.address(given)
    name = listed.shape.format_address(dest)
    if dest in listed.nodes:
        raise InputError(f"The destination {name} is among the faults. Give --to a healthy processor.")
    if dest not in listed.shape.endpoints:
        raise InputError(f"{name} is no endpoint, so no packet goes to it. Give --to an endpoint.")
    return dest


def _check_network(shape: Topology) -> None:
    if shape.size > _MOST_PROCESSORS or shape.size * shape.degree > _MOST_PORTS:
        raise InputError(
            f"{shape} is far too large for a table: it has {shape.size:,} processors with up to"
            f" {shape.degree:,} ports each. The limits are {_MOST_PROCESSORS:,} processors, and"
            f" {_MOST_PORTS:,} for the two multiplied. Use a smaller network."
        )


def _check_space(space: FaultSpace) -> None:
    sets = 0
    for size in space.sizes:
        sets += space.count(size)
        if sets * space.shape.size > _MOST_ROUTES:
            raise InputError(
                f"That is far too large: {space.shape} has about {sets:,} sets of up to {size} faults, and a"
                f" rule would be tried on each. Ask for fewer than {size} faults, or use a smaller network."
            )
