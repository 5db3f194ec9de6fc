"""`--schedule` does to single messages what it says, and `--reorder` favours no sender."""

from collections import Counter

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import on_both_backends

import mpiemu
from mpiemu import InputError, Protocol
from mpiemu.formats.schedule_text import format_schedule, parse_schedule
from mpiemu.formats.topologies import load_topology
from mpiemu.network.schedule import Disturbance, Effect

STAR = nx.star_graph(3)


class Diary(Protocol):
    """Each leaf sends the hub its number, and 1 a second message. The hub notes the round and the word."""

    class Header:
        word: int

    class State:
        heard: list[int]

    def on_start(self, node):
        message = node.new_message()
        message.word = node.address
        if node.address:
            node.send(0, message)
        if node.address == 1:
            message.word = 9
            node.send(0, message)

    def on_message(self, node, message):
        node.state.heard.append(10 * node.round + message.word)

    def report(self, outcome):
        case = outcome.case
        seen = bool(case.loss), case.losses, case.delay, case.reorder, case.crashes, case.has_restarts
        return {"heard": list(outcome.states[0].heard), "seen": seen, "is_plain": case.has_plain_faults}


@pytest.mark.parametrize(
    ("schedule", "heard"),
    [
        ("", [11, 19, 12, 13]),
        ("2->0@1:lost", [11, 19, 13]),
        ("1->0@1/2:lost", [11, 12, 13]),
        ("1->0@1:late=2", [19, 12, 13, 31]),
        ("0@1:order=4.2", [13, 19, 11, 12]),
        ("1->0@1:lost 0@1:order=3", [13, 19, 12]),
        ("1->0@1:late=1, 3->0@1:late=1; 0@2:order=2.1", [19, 12, 23, 21]),
        (["2 → 0@1:LOST", "3–0@1:lost  # both directions"], [11, 19]),
    ],
)
def test_a_schedule_does_what_it_says(schedule, heard):
    assert on_both_backends(Diary, STAR, schedule=schedule).heard == heard


def test_the_result_shows_the_schedule():
    result = mpiemu.run(Diary, STAR, schedule="0@1:order=2, 2 -> 0@1:lost")
    assert result.schedule == ["2->0@1:lost", "0@1:order=2"]
    assert "2->0@1:lost 0@1:order=2" in repr(result)


def test_a_schedule_goes_before_chance():
    schedule = "1->0@1:late=1 1->0@1/2:late=1 2->0@1:late=1 3->0@1:late=1 0@2:order=3"
    for seed in range(5):
        result = mpiemu.run(Diary, STAR, schedule=schedule, loss="50%", delay=3, reorder=True, seed=seed)
        assert result.heard == [22, 21, 29, 23]


@pytest.mark.parametrize("entry", ["2->0@2:lost", "2->0@1/2:lost", "0->2@1:late=1", "0@1:order=5.1"])
def test_an_entry_that_meets_no_message_gets_a_note(entry):
    result = mpiemu.run(Diary, STAR, schedule=["3->0@1:late=1", entry])
    assert result.notes == [f"The schedule names messages that never came, in {entry}."]


@pytest.mark.parametrize(
    ("options", "seen", "is_plain"),
    [
        ({"schedule": "2->0@1:lost 3->0@1:lost"}, (True, 2, 0, False, 0, False), False),
        ({"schedule": "2->0@1:lost", "faults": "2@1"}, (False, 0, 0, False, 1, False), False),
        ({"schedule": "2->0@1:lost", "faults": "2@2..4"}, (True, 1, 0, False, 1, True), False),
        ({"schedule": "2->0@1:late=3"}, (False, 0, 3, False, 0, False), False),
        ({"schedule": "0@1:order=2"}, (False, 0, 0, True, 0, False), True),
        ({"reorder": True}, (False, 0, 0, True, 0, False), True),
    ],
)
def test_a_promise_sees_what_the_schedule_does(options, seen, is_plain):
    result = mpiemu.run(Diary, STAR, **options)
    assert (result.seen, result.is_plain) == (seen, is_plain)


