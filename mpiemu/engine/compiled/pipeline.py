"""numba's pipeline for protocol code, with two additions: errors know their line, and fields are guarded."""

import ctypes
import zlib
from typing import Any

from llvmlite import binding, ir
from numba.core import compiler, errors, lowering, typed_passes
from numba.core import ir as numba_ir
from numba.core.compiler_machinery import register_pass

from mpiemu.engine.compiled.memory import I64, fits
from mpiemu.engine.compiled.views import Number, View
from mpiemu.model.misuse import is_protocol_code

# Where an exception first left protocol code: the file's number in the high half, and the line.
error_site = ctypes.c_int64()
_SYMBOL = "mpiemu_error_site"
binding.add_symbol(_SYMBOL, ctypes.addressof(error_site))


def file_number(filename: str) -> int:
    return zlib.crc32(filename.encode(errors="replace")) >> 1


class _Lower(lowering.Lower):
    def lower_inst(self, instruction: Any) -> None:
        if isinstance(instruction, numba_ir.SetAttr):
            self._guard(instruction)
        blocks = self.builder.function.blocks
        first, earlier = self.builder.block, len(blocks)
        super().lower_inst(instruction)
        # Any other way out of the function is an exception's, so this costs a healthy run nothing.
        if not isinstance(instruction, numba_ir.Return):
            for block in (first, *blocks[earlier:]):
                if isinstance(block.terminator, ir.Ret) and is_protocol_code(instruction.loc.filename):
                    self._note_site(block, instruction.loc)

    def _note_site(self, block: Any, where: Any) -> None:
        site = self.module.globals.get(_SYMBOL) or ir.GlobalVariable(self.module, I64, _SYMBOL)
        builder, here = self.builder, I64(file_number(where.filename) << 32 | where.line)
        with builder.goto_block(block):
            noted = builder.load(site)
            builder.store(builder.select(builder.icmp_signed("==", noted, I64(0)), here, noted), site)

    def _guard(self, assignment: Any) -> None:
        owner = self.typeof(assignment.target.name)
        name = assignment.attr
        value = self.typeof(assignment.value.name)
        if not isinstance(owner, View):
            return
        member = owner.members[name]
        if not (isinstance(member, Number) and member.is_writable):
            problem = f"{name} cannot be assigned to (a list or array can be changed in place)"
        elif not fits(value, member.stored):
            problem = f"the field {name} is declared {member.stored}, and cannot hold a {value}"
        else:
            return
        raise errors.TypingError(problem, loc=assignment.loc)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "mpiemu_lowering"
    lowering_class = _Lower


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, note) for step, note in passes.passes
        ]
        passes.finalize()
        return [passes]
