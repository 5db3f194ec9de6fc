"""The choice of the partition by itself, as a job, so that its result can be judged."""

from typing import Literal

from mpiemu import Case, RunOutcome
from mpiemu.protocols.hypercube.partitioned import Partitioned, format_pair
from mpiemu.protocols.hypercube.squares import plan_partition


class FPartition(Partitioned):
    """Run only the set-up of f-routing and f-broadcast, in which the processors choose the partition."""

    partition: Literal["veto", "agree"] = "veto"

    def assumes(self, case: Case) -> bool:
        """Unlike the routing that follows it, the set-up counts rounds."""
        return not case.delay and super().assumes(case)

    def check(self, outcome: RunOutcome) -> bool:
        """With up to n-1 faults, every processor takes the pair that partition=install computes.

        It needs synchronous rounds: no loss, delay, crash or restart. It is all set-up, which nothing
        disturbs, so no run can show that it stands any of these.
        """
        shape, wanted = outcome.case.shape, plan_partition(outcome.case, self.repair)
        for address, state in outcome.states.items():
            pair = state.partition ^ self.presumed
            assert pair == wanted, (
                f"{shape.format_address(address)} took {format_pair(pair, shape)},"
                f" and the first valid pair is {format_pair(wanted, shape)}"
            )
        return True
