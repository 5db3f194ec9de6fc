"""Compiling the loops of the analyses."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Cached on disk, unless numba finds no folder to write to, as in a read-only install without a home."""
    try:
        return numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:
        return numba.njit(function, nogil=True, **options)
