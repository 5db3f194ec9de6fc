"""The influence radius is that of protocols built to have one, and that of a brute force over `run`."""

import json
import random
import shlex
from dataclasses import dataclass
from itertools import combinations, zip_longest

import pytest
from sample_protocols import Greedy

import mpiemu
from mpiemu import Broadcast, InputError, Protocol, Routing, Setup, Stage, Topology, each
from mpiemu.cli.main import run_command
from mpiemu.runner.options import EmulationOptions
from mpiemu.tools.audit.influence.actions import Ending, Log, Time, Turn, first_differences
from mpiemu.tools.audit.influence.search import Search

LINE = "mesh:9"


def search(protocol, topology=LINE, **options):
    """The radius and its account, without the rest of an audit."""
    given = EmulationOptions(protocol, topology, backend="python", **options)
    return Search(given, given.load_topology()).run(0)


def is_dead_at(network, address, hops):
    return any(network.shape.distance(address, dead) == hops for dead in network.dead_nodes())


class Advised(Protocol):
    """Tells each processor whether another is dead exactly `reach` hops away."""

    reach = 3

    class Advice:
        is_warned: bool

    def advise(self, network):
        addresses = range(network.shape.size)
        return {"is_warned": each([is_dead_at(network, address, self.reach) for address in addresses])}


class Timid(Advised, Greedy):
    def on_message(self, node, message):
        if node.advice.is_warned:
            return node.drop(message, "warned")
        super().on_message(node, message)


class Marking(Advised, Greedy):
    """Its walks never show what it knows."""

    class Header:
        mark: float

    def on_message(self, node, message):
        message.mark = 1.0 if node.advice.is_warned else float("nan")
        super().on_message(node, message)


class Alarm(Setup):
    rounds = 2

    class State:
        is_warned: bool

    def on_start(self, node):
        if not all(map(node.is_up, node.ports)):
            self.on_message(node, node.new_message())

    def on_message(self, node, message):
        node.state.is_warned = True
        for port in node.ports:
            node.send(port, message)


class Alarmed(Greedy):
    """A fault's neighbours tell all within two hops of them."""

    setup = Alarm()

    def on_message(self, node, message):
        if node.state.is_warned:
            return node.drop(message, "warned")
        super().on_message(node, message)


class Gossiping(Greedy):
    """The same alarm, with no set-up: the packet waits for it."""

    class State:
        is_warned: bool

    def on_start(self, node):
        if not all(map(node.is_up, node.ports)):
            self.on_message(node, node.new_message())

    def on_message(self, node, message):
        if message.index >= 0:
            return node.set_timer(3, message)
        node.state.is_warned = True
        for port in node.ports if message.hops < 2 else ():
            node.send(port, message)

    def on_timer(self, node, message):
        if node.state.is_warned:
            return node.drop(message, "warned")
        super().on_message(node, message)


class Peering(Greedy):
    def on_message(self, node, message):
        seen = [each for each in range(node.shape.size) if node.distance(node.address, each) <= 2]
        if not all(map(node.status, seen)):
            return node.drop(message, "warned")
        super().on_message(node, message)


class LinkShy(Timid):
    """Knows the dead links of its neighbours."""

    def advise(self, network):
        shape, ends = network.shape, set()
        for address, port in network.dead_links():
            ends |= {address, shape.neighbor(address, port)}
        warned = [any(shape.distance(address, end) == 1 for end in ends) for address in range(shape.size)]
        return {"is_warned": each(warned)}


class Drunk(Routing):
    """In a crowd, one packet's fate shifts the draws of the others."""

    hop_limit = 6

    def on_message(self, node, message):
        ports = [port for port in node.ports if node.is_up(port)]
        if message.dest == node.address or not ports:
            return node.drop(message, "over")
        node.send(ports[node.random_below(len(ports))], message)


class Blind(Routing):
    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        node.send(int(message.dest < node.address), message)


class TimidWave(Advised, Broadcast):
    def on_message(self, node, message):
        node.deliver(message)
        for port in node.ports:
            if port != message.port and not node.advice.is_warned:
                node.send(port, message)


class Relay(Protocol):
    """News of a fault goes a long way, but by actions that follow from the first."""

    def on_start(self, node):
        if not all(map(node.is_up, node.ports)):
            self.on_message(node, node.new_message())

    def on_message(self, node, message):
        for port in node.ports:
            if port != message.port:
                node.send(port, message)


class Farewell(Stage):
    def on_start(self, node):
        if node.advice.is_warned:
            node.send(node.ports[0], node.new_message())


