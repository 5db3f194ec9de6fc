"""Why handlers do not compile, in plain words.

The cause is always read from numba's own report, so a construct that merely stands nearby is never blamed.
"""

import builtins
import linecache
import re
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from numba.core.utils import OPERATORS_TO_BUILTINS

from mpiemu.engine.backend import with_line
from mpiemu.engine.compiled.type_names import describe_arguments, describe_type
from mpiemu.errors import Line, is_protocol_code

_PLACE = re.compile(r'File "([^"]+)", line (\d+)|(?:at|from) (.+?\.py) \((\d+)\)')
_A_LOOP = "Write a for loop instead"
_OWN_STREAM = "Draw with node.random() or node.random_below(bound)"
_ONE_BY_ONE = "Name the arguments one by one"
_SIMPLER = "Write it with numbers, tuples, lists and plain loops"
_NO_FORMATS = "Give print the numbers themselves, as in print(node.address, message.hops)"


class Reason(NamedTuple):
    cause: str
    advice: str = ""


def _of_attribute(match: re.Match[str]) -> Reason:
    name, owner = match.groups()
    if module := re.match(r"Module\(<module '([\w.]+?)(?:_[0-9a-f]{16}_\d+)?'", owner):
        advice = _OWN_STREAM if module[1].endswith("random") else _SIMPLER
        return Reason(f"{module[1]}.{name} has no compiled form", advice)
    if name == "add" and owner.startswith(("iter(", "range_iter")):
        return Reason("a set comprehension has no compiled form", "Make a list, and then set(items) of it")
    if name == "format":
        return Reason("str.format has no compiled form", _NO_FORMATS)
    return Reason(f"{describe_type(owner)} has no attribute {name} that compiles")


def _of_global(match: re.Match[str]) -> Reason:
    name, kind = match.groups()
    if name in vars(builtins) and re.search(r"'(builtin_function_or_method|type)'", kind):
        is_text = name in ("bin", "hex", "oct", "format")
        advice = "Work on the number, as with bit_count(), or print it as it is" if is_text else _A_LOOP
        return Reason(f"the built-in {name} has no compiled form", advice)
    if "lru_cache" in kind:
        return Reason(f"{name} keeps a cache", "Leave out its decorator")
    cause = f"the global {name} is not a number, a table of numbers or a function"
    return Reason(cause, "Make it a tuple or a numpy array, or keep what changes in node.state")


_OPERATIONS = {
    **{function.__name__: symbol for function, symbol in OPERATORS_TO_BUILTINS.items()},
    "contains": "`in`",
    "getiter": "a loop",
    "getitem": "indexing",
    "setitem": "assigning an item",
    "delitem": "del",
}


def _of_operation(match: re.Match[str]) -> Reason:
    name, arguments = match.groups()
    if name == "exception_match":
        return Reason("compiled code cannot tell one exception from another", "Test with if beforehand")
    if name == "mod" and re.match(r"Literal\[str\]|unicode_type", arguments):
        return Reason("formatting with % has no compiled form", _NO_FORMATS)
    if name == "getitem" and arguments.startswith("Tuple("):
        return Reason("a tuple of mixed types can be indexed only by a constant", "Give its items one type")
    if (name, arguments) == ("getiter", "none"):
        return Reason("a loop runs over None, or over a generator that calls itself", "Gather a list instead")
    if keyword := re.search(r"\b(key|default)=", arguments):
        return Reason(f"this use of {name} with {keyword[0]} has no compiled form", _A_LOOP)
    operation = _OPERATIONS.get(name.removeprefix("static_"), name)
    advice = {"shuffle": _OWN_STREAM, "next": _A_LOOP}.get(name, "")
    return Reason(f"there is no compiled form of {operation} for {describe_arguments(arguments)}", advice)


_STATEMENTS = {  # by a part of the name of Python's instruction
    "STORE_GLOBAL|STORE_DEREF": Reason(
        "it assigns to a variable that all processors share", "Keep it in node.state"
    ),
    "IMPORT": Reason("an import inside a function has no compiled form", "Move it to the top of the file"),
    "YIELD_FROM": Reason("`yield from` has no compiled form", "Yield the items one by one in a for loop"),
    "DICT_MERGE": Reason("a call with ** has no compiled form", _ONE_BY_ONE),
    "UNPACK_EX": Reason("unpacking with * has no compiled form", "Use indices and slices"),
    "MATCH": Reason("this pattern of `match` has no compiled form", "Use if and elif"),
    "BUILD_CLASS": Reason("a class inside a function has no compiled form", "Use a tuple"),
}


def _of_statement(match: re.Match[str]) -> Reason:
    reasons = (reason for name, reason in _STATEMENTS.items() if re.search(name, match[1]))
    return next(reasons, _UNKNOWN)


def _of_mixture(subject: str, kinds: str) -> Reason:
    return Reason(f"{subject} {describe_arguments(kinds)}", "Keep to one type, with -1 for none")


_UNKNOWN = Reason("this has no compiled form", _SIMPLER)

