"""Algorithms that are right only in tidy rounds, and a model checker that owes mpiemu nothing."""

from itertools import combinations, permutations, product

from mpiemu import Broadcast, Protocol, Routing


class Bfs(Protocol):
    """The first message names the depth."""

    root = 0

    class Header:
        depth: int

    class State:
        depth: int = -1

    def grow(self, node, depth):
        node.state.depth = depth
        message = node.new_message()
        message.depth = depth + 1
        for port in node.ports:
            node.send(port, message)

    def on_start(self, node):
        if node.address == self.root:
            self.grow(node, 0)

    def on_message(self, node, message):
        if node.state.depth < 0:
            self.grow(node, message.depth)

    def check(self, outcome):
        """Depths are distances from the root."""
        distance = outcome.case.shape.distance
        return all(state.depth == distance(address, self.root) for address, state in outcome.states.items())


class FloodMinimum(Protocol):
    """Flood the least address for three rounds, then decide."""

    class Header:
        least: int

    class State:
        least: int
        decided: int = -1

    def tell(self, node):
        message = node.new_message()
        message.least = node.state.least
        for port in node.ports:
            node.send(port, message)

    def on_start(self, node):
        node.state.least = node.address
        self.tell(node)
        node.set_timer(3)

    def on_message(self, node, message):
        if message.least < node.state.least and node.state.decided < 0:
            node.state.least = message.least
            self.tell(node)

    def on_timer(self, node, message):
        node.state.decided = node.state.least

    def check(self, outcome):
        """All survivors decide the same."""
        return len({state.decided for state in outcome.states.values()}) == 1


class Twice(Routing):
    """Send each packet again ten rounds later. The destination remembers what it has delivered."""

    class State:
        delivered: list[int]

    def on_message(self, node, message):
        if node.address != message.dest:
            if message.port < 0:
                node.set_timer(10, message)
            self.on_timer(node, message)
        elif self.is_new(node, message):
            node.state.delivered.append(message.source)
            node.deliver(message)

    def is_new(self, node, message):
        return message.source not in node.state.delivered

    def on_timer(self, node, message):
        here = node.distance(node.address, message.dest)
        for port in node.ports:
            if node.is_up(port) and node.distance(node.neighbor(port), message.dest) < here:
                return node.send(port, message)


class Wary(Twice):
    """Once it has restarted, it cannot tell what is new, and delivers nothing."""

    class State:
        has_restarted: bool

    def on_start(self, node):
        node.state.has_restarted = node.round > 0

    def is_new(self, node, message):
        return not node.state.has_restarted and message.source not in node.state.delivered


class Gossip(Broadcast):
    class State:
        has_copy: bool

    def on_message(self, node, message):
        if not node.state.has_copy:
            node.state.has_copy = True
            node.deliver(message)
            for port in node.ports:
                node.send(port, message)


class Chatter(Protocol):
    """Its state is all that it has heard, in order. 0 and 1 speak first, and 0 has two things to say."""

    endings = None  # a set that collects the final states

    class Header:
        word: int

    class State:
        heard: list[int]

    def on_start(self, node):
        for word in opening(node.address):
            self.say(node, word)

    def on_message(self, node, message):
        sender = node.neighbor(message.port)
        for word in answer(node.address, node.state.heard, message.word):
            self.say(node, word)
        node.state.heard.append(10 * sender + message.word)

    def say(self, node, word):
        message = node.new_message()
        message.word = word
        for port in node.ports:
            if node.neighbor(port) > node.address:
                node.send(port, message)

    def check(self, outcome):
        self.endings.add(frozenset((at, tuple(state.heard)) for at, state in outcome.states.items()))
        return True


def opening(address):
    return [[1, 2], [3], [], []][address]


def answer(address, heard, word):
    return [word + 3] if address == 1 and not heard else []


def chatter_endings(graph, crashes=0, restarts=False, delay=0, reorder=False, losses=0):
    """Every way in which Chatter can end, by a plain search over the states of the whole network."""

    def sends(at, words, heard):
        """Nothing leaves for a processor that is dead, whose state is None."""
        return [(at, to, word) for word in words for to in graph[at] if to > at and heard[to] is not None]

    def subsets(items, most=None):
        sizes = range(len(items) + 1 if most is None else most + 1)
        return (set(chosen) for size in sizes for chosen in combinations(items, size))

    def one_round(heard, sent, held, crashes, losses):
        """`sent` is due now; `held` has the late messages, each with the rounds that it has yet to wait."""
        alive = [at for at in graph if heard[at] is not None]
        dead = [at for at in graph if heard[at] is None and restarts]
        for dying, back in product(subsets(alive, crashes), subsets(dead)):
            start = [None if at in dying else () if at in back else heard[at] for at in graph]
            for fates in product([None, *range(delay + 1)], repeat=len(sent)):
                lost = sum(
                    fate is None and each[0] not in dying for fate, each in zip(fates, sent, strict=True)
                )
                under_way = [*held, *(pair for pair in zip(fates, sent, strict=True) if pair[0] is not None)]
                later = tuple((wait - 1, each) for wait, each in under_way if wait)
                due = sorted((each for wait, each in under_way if not wait), key=lambda each: each[0])
                for end, out in handled(start, back, due) if lost <= losses else ():
                    yield end, out, later, crashes - len(dying), losses - lost

    def handled(start, back, due):
        inboxes = [[each for each in due if each[1] == at and start[at] is not None] for at in graph]
        for orders in product(*(permutations(inbox) if reorder else [inbox] for inbox in inboxes)):
            heard, out = list(start), [each for at in sorted(back) for each in sends(at, opening(at), start)]
            for sender, at, word in (each for order in orders for each in order):
                out += sends(at, answer(at, heard[at], word), start)
                heard[at] += (10 * sender + word,)
            yield tuple(heard), tuple(out)

    waiting = []
    for dead in subsets([*graph], crashes):
        heard = tuple(None if at in dead else () for at in graph)
        sent = tuple(each for at in graph if at not in dead for each in sends(at, opening(at), heard))
        waiting.append((heard, sent, (), crashes - len(dead), losses))
    seen = set(waiting)
    while waiting:
        new = set(one_round(*waiting.pop())) - seen
        seen |= new
        waiting += new
    quiet = (heard for heard, sent, held, *_ in seen if not sent and not held)
    return {frozenset((at, words) for at, words in enumerate(heard) if words is not None) for heard in quiet}
