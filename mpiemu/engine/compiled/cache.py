"""Machine code on disk, under a key that covers all that went into it.

numba's own cache watches one source file, and keeps an index that ranks could race on. Here each key
has one file, replaced atomically. A file that is missing, damaged or unwritable only costs time.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_loaded: dict[str, Any] = {}


def cache_folder() -> Path:
    if chosen := os.environ.get("MPIEMU_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "mpiemu")


def cache_key(*parts: object) -> str:
    return hashlib.sha256(repr((_toolchain(), parts)).encode()).hexdigest()[:40]


@cache
def source_hash(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@cache
def _toolchain() -> tuple[object, ...]:
    engine = Path(__file__).parents[1]
    sources = sorted(
        [
            *engine.glob("*.py"),
            *engine.glob("compiled/*.py"),
            engine.parent / "network/hashing.py",
            engine.parent / "model/misuse.py",
        ]
    )
    text = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    return (
        text,
        sys.version,
        numba.__version__,
        np.__version__,
        cpu_target.target_context.codegen().magic_tuple(),
    )


def is_cached(key: str) -> bool:
    return key in _loaded or os.path.exists(cache_folder() / key)


def compile_cached(key: str, build: Callable[[], Callable[..., Any]], signature: tuple[Any, ...]) -> Any:
    """The function that `build` gives, compiled. It checks no types: call it with those of the signature."""
    if key not in _loaded:
        _loaded[key] = _load(key) or _compile(key, build(), signature)
    return _loaded[key].entry_point


def _load(key: str) -> Any:
    try:
        stored = (cache_folder() / key).read_bytes()
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            return None
        rtsys.initialize(cpu_target.target_context)
        return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(stored[32:]))
    except Exception:
        return None


def _compile(key: str, function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    function.__qualname__ = f"{function.__name__}_{key}"
    # Without the GIL, another thread can still answer Ctrl-C while a handler loops for ever.
    dispatcher = numba.njit(signature, nogil=True, no_cfunc_wrapper=True)(function)
    (result,) = dispatcher.overloads.values()
    if not result.library.has_dynamic_globals:
        with contextlib.suppress(OSError, pickle.PicklingError):
            _store(key, pickle.dumps(result._reduce()))
    return dispatcher.overloads[signature]


def _store(key: str, content: bytes) -> None:
    cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        Path(scratch, key).write_bytes(hashlib.sha256(content).digest() + content)
        os.replace(Path(scratch, key), cache_folder() / key)