class LateJob(Advised):
    """A fault's neighbours are the first to differ, and must not hide what its advice does later."""

    epilogue = Farewell()

    def on_start(self, node):
        for port in node.ports:
            node.send(port, node.new_message())


@pytest.mark.parametrize(
    ("protocol", "options", "radius"),
    [
        (Greedy, {}, 1),
        (Blind, {}, 1),
        (Drunk, {"topology": "mesh:3x3"}, 1),
        (Timid, {}, 3),
        (Timid, {"settings": {"reach": 5}, "faults": "(7)"}, 5),
        (Marking, {}, 3),
        (Alarmed, {}, 3),
        (Gossiping, {}, 3),
        (Peering, {"radius": 4}, 2),
        (LinkShy, {}, 2),
        (TimidWave, {}, 3),
        (Relay, {}, 1),
        (LateJob, {}, 3),
    ],
)
def test_a_known_radius_is_found_and_never_exceeded(protocol, options, radius):
    assert search(protocol, **options)[0] == radius


class Particular(Greedy):
    """Like a table with one line: it minds one pair of distant faults, for one packet."""

    def on_message(self, node, message):
        if (node.address, message.source, message.dest) == (7, 7, 0) and not any(map(node.status, (1, 2))):
            dead = [each for each in range(1, 7) if not node.status(each)]
            if len(dead) == 2:
                return node.drop(message, "warned")
        super().on_message(node, message)


@pytest.mark.parametrize("options", [{}, {"seed": 1, "source": 7, "dest": 0}, {"seed": 2, "faults": "001"}])
def test_in_a_small_network_one_pair_of_faults_for_one_packet_is_found(options):
    radius, influence = search(Particular, "hypercube:3", radius=2, **options)
    assert (radius, {influence.witness.toggled, *influence.witness.faults}) == (2, {"001", "010"})


def test_the_toggled_processor_does_not_hide_the_next():
    own, later = Turn(Time(1, 0), 4), Turn(Time(1, 1), 5)
    healthy = Log({turn: [Ending(None, (4, 5, 0, 0), ())] for turn in (own, later)}, {later: ["a message"]})
    assert first_differences(healthy, Log(), {4}) == [later]
    assert first_differences(healthy, Log(), ()) == [own]
    assert first_differences(healthy, Log(cut_at=later.time), {4}) == []


def walk_of(replay, capsys):
    assert run_command([*shlex.split(replay)[1:], "--json"]) in (0, 1)
    return json.loads(capsys.readouterr().out)["walk"]


@pytest.mark.parametrize(
    "options", [{}, {"node_faults": "20%", "seed": 5}, {"link_faults": 2, "timing": "link", "source": "0110"}]
)
def test_the_commands_of_a_witness_part_at_its_processor(options, capsys):
    radius, influence = search("f-routing", "hypercube:4", **options)
    witness = influence.witness
    walks = [walk_of(each.replay, capsys) for each in (witness.when_healthy, witness.when_dead)]
    assert parting(*walks) == witness.processor == walks[0][witness.round]
    assert radius == hops(witness.toggled, witness.processor) > 1
    for walk, behaviour in zip(walks, (witness.when_healthy, witness.when_dead), strict=True):
        goes_on = len(walk) > witness.round + 1
        assert behaviour.action.startswith(f"sends to {walk[witness.round + 1]}" if goes_on else "drops")


def test_the_command_shows_it_and_always_the_same(capsys):
    arguments = ["audit", "f-broadcast", "hypercube:3", "--faults", "101", "--backend", "python"]
    assert run_command([*arguments, "--json"]) == 0
    keys = json.loads(capsys.readouterr().out)
    assert (keys["needs"]["view_radius"], keys["needs"]["influence_radius"]) == (1, 3)
    assert run_command(arguments) == 0
    text, witness = capsys.readouterr().out, keys["influence"]["witness"]
    assert "at least 3 hops" in text and f"dead, it {witness['when_dead']['action']}" in " ".join(
        text.split()
    )
    assert witness["when_healthy"]["replay"] in text and witness["when_dead"]["replay"] in text


def test_a_witness_names_the_field_and_the_stage():
    marked = search(Marking)[1].witness
    assert {marked.when_healthy.action[-3:], marked.when_dead.action[-8:]} == {"nan", "mark=1.0"}
    late = search(LateJob)[1].witness
    assert (late.stage, late.source, late.when_healthy.action) == ("epilogue", None, "does nothing")


