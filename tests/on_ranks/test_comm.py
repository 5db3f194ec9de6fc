"""mpiemu inside a user's own MPI program."""

import gc
import signal
import time
import weakref
from functools import partial

import numpy as np
import pytest
from sample_protocols import Greedy

import mpiemu
from mpiemu import InputError, MpiemuError, ProtocolError
from mpiemu.mpi import calling, jobs_going_to, on_ranks
from mpiemu.mpi.world import World, no_progress

pytestmark = [pytest.mark.mpi(min_size=2), pytest.mark.ranks(3)]

ROUTE = partial(mpiemu.run, "ecube", "hypercube:3", packets=20, backend="python")
GRID = {"protocol": "ecube", "topology": "hypercube:3", "packets": 5, "seed": [1, 2, 3]}


@pytest.fixture
def MPI():
    from mpi4py import MPI

    return MPI


@pytest.fixture
def comm(MPI):
    """Its rank 0 is the launcher's last."""
    backwards = MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)
    yield backwards
    backwards.Free()


@pytest.fixture
def shared(tmp_path, comm):
    return comm.bcast(tmp_path)


def alone(function, *arguments, **keywords):
    with jobs_going_to(lambda job: job(World(), no_progress)):
        return function(*arguments, **keywords)


def raised_by_all(comm, kind, call):
    with pytest.raises(kind) as caught:
        call()
    assert set(comm.allgather((caught.type, str(caught.value)))) == {(caught.type, str(caught.value))}
    return str(caught.value)


def crashing_at(address):
    class Crashing(Greedy):
        def on_message(self, node, message):
            if node.address == address and message.hops == 1:
                raise KeyError("lost my way")
            super().on_message(node, message)

    return Crashing