# The first pattern that is anywhere in the report decides. A Reason may refer to its groups.
_CAUSES: dict[str, Reason | Callable[[re.Match[str]], Reason]] = {
    r"\bSearches\b": Reason(
        "the network is too large for a table of distances", "Give its class a distance method"
    ),
    r"compiler re-entrant|cannot type infer runaway recursion": Reason(
        "this recursion has no compiled form",
        "Write a loop, or a function outside the class that can return without calling itself",
    ),
    r"yield in a closure": Reason(
        "a generator expression, or a generator inside a function, has no compiled form",
        "Write a for loop, or for sum, min and max a list in [brackets]",
    ),
    r"Cannot capture the non-constant value associated with variable '(\w+)": Reason(
        r"a lambda or inner function that uses \1 cannot be passed on", _A_LOOP
    ),
    r"Unsupported use of cell variable": Reason(
        "a lambda or inner function calls itself, or uses a variable that is assigned after it",
        "Make it a function at the top of the file, and pass it what it needs",
    ),
    r"Unknown attribute '(\w+)' of type (.*)": _of_attribute,
    r"Cannot resolve setattr: \((\w+)\)\.(\w+)": Reason(r"\1 has no field \2 to assign to"),
    r"Untyped global name '(\w+)'(.*)": _of_global,
    r"a whole number is needed here, not a (.*)": lambda match: Reason(
        f"a whole number is needed here, not {describe_type(match[1])}"
    ),
    r"(the field \w+ is declared \w+), and cannot hold a (.*)": lambda match: Reason(
        f"{match[1]}, and cannot hold {describe_type(match[2])}"
    ),
    r"(\w+ cannot be assigned to .*)": Reason(r"\1"),
    r"NameError: (.*)": Reason(r"\1"),
    r"unsupported opcode \((\w+)\)": _of_statement,
    r"format spec in f-strings": Reason("an f-string with :, ! or = has no compiled form", _NO_FORMATS),
    r"print\(\) function implementation does not support keyword": Reason(
        "print takes no keywords in compiled code", "Leave them out"
    ),
    r"Exception object cannot be stored": Reason(
        "`except ... as` has no compiled form", "Test with if beforehand"
    ),
    r"context manager": Reason("a with statement has no compiled form", "Move it out of the handlers"),
    r"module '(\w+?)_[0-9a-f]{16}_\d+' has no attribute '__call__'": Reason(
        r"compiled code cannot make an object of the class \1", "Use a tuple or a NamedTuple"
    ),
    r"expected a type instance, got \{": Reason("a function with ** has no compiled form", _ONE_BY_ONE),
    r"\*args in function call should be a tuple": Reason("only a tuple can be passed with *", _ONE_BY_ONE),
    r'Cannot bind .* due to "TypeError: (.*)"': Reason(r"the arguments do not fit the function: \1"),
    r"Cannot unify (.*) and (.*) for '([A-Za-z_]\w*)?": lambda match: _of_mixture(
        f"{match[3] or 'one expression'} holds both", f"{match[1]}, {match[2]}"
    ),
    r"unify return type from the following types: (.*)": lambda match: _of_mixture(
        "a function returns both", match[1]
    ),
    r"Cannot infer the type of variable '(\w+).*imprecise": Reason(
        r"nothing tells what the items of \1 are", "Add an item to it somewhere, or leave it out"
    ),
    r">>> (\w+)\((.*)\)": _of_operation,
    r"Invalid use of (?:BoundFunction\()?([\w.]+)(?: for .*)? with parameters \((.*)\)": _of_operation,
}


def explain(error: Exception, files: list[str]) -> str:
    """The cause, its line of source, and what to write instead."""
    report = re.sub(r"\x1b\[[0-9;]*m| #\w+", "", str(error))
    reason, own_files = _reason(report), [*filter(is_protocol_code, files)]
    line = next(_lines_in_report(report, own_files), None) or _line_in_hand(error, own_files)
    if line and reason is _UNKNOWN and ":=" in linecache.getline(*line):
        reason = Reason("this := has no compiled form", "Assign on a line of its own")
    cause = with_line(reason.cause, line) if line else reason.cause
    return f"{cause}. {reason.advice}" if reason.advice else cause


def in_plain_words(error: BaseException) -> BaseException:
    """An exception of compiled code."""
    if match := re.fullmatch(r"expected (.*), got None", str(error)):
        return TypeError(f"None is used in place of {describe_type(match[1])}")
    return error


def _reason(report: str) -> Reason:
    # numba quotes lines of source, which may contain any words.
    report = re.sub(r'(?m)^File ".*\n(?:(?!\s*>>> )\s.*\n)*', "", report)
    for pattern, reason in _CAUSES.items():
        if match := re.search(pattern, report):
            return reason(match) if callable(reason) else Reason(match.expand(reason.cause), reason.advice)
    return _UNKNOWN


def _lines_in_report(report: str, files: list[str]) -> Iterator[Line]:
    """numba's report nests, with the innermost line first."""
    for match in _PLACE.finditer(report):
        name, number = Path(match[1] or match[3]).name, int(match[2] or match[4])
        yield from ((file, number) for file in files if Path(file).name == name)


def _line_in_hand(error: Exception, files: list[str]) -> Line | None:
    """Some reports name no line. The frames of the compiler still tell which one it was working on."""
    for frame, _ in reversed([*traceback.walk_tb(error.__traceback__)]):
        names = frame.f_locals
        if hasattr(state := names.get("state"), "get_inst"):  # it was following the bytecode
            place = state._bytecode.func_id.filename, state.get_inst().lineno  # type: ignore[union-attr]
        else:
            holders = (names.get(name) for name in ("expr", "stmt", "instr", "inst", "constraint", "self"))
            found = next(filter(None, (getattr(holder, "loc", None) for holder in holders)), None)
            place = getattr(found, "filename", ""), getattr(found, "line", 0)
        if place[0] in files:
            return place
    return None
