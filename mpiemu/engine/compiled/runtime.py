"""Quicker forms of numba's routines for the lists, sets and arrays that handlers make for themselves.

Those objects never reach another thread, so their reference counts need no atomic steps. And as handlers make
and drop small lists and sets all the time, the last few are kept as spares, with the room that they had.
Everything stays in numba's own form, so its library can work on the same objects.
"""

import ctypes
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.runtime import _nrt_python
from numba.cpython.listobj import ListInstance

from mpiemu.engine.compiled.memory import I64

_POINTER = cgutils.voidptr_t
_MOST_SPARES = 64
_LARGEST_SPARE = 1 << 14  # in bytes
_COUNT, _DESTRUCTOR, _ITEM_DESTRUCTOR, _DATA, _ROOM = range(5)  # the words of numba's MemInfo
_SPARES, _LISTS_DESTRUCTOR, _FIRST_SPARE = range(3)  # and those of the stock

_STOCK = "mpiemu_spares"
_stock = (ctypes.c_int64 * (_FIRST_SPARE + _MOST_SPARES))(0, -1)  # kernels share it, under `watch_lock`
binding.add_symbol(_STOCK, ctypes.addressof(_stock))
for _name in ("call_dtor", "new_varsize_dtor", "varsize_realloc"):
    binding.add_symbol(f"mpiemu_numbas_{_name}", _nrt_python.c_helpers[f"MemInfo_{_name}"])


def use_quick_runtime(library: Any) -> None:
    """Swap the routines in a function's library, once its callees have been linked in."""
    optimize = library._optimize_final_module

    def swap_and_optimize() -> None:
        module = library._final_module
        if any(function.name in _ROUTINES for function in module.functions):
            module.link_in(_quick_routines(), preserve=True)
            for name in _ROUTINES:
                # numba cancels counts by these names, which would go wrong once some are inlined.
                routine = module.get_function(name)
                routine.name, routine.linkage = f"quick_{name}", "internal"
        optimize()

    library._optimize_final_module = swap_and_optimize


def is_plain_append(context: Any, called: Any) -> bool:
    """Whether it appends to a list whose items have no reference counts."""
    is_append = isinstance(called, types.BoundFunction) and called.typing_key == "list.append"
    return is_append and not context.data_model_manager[called.this.dtype].contains_nrt_meminfo()


def append(context: Any, builder: Any, declared: Any, collection: Any, item: Any) -> None:
    """numba resizes a short list every few items. A spare has the room already."""
    items = ListInstance(context, builder, declared, collection)
    info, length = builder.bitcast(items.meminfo, I64.as_pointer()), items.size
    end = builder.add(*(builder.load(builder.gep(info, [I64(word)])) for word in (_DATA, _ROOM)))
    longer = builder.add(length, I64(1))
    fits = builder.icmp_unsigned("<=", builder.ptrtoint(builder.gep(items.data, [longer]), I64), end)
    with builder.if_else(fits, likely=True) as (in_place, resized):
        with in_place:
            is_beyond = builder.icmp_signed(">", longer, items._payload.allocated)
            items._payload.allocated = builder.select(is_beyond, longer, items._payload.allocated)
            items.size = longer
        with resized:
            items.resize(longer)
    items.inititem(length, item, incref=False)


@cache
def _quick_routines() -> Any:
    module = cpu_target.target_context.create_module("quick_runtime")
    for name, (define, result, *arguments) in _ROUTINES.items():
        routine = ir.Function(module, ir.FunctionType(result, arguments), name)
        define(_Builder(routine.append_basic_block()), *routine.args)
    return binding.parse_assembly(str(module))


class _Builder(ir.IRBuilder):
    """A record is a pointer to words."""

    def word(self, record: Any, place: Any) -> Any:
        place = I64(place) if isinstance(place, int) else place
        return self.gep(self.bitcast(record, I64.as_pointer()), [place])

    def get(self, record: Any, place: Any) -> Any:
        return self.load(self.word(record, place))

    def put(self, record: Any, place: Any, value: Any) -> None:
        self.store(value if value.type == I64 else self.ptrtoint(value, I64), self.word(record, place))

    def add_to(self, record: Any, place: int, amount: int) -> Any:
        self.put(record, place, total := self.add(self.get(record, place), I64(amount)))
        return total

    def is_at_most(self, a: Any, b: Any) -> Any:
        return self.icmp_unsigned("<=", a, b)

    @property
    def stock(self) -> Any:
        known = self.module.globals.get(_STOCK)
        return known or ir.GlobalVariable(self.module, ir.ArrayType(I64, len(_stock)), _STOCK)

    def call_numbas(self, name: str, *arguments: Any) -> Any:
        """numba's own form of the routine that is being written."""
        routine = cgutils.get_or_insert_function(self.module, self.function.ftype, f"mpiemu_numbas_{name}")
        return self.call(routine, arguments)