def test_groups_do_different_things_at_once(MPI, comm):
    group = comm.Split(comm.rank // 2)
    seed = comm.rank // 2
    result = ROUTE(seed=seed, comm=group)
    assert (result.digest, result.ranks) == (alone(ROUTE, seed=seed).digest, group.size)
    assert ROUTE(seed=seed, comm=group, ranks=group.size).digest == result.digest
    group.Free()


@pytest.mark.parametrize("is_farm", [False, True])
@pytest.mark.parametrize(
    ("call", "key"),
    [
        (partial(mpiemu.verify, "ecube", "hypercube:2", node_faults=1, backend="python"), "counterexample"),
        (partial(mpiemu.synthesize, "hypercube:2", node_faults=1), "verdict"),
        (partial(mpiemu.allocate, "hypercube:3", workload="uniform", trials=2), "utilisation"),
        pytest.param(
            partial(mpiemu.tolerance, "hypercube:3", node_faults=3),
            "disconnected_pairs",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            partial(mpiemu.audit, Greedy, "hypercube:2", backend="python"), "verdict", marks=pytest.mark.slow
        ),
    ],
)
def test_a_function_gives_what_it_gives_in_one_process(MPI, comm, call, key, is_farm):
    if not is_farm or comm.rank == 0:
        result = call(comm=MPI.COMM_SELF if is_farm else comm)
        assert result.to_dict()[key] == alone(call).to_dict()[key]


def test_doctor_tests_the_ranks_of_the_communicator(MPI, comm):
    for given in (comm, MPI.COMM_SELF):
        ring = mpiemu.doctor(comm=given).ring
        assert (ring.ranks, ring.intact) == (given.size, True)


def test_scale_times_the_first_ranks_of_the_communicator(MPI, comm):
    scale = partial(mpiemu.scale, "ecube", "hypercube:3", packets=20, backend="python", repeats=1)
    for given, ranks, counts in [(comm, None, [1, 2]), (comm, "1,3", [1, 3]), (MPI.COMM_SELF, None, [1])]:
        rows = scale(comm=given, ranks=ranks).rows
        assert [(row.ranks, row.digests) for row in rows] == [(n, [alone(ROUTE).digest]) for n in counts]
    assert "comm= has 3" in raised_by_all(comm, InputError, partial(scale, comm=comm, ranks=4))


def test_each_rank_of_a_farm_fills_its_own_folders(MPI, comm, shared):
    own = shared / str(comm.rank)
    result = ROUTE(seed=comm.rank, out=own / "run", comm=MPI.COMM_SELF)
    assert result.digest == alone(ROUTE, seed=comm.rank).digest
    assert result.digest in (own / "run" / "results.csv").read_text()
    seeds = range(comm.rank + 1)
    assert mpiemu.sweep(GRID | {"seed": seeds}, out=own / "sweep", comm=MPI.COMM_SELF).ran == len(seeds)
    with pytest.raises(InputError, match="do not split into groups of 2"):
        mpiemu.sweep(GRID, out=own / "sweep", ranks_per_point=2, comm=MPI.COMM_SELF)
    if comm.rank == 1:
        with pytest.raises(InputError, match="--y cannot be 'nothing' in this folder"):
            mpiemu.plot(own / "sweep", y="nothing")


def test_the_programs_messages_and_signal_handler_are_left_alone(MPI, comm):
    from mpi4py.util import pkl5

    def handler(*_):
        raise AssertionError

    sends = [comm.isend(tag, (comm.rank + 1) % comm.size, tag) for tag in range(8)]
    received = np.zeros(1)
    waiting = comm.Irecv(received, (comm.rank + 1) % comm.size, MPI.ANY_TAG)
    before = signal.signal(signal.SIGINT, handler)
    for given in (comm, pkl5.Intracomm(comm), None):
        assert ROUTE(comm=given).ranks == comm.size
        with pytest.raises(InputError):
            ROUTE(comm=given, faults="no such processor")
        assert signal.getsignal(signal.SIGINT) is handler
    signal.signal(signal.SIGINT, before)
    assert not waiting.Test()
    assert [comm.recv(source=(comm.rank - 1) % comm.size) for _ in sends] == [*range(8)]
    comm.Barrier()
    comm.Send(np.ones(1), (comm.rank - 1) % comm.size)
    MPI.Request.Waitall([*sends, waiting])


def test_every_copy_of_the_communicator_is_freed(MPI, comm, shared):
    copies = []

    def copied(*_):
        copies.append(None)
        return True

    key = MPI.Comm.Create_keyval(copied, lambda *_: copies and copies.pop())
    comm.Set_attr(key, True)
    ROUTE(comm=comm, progress=lambda *_: copies.index(None))
    for refused in ({"faults": "nobody"}, {"seed": comm.rank}, {"ranks": 7}):
        with pytest.raises(InputError):
            ROUTE(comm=comm, **refused)
    assert copies == []


def test_what_is_no_usable_communicator_is_refused(MPI, comm):
    group = comm.Split(min(comm.rank, 1))
    inter = group.Create_intercomm(0, comm, int(comm.rank == 0))
    for keywords, message in [
        ({"comm": MPI.COMM_NULL}, "this rank is not in it"),
        ({"comm": inter}, "intercommunicator"),
        ({"comm": MPI.GROUP_EMPTY}, "Give a communicator of mpi4py"),
        ({"comm": comm, "ranks": 2}, "asks for 2 ranks, but comm= has 3"),
        ({"comm": MPI.COMM_SELF, "ranks": "all"}, "asks for 8 ranks, but comm= has 1"),
        ({"comm": MPI.COMM_SELF, "ranks": 1, "launcher": "mpiexec"}, "Leave out launcher="),
    ]:
        with pytest.raises(InputError, match=message):
            ROUTE(**keywords)
    inter.Free()
    group.Free()


@pytest.mark.parametrize("has_comm", [True, False])
def test_calls_that_differ_are_refused_by_name(MPI, has_comm):
    comm = MPI.COMM_WORLD
    is_odd, given = comm.rank == 2, {"comm": comm} if has_comm else {}
    for call, message in [
        (partial(ROUTE, seed=7 * is_odd), "seed is 0 on rank 0 and 7 on rank 2"),
        (partial(ROUTE, faults=["000"] * is_odd), "faults is [] on rank 0 and ['000'] on rank 2"),
        (partial(mpiemu.run, crashing_at(-1 - is_odd), "hypercube:3"), "protocol (Crashing) holds something"),
        (partial(mpiemu.verify, "ecube", "mesh:2x2") if is_odd else ROUTE, "but rank 2 called verify"),
        (partial(mpiemu.allocate, "nonsense" if is_odd else "hypercube:3"), "topology is 'hypercube:3' on"),
        (partial(ROUTE, trials=0 if is_odd else 1), "On rank 2: --trials cannot be 0"),
        (partial(ROUTE, **{"sead": 1} if is_odd else {}), "On rank 2: run has no option 'sead'"),
    ]:
        assert message in raised_by_all(comm, InputError, partial(call, **given))
    mixed = partial(ROUTE, comm=comm if is_odd == has_comm else None)
    assert "comm is" in raised_by_all(comm, InputError, mixed)
    assert ROUTE(seed=np.int64(1) if is_odd else 1, progress=lambda *_: is_odd, **given).ranks == comm.size


def test_a_file_that_one_rank_lacks_leaves_nobody_waiting(comm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if comm.rank != 1:
        (tmp_path / "dead.txt").write_text("000")
    call = partial(mpiemu.tolerance, "hypercube:3", faults_file="dead.txt", comm=comm)
    assert raised_by_all(comm, InputError, call).startswith("On rank 1: ")


@pytest.mark.parametrize("has_comm", [True, False])
def test_a_call_that_others_have_not_made_names_the_fix(MPI, capsys, monkeypatch, has_comm):
    monkeypatch.setenv("MPIEMU_STALL_SECONDS", "0.2")
    comm = MPI.COMM_WORLD
    comm.Barrier()
    time.sleep(0.4 * (comm.rank != 1))
    ROUTE(comm=comm if has_comm else None)
    if comm.rank == 1:
        assert (
            "all 3 ranks to make the same call. To call from only some, pass comm=" in capsys.readouterr().err
        )


@pytest.mark.parametrize(
    ("address", "keywords"),
    [(0, {}), (7, {}), (4, {"timing": "wormhole"}), (7, {"trials": 4})],
)
def test_a_handlers_error_is_raised_on_all_and_the_next_call_works(comm, address, keywords):
    call = partial(mpiemu.run, crashing_at(address), "hypercube:3", traffic="all-pairs", backend="python")
    assert "lost my way" in raised_by_all(comm, ProtocolError, partial(call, comm=comm, **keywords))
    assert ROUTE(comm=comm).digest == alone(ROUTE).digest


@pytest.mark.parametrize("ranks_per_point", [1, 3])
def test_so_it_is_in_a_sweep(comm, shared, ranks_per_point):
    grid = GRID | {"protocol": [Greedy, crashing_at(7)], "packets": 200}
    call = partial(mpiemu.sweep, grid, out=shared / "sweep", ranks_per_point=ranks_per_point, comm=comm)
    assert "lost my way" in raised_by_all(comm, ProtocolError, call)
    assert mpiemu.sweep(GRID, out=shared / "next", ranks_per_point=ranks_per_point, comm=comm).finished == 3


def finish(world, progress):
    pass


def compute(world, progress):
    while True:
        progress("for ever", 0, 0)


def split(world, progress):
    with world.groups_of(2):
        pass


@pytest.mark.parametrize("failing", [0, 2])
@pytest.mark.parametrize("meanwhile", [finish, compute, split])
def test_a_failure_reaches_ranks_whatever_they_are_doing(comm, failing, meanwhile):
    def job(world, progress):
        return 1 / 0 if world.rank == failing else meanwhile(world, progress)

    def call():
        with calling("job", comm):
            on_ranks(job, None)

    assert raised_by_all(comm, MpiemuError, call).startswith(f"Rank {failing} crashed.")


def test_an_open_vote_outlives_a_handlers_error(comm):
    from mpiemu.mpi.swapping import MpiNeighborhood

    neighborhoods = weakref.WeakSet()

    def job(world, progress):
        neighborhoods.add(neighborhood := MpiNeighborhood(world, [], None))
        neighborhood.vote([1])
        raise ProtocolError("lost my way")

    with pytest.raises(ProtocolError), calling("job", comm):
        on_ranks(job, None)
    gc.collect()
    assert len(neighborhoods) == 1


def test_an_interrupt_stays_one_and_abandoned_buffers_stay_alive(comm):
    buffers = []

    def job(world, progress):
        if world.rank == 1:
            raise KeyboardInterrupt
        words = np.zeros(100_000, np.uint64)
        buffers.append(weakref.ref(words))
        world.share_out({1: [words]})

    with pytest.raises(KeyboardInterrupt if comm.rank == 1 else MpiemuError), calling("job", comm):
        on_ranks(job, None)
    gc.collect()
    assert all(buffer() is not None for buffer in buffers)
