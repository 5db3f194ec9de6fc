"""The stages of a wormhole router: buffer write, route computation, channel allocation, switch traversal.

The protocol's handler computes a route, between `request_routes` and `record_routes`.

A *worm* is one packet's stay at one processor, and has the number of its message's place in the store. It
waits in an *input*: a channel's buffer, or one further queue on each link for packets that start here.
Links, inputs and channels are numbered by slot, then port.
"""

from mpiemu.engine.batch import LOW_HALF, Batch
from mpiemu.engine.mail import CAME_BY, TICKET
from mpiemu.engine.store import Store
from mpiemu.engine.structs import Table, Table32
from mpiemu.engine.timing.timing import Links

# The notes on a worm. It goes on by LINK and CHANNEL, and lies in input number IN_NUMBER of IN_LINK.
FIELDS = 8
ARRIVED, LEFT, LINK, CLASS, CHANNEL, IN_LINK, IN_NUMBER, BEHIND = range(FIELDS)
# In LINK, if it goes no further: it is ejected, and a BOUND one is handled once its tail is in.
ABSORBED, BOUND = -1, -2
NO_CHANNEL, UNROUTED = -1, -2  # in CHANNEL; the latter between a head's arrival and its handler

# A signal is a link, numbered at its receiver, above a channel's number, above a code.
LINK_SHIFT, NUMBER_SHIFT = 24, 16
HEAD, BODY, CREDITS = 0, 1, 1  # CREDITS + n stands for n credits

# So that the stages can pass over what is idle, each processor counts its worms in each of these states.
STATES = 4
ROUTING, EJECTING, ALLOCATING, ACTIVE = range(STATES)


