"""Jobs whose rank 0 is killed at a moment that a timed kill would seldom hit. They run only live."""

import atexit
import os
import signal

from mpiemu import Protocol


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_after_meeting(is_the_one):
    """The others leave that meeting with rank 0 as their leader."""
    from mpiemu.mpi.survivors import Survivors

    meet = Survivors._try_to_meet

    def meet_and_die(survivors, say):
        says = meet(survivors, say)
        return die() if says and is_the_one(says) else says

    Survivors._try_to_meet = meet_and_die


class Ticking(Protocol):
    def on_start(self, node):
        if node.address == 0:
            self.doom()
        node.set_timer(1)

    def on_timer(self, node, message):
        if node.round < 6:
            node.set_timer(1)

    def doom(self):
        pass


class AtADeath(Ticking):
    def doom(self):
        die_after_meeting(lambda says: len(says) < 4)


class AtACrash(Ticking):
    def doom(self):
        die_after_meeting(lambda says: any(say.error for say in says.values()))

    def on_timer(self, node, message):
        assert node.address != 2


class AtItsExit(Ticking):
    promise = "It cannot be kept."

    def assumes(self, case):
        return True

    def check(self, outcome):
        return False

    def doom(self):
        atexit.register(die)
