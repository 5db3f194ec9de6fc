"""A fabric before and after the faults that are given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mpiemu.report.result import Line, counted
from mpiemu.tools.tolerance.ranking.failure_tables import a_few, describe_loss
from mpiemu.tools.tolerance.ranking.installed import InstalledRoutes
from mpiemu.tools.tolerance.ranking.records import Failure, LinkLoad, ShortLeaf


@dataclass(frozen=True)
class Condition:
    hosts_lost: list[str]
    unrouted_pairs: int
    busiest: LinkLoad | None  # between switches
    busiest_link: LinkLoad | None  # host cables included
    short_leaves: list[ShortLeaf]
    worst_failure: Failure | None  # the first of the ranking
    worst_for_load: Failure | None  # of those that lose no host


@dataclass(frozen=True)
class Comparison:
    before: Condition  # the whole fabric
    after: Condition
    hosts_degraded: list[str]
    rise: float | None  # of the worst load between switches
    rise_with_host_cables: float | None
    worsened_failures: list[str]  # they lose hosts or routes that they would leave to the whole fabric
    installed_before: InstalledRoutes | None

    def lines(self, trunk: str) -> Iterator[Line]:
        before, after = self.before, self.after
        yield "Hosts lost", _change(len(before.hosts_lost), len(after.hosts_lost)) + _names(after.hosts_lost)
        yield "Hosts degraded", _change(0, len(self.hosts_degraded)) + _names(self.hosts_degraded)
        yield "Pairs without a route", _change(before.unrouted_pairs, after.unrouted_pairs)
        if trunk != "link":
            yield "Leaves short of uplinks", _change(len(before.short_leaves), len(after.short_leaves))
        yield f"Busiest {trunk}", self._both(lambda each: str(each.busiest or "none"), self.rise)
        if (before.busiest_link, after.busiest_link) != (before.busiest, after.busiest):
            rise = self.rise_with_host_cables
            yield "Busiest link of all", self._both(lambda each: str(each.busiest_link or "none"), rise)
        yield "Worst next failure", self._both(lambda each: _harm(each.worst_failure))
        if before.worst_for_load or after.worst_for_load:
            harmless = "none raises it without losing hosts"
            yield "Worst next for the load", self._both(lambda each: _harm(each.worst_for_load, harmless))
        if worsened := self.worsened_failures:
            count = counted(len(worsened), "next failure")
            yield "Newly at risk", f"{count} would cut off more than before: {a_few(worsened)}"

    def _both(self, describe: Callable[[Condition], str], rise: float | None = None) -> str:
        before, after = describe(self.before), describe(self.after)
        if before == after:
            return f"as before, {after}"
        return f"before  {before}\nafter   {after}" + ("" if rise is None else f"\nload    {rise:+.1%}")


def _change(before: int, after: int) -> str:
    return f"{before:,} before, {after:,} after"


def _names(hosts: list[str]) -> str:
    return f": {a_few(hosts)}" if hosts else ""


def _harm(failure: Failure | None, otherwise: str = "none") -> str:
    if failure is None:
        return otherwise
    costs = describe_loss([failure]).splitlines()
    if failure.only_slows and failure.is_worst_on_host_cable:
        costs.append(f"load {failure.worst_rise:+.1%} on a host cable")
    elif failure.only_slows and failure.busiest:
        costs.append(f"load {failure.worst_rise:+.1%}, to {failure.busiest.amount}")
    return f"{', '.join(costs) or 'no harm'}: {failure.fault}"
