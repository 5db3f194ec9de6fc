"""One state of a fabric, and what each single failure on top of it would cost."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mpiemu.network.faults import FaultSet
from mpiemu.network.topology import Flags
from mpiemu.tools.tolerance.ranking.comparison import Comparison, Condition
from mpiemu.tools.tolerance.ranking.fabric import Health
from mpiemu.tools.tolerance.ranking.forwarding import Forwarding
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
        return self.impact.outcome(self.health, self.impact.main_part.adapters(self.health))

    @cached_property
    def routes(self) -> RouteSurvey | None:
        return RouteSurvey(self.forwarding, self.outcome) if self.forwarding else None

    def rank(self, reroute: bool, on_each: Callable[[], None]) -> None:
        """To `reroute` is to spread the flows afresh after each failure, which is most of the work."""
        for fault, kind, places, left, site in self._single_failures():
            senders = self.impact.main_part.adapters(left, self.outcome.senders)
            failure = Failure(fault, kind, places, *self._lost_and_degraded(senders))
            if reroute:
                failure = self._with_loads(failure, self.impact.outcome(left, senders))
            if self.routes:
                cut, to_reroute = self.routes.cut(site, senders)
                failure = replace(failure, pairs_cut=cut, pairs_to_reroute=to_reroute)
            self.failures.append(failure)
            on_each()
        self.failures.sort(key=_harm, reverse=True)

    def _single_failures(self) -> Iterator[tuple[str, FailureKind, list[Place], Health, int]]:
        """Each one's name, kind and places, what it leaves alive, and its site as a `Walk` numbers them."""
        fabric, shape, health = self.fabric, self.fabric.shape, self.health
        for device in self.devices:
            kind: FailureKind = "switch"
            if device in shape.endpoints:
                kind = "node" if shape.forwards(device) else "adapter"
            left = fabric.without_device(health, device)
            yield shape.quote_address(device), kind, [fabric.place(device)], left, device
        for cable in self.cables:
            kind = ("cable" if fabric.is_trunk[cable] else "host cable") if shape.switches else "link"
            ends = [
                fabric.place(int(fabric.a[cable]), int(fabric.a_port[cable])),
                fabric.place(int(fabric.b[cable]), int(fabric.b_port[cable])),
            ]
            yield (
                fabric.cable_name(cable),
                kind,
                ends,
                fabric.without_cable(health, cable),
                shape.size + cable,
            )

    def _lost_and_degraded(self, left: Flags) -> tuple[list[str], list[str]]:
        """The hosts that keep none of their senders, and those that keep only some."""
        hit, kept = self._hosts_of(self.outcome.senders & ~left), self._hosts_of(left)
        return self._names(hit & ~kept), self._names(hit & kept)

    def _hosts_of(self, adapters: Flags) -> Flags:
        return np.bincount(self.fabric.host_of[adapters], minlength=len(self.fabric.hosts)) > 0

    def _names(self, hosts: Flags) -> list[str]:
        return sorted(self.fabric.hosts[host] for host in np.flatnonzero(hosts))

    def _with_loads(self, failure: Failure, after: Outcome) -> Failure:
        before, trunks = self.outcome, self.fabric.is_trunk
        used = trunks & (before.loads > 0)
        return replace(
            failure,
            unrouted_pairs=max(0, after.unrouted_pairs - before.unrouted_pairs),
            rise=rise(before.loads[trunks], after.loads[trunks]),
            rise_with_host_cables=rise(before.loads, after.loads),
            steepest_rise=rise(np.ones(used.sum()), after.loads[used] / before.loads[used]),
            busiest=self.fabric.busiest(after.flows, trunks),
        )

    def busiest(self, among: Flags | bool = True) -> LinkLoad | None:
        return self.fabric.busiest(self.outcome.flows, among)

    def installed(self, has_faults: bool) -> InstalledRoutes | None:
        return self.routes.summary(self.chosen, has_faults) if self.routes else None

    def condition(self) -> Condition:
        fabric = self.fabric
        slowing = (failure for failure in self.failures if failure.only_slows)
        return Condition(
            hosts_lost=self._names(self._hosts_of(self.chosen) & ~self._hosts_of(self.outcome.senders)),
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
            hosts_degraded=self._lost_and_degraded(faulty.outcome.senders)[1],
            rise=rise(before[trunks], after[trunks]),
            rise_with_host_cables=rise(before, after),
            worsened_failures=[f.fault for f in faulty.failures if _cuts_more(f, formerly[f.fault])],
            installed_before=self.installed(has_faults=False),
        )


def _harm(failure: Failure) -> tuple[float, ...]:
    lost, degraded = len(failure.hosts_lost), len(failure.hosts_degraded)
    return lost, failure.unrouted_pairs or 0, failure.worst_rise, degraded, failure.steepest_rise or 0.0


def _cuts_more(failure: Failure, former: Failure) -> bool:
    unroutes_more = (failure.unrouted_pairs or 0) > (former.unrouted_pairs or 0)
    return unroutes_more or not set(failure.hosts_lost) <= set(former.hosts_lost)
