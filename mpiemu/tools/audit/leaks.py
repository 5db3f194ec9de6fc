"""The leaks that an audit has found, and what it says of each kind."""

from mpiemu.errors import Line
from mpiemu.tools.audit.result import Leak

_KEEP = "which all processors share. Keep it in node.state, or send it in a message."
_TEXTS = {
    "global": f"Writes to the global {{}}, {_KEEP}",
    "class-attribute": f"Writes to the class attribute {{}}, {_KEEP}",
    "function-attribute": f"Writes to the function attribute {{}}, {_KEEP}",
    "closure": f"Writes to the closure variable {{}}, {_KEEP}",
    "default": f"Writes to {{}}, {_KEEP}",
    "self": f"Writes to {{}}, {_KEEP}",
    "shape": f"Writes to {{}}, {_KEEP}",
    "advice": f"Writes to {{}}, {_KEEP}",
    "cache": f"Writes to the cached result of {{}}, {_KEEP}",
    "advise": "advise leaves {} where handlers can reach it. Return it as advice, whose bits are counted.",
    "random": "Draws from {}, which is not this processor's own seeded stream. Use node.random().",
    "clock": "Reads the clock with {}. Use node.round.",
    "file": "Reaches outside the emulation with {}. Read files in prepare, and report with node.record.",
    "private": "Reaches into the engine with {}. Use the public members of node.",
    "shared-state": "Two processors hold the same mutable object in node.state.{}. Give each a copy.",
    "order": "The run changes when processors take their turns {}. Look for something that they share.",
    "placement": "The run changes on {}. Look for something that processors share.",
    "backend": "Compiling changes {} Look for integers beyond 64 bits, and for mixed types.",
    "interference": "Faults that nobody looked at ({}) change the run. Look for what advise leaves behind.",
}


class Leaks:
    """Each line is named once for each kind, however often it runs."""

    def __init__(self) -> None:
        self._found: dict[tuple[Line, str], Leak] = {}

    def note(self, kind: str, what: str, line: Line) -> None:
        if (line, kind) not in self._found:
            self._found[line, kind] = Leak(*line, kind, _TEXTS[kind].format(what))

    def listed(self) -> list[Leak]:
        return list(self._found.values())
