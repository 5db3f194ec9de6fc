"""A job's trials side by side, against the same trials one by one with nothing kept between them."""

import json
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import command, comparable

import mpiemu
from mpiemu import ProtocolError
from mpiemu.model.loading import load_class
from mpiemu.runner import emulation
from mpiemu.tools.verify import search
from mpiemu.workloads.job import backends, batch
from mpiemu.workloads.job.reach import Reach
from mpiemu.workloads.job.workload import JobWorkload
from mpiemu.workloads.promises import Promise

JOBS = Path(__file__).with_name("batched_jobs.py")
CLASSES = runpy.run_path(str(JOBS))
USUAL = {"topology": "mesh:3x3", "node_faults": 2, "trials": 12, "backend": "python"}


def observe(job, is_batched=True, tool=mpiemu.run, as_class=False, **options):
    """The result, what each trial's `check` has read, and how many trials ran together each time."""
    read, sizes = {}, []
    objection, emulate = Promise.objection, backends.Backends.emulate

    def noting_objection(promise, outcome):
        read[outcome.case.seed] = objection(promise, outcome)
        return read[outcome.case.seed]

    def noting_size(self, loaded, trials, *others):
        sizes.append(len(trials))
        return emulate(self, loaded, trials, *others)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Promise, "objection", noting_objection)
        patch.setattr(backends.Backends, "emulate", noting_size)
        patch.setattr(batch, "_SECONDS_OF_ADVISING", 60)
        if not is_batched:
            patch.setattr(JobWorkload, "can_batch", False)
            patch.setattr(backends, "_MOST_KEPT", 0)
        if job in CLASSES:
            job = load_class(f"{JOBS}:{job}", object, {}, "job")[0] if as_class else f"{JOBS}:{job}"
        random.seed(1)
        result = tool(job, **options)
    return SimpleNamespace(seen=(comparable(result), read), sizes=sizes)


def both_ways(job, **options):
    together, alone = (observe(job, is_batched, **USUAL | options) for is_batched in (True, False))
    assert set(alone.sizes) == {1}
    return together, alone


@pytest.mark.parametrize(
    ("job", "options"),
    [
        ("Wave", {"settings": {"root": 4}, "link_faults": "10%"}),
        pytest.param("Fitted", {"backend": "compiled"}, marks=pytest.mark.slow),
        ("Timed", {}),
        ("Timed", {"timing": "one-port", "loss": "10%", "delay": 2, "faults": "(1,1)@3..6"}),
        ("Timed", {"round_limit": 9, "timing": "link"}),
        ("Staged", {}),
        ("Fitted", {}),
        ("Advised", {}),
        ("Compared", {}),
        ("Constant", {}),
        *((job, {}) for job in ("Seeded", "Drawing", "Stashing", "Tipped", "Remembering", "OnItsClass")),
        ("subcube-jobs", {"topology": "hypercube:3", "node_faults": 1}),
    ],
)
def test_trials_run_together_and_find_what_they_would_alone(job, options):
    together, alone = both_ways(job, **options)
    assert together.seen == alone.seen
    assert len(together.sizes) < len(alone.sizes)


@pytest.mark.parametrize(
    ("job", "options"),
    [
        *((job, {}) for job in ("Counted", "Careless", "StageTimed", "Iterating", "DrawingTwice")),
        *((job, {}) for job in ("Reseeding", "Leaky")),
        *((job, {"as_class": True}) for job in ("Seeded", "Stashing", "Remembering", "OnItsClass")),
        ("Conflicts", {"topology": "hyperbus:3", "timing": "bus"}),
        ("Staged", {"round_limit": 11}),
        ("Restarted", {"faults": "(1,1)@4"}),
        ("Timed", {"timing": "wormhole"}),
        ("Wave", {"message_limit": 20}),
        pytest.param(
            "Overflowing", {"backend": "compiled", "topology": "hypercube:3"}, marks=pytest.mark.slow
        ),
    ],
)
def test_trials_that_a_batch_would_change_run_one_by_one(job, options):
    together, alone = both_ways(job, **options)
    assert together.seen == alone.seen
    assert together.sizes[-len(alone.sizes) :] == alone.sizes


