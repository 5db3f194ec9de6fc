"""Machine code on disk, under a key that covers all that went into it.

numba's own cache watches one source file, keeps an index that ranks could race on, and raises if it cannot
read or write. Here each key has one file, replaced atomically. A file that is missing, damaged or
unwritable only costs time.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from mpiemu.formats.drafts import replacing

_ROOT = str(Path(__file__).parents[2])  # the folder that holds the package
_IMPORT = re.compile(rb"from (mpiemu[\w.]*) import (\([^)]*|.*)")
_CHECKSUM_BYTES = 32
_loaded: dict[str, Any] = {}


def cache_folder() -> Path:
    if chosen := os.environ.get("MPIEMU_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mpiemu")


def key_of(*parts: object) -> str:
    """The name of the code that these parts decide, given this compiler and this processor."""
    return hashlib.sha256(repr((_toolchain(), parts)).encode()).hexdigest()[:40]


def engine_key(*parts: object) -> str:
    """Likewise for code that the compiled backend makes, so the key covers all of that backend's source."""
    return key_of(_backend_hash(), *parts)


@cache
def _backend_hash() -> str:
    return source_hash(*map(str, Path(__file__).with_name("compiled").glob("*.py")))


@cache
def source_hash(*paths: str) -> str:
    """Of these files and all of mpiemu's that they import, however indirectly: callees and constants too."""
    seen, waiting = set(paths), list(paths)
    while waiting:
        imported = _read_source(waiting.pop())[1] - seen
        seen |= imported
        waiting += imported
    return hashlib.sha256(b"".join(sorted(_read_source(path)[0] for path in seen))).hexdigest()


def is_cached(key: str) -> bool:
    with suppress(RuntimeError):  # a user without a home has no cache
        return key in _loaded or os.path.exists(cache_folder() / key)
    return key in _loaded


def load(key: str, rebuild: Callable[[Any], Any]) -> Any:
    """What `rebuild` makes of the stored value, or None if anything is amiss."""
    with suppress(Exception):
        stored = (cache_folder() / key).read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() == checksum:  # LLVM would crash on damaged code, or run it
            return rebuild(pickle.loads(content))
    return None


def store(key: str, reduce: Callable[[], Any]) -> None:
    """Keep the value that `reduce` gives, if that can be done."""
    with suppress(Exception):
        content = dumps(reduce())
        cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        with replacing(cache_folder() / key) as file:
            file.write(hashlib.sha256(content).digest() + content)


def load_compiled(key: str) -> Any:
    """numba's CompileResult for the CPU, or None."""

    def rebuild(parts: tuple[Any, ...]) -> Any:
        rtsys.initialize(cpu_target.target_context)
        return CompileResult._rebuild(cpu_target.target_context, *parts)

    return load(key, rebuild)


def store_compiled(key: str, result: Any) -> None:
    if not result.library.has_dynamic_globals:  # those are addresses in this process
        store(key, lambda: result._reduce())


def compile_cached(key: str, build: Callable[[], Callable[..., Any]], signature: tuple[Any, ...]) -> Any:
    """The function that `build` gives, compiled. It checks no types: call it with those of the signature."""
    if key not in _loaded:
        _loaded[key] = load_compiled(key) or _compile(key, build(), signature)
    return _loaded[key].entry_point


def machine_address(key: str) -> int:
    """Of a function that `compile_cached` has given, for other compiled code to call."""
    return int(_loaded[key].library.get_pointer_to_function(_loaded[key].fndesc.llvm_func_name))


def _compile(key: str, function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    function.__qualname__ = f"compiled_{key}"
    # Without the GIL, another thread can still answer Ctrl-C while a handler loops for ever.
    dispatcher = numba.njit(signature, nogil=True, no_cfunc_wrapper=True)(function)
    (result,) = dispatcher.overloads.values()
    store_compiled(key, result)
    return result


@cache
def _toolchain() -> tuple[object, ...]:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = numba.config.BOUNDSCHECK, numba.config.OPT, numba.config.DEBUGINFO_DEFAULT
    return source_hash(__file__), versions, settings, cpu_target.target_context.codegen().magic_tuple()


@cache
def _read_source(path: str) -> tuple[bytes, frozenset[str]]:
    """A file's hash, and the files that it imports. Parsing them all would slow every start."""
    text = Path(path).read_bytes()
    return hashlib.sha256(text).digest(), frozenset(_imported_files(text))


def _imported_files(text: bytes) -> Iterator[str]:
    for module, names in _IMPORT.findall(text):
        yield from _files_of(module.decode(), names.decode())


@cache
def _files_of(module: str, names: str) -> list[str]:
    """What a package gives may be its modules."""
    stem = os.path.join(_ROOT, *module.split("."))
    if os.path.isfile(f"{stem}.py"):
        return [f"{stem}.py"]
    members = (os.path.join(stem, name) for name in re.findall(r"\w+", names))
    files = (file for each in (stem, *members) for file in (f"{each}.py", f"{each}/__init__.py"))
    return [*filter(os.path.isfile, files)]
