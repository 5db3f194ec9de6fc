"""Judging routing: each packet delivered once, at its destination, by a path that exists."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mpiemu.engine.arrays import occurrences
from mpiemu.engine.injector import Injector
from mpiemu.engine.layout import ENDING, PATH, Event
from mpiemu.engine.lockstep import ROUNDS_BETWEEN_VOTES
from mpiemu.engine.machine import Machine
from mpiemu.engine.observer import Observer
from mpiemu.engine.reasons import DEADLOCK, DELIVERED, UNSENT, name_code
from mpiemu.engine.rows import Rows
from mpiemu.engine.timed_injector import TimedInjector
from mpiemu.engine.timing.timing import Links
from mpiemu.network.connectivity import is_connected
from mpiemu.network.fault_table import FaultTable
from mpiemu.network.surviving_paths import Routes, surviving_distances
from mpiemu.network.topology import Flags, Ints
from mpiemu.workloads.checker import Checker
from mpiemu.workloads.delivery import DELIVERY, ONCE, ONCE_EVER
from mpiemu.workloads.promises import Columns
from mpiemu.workloads.routing.findings import HitCounter, RoutingFindings
from mpiemu.workloads.routing.ledger import MISDELIVERED, Ledger
from mpiemu.workloads.routing.paths import HopLog, flawed_paths
from mpiemu.workloads.routing.stretch import StretchCounter
from mpiemu.workloads.routing.timetable import Timetable
from mpiemu.workloads.routing.traffic import Packets, Pair, Traffic, repairs
from mpiemu.workloads.trials import Trial
from mpiemu.workloads.workload import Workload

AT_DESTINATION = "A packet is delivered at its destination only."
REAL_PATH = "A reported path leads from source to destination over healthy links."

_BATCH = 1 << 15  # packets judged at a time, so that their columns stay in the processor's cache
_WORTH_A_COLLECTIVE = 1 << 18  # packets on a rank, from which endings go to their judges during the run


class _NowAndThen(Observer):
    is_global = True

    def __init__(self, act: Callable[[], None]) -> None:
        self.act, self.next_round = act, ROUNDS_BETWEEN_VOTES - 1

    def round_ended(self, round_: int, leaving: Rows, links: Links) -> None:
        if round_ >= self.next_round:
            self.next_round = round_ + ROUNDS_BETWEEN_VOTES
            self.act()


class RoutingChecker(Checker[RoutingFindings]):
    can_wait = True

    def __init__(
        self,
        workload: Workload[Any, RoutingFindings],
        machine: Machine,
        trials: Sequence[Trial],
        traffic: Traffic | None,
    ) -> None:
        """Without `traffic`, it has no packets to begin with."""
        super().__init__(workload, machine, trials)
        self.block, sent = self.judges.block(self.world.rank), Packets(*np.zeros((4, 0), np.int64))
        self.judges_own_block = self.judges is machine.placement
        self.is_timed, births = isinstance(traffic, Timetable), np.zeros(0, np.int64)
        if trials:
            self.oracle = FaultTable(self.trials.faults.at(0))
            sent, births = traffic.born(self.trials, self.oracle, self.block) if traffic else (sent, births)
        self.ledger = Ledger(sent, births, self.block, len(trials), machine.backend)
        self.held: dict[int, list[Rows]] = defaultdict(list)  # endings, by the rank that judges their source
        self.unusual: list[Rows] = []  # those that have been traded, and need a closer look
        self.success, self.ceiling = HitCounter(len(trials)), HitCounter(len(trials))
        self.stretch, self.surviving = (StretchCounter(len(trials), workload.is_single) for _ in range(2))
        self.progress = 0, len(sent.replica)
        self.log = HopLog() if workload.is_single and traffic == Pair() else None
        self.observers.append(self.log)
        if traffic and self.world.size > 1 and workload.packets > _WORTH_A_COLLECTIVE * self.world.size:
            self.observers.append(_NowAndThen(self._trade_held))

    @property
    def sent(self) -> Packets:
        return self.ledger.sent

    def injector(self) -> Injector:
        if self.is_timed:
            *own, births = self._at_sources(self.sent, self.ledger.births)
            return TimedInjector(self._as_events(Packets(*own)), births, self.machine.processors)
        packets = self._as_events(self.sent)
        return Injector(packets if self.judges_own_block else self.hand_out(packets), self.machine.processors)

    def _at_sources(self, packets: Packets, *more: Any) -> list[Any]:
        """Of the columns that the judges have, the rows for this rank's processors."""
        columns = [*packets, *more]
        if self.judges_own_block:
            return columns
        owners = self.machine.placement.owner(packets.source)
        ranks = range(self.world.size if self.trials else 0)
        return self.world.scatter([[column[owners == rank] for column in columns] for rank in ranks])

    def _as_events(self, packets: Packets) -> Rows:
        columns = {"at": packets.source, "kind": Event.PACKET, **packets._asdict()}
        return Rows.blank(self.machine.program.main.message, len(packets.source), **columns)

    def ended(self, endings: Rows) -> None:
        self.progress = self.progress[0] + len(endings), self.progress[1]
        if len(rest := self.ledger.enter_usual(endings)):
            for rank, part in self.judges.deal(rest, "source").items():
                self.held[rank].append(part)

    def judge(self) -> None:
        unusual = self._enter_held()
        logs = self._trade_logs(self.log) if self.log else None
        if not self.trials:
            return
        self._judge_ledger()
        findings = self.findings
        findings.success, findings.ceiling = self.success.sums(), self.ceiling.sums()
        findings.stretch, findings.surviving_stretch = self.stretch.sums(), self.surviving.sums()
        findings.first_undelivered = self.success.first_miss(self.trials.numbers)
        if logs and len(self.sent.replica):
            self._trace(HopLog.joined(logs), unusual.take(unusual["has_path"] != 0))

    def _trade_held(self) -> None:
        arrived, self.held = self.trade(ENDING, self.held), defaultdict(list)
        self.unusual += filter(len, map(self.ledger.enter_usual, arrived))

    def _enter_held(self) -> Rows:
        """Returns the unusual ones."""
        self._trade_held()
        unusual, self.unusual = Rows.join(ENDING, self.unusual), []
        return self._enter(unusual) if len(unusual) else unusual

    def _judge_ledger(self) -> None:
        for first in range(0, len(self.sent.replica), _BATCH):
            self._judge(slice(first, first + _BATCH))

    def _trade_logs(self, log: HopLog) -> list[HopLog]:
        """Every judge gets those of all ranks."""
        ranks = range(self.world.size)
        return self.world.all_to_all([log if rank < self.judges.ranks else HopLog() for rank in ranks])

    def _enter(self, endings: Rows) -> Rows:
        """The endings that may break a rule: forged, astray, with a reported path, or not the first.

        Returns those of real packets, with the checker's reason in those that were delivered wrongly.
        """
        if (is_forged := endings["index"] < 0).any():
            forged = endings.take(is_forged)
            replica, at = min(zip(forged["replica"].tolist(), forged["at"].tolist(), strict=True))
            self.note_forged(len(forged), replica, at)
            endings = endings.take(~is_forged)
        packets = self.ledger.packet_of(endings)
        is_astray = (endings["reason"] == DELIVERED) & (endings["at"] != endings["dest"])
        is_flawed = self._have_flawed_paths(endings) & ~is_astray

        if is_astray.any():  # the address orders examples too, as steady traffic is judged in parts
            at = int(endings["at"][is_astray & (packets == packets[is_astray].min())].min())
            place = f"was delivered at {self.shape.format_address(at)}"
            self._note_packets(AT_DESTINATION, packets[is_astray], lambda _: place, at)
        self._note_packets(REAL_PATH, packets[is_flawed], lambda _: "reported a path that does not")
        endings["reason"][is_astray | is_flawed] = name_code(MISDELIVERED)
        repeats = self.ledger.enter(endings)
        self.findings.duplicates += len(repeats)
        is_forgotten = np.array([*map(self._dest_restarts, repeats.tolist())], bool)
        self._note_packets(ONCE, repeats[~is_forgotten], lambda _: "was delivered again")
        if ONCE_EVER in self.workload.requirements:
            self._note_packets(ONCE_EVER, repeats[is_forgotten], lambda _: "was delivered again")
        return endings

    def _have_flawed_paths(self, endings: Rows) -> Flags:
        flawed, has_path = np.zeros(len(endings), bool), endings["has_path"] != 0
        for chosen, oracle in self._oracles_throughout(endings["round"], has_path):
            flawed[chosen] = flawed_paths(endings.take(chosen), oracle)
        return flawed

    def _oracles_throughout(self, rounds: Ints, wanted: Flags) -> Iterator[tuple[Flags, FaultTable]]:
        """The wanted in groups, each with what was dead from the start until its rounds."""
        period = self._repairs.searchsorted(rounds, "right")
        for each in np.flatnonzero(np.bincount(period[wanted])).tolist():
            chosen = wanted & (period == each)
            yield chosen, FaultTable(self.trials.faults.throughout(int(rounds[chosen][0])))

    def _judge(self, batch: slice) -> None:
        fates = self.ledger.fates[batch]
        replica, source, dest, index = (column[batch] for column in self.sent)
        reason = fates["reason"].copy()
        delivered = reason == DELIVERED
        unsent, stuck = reason == name_code(UNSENT), reason == name_code(DEADLOCK)
        columns = {
            "case": replica,
            "source": source,
            "dest": dest,
            "distance": self.shape.distance(source, dest),
            "delivered": delivered,
            "hops": fates["hops"] * delivered,
            "walk": fates["walk"],
            "round": fates["round"],
        }
        self._tally(columns, reason)
        measured = self._time(batch, delivered, unsent, stuck)
        self.success.add(replica, delivered, measured)
        # A promise is about routes. It does not cover a packet that never entered, or that a deadlock held.
        unknown: Any = False
        if forgotten := [*self.machine.forgotten]:  # Nor one whose story a rank has taken with it.
            unknown = np.isin(dest, forgotten) | (np.isin(source, forgotten) & ~delivered)
        self._hold_to_promise(columns, ~(unsent | stuck | unknown), batch.start)
        if DELIVERY in self.workload.requirements or self.workload.options.ceiling:
            connected = self._compare_with_connectivity(delivered, unsent | unknown, batch.start)
            self.ceiling.add(replica, connected, measured)
        if self.workload.keeps_packets:
            trial = self.trials.numbers[replica]
            created = self.ledger.births[batch]
            ending = fates["round"], reason, fates["hops"], fates["walk"]
            self.findings.packets.append(
                np.column_stack([trial, source, index, dest, columns["distance"], created, *ending])
            )

    def _time(self, batch: slice, delivered: Flags, unsent: Flags, stuck: Flags) -> Flags | None:
        """Tally latencies. Returns the packets that count towards success, or None for all."""
        if self.workload.timing.has_queues:
            latencies = self.ledger.fates["round"][batch] - self.ledger.births[batch]
            self.findings.latencies += occurrences(latencies[delivered])
        return None

    def _tally(self, columns: Columns, reason: Any) -> None:
        findings = self.findings
        delivered, hops, distance = columns["delivered"], columns["hops"], columns["distance"]
        findings.sent += len(delivered)
        findings.delivered += int(np.count_nonzero(delivered))
        findings.hops += int(hops.sum())
        findings.max_hops = max(findings.max_hops, int(hops.max()))
        findings.walked += int((columns["walk"] * delivered).sum())
        if not delivered.all():
            findings.undelivered.update(occurrences(reason[~delivered]))
            if self.workload.names_lost_pairs:
                findings.lost_pairs.append(
                    (columns["source"] * self.shape.size + columns["dest"])[~delivered]
                )
        has_moved = delivered & (distance > 0)
        self.stretch.add(columns["case"], hops, distance, has_moved)
        if self.workload.options.ceiling:
            self.surviving.add(
                columns["case"], hops, self._surviving_distances(columns, has_moved), has_moved
            )

    def _surviving_distances(self, columns: Columns, has_moved: Flags) -> Ints:
        """Only what was dead from the start until a packet arrived is sure to have been in its way."""
        routes = Routes(*(columns[name] for name in ("case", "source", "dest", "distance", "hops")))
        lengths = np.zeros(len(has_moved), np.int64)
        for chosen, oracle in self._oracles_throughout(columns["round"], has_moved):
            lengths[chosen] = surviving_distances(oracle, routes.take(chosen))
        return lengths

    @cached_property
    def _repairs(self) -> Ints:
        return repairs(self.trials.faults)

    @cached_property
    def _is_promised(self) -> Flags:
        return np.fromiter(map(self.promise.applies, self.workload.each_case(self.trials)), bool)

    def _hold_to_promise(self, columns: Columns, is_covered: Flags, first: int) -> None:
        if not (self.promise.exists and self._is_promised.any()):
            return
        # A timetable has left out those with a dead end, and keeps those whose end has come back.
        promised = is_covered & (self.is_timed or self.oracle.is_healthy(columns["case"], columns["dest"]))
        if not self._is_promised.all():
            promised &= self._is_promised[columns["case"]]
        if count := int(np.count_nonzero(promised)):
            if count < len(promised):
                columns = {name: column[promised] for name, column in columns.items()}
            if not (kept := self.promise.holds_for_each(columns, self.case_of)).all():
                objection = self.promise.objection_to_packet(columns, int(kept.argmin()), self.case_of)
                broken = first + np.flatnonzero(promised)[~kept]
                self._note_packets(self.promise.text, broken, lambda i: self._describe_fate(i) + objection)
            self.findings.promised += count

    def _compare_with_connectivity(self, delivered: Flags, excused: Flags, first: int) -> Flags:
        """Returns which packets had a way to their destination."""
        connected = delivered.copy()
        connected[~delivered] = [self._is_connected(first + i) for i in np.flatnonzero(~delivered).tolist()]
        if DELIVERY in self.workload.requirements:
            self._note_packets(
                DELIVERY, first + np.flatnonzero(connected & ~delivered & ~excused), self._describe_fate
            )
        return connected

    def _trace(self, log: HopLog, reports: Rows) -> None:
        """The walk and the path of a run's one packet."""
        at, walked, hops, round_, reason = self.ledger.fates[0].item()
        walk = log.walk(self.shape, int(self.sent.source[0]), None if at < 0 else (round_, at, walked))
        if self.machine.forgotten and walk[0] != self.sent.source[0]:  # a part was known only to the dead
            walk = []
        is_final = (reports["round"] == round_) & (reports["at"] == at) & (reports["hops"] == walked)
        is_final &= (reports["reason"] == DELIVERED) & (reports.span(PATH)["length"] == hops + 1)
        reported = reports.take(np.flatnonzero(is_final)[:1]).pool.view(np.int64).tolist()
        self.findings.walk, self.findings.path = walk, (reported or walk) if reason == DELIVERED else None

    def _describe_fate(self, i: int) -> str:
        _, walk, hops, _, reason = self.ledger.fates[i].item()
        if reason != DELIVERED:
            return f"was not delivered, after {_hops(walk)}"
        distance = self.shape.distance(int(self.sent.source[i]), int(self.sent.dest[i]))
        return f"took {_hops(hops)} over a distance of {distance}"

    def _is_connected(self, i: int) -> bool:
        faults = self.trials.faults[self.sent.replica[i]].at_any_time()
        return is_connected(faults, int(self.sent.source[i]), int(self.sent.dest[i]))

    def _dest_restarts(self, i: int) -> bool:
        """A processor that has come back cannot know what it delivered before."""
        return not self.trials.faults[self.sent.replica[i]].at_any_time().is_healthy(int(self.sent.dest[i]))

    def _note_packets(self, rule: str, packets: Ints, describe: Callable[[int], str], *order: int) -> None:
        if len(packets):
            i, name = int(packets.min()), self.shape.format_address
            replica, source, dest, index = (int(column[i]) for column in self.sent)
            example = f"the packet from {name(source)} to {name(dest)} {describe(i)}"
            self.note(rule, len(packets), replica, example, source, index, *order)


def _hops(count: int) -> str:
    return "1 hop" if count == 1 else f"{count} hops"