def _incref(builder: _Builder, info: Any) -> None:
    with builder.if_then(cgutils.is_not_null(builder, info)):
        builder.add_to(info, _COUNT, 1)
    builder.ret_void()


def _decref(builder: _Builder, info: Any) -> None:
    release = ir.Function(builder.module, builder.function.ftype, "mpiemu_release")
    release.linkage = "linkonce_odr"
    release.attributes.add("noinline")
    _release(_Builder(release.append_basic_block()), *release.args)
    with builder.if_then(cgutils.is_not_null(builder, info)):
        is_last = cgutils.is_null(builder, builder.add_to(info, _COUNT, -1))
        with builder.if_then(is_last, likely=False):
            builder.call(release, [info])
    builder.ret_void()


def _release(builder: _Builder, info: Any) -> None:
    stock = builder.stock
    is_list = builder.icmp_unsigned(
        "==", builder.get(info, _DESTRUCTOR), builder.get(stock, _LISTS_DESTRUCTOR)
    )
    with builder.if_then(
        builder.and_(is_list, builder.is_at_most(builder.get(info, _ROOM), I64(_LARGEST_SPARE)))
    ):
        drop_items = builder.inttoptr(builder.get(info, _ITEM_DESTRUCTOR), builder.function.type)
        with builder.if_then(cgutils.is_not_null(builder, drop_items)):  # first, as that may add spares
            builder.call(drop_items, [builder.inttoptr(builder.get(info, _DATA), _POINTER)])
            builder.put(info, _ITEM_DESTRUCTOR, I64(0))
        with builder.if_then(builder.is_at_most(builder.get(stock, _SPARES), I64(_MOST_SPARES - 1))):
            builder.put(stock, builder.add(builder.add_to(stock, _SPARES, 1), I64(_FIRST_SPARE - 1)), info)
            builder.ret_void()
    builder.call_numbas("call_dtor", info)
    builder.ret_void()


def _new_list(builder: _Builder, size: Any, item_destructor: Any) -> None:
    """Or a new set."""
    stock, spares = builder.stock, builder.get(builder.stock, _SPARES)
    with builder.if_then(cgutils.is_not_null(builder, spares)):
        last = builder.get(stock, builder.add(spares, I64(_FIRST_SPARE - 1)))
        info = builder.inttoptr(last, _POINTER)
        with builder.if_then(builder.is_at_most(size, builder.get(info, _ROOM))):
            builder.add_to(stock, _SPARES, -1)
            builder.put(info, _COUNT, I64(1))
            builder.put(info, _ITEM_DESTRUCTOR, item_destructor)
            builder.ret(info)
    info = builder.call_numbas("new_varsize_dtor", size, item_destructor)
    with builder.if_then(cgutils.is_not_null(builder, info)):
        builder.put(stock, _LISTS_DESTRUCTOR, builder.get(info, _DESTRUCTOR))
    builder.ret(info)


def _resize(builder: _Builder, info: Any, size: Any) -> None:
    """A small list keeps its room when it shrinks."""
    room = builder.get(info, _ROOM)
    with builder.if_then(
        builder.and_(builder.is_at_most(size, room), builder.is_at_most(room, I64(_LARGEST_SPARE)))
    ):
        builder.ret(builder.inttoptr(builder.get(info, _DATA), _POINTER))
    builder.ret(builder.call_numbas("varsize_realloc", info, size))


_ROUTINES: dict[str, tuple[Any, ...]] = {  # what writes each, and the types of its result and arguments
    "NRT_incref": (_incref, ir.VoidType(), _POINTER),
    "NRT_decref": (_decref, ir.VoidType(), _POINTER),
    "NRT_MemInfo_new_varsize_dtor": (_new_list, _POINTER, I64, _POINTER),
    "NRT_MemInfo_varsize_realloc": (_resize, _POINTER, _POINTER, I64),
}