class Picky(Timid):
    most = 1

    def advise(self, network):
        if not network.has_at_most(self.most):
            raise InputError("Too many faults.")
        return super().advise(network)


class Unseeded(Greedy):
    class Advice:
        salt: float

    class Header:
        salt: float

    def advise(self, network):
        return {"salt": random.SystemRandom().random()}

    def on_message(self, node, message):
        message.salt = node.advice.salt
        super().on_message(node, message)


class Silent(Protocol):
    def on_start(self, node):
        node.count("ports", sum(map(node.is_up, node.ports)))


class Defeatist(Routing):
    def on_message(self, node, message):
        node.drop(message, "why-try")


class Brittle(Timid):
    def on_start(self, node):
        assert not any(map(node.link_is_dead, node.ports))


def test_refused_fault_sets_are_left_out():
    radius, influence = search(Picky)
    assert (radius, influence.witness.faults) == (3, [])


def test_a_crash_under_an_added_fault_is_a_note():
    result = mpiemu.audit(Brittle, LINE, faults="(8)", source="(0)", backend="python")
    assert (result.verdict, result.needs.influence_radius) == ("pass", 3)
    assert "was left out" in result.notes[0] and "AssertionError" in result.notes[0]


@pytest.mark.parametrize(
    ("protocol", "options", "reason"),
    [(Picky, {"settings": {"most": 0}}, "Too many faults"), (Unseeded, {}, "seed"), (Silent, {}, "sent")],
)
def test_what_cannot_be_told_has_a_reason_and_no_number(protocol, options, reason):
    radius, influence = search(protocol, **options)
    assert radius is None and influence.witness is None and reason in influence.reason


def test_a_leak_leaves_it_unknown():
    class Leaky(Greedy):
        def on_message(self, node, message):
            node.drop(message, "heads" if random.random() < 0.5 else "tails")

    result = mpiemu.audit(Leaky, "mesh:2", faults="(1)", source="(0)", dest="(1)", backend="python")
    assert result.needs.influence_radius is None and "unknown. While there is a leak" in str(result)


def test_it_is_0_if_no_action_changes():
    radius, influence = search(Defeatist)
    assert (radius, influence.witness, influence.reason) == (0, None, None) and influence.toggles > 0


@dataclass
class TwoRings(Topology):
    """No path leads from one to the other."""

    size: int = 10
    degree: int = 2

    def neighbor(self, address, port):
        return address // 5 * 5 + (address + (1, 4)[port]) % 5


class Told(Timid):
    def advise(self, network):
        return {"is_warned": not network.healthy_mask().all()}


def test_a_fault_that_no_path_leads_to_has_no_distance():
    assert search(Told, TwoRings())[0] == 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_find_is_no_luck_of_the_seed(seed):
    assert search("f-routing", "hypercube:4", faults="0101", seed=seed)[0] == 4


def test_packets_meet_the_fault_in_a_large_network():
    assert search("ecube", "hypercube:24")[0] == 1


def parting(one, other):
    """The last processor that two walks have in common, if they differ."""
    steps = zip(one, zip_longest(one[1:], other[1:]), strict=False)
    return next((here for here, (this, that) in steps if this != that), None)


def hops(fault, address):
    ends = fault.split("--")
    return min(sum(map(str.__ne__, end, address)) for end in ends) + len(ends) - 1


def brute_force(protocol, most, **options):
    """Over all sets of so many dead processors in the 3-cube, from walks. By symmetry, one source will do."""
    source, *names = (f"{address:03b}" for address in range(8))
    radius = 0
    for dest in names:
        others = [name for name in names if name != dest]
        walks = {
            faults: mpiemu.run(
                protocol, "hypercube:3", faults=faults, source=source, dest=dest, backend="python", **options
            ).walk
            for count in range(most + 1)
            for faults in combinations(others, count)
        }
        for faults, walk in walks.items():
            for toggled in faults:
                without = walks[tuple(fault for fault in faults if fault != toggled)]
                if here := parting(walk or [source], without or [source]):
                    radius = max(radius, hops(toggled, here))
    return radius


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "most", "options", "radius"),
    [
        ("ecube", 6, {}, 1),
        (Peering, 2, {"radius": 2}, 2),
        ("f-routing", 2, {}, 3),
        ("safety-level", 6, {}, 3),
    ],
)
def test_an_audit_agrees_with_a_brute_force(protocol, most, options, radius):
    audited = mpiemu.audit(protocol, "hypercube:3", backend="python", **options).needs.influence_radius
    assert audited == brute_force(protocol, most, **options) == radius
