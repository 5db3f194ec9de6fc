"""What a ranking says of the routes that are installed in the switches."""

from collections.abc import Iterator
from dataclasses import dataclass

from mpiemu.report.result import Line, counted, styled
from mpiemu.tools.tolerance.ranking.records import LinkLoad, Place

_MOST_SHOWN = 3


@dataclass(frozen=True)
class DeadEnd:
    """A device at which routes stop, or to which they come back."""

    device: Place
    pairs: int
    source: str  # of one of them
    destination: str

    def __str__(self) -> str:
        return f"{self.pairs:,} at {self.device}, such as {self.source} to {self.destination}"


@dataclass(frozen=True)
class InstalledRoutes:
    """Pairs are ordered, and all but `pairs_cut` are those of the even spread: in the main part."""

    pairs: int
    arrived: int
    hops: int  # of all that arrive
    most_hops: int
    pairs_cut: int  # their routes run into a fault
    pairs_to_reroute: int  # those of them that are in the main part
    predate_faults: bool | None  # None if there are no faults, or only pairs of lost adapters run into them
    holes: list[DeadEnd]  # the worst first
    loops: list[DeadEnd]
    busiest: LinkLoad | None  # between switches, by flows over speed
    over_even_spread: float | None  # 0.25 if that load is 25% above the worst of the even spread
    most_flows: LinkLoad | None  # between switches, whatever the speed
    busiest_host_cable: LinkLoad | None

    def lines(self, spread: LinkLoad | None, whole: "InstalledRoutes | None") -> Iterator[Line]:
        """`spread` is the even spread's busiest trunk, and `whole` is the same as this without the faults."""
        hops = f", in {counted(self.hops, 'hop')} ({self.most_hops} at most)" * bool(self.arrived)
        among = " in the main part" * (self.pairs_cut > self.pairs_to_reroute)
        yield "Pairs that arrive", f"{self.arrived:,} of {self.pairs:,}{among}{hops}"
        if whole:
            yield "Cut by the faults", styled(self._describe_cut(), "yellow" * bool(self.pairs_to_reroute))
        yield from _dead_ends("Holes", "no entry, no cable or a wrong adapter", self.holes)
        yield from _dead_ends("Loops", "a switch that they have passed already", self.loops)
        if self.busiest or spread:
            loads = f"installed    {self.busiest or 'none'}\neven spread  {spread or 'none'}"
            yield "Busiest trunk", loads + self._excess
        if self.most_flows and self.busiest and self.most_flows.flows > self.busiest.flows:
            yield "Most flows", f"{self.most_flows}\nThis trunk is faster, so it is no busier."
        if whole and whole.busiest and self.predate_faults:
            yield "Without the faults", f"installed    {whole.busiest}{whole._excess}"

    def _describe_cut(self) -> str:
        if self.predate_faults is False:
            return "no pair: the tables avoid the faults"
        cut = counted(self.pairs_cut, "pair")
        if self.predate_faults is None:
            return f"{cut}, all with an adapter that is cut off, so rerouting would bring none back"
        share = f" {self.pairs_to_reroute:,} of them" * (self.pairs_to_reroute < self.pairs_cut)
        return f"{cut},{share} until rerouting: the tables predate the faults"

    @property
    def _excess(self) -> str:
        if self.arrived < self.pairs:
            return "\nPairs that do not arrive add nothing to the installed load."
        if self.over_even_spread is None:
            return ""
        side = "below" if self.over_even_spread < 0 else "above"
        return f"\nThe installed load is {abs(self.over_even_spread):.1%} {side} that of the even spread."


def _dead_ends(label: str, cause: str, ends: list[DeadEnd]) -> Iterator[Line]:
    if ends:
        lines = [f"{counted(sum(end.pairs for end in ends), 'pair')} lost, on reaching {cause}"]
        lines += [f"  {end}" for end in ends[:_MOST_SHOWN]]
        if len(ends) > _MOST_SHOWN:
            lines.append(f"  and at {counted(len(ends) - _MOST_SHOWN, 'more device')}")
        yield label, styled("\n".join(lines), "yellow")
