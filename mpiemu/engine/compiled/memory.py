"""The records through which `backend` and the compiled code talk, raw access to memory, and buffers."""

from enum import IntEnum
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload_method

from mpiemu.engine.layout import ENDING, ENDING_HEAD, ENVELOPE, SPAN, WORD_BYTES, Layout
from mpiemu.model.misuse import MAX_NAME_LENGTH


class Buffer(IntEnum):
    SENT = 0
    TICKETS = 1
    TIMERS = 2
    DUE = 3
    ENDINGS = 4
    POOL = 5
    # The rest are arenas: what they have handed out never moves.
    SCRATCH = 6  # for one handler call
    LASTING = 7  # for the lists in node.state


def _words(names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names.split()]


BUFFER = np.dtype(_words("start next end"))
CONTEXT = np.dtype(
    [
        *_words("address replica slot status state advice draws way_out"),  # the processor whose turn it is
        *_words(
            "round hop_limit inbox inbox_pool events slots random_keys digest_keys queued digest"
        ),  # the round
        *_words("handlers shape degree all_ports rows width block"),
        *_words("statuses states advices replica_stride node_stride"),
        *_words("state_size state_arrays names name_count radius look grow mistake detail"),
        ("buffers", "i8", (len(Buffer), BUFFER.itemsize // WORD_BYTES)),
    ]
)
OFFSETS = {name: int(place[1]) for name, place in (CONTEXT.fields or {}).items()}
_BUFFERS_OFFSET, _BUFFER_SIZE = OFFSETS["buffers"], BUFFER.itemsize
# A total has 128 bits, in `low` and `high`, so that it is exact as in Python.
NAME = np.dtype([*_words("code low high counts samples largest length"), ("text", "u4", MAX_NAME_LENGTH)])

I64 = ir.IntType(64)
INTERNAL = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined = njit(**INTERNAL)


class Halt(Exception):
    """Raised by compiled code once it has put the cause in the context."""


def pointer(builder: Any, address: Any, to: Any, offset: int = 0) -> Any:
    return builder.inttoptr(builder.add(address, I64(offset)), to.as_pointer())


def load_int(builder: Any, address: Any, offset: int = 0) -> Any:
    return builder.load(pointer(builder, address, I64, offset))


def record_at(dtype: np.dtype[Any]) -> Any:
    """A compiled function from an address to the record that lies there."""
    record = from_dtype(dtype)

    def cast(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(record))

        return record(types.int64), generate

    return intrinsic(cast)


def accessors(item: Any) -> tuple[Any, Any]:
    """Compiled functions to read, and to write, item number `index` of an array at an address."""

    def locate(context: Any, builder: Any, address: Any, index: Any) -> Any:
        return builder.gep(pointer(builder, address, context.get_data_type(item)), [index])

    def read(_: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return context.unpack_value(builder, item, locate(context, builder, *arguments))

        return item(types.int64, types.int64), generate

    def write(_: Any, address: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            context.pack_value(builder, item, arguments[2], locate(context, builder, *arguments[:2]))

        return (types.void(types.int64, types.int64, item), generate) if fits(value, item) else None

    return intrinsic(read), intrinsic(write)


def fits(value: Any, field: Any) -> bool:
    """Whether a field can hold a value without cutting off a part of it, as numba would do silently."""
    widths = [types.Boolean, (types.Integer, types.IntEnumMember), types.Float, types.Complex]
    value = value.type if isinstance(value, types.Optional) else value  # None then fails when it is met
    value_width, field_width = ([isinstance(kind, width) for width in widths] for kind in (value, field))
    return any(value_width) and any(field_width) and value_width.index(True) <= field_width.index(True)


context_at, _buffer_at, name_at, span_at = map(record_at, (CONTEXT, BUFFER, NAME, SPAN))
envelope_at = record_at(Layout([], ENVELOPE).dtype)
ending_at = record_at(np.dtype([*ENDING_HEAD, *SPAN.descr[:-1], ("way_out", SPAN["room"])]))
ENDING_SIZE = ENDING.dtype.itemsize
read_int, write_int = accessors(types.int64)
read_int32, write_int32 = accessors(types.int32)
read_word, read_byte, read_short = (accessors(item)[0] for item in (types.uint64, types.uint8, types.uint16))


@intrinsic
def whole(_: Any, number: Any) -> Any:
    """Any integer as an int64. Unlike `int`, it refuses a float."""
    if not fits(number, types.int64):
        raise TypingError(f"a whole number is needed here, not a {number}")
    return types.int64(types.int64), lambda *call: call[3][0]


@intrinsic
def address_in(_: Any, raw: Any) -> Any:
    return types.int64(types.voidptr), lambda _, builder, __, arguments: builder.ptrtoint(arguments[0], I64)


@intrinsic
def copy_bytes(_: Any, to: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        ends = (pointer(builder, address, ir.IntType(8)) for address in arguments[:2])
        cgutils.raw_memcpy(builder, *ends, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def call_back(_: Any, function: Any, buffer: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.call(pointer(builder, arguments[0], ir.FunctionType(I64, [I64, I64])), arguments[1:])

    return types.int64(types.int64, types.int64, types.int64), generate


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@intrinsic
def _leading_zeros(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, bits: builder.ctlz(bits[0], cgutils.false_bit)


# Two methods of Python's integers that cube protocols live on, and that numba lacks.
overload_method(types.Integer, "bit_count")(lambda bits: lambda bits: _ones(abs(bits)))
overload_method(types.Integer, "bit_length")(lambda bits: lambda bits: 64 - _leading_zeros(abs(bits)))


@inlined
def fail(engine: int, mistake: int, detail: int) -> None:
    context = context_at(engine)
    context.mistake, context.detail = mistake, detail
    raise Halt


@inlined
def buffer_of(engine: int, buffer: int) -> Any:
    return _buffer_at(engine + _BUFFERS_OFFSET + buffer * _BUFFER_SIZE)


@inlined
def claim(engine: int, buffer: int, size: int) -> int:
    """The address of that many free bytes. When a buffer runs out, Python enlarges it or refuses to."""
    room = buffer_of(engine, buffer)
    if room.next + size > room.end and call_back(context_at(engine).grow, buffer, size):
        raise Halt
    room.next += size
    return int(room.next - size)
