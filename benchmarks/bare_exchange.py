"""A bare round on a hypercube of ranks: a message to each neighbour, and a vote to go on.

The first argument is the number of rounds. With "unvoted" after it, there is no vote.
"""

import os
import sys
from time import perf_counter

import numpy as np
from mpi4py import MPI

ROUNDS, VOTES = int(sys.argv[1]), "unvoted" not in sys.argv


def wait(requests):
    while not MPI.Request.Testall(requests):
        os.sched_yield()


world = MPI.COMM_WORLD
neighbors = [world.rank ^ 1 << bit for bit in range(world.size.bit_length() - 1)]
outgoing, incoming = np.zeros((2, len(neighbors), 3), np.uint64)
world.Barrier()
start, is_busy, rounds = perf_counter(), np.ones(1, np.int64), 0
while is_busy[0]:
    receives = [world.Irecv(words, rank) for words, rank in zip(incoming, neighbors, strict=True)]
    wait([*receives, *(world.Isend(words, rank) for words, rank in zip(outgoing, neighbors, strict=True))])
    rounds += 1
    is_busy[0] = rounds < ROUNDS
    if VOTES:
        wait([world.Iallreduce(MPI.IN_PLACE, is_busy, MPI.MAX)])
if world.rank == 0:
    print((perf_counter() - start) / rounds)
