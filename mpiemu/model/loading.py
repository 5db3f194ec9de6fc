"""Finding a class that the user names: a built-in, or `file.py:Class`."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from mpiemu.errors import InputError, suggest
from mpiemu.formats.python_files import find_in_file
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
    found = find_in_file(given, is_wanted) if isinstance(given, str) else given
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