@pytest.mark.parametrize(
    ("job", "owner", "name", "mutant"),
    [
        *((job, Reach, "is_unchanged", lambda _: True) for job in ("Stashing", "Remembering", "Leaky")),
        ("Reseeding", batch, "global_generators", list),
        ("Careless", batch, "was_missed", lambda _: False),
        ("Fitted", batch, "_as_key", lambda _: 0),
        ("Tipped", batch, "likeness", lambda *_: (None, "alike")),
        ("Advised", batch, "_most_bits", lambda _, __, totals: (totals.advice_bits, totals.input_bits)),
    ],
)
def test_each_precaution_is_needed(monkeypatch, job, owner, name, mutant):
    monkeypatch.setattr(owner, name, mutant)
    together, alone = both_ways(job)
    assert together.seen != alone.seen


@pytest.mark.slow
@pytest.mark.parametrize("job", ["Fitted", "Seeded"])
def test_compiled_code_is_chosen_once_for_handlers_that_are_alike(monkeypatch, job):
    lags, choose = [], emulation.choose_backend
    alone = observe(job, False, **USUAL)  # in Python, whose states are read in another way
    monkeypatch.setattr(emulation, "choose_backend", lambda *a: lags.append(a[1].protocol.lag) or choose(*a))
    assert observe(job, **USUAL | {"backend": "compiled"}).seen == alone.seen
    assert len(lags) == len(set(lags)) == (3 if job == "Fitted" else 1)


def test_an_error_is_that_of_the_first_trial_to_have_one():
    messages = set()
    for seed in range(6):
        errors = []
        for is_batched in (True, False):
            with pytest.raises(ProtocolError) as error:
                observe("Crashing", is_batched, **USUAL, seed=seed)
            errors.append(str(error.value))
        assert errors[0] == errors[1]
        messages.add(errors[0].partition(":")[0])
    assert messages == {"Crashing, in advise", "Crashing, in check"}


def test_a_file_that_changes_one_that_it_imports_does_so_once_for_each_trial(tmp_path, monkeypatch):
    (tmp_path / "job_tally.py").write_text("loads = 0")
    counting = "import job_tally\njob_tally.loads += 1\nWave.read = lambda *_: job_tally.loads\n"
    (job := tmp_path / "counting.py").write_text(JOBS.read_text() + counting)
    monkeypatch.syspath_prepend(tmp_path)
    _, read = observe(f"{job}:Wave", **USUAL).seen
    loads = [int(text.rpartition(" ")[2].rstrip(")")) for text in read.values()]
    assert loads == [*range(2, 2 + USUAL["trials"])]  # the first is the plan's


def test_a_batch_that_is_given_up_leaves_no_trace():
    log = []

    class Logging(CLASSES["Wave"]):
        def advise(self, network):
            if not network.is_healthy(3):
                log.append(("advise", random.random()))

        def read(self, outcome):
            log.append(("check", outcome.case.seed))

    logs = []
    for is_batched in (True, False):
        observe(Logging, is_batched, **USUAL)
        logs.append(log.copy())
        log.clear()
    assert logs[0] == logs[1]
    assert len(logs[0]) > USUAL["trials"]


def test_a_file_that_seeds_the_shared_generator_starts_each_trial_from_there(tmp_path):
    (job := tmp_path / "seeding.py").write_text(f"{JOBS.read_text()}\nrandom.seed(7)\n")
    together, alone = both_ways(f"{job}:Drawing")
    assert (together.seen, together.sizes) == (alone.seen, [USUAL["trials"]])


