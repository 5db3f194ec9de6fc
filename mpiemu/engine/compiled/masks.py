"""Integers of which only the low bits are ever used, as in `h * 16777619 & 0xFFFFFFFF`. They may wrap."""

import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import ir

from mpiemu.engine.compiled.kinds import OPERATORS, Inference, Kinds, merged, operation, scalar, variables_in

# The low bits of their result follow from the low bits of their operands. For a shift, of the left one.
WRAPPING = {operator.add, operator.sub, operator.mul, operator.neg, operator.lshift}
WRAPPING |= {operator.and_, operator.or_, operator.xor, operator.invert}


def masked_variables(
    instructions: list[Any], typeof: Callable[[str], Any], kinds: Inference
) -> dict[str, Kinds]:
    """Their names, each with the kinds of all that is made from it on the way to the masks."""
    masked = {name for name in kinds.assigned if scalar(typeof(name)) in (types.int64, types.uint64)}
    feeds: dict[str, set[str]] = defaultdict(set)  # the variables that need no more than its low bits
    made: dict[str, Kinds] = defaultdict(dict)
    for instruction in instructions:
        is_assignment = isinstance(instruction, ir.Assign)
        source = instruction.value if is_assignment else instruction
        for variable in variables_in(source):
            if is_assignment and _is_mask(source, variable, kinds):
                made[variable.name] = merged([made[variable.name], kinds[instruction.target]])
            elif is_assignment and _passes_low_bits(source, variable):
                feeds[variable.name].add(instruction.target.name)
            else:
                masked.discard(variable.name)
    while spoilt := {name for name in masked if not feeds[name] <= masked}:
        masked -= spoilt
    while True:
        grown = {name: merged(made[each] for each in (name, *feeds[name])) for name in masked}
        if grown.items() <= made.items():
            return grown
        made.update(grown)


def _is_mask(source: Any, variable: Any, kinds: Inference) -> bool:
    """Whether it is `variable & constant`, or `variable % constant` with a power of two."""
    if getattr(source, "op", None) not in ("binop", "inplace_binop"):
        return False
    function, (left, right) = operation(source)
    is_left = variable.name == left.name
    other = kinds.definition((right if is_left else left).name)
    mask = other.value if isinstance(other, ir.Const | ir.Global | ir.FreeVar) else None
    if type(mask) is not int or mask < 0:
        return False
    return function is operator.and_ or (function is operator.mod and is_left and mask.bit_count() == 1)


def _passes_low_bits(source: Any, variable: Any) -> bool:
    if isinstance(source, ir.Var):
        return True
    if getattr(source, "op", None) not in OPERATORS:
        return False
    function, operands = operation(source)
    return function in WRAPPING and not (function is operator.lshift and operands[1].name == variable.name)
