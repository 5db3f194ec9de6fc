"""The program that each rank runs when mpiemu has started the ranks itself."""

import sys

from mpiemu.engine.mpi.environment import launched_rank
from mpiemu.engine.mpi.failure import ending_together
from mpiemu.engine.mpi.mailbox import Mailbox, collect, post
from mpiemu.engine.mpi.startup import join_world
from mpiemu.engine.world import no_progress
from mpiemu.errors import InputError


def serve(mailbox: Mailbox) -> None:
    try:
        world = join_world()
        with ending_together(world, report=lambda error: post(mailbox.error, error)):
            mailbox.capture_output()
            job = collect(mailbox.job)
            result = job(world, mailbox.post_progress if world.rank == 0 else no_progress)
            world.gather(None)  # A result counts only if no rank was killed on the way to its end.
            if world.rank == 0:
                post(mailbox.result, result)
    except InputError as error:
        if launched_rank() == 0:
            post(mailbox.error, error)


if __name__ == "__main__":
    serve(Mailbox(sys.argv[1]))
