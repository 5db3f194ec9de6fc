"""The end of a set-up: the state fields that it `forgets` go back to their defaults on every processor."""

from typing import Any

import numpy as np

from mpiemu.engine.backend import Backend
from mpiemu.engine.layout import column_of
from mpiemu.engine.program import Program
from mpiemu.engine.records import Codec
from mpiemu.errors import InputError, suggest
from mpiemu.model import Setup
from mpiemu.model.fields import Field

_SLOTS_AT_ONCE = 1 << 14


def forget(backend: Backend, setup: Setup) -> None:
    if fields := _forgotten_fields(backend.program, setup):
        reset = _reset_records if backend.name == "compiled" else _reset_objects
        for start in range(0, backend.processors.capacity, _SLOTS_AT_ONCE):
            reset(backend, fields, slice(start, min(start + _SLOTS_AT_ONCE, backend.processors.capacity)))


def _forgotten_fields(program: Program, setup: Setup) -> list[Field]:
    fields, where = {field.name: field for field in program.state.fields}, f"{type(setup).__name__}.forgets"
    if not isinstance(setup.forgets, tuple | list) or not all(isinstance(n, str) for n in setup.forgets):
        raise InputError(f'{where} cannot be {setup.forgets!r}. Give it a tuple of names, as in ("seen",).')
    for name in setup.forgets:
        if name not in fields:
            raise InputError(f"{where} names {name!r}, which is no field of State. {suggest(name, fields)}")
        if name in setup.agrees_on:
            raise InputError(f"{where} names {name!r}, and so does agrees_on. Take it out of one.")
    return [fields[name] for name in setup.forgets]


def _reset_objects(backend: Backend, fields: list[Field], slots: slice) -> None:
    new_state = Codec(backend.program.state, "State").new
    for state in backend.states(np.arange(slots.start, slots.stop)):
        blank = new_state()  # no two processors may share a list
        for field in fields:
            setattr(state, field.name, getattr(blank, field.name))


def _reset_records(backend: Backend, fields: list[Field], slots: Any) -> None:
    """Only those that differ are written, as records that have stayed zero take no memory."""
    layout = backend.program.state
    for field in fields:
        column = backend.state_column(slots, field.name)  # for a slice, this is a view
        blank = layout.blank.view(layout.dtype)[column_of(field)]
        column[np.nonzero(column != blank)[0]] = blank