class Routers(Links):
    """Those of one rank. Worm 0 stands for none. The mail's `queued` counts the worms that want each link."""

    store: Store
    class_word: int  # the one in which a message picks its buffer class, or 0
    degree: int
    channels: int  # of a link
    buffer: int  # flits that a channel holds
    length: int  # flits in a packet
    class_starts: Table  # each class's first channel, and the end of the last
    far: Table  # by link: its number in the whole network, at its other end
    heads: Table32  # the worm that has just arrived on it, and needs a route
    turn: Table32  # the channel that may use it first
    by_sender: Table  # each slot's links, in the order of their other ends
    first: Table32  # by input: the worm at its front
    last: Table32  # and at its back
    credits: Table32  # by channel: the flits for which its buffer has room
    owner: Table32  # and the worm that holds it
    counts: Table32  # by slot and state
    signals: Table  # those that arrive in a round, and then those that leave in it
    signal_count: int

    def start_worms(self, arrived: Batch) -> None:
        """One for each head that has arrived."""
        self.store.make_room(arrived)
        words, size, worms, counts = arrived.words, arrived.size, self.store.notes, self.counts
        for i in range(arrived.count):
            worm, at_and_port, dest = self.store.add(arrived, i), words[i * size], words[i * size + 2]
            slot, at = self.mail.key_of(at_and_port), worm * FIELDS
            link = slot * self.degree + (at_and_port >> 32 & 0xFFFF)
            worms[at + ARRIVED] = worms[at + LEFT] = worms[at + BEHIND] = 0
            worms[at + IN_LINK], self.heads[link] = link, worm
            if (at_and_port ^ dest) & LOW_HALF:
                worms[at + LINK], worms[at + CHANNEL] = ABSORBED, UNROUTED
                counts[slot * STATES + ROUTING] += 1
            else:
                worms[at + LINK], worms[at + CHANNEL] = BOUND, NO_CHANNEL
                counts[slot * STATES + EJECTING] += 1

    def write_buffers(self) -> int:
        """Take in the flits and credits that arrive, and count the flits."""
        channels, buffer, worms, heads = self.channels, self.buffer, self.store.notes, self.heads
        first, last, credits, signals, count = self.first, self.last, self.credits, self.signals, 0
        for i in range(self.signal_count):
            signal = signals[i]
            link, number, code = signal >> LINK_SHIFT, signal >> NUMBER_SHIFT & 0xFF, signal & 0xFFFF
            queue = link * (channels + 1) + number
            if code > BODY:
                credits[queue - link] += code - CREDITS
                if credits[queue - link] > buffer:
                    raise AssertionError("more credits came back than flits were sent")
                continue
            if code == HEAD:
                worm = heads[link]
                if first[queue]:
                    worms[last[queue] * FIELDS + BEHIND] = worm
                else:
                    first[queue] = worm
                last[queue], worms[worm * FIELDS + IN_NUMBER] = worm, number
                if worms[worm * FIELDS + LINK] == BOUND:
                    heads[link] = 0
            worms[last[queue] * FIELDS + ARRIVED] += 1
            count += 1
        self.signal_count = 0
        return count

    def request_routes(self, handled: Batch) -> None:
        """Copy out the messages to be handled, by receiver and sender. Eject the worms that end here."""
        degree, channels, messages, worms = self.degree, self.channels, self.store.messages, self.store.notes
        heads, by_sender, first, counts = self.heads, self.by_sender, self.first, self.counts
        for slot in range(len(counts) // STATES):
            ejecting = slot * STATES + EJECTING
            if not (counts[ejecting] or counts[slot * STATES + ROUTING]):
                continue
            for i in range(slot * degree, (slot + 1) * degree):
                link = by_sender[i]
                if heads[link]:
                    handled.append(messages, heads[link])
                for number in range(channels if counts[ejecting] else 0):
                    worm = first[link * (channels + 1) + number]
                    if worms[worm * FIELDS + LINK] < 0:  # which it never is for worm 0
                        counts[ejecting] -= self._eject(link, number, handled)

    def _eject(self, link: int, number: int, handled: Batch) -> int:
        """Drain a buffer of the worms that go no further. Returns how many are gone."""
        worms, first, queue = self.store.notes, self.first, link * (self.channels + 1) + number
        flits = gone = 0
        while worms[first[queue] * FIELDS + LINK] < 0:
            worm, at = first[queue], first[queue] * FIELDS
            if worms[at + CHANNEL] == UNROUTED:
                break
            flits += worms[at + ARRIVED] - worms[at + LEFT]
            worms[at + LEFT] = worms[at + ARRIVED]
            if worms[at + LEFT] < self.length:
                break
            if worms[at + LINK] == BOUND:
                handled.append(self.store.messages, worm)
            first[queue], gone = worms[at + BEHIND], gone + 1
            self.store.release(worm)
        if flits:
            self.signals[self.signal_count] = (
                self.far[link] << LINK_SHIFT | number << NUMBER_SHIFT | CREDITS + flits
            )
            self.signal_count += 1
        return gone

    def record_routes(self) -> None:
        """The first send of a head that has just arrived routes its worm. Any other send starts a worm."""
        sent, tickets, store = self.mail.sent, self.mail.tickets, self.store
        store.make_room(sent)
        degree, channels, size, words = self.degree, self.channels, sent.size, sent.words
        stored, worms, heads = store.messages.words, store.notes, self.heads
        first, last, counts = self.first, self.last, self.counts
        class_word, last_class = self.class_word, len(self.class_starts) - 2
        for i in range(sent.count):
            link, came_by, row = tickets[TICKET * i], tickets[TICKET * i + CAME_BY], i * size
            slot = link // degree
            worm = heads[slot * degree + came_by] if came_by >= 0 else 0
            changed = (stored[worm * size + 1] ^ words[row + 1]) | (stored[worm * size + 2] ^ words[row + 2])
            if worm and not changed >> 32:  # the high halves of these two words are the source and the index
                store.messages.put(worm, sent, i)
                heads[slot * degree + came_by] = 0
                counts[slot * STATES + ROUTING] -= 1
            else:
                worm, queue = store.add(sent, i), link * (channels + 1) + channels
                at = worm * FIELDS
                worms[at + ARRIVED], worms[at + IN_LINK], worms[at + IN_NUMBER] = self.length, link, channels
                worms[at + LEFT] = worms[at + BEHIND] = 0
                if first[queue]:
                    worms[last[queue] * FIELDS + BEHIND] = worm
                else:
                    first[queue] = worm
                last[queue] = worm
            at, kind = worm * FIELDS, min(max(words[row + class_word], 0), last_class) if class_word else 0
            worms[at + LINK], worms[at + CLASS], worms[at + CHANNEL] = link, kind, NO_CHANNEL
            counts[slot * STATES + ALLOCATING] += 1
        for slot in range(len(counts) // STATES):  # the worms that got no route are ejected
            for link in range(slot * degree, (slot + 1) * degree if counts[slot * STATES + ROUTING] else 0):
                if heads[link]:
                    worms[heads[link] * FIELDS + CHANNEL], heads[link] = NO_CHANNEL, 0
                    counts[slot * STATES + ROUTING] -= 1
                    counts[slot * STATES + EJECTING] += 1

    def allocate_channels(self, now: int) -> None:
        """A worm at the front of its input gets the free channel of its class that has the most credits."""
        channels, class_starts, worms = self.channels, self.class_starts, self.store.notes
        first, credits, owner, counts = self.first, self.credits, self.owner, self.counts
        inputs = self.degree * (channels + 1)
        offset = now % inputs  # the inputs take turns at being first
        for slot in range(len(counts) // STATES):
            for i in range(offset, offset + inputs if counts[slot * STATES + ALLOCATING] else 0):
                worm = first[slot * inputs + (i if i < inputs else i - inputs)]
                at = worm * FIELDS  # Worm 0 never lacks a channel.
                if worms[at + CHANNEL] != NO_CHANNEL or worms[at + LINK] < 0:
                    continue
                base, best, kind = worms[at + LINK] * channels, NO_CHANNEL, worms[at + CLASS]
                lowest = base + class_starts[kind]
                for channel in range(lowest, max(lowest + 1, base + class_starts[kind + 1])):
                    if not owner[channel] and (best == NO_CHANNEL or credits[channel] > credits[best]):
                        best = channel
                if best != NO_CHANNEL:
                    owner[best], worms[at + CHANNEL] = worm, best
                    counts[slot * STATES + ALLOCATING] -= 1
                    counts[slot * STATES + ACTIVE] += 1
                    if not counts[slot * STATES + ALLOCATING]:
                        break

    def traverse_switches(self, leaving: Batch) -> None:
        """Move a flit on each link."""
        degree, channels, length, store, worms = (
            self.degree,
            self.channels,
            self.length,
            self.store,
            self.store.notes,
        )
        far, turn, queued, out, sent = self.far, self.turn, self.mail.queued, self.signals, self.signal_count
        first, credits, owner, counts = self.first, self.credits, self.owner, self.counts
        for slot in range(len(counts) // STATES):
            for link in range(slot * degree, (slot + 1) * degree if counts[slot * STATES + ACTIVE] else 0):
                # A worm keeps the link for as long as it can use it.
                for i in range(turn[link], turn[link] + channels if queued[link] else 0):
                    number = i if i < channels else i - channels
                    channel = link * channels + number
                    worm = owner[channel]
                    at = worm * FIELDS
                    gone = worms[at + LEFT]
                    if gone == worms[at + ARRIVED] or not credits[channel]:  # as it is for worm 0
                        continue
                    out[sent] = far[link] << LINK_SHIFT | number << NUMBER_SHIFT | (BODY if gone else HEAD)
                    sent += 1
                    if not gone:
                        leaving.append(store.messages, worm)
                    credits[channel] -= 1
                    worms[at + LEFT], turn[link] = gone + 1, number
                    came_by, came_on = worms[at + IN_LINK], worms[at + IN_NUMBER]
                    if came_on < channels:
                        out[sent] = far[came_by] << LINK_SHIFT | came_on << NUMBER_SHIFT | CREDITS + 1
                        sent += 1
                    if gone + 1 == length:
                        owner[channel], first[came_by * (channels + 1) + came_on] = 0, worms[at + BEHIND]
                        store.release(worm)
                        turn[link] = number + 1 if number + 1 < channels else 0
                        counts[slot * STATES + ACTIVE] -= 1
                        queued[link] -= 1
                    break
        self.signal_count = sent
