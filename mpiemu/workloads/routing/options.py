"""The options of routing, and the traffic and the load that they ask for."""

from dataclasses import replace

from mpiemu.errors import InputError
from mpiemu.formats.options import LOAD, WORKLOAD, option
from mpiemu.formats.text_files import FilePath
from mpiemu.network.topology import Topology
from mpiemu.workloads.delivery import DeliveryOptions, SourceOptions
from mpiemu.workloads.routing.load import Load
from mpiemu.workloads.routing.patterns import load_traffic
from mpiemu.workloads.routing.timetable import Flows, Timetable, at_rate
from mpiemu.workloads.routing.traffic import LAST_START, MAX_PACKETS, MAX_RATE, Listed, Pair, Pattern, Traffic


class TrafficOptions(SourceOptions):
    dest: int | str | None = option(None, "B", "The destination.", WORKLOAD)
    traffic: FilePath | None = option(
        None, "PATTERN|FILE", "A pattern (see mpiemu list), or a file of flows.", WORKLOAD
    )
    packets: int | None = option(None, "N", "Packets per processor.", WORKLOAD, within=(1, MAX_PACKETS))


class RoutingOptions(DeliveryOptions, TrafficOptions):
    rate: float | None = option(None, "R", "Steady traffic, in flits per processor and round.", LOAD)
    warmup: int | None = option(None, "N", "Rounds before measuring; 500.", LOAD, within=(0, 1 << 28))
    measure: int | None = option(None, "N", "Rounds of measuring; 1000.", LOAD, within=(1, 1 << 28))

    def named_traffic(self, shape: Topology) -> Traffic:
        """It is kept, as both the timing and the workload depend on it, and a file may be long, or a pipe."""
        if "_traffic" not in vars(self):
            vars(self)["_traffic"] = self._load_traffic(shape)
        traffic: Traffic = vars(self)["_traffic"]
        return traffic

    def demand(self, shape: Topology, packet_length: int) -> tuple[Traffic, Load | None]:
        """With a load if the traffic is steady."""
        traffic, rate = self.named_traffic(shape), self.rate
        if rate is not None:
            self._check_rate(traffic, rate)
            traffic = at_rate(traffic, rate) if isinstance(traffic, Listed) else traffic
        if not isinstance(traffic, Timetable):
            return traffic, self._load(rate, packet_length)
        table = replace(traffic, packet_length=packet_length)
        load = self._load(self._highest_rate(table.flows, shape) if table.flows else None, packet_length)
        if load and table.last_birth >= load.until:
            raise InputError(
                f"Steady traffic ends before round {load.until:,}, but the file has packets for round"
                f" {table.last_birth:,.0f}. Raise --warmup or --measure."
            )
        if table.last_birth > LAST_START:
            raise InputError(
                f"At its rate, a row of the traffic file lasts beyond round {LAST_START:,}."
                " Give a higher rate, or a lower count."
            )
        return table, load

    def _load_traffic(self, shape: Topology) -> Traffic:
        has_ends = self.source is not None or self.dest is not None
        if has_ends and self.traffic is not None:
            raise InputError(
                "--traffic draws its own sources and destinations. Leave out either it, or --from and --to."
            )
        if has_ends or (self.traffic is None and self.packets is None and self.rate is None):
            return Pair(self.packets or 1)
        return load_traffic("uniform" if self.traffic is None else self.traffic, self.packets or 1, shape)

    def _check_rate(self, traffic: Traffic, rate: float) -> None:
        if not isinstance(traffic, Pattern | Listed) or self.packets is not None:
            raise InputError(
                "--rate needs a pattern other than all-pairs, or a file."
                " Leave out --from, --to and --packets."
            )
        if not isinstance(rate, int | float) or not 0 < rate <= MAX_RATE:
            raise InputError(
                f"--rate cannot be {rate!r}. Give flits per processor and round, above 0, such as 0.2."
            )

    def _highest_rate(self, flows: Flows, shape: Topology) -> float:
        if self.packets is not None:
            raise InputError("--packets multiplies counts, and a steady flow has none. Leave it out.")
        sources, _, rates = flows.by_source()
        if round(rate := float(rates.max()), 6) > MAX_RATE:
            name = shape.format_address(int(sources[rates.argmax()]))
            raise InputError(
                f"The rates from {name} add up to {rate:g}, over the limit of {MAX_RATE:,}."
                " Give flits a round, of which a link carries 1."
            )
        return rate

    def _load(self, rate: float | None, packet_length: int) -> Load | None:
        if rate is not None:
            return Load(
                rate / packet_length, 500 if self.warmup is None else self.warmup, self.measure or 1000
            )
        if (self.warmup, self.measure) != (None, None):
            raise InputError(
                "--warmup and --measure belong to steady traffic. Add --rate R, or give a traffic file a row"
                " with a rate and no count."
            )
        return None
