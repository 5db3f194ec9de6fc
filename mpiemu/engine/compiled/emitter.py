"""What guards are made of: LLVM instructions that ask about a value, and the words in which they report."""

import ctypes
import threading
import zlib
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from enum import Enum
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mpiemu.engine.compiled.kinds import Escape, Kinds, plain, scalar
from mpiemu.engine.compiled.memory import I64, Halt

F64 = ir.DoubleType()
LEAST, MOST = -(1 << 63), (1 << 63) - 1
EXACT = 1 << 53  # up to here, a float holds every integer

Condition = Any  # an LLVM bit, or a bool if it is known while compiling


class Cause(Enum):
    """Each value completes "On this line, ..."."""

    OVERFLOW = "an integer outgrows 64 bits"
    SHIFT = "a shift count is negative or above 63"
    POWER = "a power is negative, or is rounded in another way"
    ROUNDING = "an integer above 2^53 is held in a float"
    NEGATIVE_ZERO = "an integer is held in a float, and becomes -0.0"
    NOT_FINITE = "a float is infinite, not a number, or too large for an integer"
    BOOLEAN = "a boolean is used as a number (wrap it in int(), or write `not` for `~`)"
    NUMPY = "a numpy scalar follows numpy's rules (wrap it in int(), float() or complex())"
    MIXED = "numbers of different types are made one type"
    UNASSIGNED = "a local variable is read before it is assigned"
    UNCHECKED = "an operation is not known to give Python's result"
    RECURSION = "calls are nested about as deeply as Python allows"
    TEXT = (
        "compiled code cannot print a whole message, node, state or list field, and puts only integers and"
        " text into a string; print single fields, as in print(node.address, message.hops)"
    )


class Watch(ctypes.Structure):
    """A site is a file's number in the high half, and a line."""

    _fields_ = (
        ("error_site", ctypes.c_int64),  # where an exception first left protocol code
        ("trip_site", ctypes.c_int64),  # where a guard first tripped
        ("cause", ctypes.c_int64),  # its place in Cause
        ("halts", ctypes.c_int64),  # whether a guard that trips also stops the kernel
        ("escapes", ctypes.c_int64),
        ("depth", ctypes.c_int64),  # of recursive calls
    )


SYMBOL = "mpiemu_watch"
watch = Watch()
watch_lock = threading.RLock()  # kernels run without the GIL, and share the one watch


def file_number(filename: str) -> int:
    return zlib.crc32(filename.encode(errors="replace")) >> 1


@dataclass
class Value:
    """A value in compiled code. For a number, `type` is a plain one and `kinds` is not empty."""

    type: Any
    llvm: Any
    kinds: Kinds

    @property
    def is_number(self) -> bool:
        return scalar(self.type) is not None

    @property
    def is_whole(self) -> bool:
        return isinstance(self.type, types.Integer | types.Boolean)


