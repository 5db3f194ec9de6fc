"""A counterexample in a few sentences, in the order of time."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mpiemu.formats.fault_text import format_link
from mpiemu.network.schedule import Disturbance, Effect, having
from mpiemu.network.topology import Topology
from mpiemu.report.result import counted, describe
from mpiemu.report.states import States
from mpiemu.tools.verify.adversary.scenario import Scenario, sender_of
from mpiemu.workloads.timeline import Timeline
from mpiemu.workloads.trials import EVERYONE

_MOST_NAMED, _MOST_STATES = 6, 3


def tell(scenario: Scenario, timeline: Timeline, shape: Topology) -> list[str]:
    teller = _Teller(scenario, timeline, shape)
    told = [
        (each.round, teller.sentence(each)) for each in scenario.disturbances if each.effect is not Effect.CUT
    ]
    events = sorted([*told, *teller.deliveries()], key=lambda event: event[0])
    return [f"In round {round_}, {what}." for round_, what in events]


def tell_the_end(states: States, undisturbed: States) -> list[str]:
    """Which processors end otherwise than they would have."""
    sentences = []
    for address, state in states.items():
        usual = undisturbed.get(address, state)
        changes = [
            f"{field} {describe(value)} in place of {describe(usual[field])}"
            for field, value in state.items()
            if str(value) != str(usual[field])
        ]
        if changes:
            sentences.append(f"{address} ends with {_listed(changes)}.")
    if len(sentences) > _MOST_STATES + 1:
        sentences[_MOST_STATES:] = [f"{len(sentences) - _MOST_STATES:,} more processors end otherwise too."]
    return sentences


class _Teller:
    def __init__(self, scenario: Scenario, timeline: Timeline, shape: Topology) -> None:
        self.scenario, self.timeline, self.shape, self.name = scenario, timeline, shape, shape.format_address

    def sentence(self, event: Disturbance) -> str:
        match event.effect:
            case Effect.CRASH:
                return self._crash(event) if event.round else f"{self.name(event.at)} is dead already"
            case Effect.RESTART:
                return f"{self.name(event.at)} comes back, with empty state"
            case Effect.LOSS:
                return f"{self._message(event)} is lost"
            case Effect.DELAY:
                return f"{self._message(event)} is held up until round {event.round + event.late}"
        return self._order(event)

    def deliveries(self) -> Iterator[tuple[int, str]]:
        """Of a single packet all, and of a broadcast those at a processor that has had several."""
        if self.scenario.source == EVERYONE:
            return
        deliveries, seen = self.timeline.deliveries, set()
        counts = Counter(at for _, at in deliveries)
        shown = [at for at, count in counts.items() if count > 1 or self.scenario.dest != EVERYONE][:1]
        for round_, at in [each for each in deliveries if each[1] in shown][:_MOST_STATES]:
            yield round_, f"{self.name(at)} delivers the packet{' again' if at in seen else ''}"
            seen.add(at)

    def _crash(self, crash: Disturbance) -> str:
        cuts = [each for each in having(self.scenario.disturbances, Effect.CUT) if each.round == crash.round]
        cut = {each.message for each in cuts}
        out, held, lost = list[int](), list[int](), list[int]()
        for round_, at, port, turn in self.timeline.due:
            sender = int(self.shape.neighbor(at, port))
            if (round_, sender) == (crash.round, crash.at):
                (held if (round_, at, port, turn) in cut else out).append(at)
            elif (round_, at) == (crash.round, crash.at):
                lost.append(sender)
        text = f"{self.name(crash.at)} crashes"
        if {*out} & {*held}:  # the receivers alone would not tell which
            messages = _listed(
                [self._message(each) for each in cuts if sender_of(each, self.shape) == crash.at]
            )
            return f"{text} in mid-send. All gets out but {messages}"
        if out and held:
            return (
                f"{text} in mid-send. Messages get out to {self._names(out)}, but none to {self._names(held)}"
            )
        if held:
            return f"{text} before it has sent to {self._names(held)}"
        if out:
            return f"{text}, just after sending to {self._names(out)}"
        return f"{text}, and loses what comes from {self._names(lost)}" if lost else text

    def _names(self, addresses: Sequence[int]) -> str:
        return _listed([*map(self.name, sorted(addresses))])

    def _message(self, fate: Disturbance) -> str:
        on_link = sum(each[:3] == [fate.round, fate.at, fate.port] for each in self.timeline.due)
        which = f"message {fate.turn + 1} of {on_link}" if on_link > 1 else "the message"
        sender, back = sender_of(fate, self.shape), int(self.shape.arrival_port(fate.at, fate.port))
        if len(self.shape.ports_between(sender, fate.at)) > 1:
            return f"{which} on {format_link(self.shape, sender, back, both_ways=False)}"
        return f"{which} from {self.name(sender)} to {self.name(fate.at)}"

    def _order(self, order: Disturbance) -> str:
        ports = self.timeline.crowds.get((order.round, order.at), [])
        senders = [self.name(int(self.shape.neighbor(order.at, port))) for port in ports]
        if len({*senders}) == len(senders):
            return f"{self.name(order.at)} gets its messages in the order {', '.join(senders)}"
        rest = [place for place in range(len(ports)) if place not in order.places]
        places = ", ".join(str(place + 1) for place in (*order.places, *rest))
        messages = f"{counted(len(ports), 'message')} from {_listed(senders)}"
        return f"{self.name(order.at)} gets its {messages} in the order {places}"


def _listed(items: Sequence[str]) -> str:
    *first, last = dict.fromkeys(items)
    if len(first) >= _MOST_NAMED:
        return f"{', '.join(first[: _MOST_NAMED - 1])} and {len(first) + 2 - _MOST_NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last
