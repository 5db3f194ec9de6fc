"""The engine's own loops over rows, which numpy does in several slower passes on the python backend."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof
from numba.extending import register_jitable

from mpiemu.engine.compiled.cache import cache_key, compile_cached
from mpiemu.engine.digest import CASE_SHIFT, PROCESSOR_BITS, WITHOUT_CASE, absorb
from mpiemu.network.hashing import GOLDEN, mix

register_jitable(absorb)
register_jitable(mix)
_compiled: dict[Any, Any] = {}


def run_compiled(loop: Callable[..., Any], *arguments: Any) -> Any:
    """Call a plain function of contiguous arrays and integers, compiled."""
    given = [np.ascontiguousarray(each) if type(each) is np.ndarray else each for each in arguments]
    kinds = loop, *[(each.dtype.num, each.ndim) if type(each) is np.ndarray else type(each) for each in given]
    if kinds not in _compiled:
        signature = tuple(typeof(each.copy() if type(each) is np.ndarray else each) for each in given)
        key = cache_key(
            loop.__module__, loop.__name__, [cell.cell_contents for cell in loop.__closure__ or ()], signature
        )
        _compiled[kinds] = compile_cached(key, lambda: loop, signature)
    return _compiled[kinds](*given)


class RowLoops:
    """Loops for rows of one width, which is compiled in so that the inner loops unroll."""

    def __init__(self, width: int, columns: tuple[int, ...]) -> None:
        def count(words: Any, starts: Any, first: int, block: int) -> None:
            for i in range(len(words)):
                starts[np.uint64(_key(words[i, 0], first, block))] += 1

        def place(words: Any, starts: Any, first: int, block: int, ordered: Any) -> None:
            for i in range(len(words)):
                key = np.uint64(_key(words[i, 0], first, block))
                row = np.uint64(starts[key])
                starts[key] += 1
                for column in range(width):
                    ordered[row * np.uint64(width) + np.uint64(column)] = words[i, column]

        def digest(words: Any, pool: Any, list_columns: Any, salts: Any) -> Any:
            """`Digest.of`, as one loop."""
            total = place = previous = np.uint64(0)
            for i in range(len(words)):
                first = words[i, 0]
                place = (place + GOLDEN) * np.uint64(i > 0 and first & PROCESSOR_BITS == previous)
                previous = first & PROCESSOR_BITS
                state = absorb(salts[first >> CASE_SHIFT] + place, first & np.uint64(WITHOUT_CASE))
                for column in columns:
                    state = absorb(state, words[i, column])
                for column in list_columns:
                    start, items = words[i, column], np.uint64(0)
                    for j in range(words[i, column + 1] & np.uint64(0xFFFFFFFF)):
                        items += mix(pool[start + np.uint64(j)] + np.uint64(j + 1) * GOLDEN)
                    state = absorb(state, items)
                total += absorb(state, state >> 17)
            return total

        self.count, self.place, self.digest = count, place, digest


@register_jitable
def _key(first_word: Any, first: int, block: int) -> Any:
    return np.int64(first_word >> CASE_SHIFT) * block + np.int64(first_word & np.uint64(0xFFFFFFFF)) - first
