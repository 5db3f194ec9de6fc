"""How compiled code gets room to write in, and how it stops."""

from numba import njit

from mpiemu.engine.compiled.memory import BUFFER, BUFFERS_OFFSET, Halt, buffer_at, call_back, context_at

_BUFFER_SIZE = BUFFER.itemsize
INTERNAL = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined = njit(**INTERNAL)


@inlined
def fail(engine: int, mistake: int, detail: int) -> None:
    context = context_at(engine)
    context.mistake, context.detail = mistake, detail
    raise Halt


@inlined
def buffer_of(engine: int, buffer: int) -> int:
    return engine + BUFFERS_OFFSET + buffer * _BUFFER_SIZE


@inlined
def claim(engine: int, buffer: int, size: int) -> int:
    """The address of that many free bytes. When a buffer runs out, Python enlarges it or refuses to."""
    room = buffer_at(buffer_of(engine, buffer))
    if room.next + size > room.end and call_back(context_at(engine).grow, buffer, size):
        raise Halt
    room.next += size
    return int(room.next - size)
