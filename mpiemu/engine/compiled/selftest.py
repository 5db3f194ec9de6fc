"""Small pieces of code that compile and work unless the internals of numba have moved. If so, these raise."""

from typing import Any

import numpy as np
from numba import njit

from mpiemu.engine.compiled.loops import Loops
from mpiemu.engine.compiled.pipeline import Pipeline
from mpiemu.engine.compiled.watch import Cause, watch, watch_lock
from mpiemu.engine.rows import copy_words, prefetch


def check_loops(loops: Loops) -> None:
    """The engine's loops are compiled in mid-run, when it is too late to choose another backend."""
    words = np.array([7, 0], np.int64)
    loops.run(_copy_first, words)
    if words[1] != 7:
        raise RuntimeError("a compiled loop gives a wrong result")


def check_guards() -> None:
    with watch_lock:
        watch.doubt_site = watch.halts = 0
        njit(lambda number: number * number, pipeline_class=Pipeline)(1 << 40)
        if not watch.doubt_site or [*Cause][watch.cause] is not Cause.OVERFLOW:
            raise RuntimeError("an overflow goes unnoticed")


def _copy_first(words: Any) -> None:
    prefetch(words, 0)
    copy_words(words, 1, words, 0, 1)
