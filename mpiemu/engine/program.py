"""A protocol made ready for one topology: its phases, and the layouts of its records."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from mpiemu.engine.layout import ENVELOPE, VISIBLE, Layout
from mpiemu.engine.misuse import protocol_error
from mpiemu.errors import InputError, MpiemuError
from mpiemu.model.fields import Field, declared_fields
from mpiemu.model.protocol import Handlers, Protocol, Setup, overrides, seal
from mpiemu.model.settings import apply_settings
from mpiemu.network.topology import Topology

HOOKS = ("on_start", "on_port_change", "on_message", "on_timer", "on_round_end")


@dataclass(frozen=True, eq=False)
class Phase:
    handlers: Handlers
    message: Layout
    hooks: tuple[str, ...]  # those that the protocol defines

    @property
    def is_setup(self) -> bool:
        return isinstance(self.handlers, Setup)


class Program:
    def __init__(self, kind: type[Protocol], name: str, settings: Mapping[str, Any], shape: Topology) -> None:
        self.name, self.shape = name, shape
        if kind.topologies and shape.name.partition(":")[0] not in kind.topologies:
            raise InputError(f"{name} does not run on {shape}. Give it a {' or a '.join(kind.topologies)}.")
        # Handlers run on an instance of their own, so `advise` cannot leave anything in it for them.
        self.protocol, handlers = (_prepared(kind, name, settings, shape) for _ in range(2))
        self.main = self._phase(handlers)
        self.setup = self._phase(handlers.setup) if handlers.setup else None
        self.phases = [phase for phase in (self.setup, self.main) if phase]
        self.state, self.advice = self._shared("State"), self._shared("Advice")

    @property
    def visits_everyone(self) -> bool:
        return any("on_start" in phase.hooks for phase in self.phases)

    def _fields(self, handlers: Handlers, section: str) -> list[Field]:
        owners = (self.shape, self.protocol, handlers)
        names = {name: getattr(owner, name) for owner in owners for name in _plain_attributes(owner)}
        return declared_fields(handlers, section, names)

    def _phase(self, handlers: Handlers) -> Phase:
        fields = self._fields(handlers, "Header")
        for field in fields:
            if field.name in VISIBLE:
                raise InputError(
                    f"Every message has message.{field.name} already. Rename it in {self.name}'s Header."
                )
        return Phase(
            handlers, Layout(fields, ENVELOPE), tuple(hook for hook in HOOKS if overrides(handlers, hook))
        )

    def _shared(self, section: str) -> Layout:
        fields = {
            field.name: field for phase in self.phases for field in self._fields(phase.handlers, section)
        }
        return Layout(list(fields.values()))


def _prepared(kind: type[Protocol], name: str, settings: Mapping[str, Any], shape: Topology) -> Protocol:
    with running(name, "__init__"):
        protocol = kind()
    protocol.setup = copy.copy(protocol.setup)  # the class's own must not be sealed
    apply_settings(protocol, name, settings)
    with running(name, "prepare"):
        protocol.prepare(shape)
    if protocol.setup is not None and not isinstance(protocol.setup, Setup):
        raise InputError(f"{name}.setup must be an instance of a Setup class, or None.")
    for handlers in filter(None, (protocol, protocol.setup)):
        for method in dir(handlers):
            meant = method.startswith("on") and get_close_matches(method, HOOKS, n=1, cutoff=0.85)
            if meant and method not in HOOKS and not overrides(handlers, meant[0]):
                raise InputError(f"{name} defines {method}, which is no hook. Did you mean {meant[0]}?")
    seal(protocol)
    return protocol


def _plain_attributes(owner: object) -> list[str]:
    return [name for name in dir(owner) if isinstance(getattr(type(owner), name, 0), int | type | None)]


@contextmanager
def running(name: str, method: str) -> Iterator[None]:
    """Turn a crash in a protocol's method into one message."""
    try:
        yield
    except MpiemuError:
        raise
    except (Exception, SystemExit) as error:
        raise protocol_error(error, f"{name}, in {method}") from None
