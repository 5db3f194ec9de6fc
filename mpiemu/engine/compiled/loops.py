"""The engine's own loops over rows, which numpy does in several slower passes on the python backend."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from numba import typeof
from numba.extending import register_jitable

from mpiemu.engine.block import SHIFT, START, STOP
from mpiemu.engine.compiled.cache import cache_key, compile_cached, source_hash
from mpiemu.engine.compiled.flat import Flat
from mpiemu.engine.digest import CASE_SHIFT
from mpiemu.engine.rows import prefetch

_AHEAD = 64


class Loops:
    """Calls plain functions of arrays and integers, compiled on their first use."""

    def __init__(self) -> None:
        self.seconds_compiling = 0.0
        self._compiled: dict[Any, Any] = {}

    def run(self, loop: Callable[..., Any], *arguments: Any) -> Any:
        """The arrays must be flat. Those that the loop writes to must be contiguous too."""
        given = [np.ascontiguousarray(each) if type(each) is np.ndarray else each for each in arguments]
        kinds = loop, *[each.dtype if type(each) is np.ndarray else type(each) for each in given]
        if kinds not in self._compiled:
            start = perf_counter()
            signature = tuple(
                Flat(each.dtype) if type(each) is np.ndarray else typeof(each) for each in given
            )
            constants = [cell.cell_contents for cell in loop.__closure__ or ()]
            key = cache_key(
                source_hash(loop.__code__.co_filename), loop.__code__.co_name, constants, signature
            )
            self._compiled[kinds] = compile_cached(key, lambda: loop, signature)
            self.seconds_compiling += perf_counter() - start
        return self._compiled[kinds](*given)


class RowLoops:
    """Loops over rows of `size` words, laid end to end. The size is compiled in, so inner loops unroll.

    `rows` and `width` are those of a Block, and `block` is its length.
    """

    def __init__(self, size: int) -> None:
        def count(words: Any, starts: Any, rows: Any, width: int, block: int) -> None:
            shift = rows[SHIFT]
            for i in range(len(words) // size):
                prefetch(words, (i + 2 * _AHEAD) * size)
                starts[_key(words[i * size], rows, width, block, shift)] += 1

        def place(words: Any, starts: Any, rows: Any, width: int, block: int, ordered: Any) -> None:
            shift = rows[SHIFT]
            for i in range(len(words) // size):
                key = _key(words[i * size], rows, width, block, shift)
                row = np.int64(starts[key])
                prefetch(words, (i + 2 * _AHEAD) * size)
                starts[key] = row + 1
                prefetch(ordered, (row + _AHEAD) * size)  # the processors that follow are likely to come soon
                for column in range(size):
                    ordered[row * size + column] = words[i * size + column]

        def sift(words: Any, starts: Any, rows: Any, width: int, block: int, foreign: Any) -> int:
            """Move the rows of other blocks to `foreign` and close the gaps. Returns how many rows stay.

            If there are `starts`, it does the work of `count` for those, which saves reading them again.
            """
            own, start, stop, shift = 0, rows[START], rows[STOP], rows[SHIFT]
            for i in range(len(words) // size):
                prefetch(words, (i + 2 * _AHEAD) * size)
                first_word = words[i * size]
                at = np.int64(first_word & np.uint64(0xFFFFFFFF))
                if width:
                    start, stop = rows[at // width * 3 + START], rows[at // width * 3 + STOP]
                is_own = (start <= at) & (at < stop)
                if len(starts):
                    starts[_key(first_word, rows, width, block, shift) * is_own] += is_own
                if own < i or not is_own:  # Writing to both is quicker than a branch that cannot be foreseen.
                    for column in range(size):
                        word = words[i * size + column]
                        words[own * size + column] = foreign[(i - own) * size + column] = word
                own += is_own
            return own

        self.count, self.place, self.sift = count, place, sift


@register_jitable(inline="always")
def _key(first_word: Any, rows: Any, width: int, block: int, shift: int) -> Any:
    """`Processors.key` of an event. A plain range has just the one shift."""
    at = np.int64(first_word & np.uint64(0xFFFFFFFF))
    return (
        np.int64(first_word >> CASE_SHIFT) * block + at - (rows[at // width * 3 + SHIFT] if width else shift)
    )
