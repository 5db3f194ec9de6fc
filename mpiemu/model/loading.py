"""Finding a class that the user names: a built-in, or `file.py:Class`."""

import os
import sys
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar

from mpiemu.errors import InputError, suggest
from mpiemu.model.misuse import protocol_error
from mpiemu.model.protocol import Protocol
from mpiemu.model.settings import apply_settings, setting_key, setting_types

T = TypeVar("T")


def load_class(given: Any, base: type[T], built_in: Mapping[str, type[T]], what: str) -> tuple[type[T], str]:
    """A subclass of `base`, and what to call it. In Python, the class itself can be given."""

    def is_wanted(value: Any) -> bool:
        return isinstance(value, type) and issubclass(value, base)

    if isinstance(given, os.PathLike):
        given = os.fspath(given)
    if isinstance(given, str) and ".py" not in given:
        name = given.strip().lower().replace("_", "-")
        if name not in built_in:
            raise InputError(
                f"Unknown {what} {given!r}. {suggest(name, built_in)} Your own is written file.py:Class."
            )
        return built_in[name], name
    found = _find_in_file(given, is_wanted) if isinstance(given, str) else given
    if not is_wanted(found):
        home = "mpiemu." if base.__module__.startswith("mpiemu.") else ""
        raise InputError(f"{given} is not a {what}. Give a class that extends {home}{base.__name__}.")
    return found, found.__name__


def program_factory(
    protocol: Protocol, setting: str, base: type[T], built_in: Mapping[str, type[T]] | None = None
) -> Callable[[], T]:
    """For a protocol that runs a class which one of its settings names: a function that makes instances.

    Each is given the protocol's `other_settings`.
    """
    kind, name = load_class(getattr(protocol, setting), base, built_in or {}, setting)
    given = protocol.other_settings or {}
    own = [*map(setting_key, setting_types(type(protocol)))]

    def new_program() -> T:
        program = kind()
        apply_settings(program, f"With the {setting} {name}, this protocol", given, own)
        return program

    new_program()  # to refuse a wrong setting at once
    return new_program


def _find_in_file(given: str, is_wanted: Callable[[Any], bool]) -> Any:
    """The class's name may be left out if the file defines only one."""
    path, name = given.strip(), ""
    if ".py:" in given:
        stem, _, name = path.rpartition(".py:")
        path, name = f"{stem}.py", name.strip(": ")
    module = _load_module(path)
    own = [
        key for key, value in vars(module).items() if is_wanted(value) and value.__module__ == module.__name__
    ]
    name = name or (own[0] if len(own) == 1 else "")
    if not hasattr(module, name):
        problem = f"has no class {name!r}" if name else "needs a class name after a colon"
        raise InputError(f"{path} {problem}. {suggest(name, own)}")
    return getattr(module, name)


def _load_module(given: str) -> ModuleType:
    """Run a user's file afresh. It can import the files beside it."""
    path = Path(os.path.expanduser(given)).resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {given}: {error.strerror}. Check the path.") from None
    module = ModuleType(f"mpiemu_user_{zlib.crc32(bytes(path)):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        exec(_compiled(source, path), vars(module))
    except SyntaxError as error:
        raise InputError(f"{given}, line {error.lineno or 1}: {error.msg}. Mend the file.") from None
    except (Exception, SystemExit) as error:
        raise InputError(str(protocol_error(error, f"Cannot load {given}"))) from None
    return module


@lru_cache(16)
def _compiled(source: bytes, path: Path) -> CodeType:
    """A job's file may be run for each of its trials."""
    return compile(decode_source(source), path, "exec")
