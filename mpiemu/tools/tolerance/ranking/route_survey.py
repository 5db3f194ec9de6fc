"""The installed routes in one state of a fabric: their load, and the pairs that a failure would cut."""

import numpy as np

from mpiemu.network.topology import Flags
from mpiemu.tools.tolerance.ranking.forwarding import HOLE, LOOP, Forwarding, Walk
from mpiemu.tools.tolerance.ranking.impact import Outcome, rise
from mpiemu.tools.tolerance.ranking.installed import DeadEnd, InstalledRoutes


class RouteSurvey:
    """The pairs are those of the `even` spread, so that the loads can be compared."""

    def __init__(self, forwarding: Forwarding, even: Outcome) -> None:
        self.forwarding, self.fabric, self.even = forwarding, forwarding.fabric, even
        self.walk = forwarding.follow((even.senders, even.senders))

    def cut(self, site: int, left: Flags) -> tuple[int, int]:
        """The pairs whose routes touch a site that fails, and those of them with both adapters `left`."""
        fabric, pairs, cable = self.fabric, int(self.walk.crossing[site]), site - self.fabric.shape.size
        end = site if cable < 0 else fabric.a[cable]
        if not fabric.forwards[end] and not left[end]:  # they are all that adapter's own, so spare the walk
            return pairs, 0
        return pairs, pairs - int(self._walk_of_lost(self.even.senders, left).crossing[site])

    def _walk_of_lost(self, adapters: Flags, left: Flags) -> Walk:
        lost = adapters & ~left
        return self.forwarding.follow((lost, adapters), (left, lost))

    def summary(self, chosen: Flags, has_faults: bool) -> InstalledRoutes:
        fabric, walk, trunks = self.fabric, self.walk, self.fabric.is_trunk
        flows, arrived = walk.flows.max(axis=0), int(walk.lengths.sum())
        cut = walk.cut + self._walk_of_lost(chosen, self.even.senders).cut
        on_trunks = flows * trunks
        return InstalledRoutes(
            pairs=arrived + int(walk.ends[:, :, 0].sum()),
            arrived=arrived,
            hops=int(walk.lengths @ np.arange(len(walk.lengths))),
            most_hops=int(np.flatnonzero(walk.lengths).max(initial=0)),
            pairs_cut=cut,
            pairs_to_reroute=walk.cut,
            predate_faults=bool(cut) if has_faults and (walk.cut or not cut) else None,
            holes=self._dead_ends(HOLE),
            loops=self._dead_ends(LOOP),
            busiest=fabric.busiest(flows, trunks),
            over_even_spread=rise(self.even.loads * trunks, on_trunks / fabric.speeds),
            most_flows=fabric.link_load(flows, int(on_trunks.argmax())) if on_trunks.any() else None,
            busiest_host_cable=fabric.busiest(flows, ~trunks),
        )

    def _dead_ends(self, fate: int) -> list[DeadEnd]:
        name, ends = self.fabric.shape.format_address, enumerate(self.walk.ends[fate].tolist())
        found = [DeadEnd(self.fabric.place(at), n, name(a), name(b)) for at, (n, a, b) in ends if n]
        return sorted(found, key=lambda end: -end.pairs)
