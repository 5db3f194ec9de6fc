"""Many small handlers packed into one protocol, so that one compilation serves them all.

A snippet is the body of a function. It is given the integers a, b and c, the floats x and y, and the booleans
p and q. What it returns is counted if it is a whole number, and otherwise sent.
"""

import linecache
import random
import textwrap
import warnings
import zlib
from dataclasses import dataclass, replace
from unittest.mock import patch

from support import request

from mpiemu.engine.layout import column_of
from mpiemu.engine.observer import Observer
from mpiemu.errors import ProtocolError
from mpiemu.mpi.world import World
from mpiemu.network.faults import FaultSet
from mpiemu.runner.emulation import Emulator
from mpiemu.runner.plan import plan_run
from mpiemu.workloads.trials import Trial

INPUTS = {"a": 0, "b": 0, "c": 0, "x": 0.0, "y": 0.0, "p": False, "q": False}
_MODULE = """
import cmath, math, random
import numpy as np
from mpiemu import Routing
from mpiemu.network import hashing

U8 = np.array([0, 3, 200, 255], np.uint8)
I8 = np.array([-128, -2, 5, 127], np.int8)
I32 = np.array([-7, 1, 70_000, 2**31 - 1], np.int32)
I64 = np.array([-(2**63), -3, 9, 2**62])
U64 = np.array([0, 6, 2**53 + 1, 2**64 - 1], np.uint64)
F32 = np.array([0, 0.1, -3, 2**24], np.float32)
F64 = np.array([0, 0.1, -3, 1e300])
BITS = np.array([True, False, True, True])

def same(value):
    return value

{functions}

class Packed(Routing):
    class Header:
        real: float

    class State:
        whole: int
        real: float
        wholes: list[int]
        reals: list[float]

    class Advice:
        snippet: int
{fields}

    def on_message(self, node, message):
        if message.hops:
            return node.deliver(message)
        given = node.advice
        {inputs} = {advice}
{calls}
        node.send(0, message)
"""
_USES = {False: "node.count('whole', {})", True: "message.real = float({})"}


@dataclass(frozen=True)
class Snippet:
    body: str
    is_real: bool = False


@dataclass(frozen=True)
class Answer:
    figures: object  # all that the run has counted, its digest, and the floats sent; or else its error
    note: str | None = None


class _Floats(Observer):
    """The digest leaves floats out."""

    def __init__(self):
        self.seen = []

    def handling(self, round_, events):
        self.seen += [value.hex() for value in events[column_of(events.layout.fields[0])].tolist()]


def packed(snippets):
    """The protocol. Its file has the same name each time, so that its code is found in the cache."""
    inputs = ", ".join(INPUTS)
    source = _MODULE.format(
        functions="\n".join(
            f"def snippet_{number}(node, {inputs}):\n{textwrap.indent(snippet.body, '    ')}\n"
            for number, snippet in enumerate(snippets)
        ),
        fields="\n".join(f"        {name}: {type(zero).__name__}" for name, zero in INPUTS.items()),
        inputs=inputs,
        advice=", ".join(f"given.{name}" for name in INPUTS),
        calls="\n".join(
            f"        if given.snippet == {number}: "
            + _USES[snippet.is_real].format(f"snippet_{number}(node, {inputs})")
            for number, snippet in enumerate(snippets)
        ),
    )
    name = f"/snippets/packed_{zlib.crc32(source.encode()):x}.py"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    scope = {"__name__": "packed"}
    exec(compile(source, name, "exec"), scope)
    return scope["Packed"]


class Bench:
    """Runs one snippet at a time, as `run` would, but on backends that are prepared once."""

    def __init__(self, snippets):
        protocol, self._ready = packed(snippets), {}
        for wanted in ("python", "auto", "compiled"):
            emulator = Emulator(plan_run(request(protocol, "hypercube:1", backend=wanted)), World())
            with compiling_always():
                loading = emulator.load(emulator.program)
            assert loading.backend == wanted.replace("auto", "compiled"), loading.notes
            self._ready[wanted] = emulator

    def answer(self, wanted, number, inputs):
        emulator = self._ready[wanted]
        backend, plan = emulator.backend, emulator.plan
        backend.divergence = None
        trial, advice = Trial(0, 0, FaultSet(plan.shape), 0, 1), {"snippet": number, **INPUTS, **inputs}
        floats = emulator.observer = _Floats()
        try:
            with warnings.catch_warnings(action="ignore"):  # numpy's, when it wraps
                totals = emulator.emulate([trial], [advice]).totals
        except ProtocolError as error:
            return Answer(str(error), backend.divergence and str(backend.divergence))
        counted = replace(totals, seconds=0, compiling=0, fell_back=False, notes=frozenset())
        return Answer((counted, floats.seen), min(totals.notes, default=None))

    def ignoring_divergences(self):
        return patch.object(self._ready["auto"].backend, "fallback", None)


