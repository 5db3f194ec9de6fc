"""Finding a protocol: a built-in name, `file.py:Class`, or the class itself."""

import sys
import zlib
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from mpiemu.engine.misuse import protocol_error
from mpiemu.errors import InputError, suggest
from mpiemu.model import Protocol
from mpiemu.protocols import BUILT_IN


def load_protocol(given: str | type[Protocol]) -> tuple[type[Protocol], str]:
    """The class, and what to call it."""
    if not isinstance(given, str):
        return _checked(given, repr(given)), given.__name__
    if ".py" not in given:
        name = given.strip().lower().replace("_", "-")
        if name not in BUILT_IN:
            raise InputError(
                f"Unknown protocol {given!r}. {suggest(name, BUILT_IN)} Your own is written file.py:Class."
            )
        return BUILT_IN[name], name
    path, _, name = (given, "", "") if given.endswith(".py") else given.rpartition(":")
    module = load_module(path)
    own = [
        key
        for key, value in vars(module).items()
        if _is_protocol(value) and value.__module__ == module.__name__
    ]
    if not name and len(own) == 1:
        name = own[0]
    if not hasattr(module, name):
        problem = f"has no class {name!r}" if name else "needs a class name after a colon"
        raise InputError(f"{path} {problem}. {suggest(name, own)}")
    return _checked(getattr(module, name), given), name


def load_module(given: str) -> ModuleType:
    """Run a user's file afresh. It can import the files beside it."""
    path = Path(given).expanduser().resolve()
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
        exec(compile(decode_source(source), path, "exec"), vars(module))
    except SyntaxError as error:
        raise InputError(f"{given}, line {error.lineno or 1}: {error.msg}. Mend the file.") from None
    except (Exception, SystemExit) as error:
        raise InputError(str(protocol_error(error, f"Cannot load {given}"))) from None
    return module


def _is_protocol(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Protocol)


def _checked(value: Any, name: str) -> type[Protocol]:
    if not _is_protocol(value):
        raise InputError(
            f"{name} is not a protocol. Give a class that extends mpiemu.Routing, Broadcast or Protocol."
        )
    return value  # type: ignore[no-any-return]
