import random
import re
import time

import numpy as np
import pytest
from support import request

from mpiemu import Routing
from mpiemu.errors import InputError
from mpiemu.mpi import launched_rank, launched_size, on_ranks
from mpiemu.runner.execution import execute

pytestmark = pytest.mark.mpi(min_size=2)


def words(*values):
    return np.array(values, np.uint64)


def as_lists(parcels):
    return {rank: [array.tolist() for array in parcel] for rank, parcel in parcels.items()}


def test_the_launcher_and_mpi_agree_on_the_world(world):
    assert (launched_rank(), launched_size()) == (world.rank, world.size)


def test_broadcast_carries_closures(world):
    factor = world.rank + 7
    assert world.broadcast(lambda number: number * factor)(6) == 42


def test_scatter_hands_each_rank_its_share(world):
    shares = ["x" * rank for rank in range(world.size)] if world.rank == 0 else []
    assert world.scatter(shares) == "x" * world.rank


def test_gather_is_in_rank_order_and_only_on_the_driver(world):
    expected = [[None] * rank for rank in range(world.size)] if world.rank == 0 else []
    assert world.gather([None] * world.rank) == expected


def test_all_to_all_transposes(world):
    received = world.all_to_all([(world.rank, rank, b"x" * 5000 * rank) for rank in range(world.size)])
    assert received == [(rank, world.rank, b"x" * 5000 * world.rank) for rank in range(world.size)]
    assert world.peers == set()


@pytest.mark.parametrize("parcel", [[[2**64 - 1]], [[]], [[1, 2], [3]], [[], [4]], [[5], []], [[], []]])
def test_a_parcel_keeps_its_shape(world, parcel):
    after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size
    incoming = world.share_out({after: [words(*values) for values in parcel]})
    assert as_lists(incoming) == {before: parcel}
    assert world.bytes_sent == 8 * sum(map(len, parcel))


def test_rounds_of_random_traffic_stay_apart(world):
    def parcels_from(sender, round_number):
        draw = random.Random(round_number * world.size + sender)
        receivers = {draw.randrange(world.size) for _ in range(draw.randrange(4))} - {sender}
        return {
            receiver: [words(round_number, receiver), np.arange(draw.choice([0, 3, 20_000]), dtype=np.uint64)]
            for receiver in sorted(receivers)
        }

    for round_number in range(60):
        sent = [parcels_from(sender, round_number) for sender in range(world.size)]
        incoming = world.share_out(sent[world.rank])
        expected = {
            sender: parcels[world.rank] for sender, parcels in enumerate(sent) if world.rank in parcels
        }
        assert list(incoming) == list(expected)
        assert as_lists(incoming) == as_lists(expected)


@pytest.mark.slow
@pytest.mark.ranks(2)
def test_a_parcel_of_more_than_two_gibibytes(world):
    length = (1 << 28) + 5
    if world.rank == 0:
        huge = np.zeros(length, np.uint64)
        huge[[0, 1 << 27, -1]] = 1, 2, 3
        world.share_out({1: [huge]})
        assert world.bytes_sent == 8 * length
    else:
        (huge,) = world.share_out({})[0]
        assert (len(huge), huge[[0, 1 << 27, -1]].tolist(), huge.sum()) == (length, [1, 2, 3], 6)


def test_every_rank_gets_the_largest_value(world):
    outcomes = [world.largest(number * world.rank) for number in range(40)]
    assert outcomes == [number * (world.size - 1) for number in range(40)]


@pytest.mark.ranks(3)
@pytest.mark.parametrize(("slow", "reporter"), [(2, 0), (0, 1)])
def test_a_stalled_job_names_the_round_and_the_rank(world, capsys, slow, reporter):
    naps = [1.2]

    class Sleepy(Routing):
        def on_message(self, node, message):
            if node.round == 2 and world.rank == slow and naps:
                time.sleep(naps.pop())
            node.send(0, message) if node.round < 4 else node.drop(message, "done")

    world._stalls.patience = 0.6
    execute(request(Sleepy, "hypercube:3", traffic="all-pairs"), world)
    said = re.findall(r"mpiemu: round ([23]) has waited 1 s for (.*)", capsys.readouterr().err)
    assert [ranks for _, ranks in said][:1] == [f"rank {slow}"] * (world.rank == reporter)


@pytest.mark.ranks(3)
@pytest.mark.parametrize(
    ("nap", "naps", "said"), [(0.05, 20, []), (1.4, 1, ["rank 2"])], ids=["busy", "stalled"]
)
@pytest.mark.slow
def test_a_resting_driver_speaks_only_for_others(world, capsys, nap, naps, said):
    class Sleepy(Routing):
        def on_message(self, node, message):
            time.sleep(nap * (node.address == 2))
            if node.round < 2 * naps:
                node.send(node.address - 1, message)

    world._stalls.patience = 0.6
    execute(request(Sleepy, "mesh:3", faults=[0], source=1, dest=2), world)
    reports = re.findall(r"mpiemu: round \d+ has waited \d s for (.*)", capsys.readouterr().err)
    assert reports[:1] == said * (world.rank == 0)


def test_on_driver_runs_only_there(world):
    assert world.on_driver(lambda: "done") == ("done" if world.rank == 0 else None)


def test_bad_input_on_the_driver_is_raised_everywhere_and_mpi_goes_on():
    def refuse():
        raise InputError("no such file")

    with pytest.raises(InputError, match="no such file"):
        on_ranks(lambda world, progress: world.on_driver(refuse), None)
    assert on_ranks(lambda world, progress: world.size, None) == launched_size()


def test_every_rank_returns_the_drivers_result_and_only_it_shows_progress():
    def job(world, progress):
        progress("counting", 1, 2)
        return world.gather(world.rank)

    shown = []
    assert on_ranks(job, launched_size(), lambda *update: shown.append(update)) == [*range(launched_size())]
    assert shown == ([("counting", 1, 2)] if launched_rank() == 0 else [])


def test_another_rank_count_than_the_launchers_is_refused():
    with pytest.raises(InputError, match=f"already started {launched_size()}"):
        on_ranks(lambda world, progress: None, launched_size() + 1)
