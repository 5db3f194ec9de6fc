"""The built-in protocols, each with one bug in a handler or a planner. None touches `check` or `assumes`."""

from mpiemu.protocols import BUILT_IN
from mpiemu.protocols.hyperbus.stand_ins import WARD
from mpiemu.protocols.hypercube.agreement import Agreement
from mpiemu.protocols.hypercube.safety_level import LevelExchange
from mpiemu.protocols.hypercube.vetoes import Vetoes
from mpiemu.protocols.mesh.fault_ring import EAST, WEST
from mpiemu.protocols.subcubes.subcube_jobs import NONE

# A bug that any router can have


def wandering(router, hops=2, hides_it=False):
    class Wandering(router):
        """Goes to a neighbour and back before it sets out. It may then report the path without that."""

        class Header:
            trail: list[int]

        def prepare(self, shape):
            super().prepare(shape)
            self.hop_limit = 100

        def on_message(self, node, message):
            if message.hops < hops:
                back = [port for port in node.ports if node.neighbor(port) == message.source]
                return node.send(next(filter(node.is_up, back or node.ports)), message)
            message.trail.append(node.address)
            if hides_it and node.address == message.dest:
                return node.deliver(message, message.trail)
            super().on_message(node, message)

    return Wandering


# Hypercubes


class ForgetsLastDimension(BUILT_IN["ecube"]):
    def on_message(self, node, message):
        if node.address ^ message.dest == 1:
            return node.drop(message, "stuck")
        super().on_message(node, message)


class ServesNoLastDimension(BUILT_IN["naive-broadcast"]):
    def on_message(self, node, message):
        message.to_serve &= ~1
        super().on_message(node, message)


class Deaf(Agreement):
    def on_message(self, node, message):
        pass


class RoutesWithoutAgreeing(BUILT_IN["f-routing"]):
    def prepare(self, shape):
        super().prepare(shape)
        self.setup = Deaf(shape.dimensions, self.repair)


class Hasty(Vetoes):
    """Takes a veto of two dimensions for a veto of the first, and so rules out valid pairs too."""

    def learn(self, node, veto):
        super().learn(node, 1 << veto.bit_length() - 1)


class VetoesTooMuch(BUILT_IN["f-partition"]):
    def prepare(self, shape):
        super().prepare(shape)
        self.setup = Hasty(shape.dimensions, self.repair)


class Direct(Vetoes):
    def report_round_dead_links(self, node, report):
        pass


class ReportsOverLiveLinksOnly(BUILT_IN["f-partition"]):
    def prepare(self, shape):
        super().prepare(shape)
        self.setup = Direct(shape.dimensions, self.repair)


class RoutesWithoutDetours(BUILT_IN["f-routing"]):
    def start_detour(self, node, message, port, internal):
        node.send(port, message)


class BroadcastsWithoutDetours(BUILT_IN["f-broadcast"]):
    def can_reach(self, node, port):
        return node.is_up(port)


class ServesBuddiesAgain(BUILT_IN["f-broadcast"]):
    def on_message(self, node, message):
        if message.hops == 1:
            message.to_serve |= self.internal(node)
        super().on_message(node, message)


class StartsLate(BUILT_IN["f-broadcast"]):
    def on_message(self, node, message):
        if message.hops == 0:
            return node.set_timer(2 * node.shape.dimensions, message)
        super().on_message(node, message)

    def on_timer(self, node, message):
        super().on_message(node, message)


class Gloomy(LevelExchange):
    """Takes a dead neighbour for a dead link, so that levels fall too far."""

    def own_level(self, node):
        return super().own_level(node) if all(map(node.is_up, node.ports)) else 0


class LevelsTooLow(BUILT_IN["safety-level"]):
    def prepare(self, shape):
        self.setup = Gloomy(shape.dimensions)


class IgnoresLevels(BUILT_IN["safety-level"]):
    def safest_port(self, node, bits, least_level):
        return next((port for port in node.ports if bits & node.shape.bit(port) and node.is_up(port)), -1)


def with_a_short_notebook(probe):
    class TakesPortsForDead(probe):
        """Its notebook has no room for the last port."""

        def write_notebook(self, node, message):
            super().write_notebook(node, message)
            message.ports_up[-1] &= (1 << node.shape.degree - 1) - 1

    return TakesPortsForDead


# Meshes, tori and fat-trees


