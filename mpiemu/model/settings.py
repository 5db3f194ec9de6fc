"""A protocol's settings: its annotated class attributes, changed by `--set KEY=VALUE`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from mpiemu.errors import InputError, nearest, suggest
from mpiemu.formats.numerals import parse_share
from mpiemu.model.fields import annotations_of
from mpiemu.model.protocol import Protocol

_SWITCHES = dict.fromkeys(("on", "true", "yes", "1"), True)
_SWITCHES |= dict.fromkeys(("off", "false", "no", "0"), False)
_PLAIN = {bool: "on or off", int: "a whole number", float: "a number", str: "text", NoneType: "none"}


def setting_types(protocol: type) -> dict[str, Any]:
    """Annotated attributes with a default, and plain numbers and strings, by their Python names."""
    found: dict[str, Any] = {}
    for base in reversed(protocol.__mro__):
        annotations = annotations_of(base)
        for name, default in vars(base).items():
            if not name.startswith("_") and not hasattr(Protocol, name):
                found[name] = annotations.get(name, found.get(name, type(default)))
    return {name: kind for name, kind in found.items() if all(map(_is_readable, _options(kind)))}


def apply_settings(
    protocol: object, name: str, given: Mapping[str, Any], also_known: Iterable[str] = ()
) -> None:
    for attribute, value in read_settings(type(protocol), name, given, also_known).items():
        setattr(protocol, attribute, value)


def read_settings(
    protocol: type, name: str, given: Mapping[str, Any], also_known: Iterable[str] = ()
) -> dict[str, Any]:
    """Their values, by attribute."""
    kinds, values = setting_types(protocol), {}
    by_key = {setting_key(attribute): attribute for attribute in kinds}
    for key, value in given.items():
        attribute = by_key.get(setting_key(key))
        if attribute is None:
            raise InputError(f"{name} has no setting {key!r}. {suggest(key, [*by_key, *also_known])}")
        values[attribute] = _convert(key, value, kinds[attribute])
    return values


def split_settings(protocol: type, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that a class has, and the rest."""
    own = set(map(setting_key, setting_types(protocol)))
    return (
        {key: value for key, value in given.items() if setting_key(key) in own},
        {key: value for key, value in given.items() if setting_key(key) not in own},
    )


def setting_key(attribute: str) -> str:
    return attribute.strip().lower().replace("_", "-")


def format_setting(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    if isinstance(value, type):
        return value.__name__
    return "none" if value is None else str(value)


def _options(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _is_readable(kind: Any) -> bool:
    return get_origin(kind) is Literal or any(kind is plain for plain in _PLAIN)


def _convert(key: str, value: Any, kind: Any) -> Any:
    if kind is str and isinstance(value, type):  # such as a program, given as its class
        return value
    text, options = format_setting(value).strip(), _options(kind)
    words = {word: meaning for option in options for word, meaning in _words(option).items()}
    for option in sorted(options, key=lambda option: option is str):  # text accepts anything
        if text.lower() in _words(option):
            return _words(option)[text.lower()]
        if option is str:
            return text
        if option in (int, float) and (number := _number(text, option)) is not None:
            return number
    *others, last = (name for option in options for name in _described(option))
    expected = f"{', '.join(others)} or {last}" if others else last
    hint = f" Did you mean {close}?" if (close := nearest(text, words)) else ""
    raise InputError(f"The setting {key} cannot be {text[:60]!r}. Give it {expected}.{hint}")


def _described(kind: Any) -> list[str]:
    return [*_words(kind)] if get_origin(kind) is Literal else [_PLAIN[kind]]


def _words(kind: Any) -> Mapping[str, Any]:
    """What may be typed for a type of few values, and what it means."""
    if get_origin(kind) is Literal:
        return {format_setting(choice).lower(): choice for choice in get_args(kind)}
    if kind is NoneType:
        return {"none": None}
    return _SWITCHES if kind is bool else {}


def _number(text: str, kind: type) -> int | float | None:
    with suppress(ValueError):
        if kind is int:
            return int(text) if abs(int(text)) < 1 << 63 else None
        return float(text)
    return parse_share(text) if kind is float and text.endswith("%") else None
