"""What numba compiles without complaint, and then gets wrong: text of objects, and endless recursion.

Both are stopped where they happen, so a handler whose `print` is never reached still compiles.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import cgutils, ir, pythonapi

from mpiemu.engine.compiled.emitter import Cause, Emitter, watch_word
from mpiemu.engine.compiled.memory import I64

_DEEPEST_IN_PYTHON = 900  # its usual limit, less the engine's own frames
_DEEPEST = 10_000  # which a stack of 8 MB holds


class NoTextError(Exception):
    """Raised by compiled code, with Cause.TEXT."""


class Hazards(Emitter):
    @contextmanager
    def around(self, instruction: Any) -> Iterator[None]:
        call = instruction.value if isinstance(instruction, ir.Assign) else None
        called = self._typeof(call.func) if isinstance(call, ir.Expr) and call.op == "call" else None
        if isinstance(called, types.RecursiveCall):  # every cycle of calls has one
            depth = self._descend()
            yield
            self.builder.store(depth, watch_word(self.builder, "depth"))
            return
        if isinstance(instruction, ir.Print):
            given = [*instruction.args, *filter(None, [instruction.vararg])]
            self._refuse_text_if(not all(_can_be_printed(self._typeof(each)) for each in given))
        elif call is not None and getattr(called, "typing_key", None) in (str, repr):
            self._refuse_text_if(not all(self._has_text(self._typeof(each)) for each in call.args))
        yield

    def _typeof(self, variable: Any) -> Any:
        return types.unliteral(self.lowering.typeof(variable.name))

    def _has_text(self, declared: Any) -> bool:
        """For any other type, numba's text is the name of the type."""
        find = self.context.typing_context.resolve_getattr
        return any(find(declared, name) for name in ("__str__", "__repr__"))

    def _refuse_text_if(self, is_lacking: bool) -> None:
        if is_lacking:
            self.trip(Cause.TEXT)
            self._raise_if(cgutils.true_bit, NoTextError)

    def _descend(self) -> Any:
        """Returns the depth before."""
        builder, word = self.builder, watch_word(self.builder, "depth")
        depth = builder.load(word)
        self.trip(Cause.RECURSION, builder.icmp_signed(">", depth, I64(_DEEPEST_IN_PYTHON)))
        is_too_deep = builder.icmp_signed(">", depth, I64(_DEEPEST))
        self._raise_if(is_too_deep, RecursionError, "maximum recursion depth exceeded")
        builder.store(builder.add(depth, I64(1)), word)
        return depth

    def _raise_if(self, condition: Any, error: type[Exception], *arguments: str) -> None:
        with self.builder.if_then(condition, likely=False):
            self.context.call_conv.return_user_exc(self.builder, error, arguments)


def _can_be_printed(declared: Any) -> bool:
    """Whether numba can make a Python object of it."""
    if isinstance(declared, types.BaseTuple):
        return all(map(_can_be_printed, declared))
    if isinstance(declared, types.Optional | types.List):
        return _can_be_printed(declared.type if isinstance(declared, types.Optional) else declared.dtype)
    return pythonapi._boxers.lookup(type(declared)) is not None
