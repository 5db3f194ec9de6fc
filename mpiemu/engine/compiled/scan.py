"""`in` for lists of integers, which compares several items at a time. numba takes them one by one."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.listobj import ListInstance

from mpiemu.engine.compiled.lists import ListView, items_of
from mpiemu.engine.compiled.memory import I64

_LANES = 8
_ITEMS, _MASK = ir.VectorType(I64, _LANES), ir.VectorType(cgutils.bool_t, _LANES)


def can_scan(collection: Any, wanted: Any) -> bool:
    item = collection.item if isinstance(collection, ListView) else getattr(collection, "dtype", None)
    return isinstance(collection, ListView | types.List) and item == types.unliteral(wanted) == types.int64


def scan(context: Any, builder: Any, declared: Any, collection: Any, wanted: Any) -> Any:
    """Whether the list holds the wanted number."""
    if isinstance(declared, ListView):
        start, length = items_of(builder, collection)
    else:
        local = ListInstance(context, builder, declared, collection)
        start, length = builder.ptrtoint(local.data, I64), local.size
    signature = ir.FunctionType(cgutils.bool_t, [I64, I64, I64])
    function = cgutils.get_or_insert_function(builder.module, signature, "mpiemu_scan")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        _define(ir.IRBuilder(function.append_basic_block()), *function.args)
    return builder.call(function, [start, length, wanted])


def _define(builder: Any, start: Any, length: Any, wanted: Any) -> None:
    """Lanes beyond the end are masked, so nothing is read there."""
    items = builder.inttoptr(start, I64.as_pointer())
    signature = ir.FunctionType(_ITEMS, [items.type, cgutils.int32_t, _MASK, _ITEMS])
    load = ir.Function(builder.module, signature, f"llvm.masked.load.v{_LANES}i64.p0")
    with cgutils.for_range_slice(builder, I64(0), length, I64(_LANES)) as (first, _):
        left = _in_every_lane(builder, builder.sub(length, first))
        is_inside = builder.icmp_signed("<", _ITEMS([*map(I64, range(_LANES))]), left)
        found = builder.call(load, [builder.gep(items, [first]), cgutils.int32_t(8), is_inside, _ITEMS(None)])
        matches = builder.and_(builder.icmp_signed("==", found, _in_every_lane(builder, wanted)), is_inside)
        with builder.if_then(cgutils.is_not_null(builder, builder.bitcast(matches, ir.IntType(_LANES)))):
            builder.ret(cgutils.true_bit)
    builder.ret(cgutils.false_bit)


def _in_every_lane(builder: Any, number: Any) -> Any:
    first_only = builder.insert_element(_ITEMS(None), number, I64(0))
    return builder.shuffle_vector(
        first_only, first_only, ir.VectorType(cgutils.int32_t, _LANES)([0] * _LANES)
    )
