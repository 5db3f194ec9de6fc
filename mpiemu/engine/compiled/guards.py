"""Guards round each instruction of protocol code, which trip where Python might give another result.

They change no value. An operation is either known to agree, or tested as it runs, or always trips its guard.
"""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir

from mpiemu.engine.compiled.calls import Calls, item_of
from mpiemu.engine.compiled.emitter import LEAST, MOST, Cause, Condition, Value
from mpiemu.engine.compiled.kinds import OPERATORS, Escape, Inference, operation, scalar, variables_in
from mpiemu.engine.compiled.library import callee
from mpiemu.engine.compiled.masks import WRAPPING, masked_variables
from mpiemu.engine.compiled.views import View

TRUSTED = "_is_guarded"  # marks the compiled functions that protocol code may call
_NOT_ARITHMETIC = (operator.is_, operator.is_not)


class Guards(Calls):
    def __init__(self, lowering: Any) -> None:
        super().__init__(lowering)
        self.typeof, self.signatures = lowering.typeof, lowering.fndesc.calltypes
        instructions = [each for block in lowering.blocks.values() for each in block.body]
        assignments = [each for each in instructions if isinstance(each, ir.Assign)]
        self.kinds = Inference(assignments, self.typeof)
        self._masked = masked_variables(instructions, self.typeof, self.kinds)
        self._is_unassigned = {
            name: cgutils.alloca_once(self.builder, cgutils.bool_t) for name in _maybe_unassigned(assignments)
        }
        self._operands: list[Value] = []  # of the instruction at hand, which may overwrite one

    def before(self, instruction: Any) -> None:
        if self._is_unassigned:
            self._follow_unassigned(instruction)
        match instruction:
            case ir.Assign(value=ir.Var() as source, target=target):
                self.converted(self._read(source), self.typeof(target.name))
            case ir.Assign(value=ir.Expr() as expression, target=target):
                self._before_expression(expression, target)
            case ir.Assign(value=ir.Yield(value=source)):
                self.stored(self._read(source), self.lowering.gentype.yield_type)
            case ir.Return(value=source):
                self.stored(self._read(source), self.typeof(source.name))
            case ir.SetAttr(value=source):
                self.stored(self._read(source), self.signatures[instruction].args[1])
            case ir.SetItem(index=index) | ir.StaticSetItem(index_var=index):
                collection = self._read(instruction.target).type
                self.indexed(collection, self._read(index))
                self.put(self._read(instruction.value), collection)
            case ir.DelItem(target=collection, index=index):
                self.indexed(self._read(collection).type, self._read(index))

    def after(self, instruction: Any) -> None:
        if not (isinstance(instruction, ir.Assign) and isinstance(expression := instruction.value, ir.Expr)):
            return
        if expression.op == "call":
            function, _ = callee(expression, self.typeof, self.kinds.definition)
            self.after_call(function, self._operands, self._read(instruction.target))
        elif expression.op in OPERATORS and self._is_arithmetic(function := operation(expression)[0]):
            if instruction.target.name in self._masked:
                self._allow_wrapping()
            self.after_operator(function, self._operands, self._read(instruction.target))

    def _read(self, variable: Any) -> Value:
        name = variable.name
        return self.value(self.typeof(name), self.lowering.loadvar(name), self.kinds[variable])

    def _must_fit(self, variable: Any) -> Condition:
        """Even below a mask it must, if it meets numpy's integers: they refuse one that is too large."""
        return variable.name not in self._masked or self.may_be(self._masked[variable.name], np.generic)

    def _allow_wrapping(self) -> None:
        """Take back numba's promise to LLVM, that the operation just written has no signed wrap."""
        for written in self.builder.block.instructions:
            if "nsw" in written.flags:
                written.flags.remove("nsw")

    def _is_arithmetic(self, function: Any) -> bool:
        return function not in _NOT_ARITHMETIC and all(operand.is_number for operand in self._operands)

    def _before_expression(self, expression: Any, target: Any) -> None:
        result = self.typeof(target.name)
        if expression.op in OPERATORS:
            function, variables = operation(expression)
            self._operands = [*map(self._read, variables)]
            if self._is_arithmetic(function):
                number = scalar(self.signatures[expression].return_type)
                must_fit = function not in WRAPPING or self._must_fit(target)
                self.before_operator(function, self._operands, number, must_fit)
            else:
                self.other_operator(function, self._operands)
                table = self._operands[0].type
                if expression.op == "inplace_binop" and isinstance(table, types.Array):
                    other = self._operands[1].type  # numpy refuses to put floats in place of integers
                    is_real = function is operator.truediv or (item_of(other) or other) == types.float64
                    self.trip(Cause.MIXED, table.dtype != types.float64, is_real)
            return
        match expression.op:
            case "call":
                self._before_call(expression)
            case "cast":
                self.converted(self._read(expression.value), result)
            case "arrayexpr":
                parts = [*_flattened(expression.expr)]
                operands = [self._read(part) for part in parts if isinstance(part, ir.Var)]
                typeof = self.context.typing_context.resolve_value_type
                operands += [Value(typeof(c.value), None, {}) for c in parts if isinstance(c, ir.Const)]
                self.on_arrays([part for part in parts if callable(part)], operands)
            case "getattr" if isinstance(owner := self.typeof(expression.value.name), View):
                if getattr(owner.members[expression.attr], "is_cut", False):
                    self.trip(Cause.OVERFLOW, self._must_fit(target))
            case "getitem":
                self.indexed(self._read(expression.value).type, self._read(expression.index))
            case "getiter" | "exhaust_iter":
                collection = self._read(expression.value).type
                self.trip(Cause.UNCHECKED, isinstance(collection, types.Set))  # its order is another
                if isinstance(collection, types.Array | types.NumpyFlatType):
                    self.escape(Escape.NUMPY)
            case "build_tuple":
                for item, declared in zip(expression.items, result, strict=True):
                    self.stored(self._read(item), declared)
            case "build_list" | "build_set":
                for item in expression.items:
                    self.stored(self._read(item), item_of(result) or self.typeof(item.name))
            case "build_map":
                self.trip(Cause.UNCHECKED, not isinstance(result, types.DictType))
                for pair in expression.items if isinstance(result, types.DictType) else ():
                    for item, declared in zip(pair, (result.key_type, result.value_type), strict=True):
                        self.stored(self._read(item), declared)

    def _before_call(self, call: Any) -> None:
        called = self.typeof(call.func.name)
        function, variables = callee(call, self.typeof, self.kinds.definition)
        given = [self._read(variable) for variable in (*call.args, *dict(call.kws).values())]
        if (owner := getattr(called, "this", None)) and len(variables) > len(given):
            # The owner's variable may be gone by now, but the method holds its value.
            held = self.lowering.loadvar(call.func.name)
            given.insert(0, self.value(owner, held, self.kinds[variables[0]]))
        self._operands = []
        if type(owner) is View and owner.is_engines:  # the node takes any whole number as an int64
            for each in given:
                self.trip(Cause.OVERFLOW, each.is_whole and self.outside(each, LEAST, MOST))
                if function not in ("count", "record"):  # in Python, numpy's booleans are no ports
                    self.trip(Cause.BOOLEAN, self.may_be(each.kinds, np.bool_))
        elif type(owner) is View or _is_guarded(called):
            for each in given:
                self.stored(each, each.type)
        elif call.vararg:
            self.trip(Cause.UNCHECKED)
        else:
            self._operands = given
            result = self.signatures[call].return_type
            self.before_call(function, given, scalar(result) or result)

    def _follow_unassigned(self, instruction: Any) -> None:
        """numba reads zero from a variable that has no value yet. A bit beside it says when that is so."""
        builder, bits = self.builder, self._is_unassigned
        is_assignment = isinstance(instruction, ir.Assign)
        source = instruction.value if is_assignment else instruction
        if isinstance(source, ir.Var) and source.name in bits:  # a copy, which may be numba's own
            return builder.store(builder.load(bits[source.name]), bits[instruction.target.name])
        for variable in variables_in(source):
            if variable.name in bits:
                self.trip(Cause.UNASSIGNED, builder.load(bits[variable.name]))
        if is_assignment and instruction.target.name in bits:
            builder.store(cgutils.bool_t(_is_nothing(source)), bits[instruction.target.name])


def _is_guarded(called: Any) -> bool:
    """Whether a call leads to more protocol code, or only wraps up its arguments."""
    if isinstance(called, types.Dispatcher):
        return hasattr(called.dispatcher, TRUSTED)
    return isinstance(called, types.RecursiveCall | types.NamedTupleClass | types.ExceptionClass)


def _is_nothing(value: Any) -> bool:
    return isinstance(value, ir.Expr) and value.op in ("null", "undef")


def _maybe_unassigned(assignments: list[Any]) -> list[str]:
    names = {each.target.name for each in assignments if _is_nothing(each.value)}
    copies = [(each.target.name, each.value.name) for each in assignments if isinstance(each.value, ir.Var)]
    while more := {target for target, source in copies if source in names} - names:
        names |= more
    return sorted(names)


def _flattened(tree: Any) -> Iterator[Any]:
    """The functions and operands of several operations on arrays, which numba has fused."""
    if isinstance(tree, tuple | list):
        for branch in tree:
            yield from _flattened(branch)
    else:
        yield tree