def compiling_always():
    """Within this block, `auto` compiles however small the run is."""
    return patch.multiple("mpiemu.engine.choice", _REPAYS_LOADING=0, _REPAYS_COMPILING=0)


_EDGES = [2**31, 2**32 + 1, 2**53, 2**53 + 1, 3**35, 2**62, 2**63 - 1, -(2**63), -(2**53) - 1, 63, 64, 200]
_REALS = [0.0, -0.0, 0.1, 0.5, -1.0, 2.0, 2.5, -7.3, 1e9, 2.0**53, 1e19, 1e300, float("inf"), float("nan")]


def random_inputs(dice):
    """Mostly modest, as a protocol's numbers are, and otherwise at some edge."""
    boldness = dice.choice([0, 0, 0.3, 0.7])
    inputs = {
        name: dice.choice(_EDGES) if dice.random() < boldness else dice.randint(-3, 12) for name in "abc"
    }
    inputs |= {
        name: dice.choice(_REALS) if dice.random() < boldness else dice.uniform(-2, 9) for name in "xy"
    }
    return inputs | {name: dice.random() < 0.5 for name in "pq"}


# In a form, I stands for a whole number, R for any real one, B for a truth value and K for an index.
_FORMS = {
    "I": [
        *[f"(I {sign} I)" for sign in (*"+++--***%&|^", "//", ">>")],
        *[
            "(I << I % 70)",
            "(I * I + I & 0xFFFF)",
            "((I - I) * I % 2**32)",
            "(I ** (I % 7 - 1))",
            "(-I)",
            "(~I)",
            "abs(I)",
            "(B + B)",
            "(I + B)",
            "(~B + 0)",
        ],
        *["int(R)", "round(R + 0.0)", "math.floor(R + 0.0)", "int(I if B else I)", "int(min(I, I))"],
        *["int(max(I, R))", "int(divmod(I, I)[1])", "int(I).bit_length()", "same(I)", "int(I)"],
        *["sum([a, b, c])", "len(range(a % 9, b % 99, 3))", "(I + 0).bit_count()"],
    ],
    "R": [
        *[f"(R {sign} R)" for sign in (*"++-**/%", "//")],
        *[
            "I",
            "I",
            "(I / I)",
            "(R if B else R)",
            "(I if B else R)",
            "min(R, R)",
            "max(I, R)",
            "abs(R)",
            "(-R)",
        ],
        *["float(I)", "math.sqrt(R)", "math.log(R)", "(R ** 2)", "(x ** y)", "same(R)", "[R, x][K % 2]"],
    ],
    "B": ["(I < I)", "(I == I)", "(R <= R)", "(I == R)", "(I > R)", "(not I)", "(B & B)", "(B or B)"],
}
_LEAVES = {
    "I": [*"aaaabbbbccc", "1", "3", "7", "255", "16777619", "2**40", "node.state.whole", "node.state.whole"],
    "R": [*"xxxyyy", "0.5", "2", "node.state.real", "node.state.real", "F64[K]"],
    "B": ["p", "q", "p", "q", "BITS[K]"],
    "K": ["a % 4", "b % 4", "c % 4"],
}
_RARE_LEAVES = {"I": ["U8[K]", "I8[K]", "I32[K]", "I64[K]", "U64[K]", "0xFFFFFFFFFFFFFFFF"], "R": ["F32[K]"]}
_STATEMENTS = [
    "node.state.whole = I",
    "node.state.whole = B",
    "node.state.real = R",
    "node.state.real = I",
    "node.record('seen', I)",
    "for _ in range(3):\n    node.state.whole = node.state.whole * I + I",
    "node.state.wholes.append(I)\nnode.count('sum', sum(node.state.wholes[:]))",
]


def random_snippets(seed, count):
    dice = random.Random(seed)

    def filled(form, depth):
        """Placeholders are the capitals that stand alone."""
        padded = f" {form} "
        return "".join(
            drawn(letter, depth)
            if letter in _LEAVES and not (before.isalnum() or after.isalnum())
            else letter
            for before, letter, after in zip(padded, form, padded[2:], strict=False)
        )

    def drawn(sort, depth):
        if depth > 0 and sort in _FORMS and dice.random() < 0.8:
            return filled(dice.choice(_FORMS[sort]), depth - 1)
        is_rare = sort in _RARE_LEAVES and dice.random() < (0.15 if sort == "I" else 0.03)
        return f"({filled(dice.choice((_RARE_LEAVES if is_rare else _LEAVES)[sort]), 0)})"

    def snippet(sort):
        statements = [filled(form, 1) for form in dice.sample(_STATEMENTS, dice.randint(0, 2))]
        return Snippet("\n".join([*statements, f"return {drawn(sort, 2)}"]), sort == "R")

    return [snippet(dice.choice("IIR")) for _ in range(count)]
