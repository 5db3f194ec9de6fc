"""The compiled loop over a round's events, with the handlers inlined into it, or why there is none."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.errors import NumbaWarning

from mpiemu.engine.backend import NotCompilable
from mpiemu.engine.block import SHIFT
from mpiemu.engine.code_cache import compile_cached, engine_key, machine_address
from mpiemu.engine.compiled.constants import Constants
from mpiemu.engine.compiled.digest import digest_endings, row_hasher, salt_of
from mpiemu.engine.compiled.explanations import explain
from mpiemu.engine.compiled.memory import (
    Buffer,
    buffer_of,
    context_at,
    envelope_at,
    read_int,
    span_at,
    whole,
)
from mpiemu.engine.compiled.node import add_members, list_places
from mpiemu.engine.compiled.survey import Survey
from mpiemu.engine.compiled.translate import Translator
from mpiemu.engine.compiled.views import viewer
from mpiemu.engine.digest import Digest
from mpiemu.engine.layout import WORD_BYTES, Event
from mpiemu.engine.program import HOOKS, Phase, Program
from mpiemu.network import hashing
from mpiemu.network.hashing import GOLDEN

_USED_BY_NODE = ("size", "neighbor", "arrival_port", "draw")


class Kernel:
    """One phase, compiled. The code at `address` takes that of a filled-in context."""

    def __init__(self, program: Program, phase: Phase) -> None:
        self.program, self.phase = program, phase
        self.survey = Survey([phase.handlers, program.shape, hashing], [*HOOKS, *_USED_BY_NODE])
        self.constants = Constants(self.survey)
        self.handlers, self.shape = map(self.constants.address, self.survey.roots[:2])
        self.key = engine_key(
            self.survey.fingerprint,
            phase.message,
            [(field.name, field.kind, field.item, len(field.shape)) for field in program.state.fields],
            program.advice,
            program.shape.regular,
        )

    def compile(self) -> None:
        try:
            with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                compile_cached(self.key, self._build, (types.int64,))
            self.address = machine_address(self.key)
        except Exception as error:  # numba refuses code with errors of many kinds
            raise NotCompilable(explain(error, self.survey.files)) from None

    def _build(self) -> Callable[[int], None]:
        program, layout = self.program, self.phase.message
        translator, (handlers, shape, helpers) = Translator(self.constants, self.key), self.survey.roots
        on_start, on_port_change, on_message, on_timer, on_round_end = (
            translator.function(handlers.members[hook].routine, inline=True) for hook in HOOKS
        )
        node_view = translator.new_view("Node")
        message_view = translator.record_view("Message", layout, Buffer.SCRATCH)
        parts = {
            "shape": translator.object_view(shape),
            "state": translator.record_view("State", program.state, Buffer.LASTING),
            "advice": translator.record_view("Advice", program.advice, None),
        }
        draw = translator.function(helpers.members["draw"])
        add_members(node_view, parts, message_view, layout, program.shape.regular, draw)
        as_self, as_node, as_message = map(
            viewer, (translator.object_view(handlers), node_view, message_view)
        )
        size, advice_size = layout.dtype.itemsize, program.advice.dtype.itemsize
        lists, hash_event = list_places(layout), row_hasher(Digest(layout))

        def handle_events(engine: int) -> None:
            context: Any = context_at(engine)
            protocol, node = as_self(context.handlers, engine), as_node(engine, engine)
            scratch = buffer_of(engine, Buffer.SCRATCH.value)
            inbox, events, i, digest = context.inbox, context.events, 0, np.uint64(context.digest)
            endings, pool = buffer_of(engine, Buffer.ENDINGS.value), buffer_of(engine, Buffer.POOL.value)
            earlier = endings.next - endings.start
            salted, round_salt = -1, np.uint64(0)
            while i < events:
                event = envelope_at(inbox + i * size)
                address, replica = event.at, event.replica
                row = address // context.width if context.width else 0
                offset = address - read_int(context.rows, 3 * row + SHIFT)
                slot = read_int(context.slots, i) if context.slots else replica * context.block + offset
                context.address, context.replica, context.slot, context.draws = address, replica, slot, 0
                context.status = context.statuses + slot * context.degree
                context.state = context.states + slot * context.state_size
                share = replica * context.replica_stride + offset * context.node_stride
                context.advice = context.advices + share * advice_size
                if replica != salted:
                    salted, round_salt = replica, salt_of(context, replica)
                salt = round_salt
                while True:  # this processor's turn
                    digest += hash_event(inbox + i * size, context.inbox_pool, salt)
                    salt += GOLDEN
                    scratch.next, context.way_out = scratch.start, 0
                    for j in range(len(lists)):
                        span = span_at(inbox + i * size + lists[j, 0])
                        span.start, span.room = context.inbox_pool + span.start * WORD_BYTES, span.length
                    if event.kind >= Event.PACKET.value:
                        on_message(protocol, node, as_message(inbox + i * size, engine))
                    elif event.kind == Event.TIMER.value:
                        event.port = -1
                        on_timer(protocol, node, as_message(inbox + i * size, engine))
                    elif event.kind == Event.START.value:
                        on_start(protocol, node)
                    else:
                        on_port_change(protocol, node, whole(event.index))
                    i += 1
                    event = envelope_at(inbox + i * size)
                    if i == events or event.at != address or event.replica != replica:
                        break
                context.way_out = 0
                on_round_end(protocol, node)
            context.digest = digest + digest_endings(
                endings.start + earlier, endings.next, pool.start, context
            )

        return handle_events