@pytest.mark.slow
def test_reorder_makes_every_order_about_equally_likely():
    class Orders(Diary):
        def report(self, outcome):
            return {}

        def check(self, outcome):
            seen[tuple(outcome.states[0].heard)] += 1
            return True

    seen = Counter()
    mpiemu.run(Orders, STAR, reorder=True, trials=480)
    assert len(seen) == 24 and all(sorted(order) == [11, 12, 13, 19] for order in seen)
    assert sum((count - 20) ** 2 / 20 for count in seen.values()) < 49.7  # chi-squared, at 0.1%


def test_a_run_with_delay_says_who_goes_first():
    assert "lowest sender" in mpiemu.run(Diary, STAR, delay=1).notes[0]
    assert not mpiemu.run(Diary, STAR, delay=1, reorder=True).notes


def test_with_reorder_no_root_of_a_search_tree_is_favoured():
    def failures(root, **options):
        bfs, settings = "tests/tools/verify/timed_protocols.py:Bfs", {"root": root}
        result = mpiemu.run(bfs, "hypercube:4", delay=1, trials=1000, settings=settings, **options)
        return sum(each.count for each in result.broken)

    assert failures(0) == 0 and failures(15) > 70
    low, high = failures(0, reorder=True), failures(15, reorder=True)
    assert min(low, high) > 15 and abs(low - high) < 3 * (low + high) ** 0.5


def test_a_job_that_starts_again_keeps_the_schedules_clock():
    class Again(Diary):
        def restart(self):
            return {}

    result = mpiemu.run(Again, STAR, faults="3@1", schedule="2->0@2:lost")
    assert (result.heard, result.notes) == ([11, 19], [])


NAMED = load_topology(nx.MultiGraph([("a b", "c:d"), ("a b", "c:d"), ("c:d", "e@1/2"), ("e@1/2", "f->g")]))


@st.composite
def entries(draw):
    round_, at = draw(st.integers(1, 99)), draw(st.sampled_from(range(NAMED.size)))
    if places := tuple(draw(st.lists(st.integers(0, 11), unique=True, max_size=3))):
        return Disturbance(round_, Effect.ORDER, at, places=places)
    port, turn, late = (
        draw(st.sampled_from(NAMED.ports(at))),
        draw(st.integers(0, 2)),
        draw(st.integers(0, 2)),
    )
    return Disturbance(round_, Effect.DELAY if late else Effect.LOSS, at, port, turn, late)


@given(st.lists(entries(), unique_by=lambda entry: entry.message, max_size=4))
def test_a_schedule_is_read_back_as_it_was_written(schedule):
    assert parse_schedule(NAMED, ",".join(format_schedule(NAMED, schedule))) == tuple(sorted(schedule))


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("1->0@1", "Cannot read"),
        ("1->0:lost", "Cannot read"),
        ("1->0@1:late=0", "Cannot read"),
        ("0@1:order=0.1", "Cannot read"),
        ("0@1:order=2,1", "Cannot read '1'"),
        ("1->0@0:lost", "due in round 1"),
        ("1->0@1..3:lost", "span of rounds"),
        ("1@1:lost", "does not fit"),
        ("1->0@1:order=2", "does not fit"),
        ("0@1:order=2.2", "twice"),
        ("1->2@1:lost", "has no link"),
        ("1->0@1:late=99999", "at most 10,000"),
        ("1->0@1:lost 1->0@1:late=2", "has both"),
        (5, "Give text or a list"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, cause):
    with pytest.raises(InputError, match=cause):
        mpiemu.run(Diary, STAR, schedule=schedule)


@pytest.mark.parametrize("options", [{"reorder": True}, {"schedule": "00->01@1:lost"}])
def test_wormhole_timing_refuses_them(options):
    with pytest.raises(InputError, match="--reorder and --schedule"):
        mpiemu.run("ecube", "hypercube:2", timing="wormhole", **options)
