"""Choosing a backend, and getting it ready on every rank."""

from mpiemu.engine.backend import Backend, NotCompilable
from mpiemu.engine.interpreted.backend import PythonBackend
from mpiemu.engine.program import Program
from mpiemu.engine.world import Progress, World, no_progress
from mpiemu.errors import InputError
from mpiemu.model.fields import Kind

BACKENDS = ("auto", "python", "compiled")

# Handler calls on one rank that take Python about as long as loading compiled code, and as compiling it.
_REPAYS_LOADING, _REPAYS_COMPILING = 250_000, 1_000_000


def choose_backend(
    world: World, program: Program, wanted: str, events: float, progress: Progress = no_progress
) -> tuple[Backend, str | None]:
    """The backend for about that many handler calls, and why `auto` could not compile if it wanted to."""
    events /= world.size
    if wanted == "python" or (wanted == "auto" and events < _REPAYS_LOADING):
        return PythonBackend(program), None

    progress("compiling", 0, 0)

    def decide() -> tuple[bool, str | None]:
        only_cached = wanted == "auto" and events < _REPAYS_COMPILING
        try:
            return _compiled(program, only_cached) is not None, None
        except NotCompilable as reason:
            problem = f"{program.name} cannot be compiled: {reason}."
        if wanted == "compiled":
            raise InputError(f"{problem} Change that, or use --backend python.")
        return False, f"{problem} It ran on the slower python backend."

    # The driver goes first, so that the other ranks find the code in the cache.
    compiles, note = world.broadcast(world.on_driver(decide)) or (False, None)
    compiled = _compiled(program, only_cached=False) if compiles else None
    return compiled or PythonBackend(program), note


def _compiled(program: Program, only_cached: bool) -> Backend | None:
    for layout in (program.state, program.advice, *(phase.message for phase in program.phases)):
        for field in layout.fields:
            if field.kind is Kind.OBJECT:
                raise NotCompilable(
                    f"its field {field.name} is not a number, an array(...) or a list of numbers"
                )
    from mpiemu.engine.compiled.backend import CompiledBackend

    backend = CompiledBackend(program)
    if only_cached and not backend.is_cached():
        return None
    backend.compile()
    return backend
