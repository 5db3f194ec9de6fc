"""The choice of the partition by itself, as a job, so that its result can be judged."""

from typing import Literal

from mpiemu import RunOutcome
from mpiemu.protocols.hypercube.partitioned import Partitioned, format_pair
from mpiemu.protocols.hypercube.squares import plan_partition


class FPartition(Partitioned):
    """Run only the set-up of f-routing and f-broadcast, in which the processors choose the partition."""

    partition: Literal["veto", "agree"] = "veto"

    def check(self, outcome: RunOutcome) -> bool:
        """With up to n-1 faults, every processor takes the pair that partition=install computes."""
        shape, wanted = outcome.case.shape, plan_partition(outcome.case, self.repair)
        for address, state in outcome.states.items():
            pair = state.partition ^ self.presumed
            assert pair == wanted, (
                f"{shape.format_address(address)} took {format_pair(pair, shape)},"
                f" and the first valid pair is {format_pair(wanted, shape)}"
            )
        return True
