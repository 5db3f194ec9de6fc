"""The loops of a wormhole router. They are plain Python over flat arrays, and either backend runs them.

A *worm* is one packet's stay at one processor. It waits in an *input*: a channel's buffer, or one further
queue on each link for packets that start here. Links, inputs and channels are numbered by slot, then port.
"""

from collections.abc import MutableSequence, Sequence

# A worm's fields.
FIELDS = 8
ARRIVED, LEFT, LINK, CLASS, CHANNEL, INPUT, BEHIND, OUT_ROW = range(FIELDS)
# In LINK, if it goes no further: it drains away, and a BOUND one is handled once its tail is in.
ABSORBED, BOUND = -1, -2
NO_CHANNEL, UNHANDLED = -1, -2  # in CHANNEL; the latter between a head's arrival and its handler

# A signal is a channel, numbered at its receiver, above one of these. CREDITS + n stands for n credits.
HEAD, BODY, CREDITS, CODE_BITS = 0, 1, 1, 16

# So that the loops can pass over what is idle, each processor counts its worms that drain away, that wait
# for a channel, and that have one.
CHORES = 3
DRAINING, WAITING, MOVING = range(CHORES)

Ints = MutableSequence[int]


def take_in(
    signals: Sequence[int],
    heads: Sequence[int],
    far: Sequence[int],
    worms: Ints,
    first: Ints,
    last: Ints,
    credits: Ints,
    chores: Ints,
    out: Ints,
    done: Ints,
    degree: int,
    channels: int,
    length: int,
    buffer: int,
) -> tuple[int, int]:
    """Buffer the flits and credits that arrive, and drain the worms that end here.

    `heads` has the new worm of each link. Returns how many signals are in `out`, and worms in `done`.
    """
    for signal in signals:
        channel, code = signal >> CODE_BITS, signal & (1 << CODE_BITS) - 1
        link = channel // channels
        queue = channel + link
        if code == HEAD:
            worm = heads[link]
            worms[worm * FIELDS + INPUT] = queue
            if first[queue]:
                worms[last[queue] * FIELDS + BEHIND] = worm
            else:
                first[queue] = worm
            last[queue] = worm
            if worms[worm * FIELDS + LINK] == BOUND:
                chores[link // degree * CHORES + DRAINING] += 1
        if code <= BODY:
            worms[last[queue] * FIELDS + ARRIVED] += 1
        else:
            credits[channel] += code - CREDITS
            if credits[channel] > buffer:
                raise AssertionError("more credits came back than flits were sent")
    sent = finished = 0
    for slot in range(len(chores) // CHORES):
        for link in range(slot * degree, (slot + 1) * degree if chores[slot * CHORES + DRAINING] else 0):
            for number in range(channels):
                queue, drained = link * (channels + 1) + number, 0
                while first[queue] and worms[first[queue] * FIELDS + LINK] < 0:
                    at = first[queue] * FIELDS
                    if worms[at + CHANNEL] != NO_CHANNEL:  # its handler has not run yet
                        break
                    drained += worms[at + ARRIVED] - worms[at + LEFT]
                    worms[at + LEFT] = worms[at + ARRIVED]
                    if worms[at + LEFT] < length:
                        break
                    done[finished], first[queue] = first[queue], worms[at + BEHIND]
                    finished += 1
                    chores[slot * CHORES + DRAINING] -= 1
                if drained:
                    out[sent] = far[link] * channels + number << CODE_BITS | CREDITS + drained
                    sent += 1
    return sent, finished


def lead_on(
    places: Ints,
    arrived: Sequence[int],
    links: Sequence[int],
    classes: Sequence[int],
    fresh: Sequence[int],
    heads: Ints,
    worms: Ints,
    chores: Ints,
    degree: int,
    channels: int,
    length: int,
) -> int:
    """The first send of a head that has just `arrived` leads its worm on, and any other send starts a worm.

    Moves the `places` of those that start to the front, and counts them.
    """
    started = 0
    for i in range(len(places)):
        place, worm = places[i], arrived[i]
        if not worm or worms[worm * FIELDS + CHANNEL] != UNHANDLED:
            worm = places[started] = place
            started += 1
            worms[worm * FIELDS + ARRIVED] = length
            worms[worm * FIELDS + INPUT] = links[i] * (channels + 1) + channels
        at = worm * FIELDS
        worms[at + LINK], worms[at + CLASS] = links[i], classes[i]
        worms[at + CHANNEL], worms[at + OUT_ROW] = NO_CHANNEL, place
        chores[links[i] // degree * CHORES + WAITING] += 1
    for link in fresh:  # the worms that were not led on drain away
        at, heads[link] = heads[link] * FIELDS, 0
        if worms[at + CHANNEL] == UNHANDLED:
            worms[at + CHANNEL] = NO_CHANNEL
            chores[link // degree * CHORES + DRAINING] += 1
    return started


def move_on(
    started: Sequence[int],
    far: Sequence[int],
    worms: Ints,
    first: Ints,
    last: Ints,
    credits: Ints,
    owner: Ints,
    turn: Ints,
    queued: Ints,
    chores: Ints,
    out: Ints,
    heads: Ints,
    done: Ints,
    sent: int,
    round_: int,
    degree: int,
    channels: int,
    classes: int,
    length: int,
) -> tuple[int, int, int]:
    """Give free channels to the worms at the fronts of their inputs, and move one flit on each link.

    Returns how many signals are in `out`, worms whose head has left in `heads`, and finished ones in `done`.
    """
    inputs = degree * (channels + 1)
    for worm in started:
        queue = worms[worm * FIELDS + INPUT]
        if first[queue]:
            worms[last[queue] * FIELDS + BEHIND] = worm
        else:
            first[queue] = worm
        last[queue] = worm
    left = finished = 0
    offset = round_ % inputs  # the inputs take turns at being first
    for slot in range(len(chores) // CHORES):
        waiting, moving = slot * CHORES + WAITING, slot * CHORES + MOVING
        for i in range(offset, offset + inputs):
            if not chores[waiting]:
                break
            worm = first[slot * inputs + (i if i < inputs else i - inputs)]
            at = worm * FIELDS
            if worm and worms[at + LINK] >= 0 and worms[at + CHANNEL] == NO_CHANNEL:
                base, best = worms[at + LINK] * channels, NO_CHANNEL
                lowest = worms[at + CLASS] * channels // classes
                for channel in range(
                    base + lowest, base + max(lowest + 1, (worms[at + CLASS] + 1) * channels // classes)
                ):
                    if not owner[channel] and (best == NO_CHANNEL or credits[channel] > credits[best]):
                        best = channel
                if best != NO_CHANNEL:
                    owner[best], worms[at + CHANNEL] = worm, best
                    chores[waiting], chores[moving] = chores[waiting] - 1, chores[moving] + 1
        for link in range(slot * degree, (slot + 1) * degree if chores[moving] else 0):
            # A worm keeps the link for as long as it can use it.
            for i in range(turn[link], turn[link] + channels if queued[link] else 0):
                number = i if i < channels else i - channels
                channel = link * channels + number
                worm = owner[channel]
                at = worm * FIELDS
                if not worm or not credits[channel] or worms[at + LEFT] == worms[at + ARRIVED]:
                    continue
                out[sent] = far[link] * channels + number << CODE_BITS | (BODY if worms[at + LEFT] else HEAD)
                sent += 1
                if not worms[at + LEFT]:
                    heads[left] = worm
                    left += 1
                credits[channel] -= 1
                worms[at + LEFT] += 1
                queue, turn[link] = worms[at + INPUT], number
                came_by, came_on = queue // (channels + 1), queue % (channels + 1)
                if came_on < channels:
                    out[sent] = far[came_by] * channels + came_on << CODE_BITS | CREDITS + 1
                    sent += 1
                if worms[at + LEFT] == length:
                    owner[channel], first[queue], done[finished] = 0, worms[at + BEHIND], worm
                    turn[link] = (number + 1) % channels
                    finished += 1
                    chores[moving], queued[link] = chores[moving] - 1, queued[link] - 1
                break
    return sent, left, finished
