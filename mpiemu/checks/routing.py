"""Judging routing: each packet delivered once, at its destination, by a path that exists."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mpiemu.checks.checker import ONCE, ONLY_PACKETS, Checker
from mpiemu.checks.endings import Endings
from mpiemu.checks.findings import Findings
from mpiemu.checks.load import latencies
from mpiemu.checks.paths import HopLog, flawed_paths
from mpiemu.checks.promises import DELIVERY
from mpiemu.checks.traffic import Packets, Pair, Pattern, senders
from mpiemu.engine.figures import DEADLOCK, DELIVERED, UNSENT, name_code
from mpiemu.engine.layout import ENDING, Event
from mpiemu.engine.placement import Placement
from mpiemu.engine.rows import Rows
from mpiemu.network.connectivity import is_connected
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.topology import Flags, Ints

AT_DESTINATION = "A packet is delivered at its destination only."
REAL_PATH = "A reported path leads from source to destination over healthy links."

# The reasons that the checker gives: a handler did nothing with the packet, or delivered it wrongly.
VANISHED, MISDELIVERED = "vanished", "misdelivered"


class RoutingChecker(Checker):
    def packets(self) -> Rows:
        traffic, layout = self.brief.traffic, self.machine.program.main.message
        self.block = self.judges.block(self.world.rank)
        self.endings, self.reports = [Endings.of(Rows.blank(ENDING))], list[Rows]()
        self.log = HopLog() if self.brief.is_single and traffic == Pair() else None
        self.sent = Packets(*np.zeros((4, 0), np.int64))
        self.births = self.sent.index
        if traffic and self.trials:
            self.oracle = FaultTable([trial.faults.at(0) for trial in self.trials])
            if self.brief.load and isinstance(traffic, Pattern):
                self.sent, self.births = self.brief.load.packets(
                    traffic, self.trials, self.oracle, self.block
                )
            else:
                self.sent = traffic.packets(self.trials, self.oracle, self.block)
        self.progress = 0, len(self.sent.case)
        rows = Rows.blank(
            layout, len(self.sent.case), at=self.sent.source, port=Event.PACKET, **self.sent._asdict()
        )
        if self.brief.load:
            rows["hops"][:] = self.births
        return self._redistribute(layout, rows, self.sent.source, Placement(self.shape.size, self.world.size))

    def handling(self, round_: int, events: Rows) -> None:
        if self.log:
            self.log.add(round_, events)

    def ended(self, endings: Rows) -> None:
        self.progress = self.progress[0] + len(endings), self.progress[1]
        has_path = endings["port"] != 0
        # A message of the protocol's own concerns the checker only if it is delivered.
        is_plain = ~has_path & ((endings["index"] >= 0) | (endings["reason"] == DELIVERED))
        self.endings.append(Endings.of(endings if is_plain.all() else endings.take(is_plain)))
        if has_path.any():
            self.reports.append(endings.take(has_path))

    def finish(self) -> Findings:
        """Every ending goes to the judge of its source, who knows what was sent."""
        reports, endings = Rows.join(ENDING, self.reports), Endings.joined(self.endings)
        reports = self._redistribute(ENDING, reports, reports.ints("source"), self.judges)
        ranks = range(self.world.size)
        if self.world.size > 1:
            order = np.argsort(judge := self.judges.owner(endings.source.astype(np.int64)), kind="stable")
            shares = np.split(order, np.searchsorted(judge[order], ranks[1:]))
            endings = Endings.joined(self.world.all_to_all([endings.take(share) for share in shares]))
        logs = (
            self.world.all_to_all([self.log if self.judges.block(r) else HopLog() for r in ranks])
            if self.log
            else []
        )
        if not self.trials:
            return self.findings

        endings = self._without_forgeries(
            Endings.joined([endings, self._checked(reports)]) if len(reports) else endings
        )
        fates = self._fates(endings)
        columns = self._outcomes(fates)
        self._tally(fates, columns)
        unsent, stuck = (fates.reason == name_code(reason) for reason in (UNSENT, DEADLOCK))
        self._time(fates, columns["delivered"], unsent, stuck)
        self._judge(columns, unsent, stuck)
        if self.brief.wants_packets:
            self._list_packets(fates, columns["distance"])
        if logs and len(fates.at):
            self._trace(HopLog.joined(logs), fates, reports)
        return self.findings

    def _checked(self, reports: Rows) -> Endings:
        """Deliveries that came with a path, marked if it is flawed."""
        endings = Endings.of(reports)
        flawed, has_outages = np.zeros(len(reports), bool), any(trial.faults.outages for trial in self.trials)
        for round_ in np.unique(until := endings.round * has_outages).tolist():
            oracle = FaultTable([trial.faults.throughout(round_) for trial in self.trials])
            flawed[until == round_] = flawed_paths(reports.take(until == round_), oracle)
        flawed &= (endings.index >= 0) & (endings.at == endings.dest)  # the rest break other rules
        self._note(
            REAL_PATH, self._packet_of(endings.take(flawed)), lambda i: "reported a path that does not"
        )
        endings.reason[flawed] = name_code(MISDELIVERED)
        return endings

    def _without_forgeries(self, endings: Endings) -> Endings:
        if endings.index.min(initial=0) >= 0:
            return endings
        forged = endings.take(endings.index < 0)
        case, at = min(zip(forged.case.tolist(), forged.at.tolist(), strict=True))
        example = f"{self.shape.format_address(at)} delivered a message from new_message()"
        self._breach(ONLY_PACKETS, len(forged.at), case, example, at)
        return endings.take(endings.index >= 0)

    def _packet_of(self, endings: Endings) -> Ints:
        """The place in `self.sent` of each ending's packet."""
        firsts, span = np.flatnonzero(self.sent.index == 0), np.int64(len(self.block))
        keys = self.sent.case[firsts] * span + self.sent.source[firsts] - self.block.start
        wanted = endings.source - self.block.start + (endings.case * span if len(self.trials) > 1 else 0)
        if len(self.trials) * span > 4 * len(wanted):
            places: Ints = firsts[np.searchsorted(keys, wanted)]
        else:
            table = np.zeros(len(self.trials) * span, np.int64)
            table[keys] = firsts
            places = table.take(wanted)
        places += endings.index
        return places

    def _fates(self, endings: Endings) -> Endings:
        """For each packet, the ending that decides its fate: its first delivery, or else its last loss."""
        packet, reason = self._packet_of(endings), endings.reason
        astray = np.flatnonzero((reason == DELIVERED) & (endings.at != endings.dest))

        def where(i: int) -> str:
            return self.shape.format_address(int(endings.at[astray][packet[astray] == i].min()))

        self._note(AT_DESTINATION, packet[astray], lambda i: f"was delivered at {where(i)}")
        reason[astray] = name_code(MISDELIVERED)

        has_ended = np.zeros(len(self.sent.case), bool)
        has_ended[packet] = True
        if np.count_nonzero(has_ended) < len(packet):  # some packets were copied
            delivered = reason == DELIVERED
            lateness = np.where(delivered, -endings.round, endings.round)
            order = np.lexsort(
                (endings.at, reason, -endings.walk, -endings.hops, lateness, delivered, packet)
            )
            final = order[np.diff(packet[order], append=-1) != 0]
            delivered[final] = False
            self.findings.sums["duplicates"] = int(delivered.sum())
            repeats = [i for i in packet[delivered].tolist() if not self._dest_restarts(i)]
            self._note(ONCE, np.array(repeats, np.int64), lambda i: "was delivered again")
            endings, packet = endings.take(final), packet[final]

        fates = Endings._make(np.zeros(len(has_ended), column.dtype) for column in endings)
        fates.reason[~has_ended] = name_code(VANISHED)
        for name in ("at", "walk", "hops", "round", "reason"):  # the rest is in `self.sent`
            getattr(fates, name)[packet] = getattr(endings, name)
        return fates

    def _outcomes(self, fates: Endings) -> dict[str, Any]:
        """The fields of PacketOutcome, for every packet."""
        delivered = fates.reason == DELIVERED
        return {
            "case": self.sent.case,
            "source": self.sent.source,
            "dest": self.sent.dest,
            "distance": self.shape.distance(self.sent.source, self.sent.dest),
            "delivered": delivered,
            "hops": fates.hops * delivered,
            "walk": fates.walk,
            "round": fates.round,
        }

    def _tally(self, fates: Endings, columns: dict[str, Any]) -> None:
        findings, delivered = self.findings, columns["delivered"]
        findings.sums.update(
            sent=len(delivered),
            delivered=int(np.count_nonzero(delivered)),
            hops=int(columns["hops"].sum()),
            walk=int((fates.walk * delivered).sum()),
            moved=int(np.count_nonzero(delivered & (columns["distance"] > 0))),
        )
        findings.maxima["hops"] = int(columns["hops"].max(initial=0))
        by_distance = np.bincount(columns["distance"], columns["hops"])
        findings.hops_by_distance.update({far: int(hops) for far, hops in enumerate(by_distance) if far})
        codes, counts = np.unique(fates.reason[~delivered], return_counts=True)
        findings.undelivered.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))

    def _time(self, fates: Endings, delivered: Flags, unsent: Flags, stuck: Flags) -> None:
        if load := self.brief.load:
            self.findings.sums["senders"] = len(senders(self.oracle, self.block)[0])
            load.tally(self.findings, self.births, fates.round, delivered, unsent, ~unsent & ~stuck)
        elif self.brief.timing != "free":
            self.findings.latencies += latencies(fates.round[delivered])

    def _judge(self, columns: dict[str, Any], unsent: Flags, stuck: Flags) -> None:
        """A promise is about routes. It does not cover a packet that never entered, or that a deadlock
        held.
        """
        delivered, case = columns["delivered"], self.sent.case

        def fate(i: int) -> str:
            if not delivered[i]:
                return f"was not delivered, after {_hops(columns['walk'][i])}"
            return f"took {_hops(columns['hops'][i])} over a distance of {columns['distance'][i]}"

        promised = (
            np.array([self.promise.applies(each) for each in self.cases])[case]
            if self.promise.exists
            else case < 0
        )
        promised &= self.oracle.is_healthy(case, self.sent.dest) & ~unsent & ~stuck
        if promised.any():
            chosen = (
                columns if promised.all() else {name: column[promised] for name, column in columns.items()}
            )
            self._note(
                self.promise.text,
                np.flatnonzero(promised)[~self.promise.holds_for_each(chosen, self.cases)],
                fate,
            )
            self.findings.sums["promised"] = int(promised.sum())
        if self.brief.must_deliver or self.brief.wants_ceiling:
            missed = np.flatnonzero(~delivered)
            connected = missed[np.array([self._is_connected(i) for i in missed.tolist()], bool)]
            self.findings.sums["connected"] = int(delivered.sum()) + len(connected)
            self._note(
                DELIVERY, connected[~unsent[connected]] if self.brief.must_deliver else connected[:0], fate
            )

    def _list_packets(self, fates: Endings, distance: Ints) -> None:
        case, source, dest, index = self.sent
        trial = np.array([trial.number for trial in self.trials])[case]
        created = self.births if self.brief.load else np.zeros_like(case)
        columns = (
            trial,
            source,
            index,
            dest,
            distance,
            created,
            fates.round,
            fates.reason,
            fates.hops,
            fates.walk,
        )
        self.findings.packets.append(np.column_stack(columns))

    def _trace(self, log: HopLog, fates: Endings, reports: Rows) -> None:
        """The walk and the path of a run's one packet."""
        end = int(fates.round[0]), int(fates.at[0]), int(fates.walk[0])
        walk = log.walk(
            self.shape, int(self.sent.source[0]), None if fates.reason[0] == name_code(VANISHED) else end
        )
        is_final = (reports["round"] == end[0]) & (reports["at"] == end[1]) & (reports["hops"] == end[2])
        reported = reports.take(np.flatnonzero(is_final)[:1]).pool.view(np.int64).tolist()
        self.findings.single.update(
            walk=walk, path=(reported or walk) if fates.reason[0] == DELIVERED else None
        )

    def _is_connected(self, i: int) -> bool:
        faults = self.trials[self.sent.case[i]].faults.at_any_time()
        return is_connected(faults, int(self.sent.source[i]), int(self.sent.dest[i]))

    def _dest_restarts(self, i: int) -> bool:
        """A processor that has come back cannot know what it delivered before."""
        return not self.trials[self.sent.case[i]].faults.at_any_time().is_healthy(int(self.sent.dest[i]))

    def _note(self, rule: str, packets: Ints, describe: Callable[[int], str]) -> None:
        if len(packets):
            i, name = int(packets.min()), self.shape.format_address
            case, source, dest, index = (int(column[i]) for column in self.sent)
            self._breach(
                rule,
                len(packets),
                case,
                f"the packet from {name(source)} to {name(dest)} {describe(i)}",
                source,
                index,
            )


def _hops(count: int) -> str:
    return "1 hop" if count == 1 else f"{count} hops"
