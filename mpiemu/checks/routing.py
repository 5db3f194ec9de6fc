"""Judging routing: each packet delivered once, at its destination, by a path that exists."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mpiemu.checks.checker import ONCE, ONLY_PACKETS, Checker
from mpiemu.checks.findings import Findings
from mpiemu.checks.paths import HopLog, flawed_paths
from mpiemu.checks.promises import DELIVERY
from mpiemu.checks.traffic import Packets, Pair
from mpiemu.engine.figures import DELIVERED, name_code
from mpiemu.engine.layout import ENDING, PATH, Event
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
        self.block, self.endings = self.judges.block(self.world.rank), list[Rows]()
        self.log = HopLog() if self.brief.is_single and traffic == Pair() else None
        self.sent = Packets(*np.zeros((4, 0), np.int64))
        if traffic and self.trials:
            self.oracle = FaultTable([trial.faults.at(0) for trial in self.trials])
            self.sent = traffic.packets(self.trials, self.oracle, self.block)
        self.progress = 0, len(self.sent.case)
        rows = Rows.blank(
            layout, len(self.sent.case), at=self.sent.source, port=Event.PACKET, **self.sent._asdict()
        )
        return self._redistribute(layout, rows, self.sent.source, Placement(self.shape.size, self.world.size))

    def handling(self, round_: int, events: Rows) -> None:
        if self.log:
            self.log.add(round_, events)

    def ended(self, endings: Rows) -> None:
        # A message of the protocol's own concerns the checker only if it is delivered.
        self.endings.append(endings.take((endings["index"] >= 0) | (endings["reason"] == DELIVERED)))
        self.progress = self.progress[0] + len(self.endings[-1]), self.progress[1]

    def finish(self) -> Findings:
        endings = Rows.join(ENDING, self.endings)
        endings = self._redistribute(ENDING, endings, endings.ints("source"), self.judges)
        is_judge = [bool(self.judges.block(rank)) for rank in range(self.world.size)]
        logs = (
            self.world.all_to_all([self.log if wanted else HopLog() for wanted in is_judge])
            if self.log
            else []
        )
        if not self.trials:
            return self.findings
        endings = self._without_forgeries(endings)
        packet = self._packet_of(endings)
        last = self._last_endings(endings, packet)
        columns = self._outcomes(endings, last)
        self._tally(endings, last, columns)
        self._judge(columns)
        if logs and len(last):
            self._trace(HopLog.joined(logs), endings.take(last[last >= 0]), columns["delivered"][0])
        return self.findings

    def _without_forgeries(self, endings: Rows) -> Rows:
        if not len(forged := np.flatnonzero(endings["index"] < 0)):
            return endings
        case, at = min(zip(endings["case"][forged].tolist(), endings["at"][forged].tolist(), strict=True))
        self._breach(
            ONLY_PACKETS,
            len(forged),
            case,
            f"{self.shape.format_address(at)} delivered a message from new_message()",
            at,
        )
        return endings.take(endings["index"] >= 0)

    def _packet_of(self, endings: Rows) -> Ints:
        """The place in `self.sent` of each ending's packet."""
        firsts, span = np.flatnonzero(self.sent.index == 0), len(self.block)
        keys = self.sent.case[firsts] * span + self.sent.source[firsts] - self.block.start
        wanted = endings.ints("case") * span + (endings["source"] - self.block.start)
        if len(self.trials) * span > 4 * len(wanted):
            return firsts[np.searchsorted(keys, wanted)] + endings["index"]  # type: ignore[no-any-return]
        table = np.zeros(len(self.trials) * span, np.int64)
        table[keys] = firsts
        return table[wanted] + endings["index"]  # type: ignore[no-any-return]

    def _last_endings(self, endings: Rows, packet: Ints) -> Ints:
        """The ending that decides each packet's fate: its first delivery, or else its last loss; or -1."""
        reason, count = endings["reason"], len(self.sent.case)
        astray = (reason == DELIVERED) & (endings["at"] != endings["dest"])
        self._note(
            AT_DESTINATION,
            packet[astray],
            lambda i: f"was delivered at {self._place(endings, astray & (packet == i))}",
        )
        flawed = flawed_paths(endings, FaultTable([trial.faults for trial in self.trials])) & ~astray
        self._note(REAL_PATH, packet[flawed], lambda i: "reported a path that does not")
        reason[astray | flawed] = name_code(MISDELIVERED)

        last = np.full(count, -1)
        last[packet] = np.arange(len(packet))
        if np.count_nonzero(last >= 0) < len(packet):  # some packets were copied
            delivered = reason == DELIVERED
            lateness = np.where(delivered, -endings["round"], endings["round"])
            order = np.lexsort((endings["at"], reason, -endings["hops"], lateness, delivered, packet))
            final = order[np.diff(packet[order], append=-1) != 0]
            last[packet[final]] = final
            delivered[final] = False
            self.findings.sums["duplicates"] = int(delivered.sum())
            repeats = [i for i in packet[delivered].tolist() if not self._dest_restarts(i)]
            self._note(ONCE, np.array(repeats, np.int64), lambda i: "was delivered again")
        return last

    def _outcomes(self, endings: Rows, last: Ints) -> dict[str, Any]:
        """The fields of PacketOutcome, for every packet."""

        def of_last(column: Any, otherwise: int) -> Ints:
            return np.append(column, otherwise).astype(np.int64, copy=False)[last]

        walk, delivered = of_last(endings["hops"], 0), of_last(endings["reason"], 1) == DELIVERED
        reported = of_last(endings.span(PATH)["length"], 0) if endings["port"].any() else 0
        return {
            "case": self.sent.case,
            "source": self.sent.source,
            "dest": self.sent.dest,
            "distance": self.shape.distance(self.sent.source, self.sent.dest),
            "delivered": delivered,
            "hops": np.where(reported, reported - 1, walk) * delivered,
            "walk": walk,
            "round": of_last(endings["round"], 0),
        }

    def _tally(self, endings: Rows, last: Ints, columns: dict[str, Any]) -> None:
        findings, delivered = self.findings, columns["delivered"]
        findings.sums.update(
            sent=len(last),
            delivered=int(delivered.sum()),
            hops=int(columns["hops"].sum()),
            walk=int(columns["walk"] @ delivered),
            moved=int(np.count_nonzero(columns["distance"] * delivered)),
        )
        findings.maxima["hops"] = int(columns["hops"].max(initial=0))
        by_distance = np.bincount(columns["distance"], columns["hops"])
        findings.hops_by_distance.update(
            {distance: int(hops) for distance, hops in enumerate(by_distance) if distance}
        )
        if not delivered.all():
            reasons = np.append(endings["reason"], name_code(VANISHED))[last[~delivered]]
            codes, counts = np.unique(reasons, return_counts=True)
            findings.undelivered.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))

    def _judge(self, columns: dict[str, Any]) -> None:
        delivered, case = columns["delivered"], self.sent.case

        def fate(i: int) -> str:
            if not delivered[i]:
                return f"was not delivered, after {columns['walk'][i]} hops"
            return f"took {columns['hops'][i]} hops over a distance of {columns['distance'][i]}"

        promised = (
            np.array([self.promise.applies(each) for each in self.cases])[case]
            if self.promise.exists
            else case < 0
        )
        promised &= self.oracle.is_healthy(case, self.sent.dest)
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
            self._note(DELIVERY, connected if self.brief.must_deliver else connected[:0], fate)

    def _trace(self, log: HopLog, ending: Rows, delivered: bool) -> None:
        walk = log.walk(self.shape, int(self.sent.source[0]), ending)
        path = (ending.items(PATH)[0].view(np.int64).tolist() or walk) if delivered else None
        self.findings.single.update(walk=walk, path=path)

    def _is_connected(self, i: int) -> bool:
        faults = self.trials[self.sent.case[i]].faults.at_any_time()
        return is_connected(faults, int(self.sent.source[i]), int(self.sent.dest[i]))

    def _dest_restarts(self, i: int) -> bool:
        """A processor that has come back cannot know what it delivered before."""
        return not self.trials[self.sent.case[i]].faults.at_any_time().is_healthy(int(self.sent.dest[i]))

    def _place(self, endings: Rows, chosen: Flags) -> str:
        return self.shape.format_address(int(endings["at"][chosen].min()))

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