def test_a_file_that_comes_out_differently_each_time_is_run_each_time(tmp_path):
    drawn = "\nDRAWN = np.random.default_rng().random()\nWave.read = lambda self, outcome: DRAWN\n"
    (job := tmp_path / "drawn.py").write_text(JOBS.read_text() + drawn)
    _, read = observe(f"{job}:Wave", **USUAL).seen
    assert len({text.rpartition(" ")[2] for text in read.values()}) == USUAL["trials"]


class Spanning(CLASSES["Wave"]):
    most_dead, refuses = 9, True

    def advise(self, network):
        if self.refuses and not network.is_healthy(self.root):
            raise mpiemu.InputError("The root is dead.")

    def assumes(self, case):
        return case.has_at_most(self.most_dead) and (self.refuses or case.is_healthy(self.root))

    def check(self, outcome):
        """All are reached."""
        return all(state.depth >= 0 for state in outcome.states.values())


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({}, "fail"),
        ({"settings": {"most_dead": 2}}, "pass"),
        ({"settings": {"refuses": False}}, "fail"),
        ({"settings": {"refuses": False}, "samples": 40, "node_faults": 2}, "pass"),
    ],
)
def test_verify_counts_what_it_would_one_by_one(monkeypatch, options, verdict):
    options = {"tool": mpiemu.verify, "topology": "hypercube:3", "node_faults": 4, **options}
    together = observe(Spanning, **options)
    monkeypatch.setattr(search, "_MOST_JOBS", 1)
    assert together.seen[0] == observe(Spanning, False, **options).seen[0]
    assert (together.seen[0]["verdict"], max(together.sizes) > 1) == (verdict, True)


@pytest.mark.slow
def test_ranks_share_the_batches():
    words = "run", f"{JOBS}:Compared", "mesh:3x3", "--node-faults", 2, "--trials", 12, "--ranks", 2
    spread, (alone, _) = (
        json.loads(command(*words, "--json").stdout),
        observe("Compared", False, **USUAL).seen,
    )
    assert {key: spread[key] for key in alone} == alone


OWN_OBJECTS = """
import enum, random
from mpiemu import Protocol
generator, Role = random.Random(1), enum.Enum("Role", "LEAF")
class Job(Protocol):
    class Advice:
        drawn: int
    class State:
        roles: object = None
    def advise(self, network):
        return {"drawn": generator.randrange(5)}
    def on_start(self, node):
        node.state.roles = {"mine": [Role.LEAF]}
    def check(self, outcome):
        return all(state.roles["mine"] == [Role.LEAF] for state in outcome.states.values())
"""
CHANGED_ARRAY = """
import numpy as np
from mpiemu import Protocol
DATA = np.array([3, 1, 2, 0])
class Job(Protocol):
    class State:
        held: int
    def prepare(self, shape):
        self.data = DATA
    def on_start(self, node):
        node.state.held = self.data[node.address]
    def check(self, outcome):
        expected = DATA.tolist()
        DATA.sort()
        return [state.held for state in outcome.states.values()] == expected
"""


@pytest.mark.parametrize(
    ("source", "backend"), [(OWN_OBJECTS, "python"), (CHANGED_ARRAY, "compiled")], ids=["objects", "array"]
)
def test_no_trial_meets_what_belongs_to_another_run_of_the_file(tmp_path, source, backend):
    (job := tmp_path / "job.py").write_text(source)
    for limit in (None, 1000):
        assert (
            mpiemu.run(str(job), "hypercube:2", trials=4, backend=backend, message_limit=limit).verdict
            == "pass"
        )


def test_batches_are_as_large_as_their_messages_allow(monkeypatch):
    options = {**USUAL, "trials": 40, "node_faults": None}
    assert observe("Wave", **options).sizes == [16, 24]
    monkeypatch.setattr(batch, "_MESSAGE_WORDS_AT_ONCE", 1)
    assert observe("Wave", **options).sizes == [16] + [1] * 24
