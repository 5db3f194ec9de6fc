"""From a topology as it was written to one that the engine can use: validated, with the rest derived."""

import os
from contextlib import suppress
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np

from mpiemu.imports import import_beside, is_imported_from
from mpiemu.network.custom import parts, validation
from mpiemu.network.custom.wiring import Wiring, read_wiring
from mpiemu.network.distances import MAX_TABLE, longest
from mpiemu.network.lanes import is_arithmetic
from mpiemu.network.topology import ArrayTopology, Topology

Parts = tuple[type, ...]

# These are large, so they are not sent to other ranks.
_MADE_AGAIN = ("distance_searches", "_derived_hops", "_derived_addresses")


class Completed(parts.Part):
    """An instance of the given class, with its attributes. The parts that it needs come before that."""

    made_of: Parts
    # Those of a dataclass would make it unhashable, or frozen.
    __eq__, __hash__, __setattr__ = object.__eq__, object.__hash__, object.__setattr__

    def gives(self, name: str) -> bool:
        return self.as_given.gives(name)

    def settle_forwarding(self, endpoints_forward: bool | None) -> None:
        """What the class says of distances holds only for its own way of forwarding."""
        if endpoints_forward in (None, self.endpoints_forward):
            return
        had_barriers = self.has_barriers
        super().settle_forwarding(endpoints_forward)
        if had_barriers != self.has_barriers:
            self.__class__ = _class_of(type(self.as_given), (_derived_distances(self), *self.made_of))
            if self.size <= MAX_TABLE:
                vars(self)["diameter"] = longest(self.distance_searches.whole_table)

    def __reduce__(self) -> Any:
        state = {name: value for name, value in vars(self).items() if name not in _MADE_AGAIN}
        kind = type(self.as_given)
        return _assemble, (_Imports(kind), kind, self.made_of, state)


class _Imports:
    """Unpickled before the class, which may import the files beside its own."""

    def __init__(self, kind: type[Topology]) -> None:
        self.folder = os.path.dirname(kind.defined_in or "")

    def __reduce__(self) -> Any:
        return (import_beside, (self.folder,)) if is_imported_from(self.folder) else (tuple, ())


def complete(given: Topology) -> Topology:
    """Raises InputError for a mistake in it. What is given is not changed."""
    if isinstance(given, ArrayTopology):
        return given
    for name, value in validation.check_attributes(given := copy(given)).items():
        with suppress(AttributeError):  # a property stays as it is
            object.__setattr__(given, name, value)
    wiring = read_wiring(given)
    chosen, state = _links(given, wiring)
    if given.gives("format_address") or given.gives("parse_address"):
        chosen += (parts.OwnAddresses,)
    state = {name: value for name, value in vars(given).items() if name != "distance_searches"} | state
    shape = _assemble(None, type(given), (_derived_distances(given), *chosen), state | {"as_given": given})
    if shape.switches and not shape.endpoints_forward:
        shape._find_barriers()
    if given.gives("distance"):
        validation.check_distances(shape, given)
        if _keeps_its_distances(shape, given):
            shape = _assemble(None, type(given), (parts.DistancesByFormula, *chosen), vars(shape))
    validation.check_counts(shape, given, wiring)
    validation.check_addresses(shape, given, wiring)
    return shape


def _links(given: Topology, wiring: Wiring) -> tuple[Parts, dict[str, Any]]:
    """The parts that answer for ports, and the attributes that they need."""
    facts = {"regular": wiring.is_regular, "has_parallel_links": wiring.has_parallel_links}
    state: dict[str, Any] = facts | {"_usual_arrivals": wiring.usual_arrivals()}
    if wiring.is_whole:
        state["_derived_neighbors"] = wiring.neighbors.astype(np.int32)
        if ((wiring.arrivals == state["_usual_arrivals"]) | (wiring.neighbors < 0)).all():
            return (parts.LinksInTables, parts.ArrivalsByPort), state
        state["_derived_arrivals"] = wiring.arrivals.astype(np.int16)
        return (parts.LinksInTables, parts.ArrivalsInTable), state
    # A sample may have missed what the class declares.
    state["regular"] &= given.regular and not given.gives("has_port")
    state["has_parallel_links"] |= given.has_parallel_links
    links = parts.LinksByFormula if state["regular"] else parts.SomeLinksByFormula
    can_guess = not (state["has_parallel_links"] or given.gives("arrival_port"))
    return (links, parts.ArrivalsByGuess if can_guess else parts.ArrivalsByFormula), state


def _derived_distances(shape: Topology) -> type:
    return parts.DistancesInTable if shape.size <= MAX_TABLE else parts.DistancesBySearch


def _keeps_its_distances(shape: Topology, given: Topology) -> bool:
    """A table is quicker than any Python but a formula, and always compiles."""
    if shape.size <= validation.ALL_PAIRS:
        return False
    return shape.size > MAX_TABLE or is_arithmetic(given.distance, *validation.sample_pairs(shape))


def _assemble(_: object, kind: type[Topology], chosen: Parts, state: dict[str, Any]) -> Completed:
    shape = object.__new__(_class_of(kind, chosen))
    vars(shape).update(state)
    if isinstance(held := object.__getstate__(state["as_given"]), tuple):  # it has __slots__
        for name, value in held[1].items():
            setattr(shape, name, value)
    return shape


@lru_cache(16)
def _class_of(kind: type[Topology], chosen: Parts) -> type[Completed]:
    chosen = tuple(dict.fromkeys(chosen))
    return type(kind.__name__, (*chosen, Completed, kind), {"made_of": chosen, "__module__": __name__})
