"""Why handlers do not compile, in plain words."""

import re
from pathlib import Path

from mpiemu.engine.backend import with_line
from mpiemu.model.misuse import is_protocol_code

_PLACE = re.compile(r'File "([^"]+)", line (\d+)|at (\S+\.py) \((\d+)\)')
_CAUSES = [
    (r"Unknown attribute '(\w+)' of type (?:.*of )?(\w+)", r"\2 has no attribute \1 that compiles"),
    (r"Cannot resolve setattr: \((\w+)\)\.(\w+)", r"\1 has no field \2 to assign to"),
    (r"Untyped global name '(\w+)'", r"the global \1 is not a number, a table of numbers or a function"),
    (r"(a whole number is needed here.*)", r"\1"),
    (r"NameError: (.*)", r"\1"),
    (r"(?s).*?STORE_(?:GLOBAL|DEREF)", "it assigns to a variable that all processors share"),
    (r">>> (.*)", r"there is no compiled form of \1"),
]
_FRAMING = ("Failed in", "Invalid use of", "During:", "Internal error", "- Resolution failure", "File ")


def explain(error: Exception, files: list[str]) -> str:
    """A sentence and a line of source. numba's report nests, with the innermost cause and line first."""
    report = re.sub(r"\x1b\[[0-9;]*m| #\w+", "", str(error))
    lines = [line.strip() for line in report.splitlines()]
    cause = next((line for line in lines if line and not line.startswith(_FRAMING)), type(error).__name__)
    for pattern, plain in _CAUSES:
        if match := re.search(pattern, report):
            cause = match.expand(plain)
            break
    cause = cause[:200].rstrip(".")
    for match in _PLACE.finditer(report):
        name, line = Path(match[1] or match[3]).name, int(match[2] or match[4])
        for file in files:
            if Path(file).name == name and is_protocol_code(file):
                return with_line(cause, (file, line))
    return cause
