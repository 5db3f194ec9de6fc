"""The arrays of the engine's own loops. These use no negative index, so numba need not test for one."""

import operator
from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.extending import lower_builtin, overload, register_model, type_callable

from mpiemu.engine.rows import copy_words, prefetch


class Flat(types.Array):
    def __init__(self, dtype: Any) -> None:
        super().__init__(from_dtype(dtype), 1, "C", name=f"flat({dtype})")


register_model(Flat)(models.ArrayModel)


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


@lower_builtin(operator.getitem, Flat, types.Integer)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.unpack_value(
        builder, signature.args[0].dtype, _place(context, builder, signature, arguments)
    )


@lower_builtin(operator.setitem, Flat, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    item = signature.args[0].dtype
    value = context.cast(builder, arguments[2], signature.args[2], item)
    context.pack_value(builder, item, value, _place(context, builder, signature, arguments))


type_callable(prefetch)(lambda _: lambda table, index: types.void)


@lower_builtin(prefetch, Flat, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    address = builder.bitcast(_place(context, builder, signature, arguments), cgutils.voidptr_t)
    for_writing = map(cgutils.int32_t, (1, 3, 1))  # data, into every level of cache
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *for_writing]
    )
    return context.get_dummy_value()


@overload(copy_words, inline="always")
def _copy_words(to: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    def copy(to: Any, at: Any, source: Any, start: Any, count: Any) -> None:
        for i in range(count):
            to[at + i] = source[start + i]

    return copy
