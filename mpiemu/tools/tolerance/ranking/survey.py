"""One state of a fabric, and what each single failure on top of it would cost."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.faults import FaultSet
from mpiemu.network.topology import Flags
from mpiemu.tools.tolerance.ranking.comparison import Comparison, Condition
from mpiemu.tools.tolerance.ranking.fabric import Health
from mpiemu.tools.tolerance.ranking.forwarding import Forwarding, Walk
from mpiemu.tools.tolerance.ranking.impact import Impact, Outcome, rise
from mpiemu.tools.tolerance.ranking.installed import InstalledRoutes
from mpiemu.tools.tolerance.ranking.leaves import short_leaves
from mpiemu.tools.tolerance.ranking.records import Failure, FailureKind, LinkLoad, Place
from mpiemu.tools.tolerance.ranking.route_survey import RouteSurvey


class Survey:
    def __init__(self, impact: Impact, faults: FaultSet, ports: NDArray[np.int16] | None) -> None:
        self.fabric = fabric = impact.fabric
        self.health = health = fabric.health(faults)
        self.forwarding = None if ports is None else Forwarding(fabric, ports, faults)
        self.failures: list[Failure] = []  # the worst first
        self.impact, self.chosen = impact, impact.main_part.chosen
        matters = fabric.forwards | np.isin(np.arange(fabric.shape.size), np.flatnonzero(self.chosen))
        self.devices = [each for each in fabric.shape.fallible if health.devices[each] and matters[each]]
        self.cables: list[int] = np.flatnonzero(health.cables.any(axis=0) & matters[fabric.a]).tolist()

    def __len__(self) -> int:
        return len(self.devices) + len(self.cables)

    @cached_property
    def outcome(self) -> Outcome:
        return self.impact.outcome(self.health)

    @cached_property
    def routes(self) -> RouteSurvey | None:
        return self.forwarding and RouteSurvey(self.forwarding, self.outcome)

    def rank(self, on_each: Callable[[], None]) -> None:
        for failure in self._single_failures():
            self.failures.append(failure)
            on_each()
        self.failures.sort(key=_harm, reverse=True)

    def _single_failures(self) -> Iterator[Failure]:
        fabric, shape = self.fabric, self.fabric.shape
        for device in self.devices:
            kind: FailureKind = "switch"
            if device in shape.endpoints:
                kind = "node" if shape.forwards(device) else "adapter"
            left, crossing = fabric.without_device(self.health, device), partial(Walk.through, device=device)
            yield self._failure(shape.quote_address(device), kind, [fabric.place(device)], left, crossing)
        for cable in self.cables:
            kind = ("cable" if fabric.is_trunk[cable] else "host cable") if shape.switches else "link"
            ends = [
                fabric.place(int(fabric.a[cable]), int(fabric.a_port[cable])),
                fabric.place(int(fabric.b[cable]), int(fabric.b_port[cable])),
            ]
            left, crossing = fabric.without_cable(self.health, cable), partial(Walk.along, cable=cable)
            yield self._failure(fabric.cable_name(cable), kind, ends, left, crossing)

    def _failure(
        self,
        fault: str,
        kind: FailureKind,
        places: list[Place],
        left: Health,
        crossing: Callable[[Walk], int],
    ) -> Failure:
        before, after = self.outcome, self.impact.outcome(left, self.outcome.senders)
        trunks = self.fabric.is_trunk
        used = trunks & (before.loads > 0)
        cut, to_reroute = self.routes.cut(crossing, after.senders) if self.routes else (None, None)
        return Failure(
            fault=fault,
            kind=kind,
            places=places,
            hosts_lost=self._hosts((before.adapters > 0) & (after.adapters == 0)),
            hosts_degraded=self._degraded(after),
            unrouted_pairs=max(0, after.unrouted_pairs - before.unrouted_pairs),
            rise=rise(before.loads[trunks], after.loads[trunks]),
            rise_with_host_cables=rise(before.loads, after.loads),
            steepest_rise=rise(np.ones(used.sum()), after.loads[used] / before.loads[used]),
            busiest=self.fabric.busiest(after.flows, trunks),
            pairs_cut=cut,
            pairs_to_reroute=to_reroute,
        )

    def _hosts(self, which: Flags) -> list[str]:
        return sorted(self.fabric.hosts[host] for host in np.flatnonzero(which))

    def _degraded(self, after: Outcome) -> list[str]:
        return self._hosts((after.adapters > 0) & (after.adapters < self.outcome.adapters))

    def busiest(self, among: Flags | bool = True) -> LinkLoad | None:
        return self.fabric.busiest(self.outcome.flows, among)

    def installed(self, has_faults: bool) -> InstalledRoutes | None:
        return self.routes.summary(self.chosen, has_faults) if self.routes else None

    def condition(self) -> Condition:
        fabric = self.fabric
        asked = np.bincount(fabric.host_of, self.chosen) > 0
        slowing = (failure for failure in self.failures if failure.only_slows)
        return Condition(
            hosts_lost=self._hosts(asked & (self.outcome.adapters == 0)),
            unrouted_pairs=self.outcome.unrouted_pairs,
            busiest=self.busiest(fabric.is_trunk),
            busiest_link=self.busiest(),
            short_leaves=list(short_leaves(fabric, self.health, self.impact.levels, self.chosen)),
            worst_failure=next(iter(self.failures), None),
            worst_for_load=max(slowing, key=lambda failure: failure.worst_rise, default=None),
        )

    def compared_with(self, faulty: "Survey") -> Comparison:
        before, after, trunks = self.outcome.loads, faulty.outcome.loads, self.fabric.is_trunk
        formerly = {failure.fault: failure for failure in self.failures}
        return Comparison(
            before=self.condition(),
            after=faulty.condition(),
            hosts_degraded=self._degraded(faulty.outcome),
            rise=rise(before[trunks], after[trunks]),
            rise_with_host_cables=rise(before, after),
            worsened_failures=[f.fault for f in faulty.failures if _cuts_more(f, formerly[f.fault])],
            installed_before=self.installed(has_faults=False),
        )


def _harm(failure: Failure) -> tuple[float, ...]:
    lost, degraded = len(failure.hosts_lost), len(failure.hosts_degraded)
    return lost, failure.unrouted_pairs, failure.worst_rise, degraded, failure.steepest_rise or 0.0


def _cuts_more(failure: Failure, former: Failure) -> bool:
    return (
        bool({*failure.hosts_lost} - {*former.hosts_lost}) or failure.unrouted_pairs > former.unrouted_pairs
    )
