"""The round loop's parts against plain references, and how the compiled loop deals with Python."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_protocols import Careless, Everything, Wanderer
from support import BACKENDS, comparable, on_both_backends, request

import mpiemu
from mpiemu import Protocol
from mpiemu.engine.backend import Limits, Rules
from mpiemu.engine.block import Block
from mpiemu.engine.choice import choose_backend
from mpiemu.engine.compiled.sorting import Sorting
from mpiemu.engine.compiled.steps import link, run_step
from mpiemu.engine.mail import Mail
from mpiemu.engine.processors import Processors
from mpiemu.engine.rows import Rows
from mpiemu.engine.structs import Struct, Table, python_step, step
from mpiemu.engine.timers import Timers
from mpiemu.mpi.world import World
from mpiemu.network.faults import NEVER, FaultSet
from mpiemu.runner.execution import execute
from mpiemu.runner.plan import plan_run


def compiled(bound, *arguments):
    link(bound.__self__)
    return run_step(bound, *arguments)


in_both_ways = pytest.mark.parametrize("call", [lambda bound, *given: bound(*given), compiled], ids=BACKENDS)


class Scale(Struct):
    @step
    def weigh(self, number: int) -> int:
        return number


class Doubling(Scale):
    @step
    def weigh(self, number: int) -> int:
        return 2 * number


class Interrupted(Scale):
    def weigh(self, number):
        if number == 3:
            raise KeyboardInterrupt
        return int(f"-{number}")


class Weights(Struct):
    scale: Scale
    table: Table
    count: int

    @step
    def fill(self, start: int, stop: int) -> int:
        for number in range(start, stop):
            if self.count == len(self.table):
                self.grow()
            self.table[self.count] = self.scale.weigh(number)
            self.count += 1
        return self.count

    @python_step
    def grow(self) -> None:
        self.table = np.append(self.table, 0)


@in_both_ways
def test_a_step_can_be_replaced_by_compiled_code_or_by_python(call):
    weights = Weights()
    for weights.scale in (Scale(), Doubling()):
        call(weights.fill, 5, 7)
    weights.scale = Interrupted()
    with pytest.raises(KeyboardInterrupt):
        call(weights.fill, 1, 9)
    assert list(weights.table[: weights.count]) == [5, 6, 10, 12, -1, -2]


def mail_of(dimensions, dense=True, replicas=1):
    """For messages that have a list."""
    program = plan_run(request(Wanderer, f"hypercube:{dimensions}")).program
    faults = [FaultSet(program.shape)] * replicas
    return program, Mail(program.main.message, Processors(Block.of_range(0, 1 << dimensions), faults, dense))


def numbered(layout, numbers, **columns):
    """Each row has its number as its index, and that many times, modulo 3, in its list."""
    numbers = np.array(numbers, np.int64)
    rows, counts = Rows.blank(layout, len(numbers), index=numbers, **columns), numbers % 3
    rows.pool, span = np.repeat(numbers, counts).view(np.uint64), rows.span(layout.spans[0])
    span["start"], span["length"] = np.cumsum(counts) - counts, counts
    return rows


def numbers_in(rows):
    items = rows.items(rows.layout.spans[0])[0]
    assert items.tolist() == np.repeat(rows["index"], rows["index"] % 3).tolist()
    return rows["index"].tolist()


@in_both_ways
@given(st.lists(st.tuples(st.lists(st.integers(1, 6), max_size=40), st.booleans()), max_size=12))
def test_timers_fire_by_round_and_then_as_they_were_set(call, rounds):
    _, mail = mail_of(2)
    timers, waiting, count = Timers(mail), [], 0
    for now, (delays, removes) in enumerate(rounds + [([], False)] * 6):
        mail.clear()
        assert timers.next_round == min(waiting, default=[NEVER])[0]
        call(timers.fire, now)
        assert numbers_in(mail.alarms.rows()) == [number for due, number in sorted(waiting) if due == now]
        waiting = [timer for timer in waiting if timer[0] > now]
        if delays:
            mail.timers.hold(numbered(mail.layout, range(count, count + len(delays))))
            mail.due = now + np.array(delays)
            call(timers.set)
            waiting += [(now + delay, count + i) for i, delay in enumerate(delays)]
            count += len(delays)
        if removes:
            removed = numbers_in(timers.remove(lambda rows: rows["index"] % 4 == 0))
            assert sorted(removed) == [number for _, number in waiting if number % 4 == 0]
            waiting = [timer for timer in waiting if timer[1] % 4]


@given(
    st.sampled_from([2, 9]),
    st.booleans(),
    st.lists(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), max_size=20), min_size=6, max_size=6),
)
def test_counting_and_merging_order_events_as_a_stable_sort_does(dimensions, dense, batches):
    program, mail = mail_of(dimensions, dense, replicas=3)
    backend, _ = choose_backend(World(), program, "python", 0)
    backend.processors, events = mail.processors, []
    for batch, places in zip(mail.events(), batches, strict=True):
        replica, at = np.array(places, np.int64).reshape(-1, 2).T
        batch.hold(numbered(mail.layout, range(len(events), len(events) + len(at)), replica=replica, at=at))
        events += places
    compiled(Sorting(backend, mail, Rules(program.main, Limits(0, 0, 0), None, None)).order)
    assert numbers_in(mail.inbox.rows()) == sorted(range(len(events)), key=events.__getitem__)


@pytest.mark.parametrize("timing", ["free", "link", "one-port", "wormhole"])
def test_most_rounds_call_no_python(timing):
    def calls(measure):
        options = {"timing": timing, "rate": 0.01, "warmup": 0, "measure": measure, "backend": "compiled"}
        seen = []
        sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame.f_code))
        try:
            result = mpiemu.run(Careless, "torus:3x3", **options)
        finally:
            sys.setprofile(None)
        assert result.rounds > measure
        return len(seen)

    mpiemu.run(Careless, "torus:3x3", timing=timing, rate=0.01, backend="compiled")  # which loads the code
    assert calls(21_000) - calls(1000) < 2000


class Ticking(Protocol):
    def on_start(self, node):
        node.set_timer(1)

    def on_timer(self, node, message):
        node.set_timer(1)


def test_an_endless_compiled_run_reports_progress_and_can_be_interrupted():
    reports = []

    def progress(doing, done, total):
        if doing.startswith("round"):
            reports.append(int(doing.split()[1]))
        if len(reports) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(request(Ticking, "hypercube:2", backend="compiled", round_limit=10**9), World(), progress)
    assert 0 < reports[0] < reports[1] < reports[2] < 100_000


def test_the_round_limit_ends_it_too():
    assert on_both_backends(Ticking, "hypercube:2", round_limit=50).lost == {"round-limit": 4}


@pytest.mark.slow
@pytest.mark.parametrize("timing", ["free", "link"])
def test_starts_in_several_stretches_change_nothing(timing, monkeypatch):
    options = {"node_faults": 3, "timing": timing, "backend": "compiled"}
    at_once = mpiemu.run(Everything, "hypercube:4", **options)
    monkeypatch.setattr("mpiemu.engine.processors.CHUNK", 3)
    assert comparable(mpiemu.run(Everything, "hypercube:4", **options)) == comparable(at_once)