class Emitter:
    """Writes at the place that numba's lowering has come to."""

    def __init__(self, lowering: Any) -> None:
        self.lowering, self.context, self.builder = lowering, lowering.context, lowering.builder

    def value(self, declared: Any, llvm: Any, kinds: Kinds | None = None) -> Value:
        if isinstance(declared, types.Optional):  # None reads as zero, and numba raises where it is used
            declared, llvm = declared.type, self.context.make_helper(self.builder, declared, llvm).data
        if not (number := scalar(declared)):
            return Value(declared, llvm, {})
        return Value(number, self.context.cast(self.builder, llvm, declared, number), kinds or plain(number))

    def items(self, row: Value) -> list[Value]:
        return [self.value(item, self.builder.extract_value(row.llvm, i)) for i, item in enumerate(row.type)]

    def parts(self, number: Value) -> list[Any]:
        """The real and the imaginary part."""
        both = self.context.cast(self.builder, number.llvm, number.type, types.complex128)
        return [self.builder.extract_value(both, i) for i in range(2)]

    def as_int(self, number: Value) -> Any:
        return self.context.cast(self.builder, number.llvm, number.type, types.int64)

    def as_float(self, number: Value) -> Any:
        return self.context.cast(self.builder, number.llvm, number.type, types.float64)

    def intrinsic(self, name: str, *floats: Any) -> Any:
        return self.builder.call(self.builder.module.declare_intrinsic(f"llvm.{name}", [F64]), floats)

    def outside(self, number: Value, low: int, high: int) -> Condition:
        """NaN is outside every range."""
        builder = self.builder
        if isinstance(number.type, types.Complex):
            return True
        if not number.is_whole:
            real = self.as_float(number)
            return builder.or_(
                builder.fcmp_unordered("<", real, F64(low)), builder.fcmp_ordered(">=", real, F64(high + 1))
            )
        least, most = (0, 1) if number.type == types.boolean else (number.type.minval, number.type.maxval)
        compare = builder.icmp_signed if least else builder.icmp_unsigned
        word = self.as_int(number)
        return self.either(
            least < low and compare("<", word, I64(low)), most > high and compare(">", word, I64(high))
        )

    def is_nan(self, number: Value) -> Condition:
        return not number.is_whole and self.builder.fcmp_unordered("uno", *self.parts(number))

    def is_not_finite(self, number: Value) -> Condition:
        sizes = [] if number.is_whole else [self.intrinsic("fabs", part) for part in self.parts(number)]
        return self.either(*(self.builder.fcmp_unordered("==", size, F64(float("inf"))) for size in sizes))

    def differ(self, a: Any, b: Any) -> Condition:
        """Whether two floats differ in any bit, as a digest would see."""
        return self.builder.icmp_unsigned("!=", self.builder.bitcast(a, I64), self.builder.bitcast(b, I64))

    def negated(self, condition: Condition) -> Condition:
        return not condition if isinstance(condition, bool) else self.builder.not_(condition)

    def either(self, *conditions: Condition) -> Condition:
        bits = [condition for condition in conditions if not isinstance(condition, bool)]
        return any(each is True for each in conditions) or (bool(bits) and reduce(self.builder.or_, bits))

    def has_escaped(self, escapes: Escape) -> Condition:
        if not escapes:
            return True
        seen = self.builder.and_(self.builder.load(watch_word(self.builder, "escapes")), I64(int(escapes)))
        return self.builder.icmp_unsigned("==", seen, I64(int(escapes)))

    def escape(self, escapes: Escape) -> None:
        if escapes:
            word = watch_word(self.builder, "escapes")
            self.builder.store(self.builder.or_(self.builder.load(word), I64(int(escapes))), word)

    def only_if(self, condition: Condition) -> AbstractContextManager[Any]:
        return self.builder.if_then(cgutils.bool_t(condition) if isinstance(condition, bool) else condition)

    def trip(self, cause: Cause, *conditions: Condition) -> None:
        """If all the conditions hold, note this line, and stop the kernel if the backend wants that."""
        if any(condition is False for condition in conditions):
            return
        builder, bits = self.builder, [condition for condition in conditions if condition is not True]
        with ExitStack() as nested:
            for bit in bits or [cgutils.true_bit]:  # the first is the rare one, and spares testing the rest
                nested.enter_context(builder.if_then(bit, likely=False))
            halts = self._note("trip_site", [*Cause].index(cause))
            with builder.if_then(cgutils.is_not_null(builder, halts)):
                self.context.call_conv.return_user_exc(builder, Halt)

    def note_error(self) -> None:
        self._note("error_site", 0)

    def _note(self, name: str, cause: int) -> Any:
        where = self.lowering.loc
        site = file_number(where.filename) << 32 | where.line
        return self.builder.call(_noting(self.builder.module, name), [I64(site), I64(cause)])


def _noting(module: Any, name: str) -> Any:
    """A function that writes a site into a word of the watch, if that is empty, and returns `halts`.

    Kept out of line, it leaves guarded functions small enough for LLVM to inline them.
    """
    function = cgutils.get_or_insert_function(module, ir.FunctionType(I64, [I64, I64]), f"mpiemu_note_{name}")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        for attribute in ("cold", "noinline", "nounwind"):
            function.attributes.add(attribute)
        builder, (site, cause) = ir.IRBuilder(function.append_basic_block()), function.args
        with builder.if_then(cgutils.is_null(builder, builder.load(watch_word(builder, name)))):
            builder.store(site, watch_word(builder, name))
            if name == "trip_site":
                builder.store(cause, watch_word(builder, "cause"))
        builder.ret(builder.load(watch_word(builder, "halts")))
    return function


def watch_word(builder: Any, name: str) -> Any:
    module, names = builder.module, [field[0] for field in Watch._fields_]
    words = module.globals.get(SYMBOL) or ir.GlobalVariable(module, ir.ArrayType(I64, len(names)), SYMBOL)
    return cgutils.gep_inbounds(builder, words, 0, names.index(name))