class NeverWraps(BUILT_IN["dimension-order"]):
    def next_port(self, node, dest):
        port = super().next_port(node, dest)
        here, goal = (node.shape.coordinate(address, port // 2) for address in (node.address, dest))
        return node.shape.port(port // 2, 1 if goal > here else -1)


class HasNoDirectory(BUILT_IN["xy-routing"]):
    def advise(self, network):
        return {**super().advise(network), "directory": []}


class TurnsBackEarly(BUILT_IN["fault-ring"]):
    """Heads for its column again before it is past the block."""

    def column_port(self, node, heading, rows_to_go, columns_to_go):
        return WEST if heading == EAST else super().column_port(node, heading, rows_to_go, columns_to_go)


class ClimbsBlindly(BUILT_IN["updown"]):
    def way_up(self, node):
        return self.k


class ClimbsToTheTop(BUILT_IN["updown"]):
    def on_message(self, node, message):
        is_climbing = node.address >= self.first_switch and message.port < self.k
        if is_climbing and node.address < node.shape.size - node.shape.per_stage:
            return node.send(self.way_up(node), message)
        super().on_message(node, message)


class IgnoresItsTable(BUILT_IN["forwarding-tables"]):
    def on_message(self, node, message):
        if len(node.advice.table):
            return node.send(len(node.ports) - 1, message)
        super().on_message(node, message)


# Any network


class StopsAtAnyFault(BUILT_IN["minimal"]):
    def on_message(self, node, message):
        if node.address != message.dest and not all(map(node.is_up, node.ports)):
            return node.drop(message, "stuck")
        super().on_message(node, message)


class NeverGoesBack(BUILT_IN["detour"]):
    def may_enter(self, node, message, there):
        return message.port < 0 or there != node.neighbor(message.port)


class TakesNoDetour(BUILT_IN["ugal"]):
    def find_detour(self, node, message, goal):
        return False


class BlamesTheLink(BUILT_IN["ugal"]):
    """So it runs into a dead router from one side after another."""

    def find_detour(self, node, message, goal):
        message.faults[-1] = node.address << 31 | node.neighbor(self.way_on(node, message.waypoint, goal))
        return super().find_detour(node, message, goal)


class NeverTurnsBack(BUILT_IN["dfs"]):
    def way_back(self, node, previous):
        return -1


class GivesUpEarly(BUILT_IN["dfs"]):
    def search(self, node, message, goal):
        if message.hops >= self.most_hops // 2:
            return node.drop(message, "gave-up")
        super().search(node, message, goal)


class NeverRetries(BUILT_IN["reliable-routing"]):
    def on_timer(self, node, message):
        pass


class RetriesButNeverTurnsBack(BUILT_IN["reliable-routing"]):
    def way_back(self, node, previous):
        return -1


class FloodsDownwardsOnly(BUILT_IN["flood"]):
    def on_message(self, node, message):
        if message.port < 0 or node.neighbor(message.port) > node.address:
            super().on_message(node, message)


class DeliversEveryCopy(BUILT_IN["flood"]):
    def on_message(self, node, message):
        if node.state.has_copy:
            node.deliver(message)
        super().on_message(node, message)


# RAIL


class RelaysRound(BUILT_IN["rail"]):
    def forward(self, node, message):
        if node.advice.place < 0:
            message.word -= message.word % 2
        super().forward(node, message)


class AlwaysRounds(BUILT_IN["rail"]):
    """The fault-free run goes wrong alike."""

    def forward(self, node, message):
        message.word -= message.word % 2
        super().forward(node, message)


class NeverEnds(BUILT_IN["rail"]):
    """Hosts stop in the last phase, with the right words in memory."""

    def next_phase(self, node):
        if node.state.phase == self.timetable.phases - 1:
            node.state.awaited = 1
        else:
            super().next_phase(node)


class HurriedWaves(BUILT_IN["rail"]):
    """The timetable gives CET's words one round to move, however far they go."""

    def advise(self, network):
        advice = super().advise(network)
        return {**advice, "waves": [min(wave, 1) for wave in advice["waves"]]}


class ReturnsNothing(BUILT_IN["rail"]):
    def advise(self, network):
        return {**super().advise(network), "outward": []}


# Takeover


class HasNoSpareInput(BUILT_IN["takeover"]):
    def on_start(self, node):
        node.state.memory[0, 0] = node.advice.inputs[0]
        self.tick(node)


class HearsOneBus(BUILT_IN["takeover"]):
    """The fault-free run goes wrong alike."""

    def end_step(self, node, share, address, step):
        node.state.senders[share, 1] = -1
        super().end_step(node, share, address, step)


class DoesNotWaitItsTurn(BUILT_IN["takeover"]):
    """Words for relays leave in the first round. They wait for their buses, and are still in time."""

    def send_later(self, node, rounds, port, message):
        if rounds == 1:
            return node.send(port, message, 1)
        super().send_later(node, rounds, port, message)


class ComputesTheWardTwice(BUILT_IN["takeover"]):
    def end_step(self, node, share, address, step):
        super().end_step(node, share, address, step)
        if share == WARD:
            self.fitted.compute(node.state.memory[share], address, step)


class PacedTooSlowly(BUILT_IN["takeover"]):
    def advise(self, network):
        advice = super().advise(network)
        return {**advice, "pace": 4 if advice["pace"] > 1 else 1}


# Jobs in subcubes


class SendsItsOwnNumber(BUILT_IN["subcube-jobs"]):
    def on_message(self, node, message):
        if message.onward_port != NONE:  # a relay's bug
            message.partial = node.advice.number
        super().on_message(node, message)


class StopsAfterOneStep(BUILT_IN["subcube-jobs"]):
    def begin_step(self, node):
        if node.state.step == 0:
            super().begin_step(node)


class StraysInDisguise(BUILT_IN["subcube-jobs"]):
    """A processor that is a piece of its own uses a link of the piece that it relays for, under that name."""

    def on_start(self, node):
        super().on_start(node)
        if node.address == 1:
            stray = node.new_message()
            stray.piece, stray.step, stray.onward_port = 1, 3, NONE
            node.send(1, stray)


class ForgetsAProcessor(BUILT_IN["subcube-jobs"]):
    def advise(self, network):
        advice = super().advise(network)
        del self.pieces[-1]
        return advice
