"""Compiling the engine's own plain loops, and the arrays that they work on."""

import operator
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, typeof, types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.extending import lower_builtin, register_model, type_callable

from mpiemu.engine.arrays import copy_words, prefetch
from mpiemu.engine.code_cache import compile_cached, engine_key, source_hash
from mpiemu.engine.layout import WORD_BYTES

_PIECES = 2, 4, 8  # words


class Loops:
    """Calls plain functions of arrays and integers, compiled on their first use."""

    def __init__(self) -> None:
        self.seconds_compiling = 0.0
        self._compiled: dict[Any, Any] = {}

    def run(self, loop: Callable[..., Any], *arguments: Any) -> Any:
        """A loop takes integers and flat arrays. Those that it writes to must be contiguous."""
        given = [np.ascontiguousarray(each) if type(each) is np.ndarray else each for each in arguments]
        kinds = loop, *[each.dtype if type(each) is np.ndarray else type(each) for each in given]
        if kinds not in self._compiled:
            start = perf_counter()
            signature = tuple(map(_type_of, given))
            constants = [cell.cell_contents for cell in loop.__closure__ or ()]
            key = engine_key(
                source_hash(loop.__code__.co_filename), loop.__code__.co_name, constants, signature
            )
            self._compiled[kinds] = compile_cached(key, lambda: loop, signature)
            self.seconds_compiling += perf_counter() - start
        return self._compiled[kinds](*given)

    def check(self) -> None:
        """Raises if numba's internals have moved. In mid-run it would be too late for another backend."""
        words = np.array([7, 0], np.int64)
        self.run(_copy_first, words)
        if words[1] != 7:
            raise RuntimeError("a compiled loop gives a wrong result")


def _type_of(argument: Any) -> Any:
    return Flat(argument.dtype) if type(argument) is np.ndarray else typeof(argument)


def _copy_first(words: Any) -> None:
    prefetch(words, 0)
    copy_words(words, 1, words, 0, 1)


class Flat(types.Array):
    """The arrays of these loops. They use no negative index, so numba need not test for one."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(from_dtype(dtype), 1, "C", name=f"flat({dtype})")


register_model(Flat)(models.ArrayModel)


def _item(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    """A pointer, from an array and an index."""
    array = context.make_array(kinds[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], kinds[1], types.intp)])


@lower_builtin(operator.getitem, Flat, types.Integer)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.unpack_value(
        builder, signature.args[0].dtype, _item(context, builder, signature.args, arguments)
    )


@lower_builtin(operator.setitem, Flat, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    item = signature.args[0].dtype
    value = context.cast(builder, arguments[2], signature.args[2], item)
    context.pack_value(builder, item, value, _item(context, builder, signature.args, arguments))


type_callable(prefetch)(lambda _: lambda table, index: types.void)


@lower_builtin(prefetch, Flat, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    address = builder.bitcast(_item(context, builder, signature.args, arguments), cgutils.voidptr_t)
    for_writing = map(cgutils.int32_t, (1, 3, 1))  # data, into every level of cache
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *for_writing]
    )
    return context.get_dummy_value()


type_callable(copy_words)(lambda _: lambda to, at, source, start, count: types.void)


@lower_builtin(copy_words, Flat, types.Integer, Flat, types.Integer, types.Integer)
def _copy_words(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A row's size is not compiled in, so that an edit of a protocol compiles nothing but its handlers.

    Its two ends are moved as pieces of a fixed size, which may overlap. That beats a call, and a loop.
    """
    to, source = (_item(context, builder, signature.args[i : i + 2], arguments[i : i + 2]) for i in (0, 2))
    count, done = (
        context.cast(builder, arguments[4], signature.args[4], types.intp),
        builder.append_basic_block(),
    )
    for piece in map(cgutils.intp_t, _PIECES):
        rest = builder.sub(count, piece)
        with builder.if_then(builder.icmp_unsigned("<=", rest, piece)):
            for start in (cgutils.intp_t(0), rest):
                cgutils.raw_memmove(
                    builder, builder.gep(to, [start]), builder.gep(source, [start]), piece, WORD_BYTES
                )
            builder.branch(done)
    cgutils.raw_memmove(builder, to, source, count, WORD_BYTES)
    builder.branch(done)
    builder.position_at_end(done)
    return context.get_dummy_value()
