"""List fields in compiled code: indexing, slices, loops, `len`, `in`, append, extend, pop and clear."""

import operator
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, overload, register_model

from mpiemu.engine.compiled.memory import (
    I64,
    Buffer,
    accessors,
    claim,
    copy_bytes,
    fail,
    inlined,
    load_int,
    pointer,
    span_at,
    whole,
)
from mpiemu.engine.compiled.views import Method, View, ViewModel, address_of, engine_of
from mpiemu.engine.layout import SPAN
from mpiemu.model.misuse import MAX_LIST, Mistake


class ListView(View, types.IterableType):
    """Its address is that of a SPAN whose `start` has been made an address too."""

    def __init__(self, item: Any, arena: Buffer | None) -> None:
        super().__init__(f"{'read-only ' if arena is None else ''}list of {item} #{arena}")
        self.item, self.arena = item, arena
        self.read, self.write = accessors(item)

    @property
    def iterator_type(self) -> Any:
        return ListIterator(self)


class ListIterator(types.SimpleIteratorType):
    def __init__(self, over: ListView) -> None:
        super().__init__(f"iter({over})", over.item)
        self.over = over


register_model(ListView)(ViewModel)


@register_model(ListIterator)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: ListIterator) -> None:
        members = [("over", iterator.over), ("index", types.EphemeralPointer(types.int64))]
        super().__init__(manager, iterator, members)


@cache
def list_view(item: np.dtype[Any], arena: Buffer | None, width: int = 0) -> ListView:
    """The type of lists that grow in this arena, or that are read-only. With a width, of tuples."""
    view = ListView(types.UniTuple(from_dtype(item), width) if width else from_dtype(item), arena)
    if arena is None:
        return view
    size, read, write, grows_in = item.itemsize, view.read, view.write, int(arena)

    @inlined
    def append(items: Any, item: Any) -> None:
        span = span_at(address_of(items))
        if span.length == span.room:
            if span.length >= MAX_LIST:
                fail(engine_of(items), Mistake.LIST_FULL.value, 0)
            room = min(2 * span.room + 4, MAX_LIST)
            start = claim(engine_of(items), grows_in, room * size)
            copy_bytes(start, span.start, span.length * size)
            span.start, span.room = start, room
        write(span.start, span.length, item)
        span.length += 1

    @inlined
    def extend(items: Any, more: Any) -> None:
        for _, item in zip(range(len(more)), more):  # noqa: B905 (`more` may be the list that grows)
            append(items, item)

    @inlined
    def pop(items: Any, index: int = -1) -> Any:
        span, place = span_at(address_of(items)), _place(items, index)
        item = read(span.start, place)
        span.length -= 1
        for i in range(place, span.length):
            write(span.start, i, read(span.start, i + 1))
        return item

    @inlined
    def clear(items: Any) -> None:
        span_at(address_of(items)).length = 0

    view.members.update(
        {method.__name__: Method(method.__name__, method) for method in (append, extend, pop, clear)}
    )
    return view


@inlined
def _place(items: Any, index: int) -> int:
    place = whole(index) + len(items) * (index < 0)
    if not 0 <= place < len(items):
        raise IndexError
    return int(place)


@inlined
def _covered(part: Any, length: int) -> Any:
    start, stop, step = part.indices(length)
    return range(start, stop, step)


_overload_options = {"jit_options": {"forceinline": True}, "strict": False}


@overload(len, **_overload_options)
def _len(items: Any) -> Any:
    return (lambda items: whole(span_at(address_of(items)).length)) if isinstance(items, ListView) else None


@overload(bool, **_overload_options)
@overload(operator.truth, **_overload_options)
def _bool(items: Any) -> Any:
    return (lambda items: len(items) > 0) if isinstance(items, ListView) else None


@overload(operator.not_, **_overload_options)
def _not(items: Any) -> Any:
    return (lambda items: len(items) == 0) if isinstance(items, ListView) else None


@overload(operator.getitem, **_overload_options)
def _get(items: Any, index: Any) -> Any:
    if not isinstance(items, ListView):
        return None
    if isinstance(index, types.SliceType):  # a real list, so that + and * mean what they do in Python
        return lambda items, index: [items[i] for i in _covered(index, len(items))]
    read = items.read
    return lambda items, index: read(span_at(address_of(items)).start, _place(items, index))


@overload(reversed, **_overload_options)
def _reversed(items: Any) -> Any:
    return (lambda items: items[::-1]) if isinstance(items, ListView | types.Array) else None


@overload(operator.setitem, **_overload_options)
def _set(items: Any, index: Any, item: Any) -> Any:
    if not isinstance(items, ListView) or items.arena is None:
        return None
    write = items.write
    return lambda items, index, item: write(span_at(address_of(items)).start, _place(items, index), item)


@overload(operator.contains, **_overload_options)
def _contains(items: Any, wanted: Any) -> Any:
    if not isinstance(items, ListView):
        return None
    read = items.read

    def contains(items: Any, wanted: Any) -> bool:
        span = span_at(address_of(items))
        for block in range(0, span.length, 32):
            found = False  # with no way out of the inner loop, it is vectorised
            for i in range(block, min(block + 32, span.length)):
                found |= read(span.start, i) == wanted
            if found:
                return True
        return False

    return contains


def _length(builder: Any, items: Any) -> Any:
    length = pointer(builder, builder.extract_value(items, 0), ir.IntType(32), SPAN["start"].itemsize)
    return builder.sext(builder.load(length), I64)


def items_of(builder: Any, items: Any) -> tuple[Any, Any]:
    """Their address, and how many they are."""
    return load_int(builder, builder.extract_value(items, 0)), _length(builder, items)


@lower_builtin(bool, ListView)
def _is_true(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`a and b` asks for this without going through the overload above."""
    return builder.icmp_signed(">", _length(builder, arguments[0]), I64(0))


@lower_builtin("getiter", ListView)
def _iterate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.over, iterator.index = arguments[0], cgutils.alloca_once_value(builder, I64(0))
    return iterator._getvalue()


@lower_builtin("iternext", ListIterator)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    """Reads the length each time, so that a loop sees what it appends, as in Python."""
    item = signature.args[0].over.item
    iterator = context.make_helper(builder, signature.args[0], arguments[0])
    span, index = builder.extract_value(iterator.over, 0), builder.load(iterator.index)
    result.set_valid(is_valid := builder.icmp_signed("<", index, _length(builder, iterator.over)))
    with builder.if_then(is_valid):
        items = pointer(builder, load_int(builder, span), context.get_data_type(item))
        result.yield_(context.unpack_value(builder, item, builder.gep(items, [index])))
        builder.store(builder.add(index, I64(1)), iterator.index)
