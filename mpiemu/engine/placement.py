"""Which rank holds which processors."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Placement:
    """Consecutive blocks of nearly equal size. So rank order is address order, which delivery relies on."""

    processors: int
    ranks: int

    def block(self, rank: int) -> range:
        """Empty for a rank beyond the last."""
        start, stop = (min(-(-r * self.processors // self.ranks), self.processors) for r in (rank, rank + 1))
        return range(start, stop)

    def owner(self, address: Any) -> Any:
        return address * self.ranks // self.processors
