"""What one rank's engine is told of a batch of trials."""

from dataclasses import dataclass, replace

import numpy as np

from mpiemu.engine.advice import Advice
from mpiemu.engine.block import Block
from mpiemu.engine.rows import Words
from mpiemu.network.fault_batch import FaultBatch
from mpiemu.network.hashing import Purpose, draw, stream, streams
from mpiemu.network.topology import Ints


@dataclass(frozen=True)
class Share:
    """All that a rank's engine is told: for each replica, what its own processors can see and are advised."""

    faults: FaultBatch
    advice: Advice
    random_keys: Words
    digest_keys: Words

    @classmethod
    def of(cls, faults: FaultBatch, advice: Advice, seeds: Words, trials: Ints) -> "Share":
        digest_keys = draw(stream(0, Purpose.DIGEST), trials.view(np.uint64))
        return cls(faults, advice, streams(seeds, Purpose.PROCESSOR), digest_keys)

    def for_block(self, block: Block) -> "Share":
        return replace(self, faults=self.faults.seen_from(block), advice=self.advice.share(block))
