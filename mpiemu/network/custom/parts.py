"""What `completion` puts in front of a topology's own class, to make its methods quick for all callers.

The names of these attributes are such as no user's class is likely to have.
"""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from mpiemu.errors import InputError, MpiemuError, describe_crash, nearest
from mpiemu.network.distances import Hops
from mpiemu.network.lanes import Method, elementwise
from mpiemu.network.topology import ArrayTopology, Ints, Topology, quoted

_MOST_NAMES = 1 << 22


def _looked_up(table: str) -> Callable[[Method], Method]:
    return partial(elementwise, for_arrays=lambda shape, a, b: getattr(shape, table)[a, b].astype(np.int64))


class Part(ArrayTopology):
    as_given: Topology  # whose methods call one another, and never these


class LinksInTables(Part):
    """So `neighbor` may be any Python, and need not compile."""

    _derived_neighbors: Any

    def has_port(self, address: Any, port: Any) -> Any:
        in_range = (port >= 0) & (port < self.degree)
        return in_range & (self.neighbor(address, port * in_range) >= 0)

    @_looked_up("_derived_neighbors")
    def neighbor(self, address: Any, port: Any) -> Any:
        return int(self._derived_neighbors[address, port])


class ArrivalsInTable(Part):
    _derived_arrivals: Any

    @_looked_up("_derived_arrivals")
    def arrival_port(self, address: Any, port: Any) -> Any:
        return int(self._derived_arrivals[address, port])


class ArrivalsByPort(Part):
    """Where all processors are alike in this, it spares the cache a table."""

    _usual_arrivals: Ints

    @partial(elementwise, for_arrays=lambda shape, address, port: shape._usual_arrivals[port] + 0 * address)
    def arrival_port(self, address: Any, port: Any) -> Any:
        return int(self._usual_arrivals[port])


class LinksByFormula(Part):
    """Only a sample has been validated, so what would corrupt the engine's tables is checked on each use.

    This is for a regular network. All of these methods are kept short, so that they are compiled inline.
    """

    @elementwise
    def neighbor(self, address: Any, port: Any) -> Any:
        there = self.as_given.neighbor(address, port)
        if there < 0 or there >= self.size:
            raise ValueError("that is no address. If only a few processors lack ports, set regular = False")
        return there


class SomeLinksByFormula(Part):
    @partial(elementwise, kind=bool)
    def has_port(self, address: Any, port: Any) -> Any:
        return 0 <= port < self.degree and self.as_given.has_port(address, port)

    @elementwise
    def neighbor(self, address: Any, port: Any) -> Any:
        if not self.as_given.has_port(address, port):
            return -1
        there = self.as_given.neighbor(address, port)
        if there < 0 or there >= self.size:
            raise ValueError("that is no address")
        return there


class ArrivalsByFormula(Part):
    """The topology's own, or else the search that every topology has."""

    @elementwise
    def arrival_port(self, address: Any, port: Any) -> Any:
        return self._checked_arrival(address, port) if self.regular or self.has_port(address, port) else 0

    def _checked_arrival(self, address: Any, port: Any) -> Any:
        back = self.as_given.arrival_port(address, port)
        if back < 0 or back >= self.degree:
            raise ValueError("no port of the neighbour leads back")
        return back


class ArrivalsByGuess(ArrivalsByFormula):
    """Without parallel links, any port that leads back is the right one. Mostly the usual one does."""

    _usual_arrivals: Ints  # by port

    def _guessed_arrivals(self, address: Ints, port: Ints) -> Ints:
        address, port = np.broadcast_arrays(address, port)
        there, back = self.neighbor(address, port), self._usual_arrivals[port]
        is_odd = (there >= 0) & (self.neighbor(np.maximum(there, 0), back) != address)
        back[is_odd] = super().arrival_port(address[is_odd], port[is_odd])
        return back

    @partial(elementwise, for_arrays=_guessed_arrivals)
    def arrival_port(self, address: Any, port: Any) -> Any:
        there, back = self.neighbor(address, port), self._usual_arrivals[port]
        if there < 0 or self.neighbor(there, back) == address:
            return back
        return self._checked_arrival(address, port)


class DistancesInTable(Part):
    @cached_property
    def _derived_hops(self) -> Hops:
        return self.distance_searches.whole_table

    @_looked_up("_derived_hops")
    def distance(self, a: Any, b: Any) -> Any:
        return int(self._derived_hops[a, b])


class DistancesByFormula(Part):
    @elementwise
    def distance(self, a: Any, b: Any) -> Any:
        return self.as_given.distance(a, b)


class DistancesBySearch(Part):
    distance = Topology.distance


class OwnAddresses(Part):
    """For a topology with a `format_address`. Without a `parse_address`, names are looked up."""

    def format_address(self, address: int) -> str:
        try:
            return self.as_given.format_address(int(address))
        except Exception as error:
            raise InputError(describe_crash(f"{self}: format_address({address}) fails", error)) from None

    def quote_address(self, address: int) -> str:
        name = self.format_address(address)
        return name if re.fullmatch(r"\((?:\w|, ?|-(?=\w))*\)", name) else quoted(name)

    def parse_address(self, text: str) -> int:
        if not self.as_given.gives("parse_address"):
            return self._look_up(text)
        try:
            address = self.as_given.parse_address(text)
        except MpiemuError:
            raise
        except Exception:  # such as int's ValueError, or a dictionary's KeyError
            address = -1
        if not isinstance(address, int | np.integer) or not 0 <= address < self.size:
            raise self._no_address(text, None)
        return int(address)

    def _look_up(self, text: str) -> int:
        if (address := self._derived_addresses.get(_without_spaces(text))) is None:
            raise self._no_address(text, nearest(text, map(self.format_address, range(self.size))))
        return address

    def has_address(self, text: str) -> bool:
        if self.as_given.gives("parse_address"):
            return super().has_address(text)
        return _without_spaces(text) in self._derived_addresses  # without the slow search for a suggestion

    @cached_property
    def _derived_addresses(self) -> dict[str, int]:
        if self.size > _MOST_NAMES:
            raise InputError(f"{self} has too many addresses to look one up. Give its class a parse_address.")
        found: dict[str, int] = {}
        for address in range(self.size):
            name = self.format_address(address)
            if (first := found.setdefault(_without_spaces(name), address)) != address:
                raise InputError(
                    f"{self}: format_address gives {name!r} for both {first} and {address}."
                    " Give each processor a name of its own."
                )
        return found

    def _no_address(self, text: str, close: str | None) -> InputError:
        hint = f"Did you mean {close}?" if close else f"Write one like {self.format_address(self.size - 1)}."
        return InputError(f"{text[:60]!r} is no address of {self}. {hint}")


def _without_spaces(name: str) -> str:
    """Those between two words stay."""
    return re.sub(r"(?<!\w) | (?!\w)", "", " ".join(name.split()))
