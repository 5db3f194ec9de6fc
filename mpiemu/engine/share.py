"""What one rank's engine is told of a batch of trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mpiemu.engine.advice import Advice
from mpiemu.engine.block import Block
from mpiemu.engine.rows import Words
from mpiemu.network.faults import FaultSet
from mpiemu.network.hashing import Purpose, draw, stream


@dataclass(frozen=True)
class Share:
    """All that a rank's engine is told: for each replica, what its own processors can see and are advised."""

    faults: Sequence[FaultSet]
    advice: Advice
    random_keys: Words
    digest_keys: Words

    @classmethod
    def of(
        cls, faults: Sequence[FaultSet], advice: Advice, seeds: Sequence[int], trials: Sequence[int]
    ) -> "Share":
        random_keys = np.array([stream(seed, Purpose.PROCESSOR) for seed in seeds], np.uint64)
        return cls(faults, advice, random_keys, draw(stream(0, Purpose.DIGEST), np.array(trials, np.uint64)))

    def for_block(self, block: Block) -> "Share":
        return replace(
            self, faults=[each.seen_from(block) for each in self.faults], advice=self.advice.share(block)
        )
