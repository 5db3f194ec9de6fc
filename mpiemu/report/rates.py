"""Rates, with how sure we are of them."""

from dataclasses import dataclass
from math import sqrt

_Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Rate:
    """A share from 0 to 1, with its 95% Wilson interval."""

    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: int, samples: int) -> "Rate | None":
        if not samples:
            return None
        rate, weight = hits / samples, _Z_95**2 / samples
        centre, spread = rate + weight / 2, sqrt(weight * rate * (1 - rate) + weight**2 / 4)
        low, high = (centre - spread) / (1 + weight), (centre + spread) / (1 + weight)
        return cls(rate, low if hits else 0.0, high if hits < samples else 1.0)

    def __str__(self) -> str:
        return f"{self.rate:.2%} (95% interval {self.low:.2%} to {self.high:.2%})"
