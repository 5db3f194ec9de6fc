"""Bit arithmetic that takes integers or arrays alike."""

from typing import Any

import numpy as np


def count_ones(bits: Any) -> Any:
    if isinstance(bits, int):
        return bits.bit_count()
    return np.bitwise_count(bits).astype(np.int64)
