"""`--backend auto` gives the python backend's answer, though it runs compiled code wherever it can."""

import random
from collections import Counter
from functools import cache

import pytest
from snippets import Bench, Snippet, random_inputs, random_snippets

LEAST, MOST = -(2**63), 2**63 - 1


def case(body, agrees, differs, cause, is_real=False):
    """A snippet, with inputs on which it must stay compiled (if any) and some on which that is wrong."""
    return Snippet(body, is_real), agrees, differs, cause


COMMON = {
    "product": case("return a * b % 1000", {"a": 2**31, "b": 2**31}, {"a": 2**32 + 1, "b": 2**32}, "64 bits"),
    "shift": case("return (a << b) % 1000", {"a": 3, "b": 61}, {"a": 3, "b": 62}, "64 bits"),
    "branches": case(
        "n = a if p else x\nreturn int(n)", {"a": 2**53, "p": 1}, {"a": 2**53 + 1, "p": 1}, "2^53"
    ),
    "inverted": case("return ~p + 0", None, {"p": True}, "boolean"),
    "bytes": case("return int(U8[a] + U8[b])", {"a": 1, "b": 2}, {"a": 2, "b": 2}, "numpy"),
    "by zero": case("return I64[2] // a", {"a": 2}, {"a": 0}, "ZeroDivisionError"),
}
RELATIVES = {
    "sum": case("return (a + b) // 4", {"a": MOST - 1, "b": 1}, {"a": MOST, "b": MOST}, "64 bits"),
    "negated": case("return -a", {"a": LEAST + 1}, {"a": LEAST}, "64 bits"),
    "abs": case("return abs(a)", {"a": LEAST + 1}, {"a": LEAST}, "64 bits"),
    "quotient": case("return a // b", {"a": LEAST, "b": 1}, {"a": LEAST, "b": -1}, "64 bits"),
    "divmod": case("return divmod(a, b)[0]", {"a": -7, "b": 2}, {"a": LEAST, "b": -1}, "64 bits"),
    "power": case("return a**b", {"a": 3, "b": 39}, {"a": 3, "b": 40}, "64 bits"),
    "negative power": case("return pow(a, b)", {"a": 2, "b": 0}, {"a": 2, "b": -1}, "power", True),
    "float power": case("return x**a", {"x": 1.5, "a": 3}, {"x": 1.1, "a": 40}, "power", True),
    "long shift": case("return a >> b", {"a": 9, "b": 63}, {"a": 9, "b": 64}, "shift"),
    "negative shift": case("return a >> b", {"a": 9, "b": 0}, {"a": 9, "b": -1}, "shift"),
    "int": case("return int(x)", {"x": -9e18}, {"x": 1e19}, "too large"),
    "int of nan": case("return math.floor(x)", {"x": -0.5}, {"x": float("nan")}, "not a number"),
    "round": case("return round(x)", {"x": 2.5}, {"x": 1e19}, "too large"),
    "comparison": case("return a > x", {"a": 3, "x": 2.5}, {"a": 2**53 + 1, "x": 2.0**53}, "2^53"),
    "division": case("return a / b", {"a": 1, "b": 3}, {"a": 2**53 + 1, "b": 3}, "2^53", True),
    "unsigned": case("return int(U64[a] % b)", {"a": 1, "b": 4}, {"a": 3, "b": 7}, "64 bits"),
    "masked too late": case("return a * b >> 60 & 255", {"a": 5, "b": 99}, {"a": 2**62, "b": 5}, "64 bits"),
    "masked, and not": case("n = a * a\nreturn (n & 7) + n % 1000", {"a": 5}, {"a": 2**32}, "64 bits"),
    "chosen mask": case(
        "mask = 255 if p else -1\nreturn (a * b & mask) % 1000",
        {"a": 5, "b": 99},
        {"a": 2**62, "b": 5},
        "64 bits",
    ),
    "top bit": case("return a * a & 0xFFFFFFFFFFFFFFFF", {"a": 2**32 + 1}, {"a": 3 * 2**30}, "64 bits"),
    "masked for numpy": case("return a * a + I64[2] & 7", {"a": 5}, {"a": 2**32}, "64 bits"),
    "mask": case("return (a & 0xFFFFFFFFFFFFFFFF) % 7", {"a": MOST}, {"a": -1}, "64 bits"),
    "numpy's sum": case("return int(BITS[a] + BITS[b])", {"a": 0, "b": 1}, {"a": 0, "b": 2}, "boolean"),
    "passed on": case("return int(same(I64[2] > a) + same(I64[2] > b))", {"a": 10}, {"a": 0}, "boolean"),
    "narrow later": case("return int((U8[a] + 1) * b)", {"a": 1, "b": 60}, {"a": 1, "b": 70}, "numpy"),
    "narrow field": case("node.state.whole = U8[2]\nreturn node.state.whole * 2", None, {}, "numpy"),
    "float32": case("return F32[1] * x", None, {"x": 0.3}, "numpy", True),
    "still float32": case("return float(F32[1]) * float(F32[1])", None, {}, "one type", True),
    "narrow abs": case("return abs(int(I8[a]))", {"a": 1}, {"a": 0}, "64 bits"),
    "float field": case(
        "node.state.real = a\nreturn int(node.state.real * node.state.real)",
        {"a": 9},
        {"a": 2**30 + 1},
        "2^53",
    ),
    "zero": case("node.state.real = a\nreturn -node.state.real", {"a": 2}, {"a": 0}, "-0.0", True),
    "max": case("return int(max(a, x))", {"a": 5, "x": 0.5}, {"a": 2**53 + 1}, "2^53"),
    "list": case("return int([a, x][0])", {"a": 5}, {"a": 2**53 + 1}, "2^53"),
    "list item": case("items = [1]\nitems[0] = x\nreturn items[0]", None, {"x": 0.5}, "one type", True),
    "chosen item": case(
        "items = [x]\nitems.append(a if p else b)\nreturn int(items[1])",
        {"a": 5, "p": True},
        {"a": 2**53 + 1, "p": True},
        "2^53",
    ),
    "array item": case("t = np.zeros(1, np.uint8)\nt[0] = a\nreturn t[0]", {"a": 255}, {"a": 256}, "64 bits"),
    "total": case("return sum([a, b])", {"a": 2**61, "b": 2**61}, {"a": MOST, "b": 1}, "64 bits"),
    "domain": case("return math.sqrt(x)", {"x": 2.0}, {"x": -1.0}, "not a number", True),
    "unassigned": case("if p:\n    n = a\nreturn n", {"p": True}, {"p": False}, "before it is assigned"),
    "hash": case("return hashing.mix(a) % 1000", None, {"a": 5}, "64 bits"),
    "set order": case(
        "for n in {a, b, c}:\n    return n\nreturn 0", None, {"a": 8, "b": 16, "c": 0}, "not known"
    ),
    "library": case("return random.random()", None, {}, "not known", True),
    "caught": case(
        "try:\n    return I64[2] // a\nexcept Exception:\n    return 5", None, {"a": 0}, "not known"
    ),
}
# The usual ways of protocols, none of which may cost them their compilation.
INNOCENT = [
    Snippet("h = 2166136261\nfor n in (a, b, c, a):\n    h = (h ^ n) * 16777619\nreturn h & 0xFFFFFFFF"),
    Snippet("return (a * 6364136223846793005 + b) % 2**32"),
    Snippet("best = math.inf\nfor n in (a, b, c):\n    best = min(best, n)\nreturn best + 1", True),
    Snippet("total = 0\nfor n in range(a):\n    total += x * n\nreturn total / 3", True),
    Snippet("return (a > b) - (a < b) + node.is_up(0) + node.is_up(0)"),
    Snippet("return int(U8[2]) * 1000 + int(I32[2] // 7) + node.neighbor(U8[0])"),
    Snippet("return int(hashing.draw(np.uint64(a), np.uint64(b)) >> 40) + node.random_below(c)"),
    Snippet("return int(np.uint64(a) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(60))"),
    Snippet("items = [n * n for n in range(a)]\nitems.sort()\nreturn max(items) + len(items) + (b in items)"),
    Snippet("items = [a]\nitems.append(same(b if a > c else c))\nreturn items.index(b if a and c else a)"),
    Snippet("t = np.zeros(4, np.int64)\nt[1:] = a\nreturn (t * 2 + 1).sum() + t.argmax() + (t > 0).any()"),
    Snippet(
        "for _ in range(5):\n    node.count('large', 2**62 + a)\n    node.record('low', -(2**62))\nreturn 0"
    ),
    Snippet("node.count('bit', BITS[0])\nnode.count('byte', U8[3])\nnode.count('byte', U8[3])\nreturn 0"),
]
QUICK = random_snippets(0, 14)


@cache
def bench_of(*snippets):
    return Bench(snippets)


def quick_bench():
    return bench_of(*QUICK, *(snippet for snippet, *_ in COMMON.values()))


def slow_bench():
    return bench_of(*INNOCENT, *(snippet for snippet, *_ in RELATIVES.values()))


def assert_noticed(bench, number, snippet, agrees, differs, cause):
    if agrees is not None:
        assert bench.answer("auto", number, agrees) == bench.answer("python", number, agrees)
    auto, python, compiled = (bench.answer(each, number, differs) for each in ("auto", "python", "compiled"))
    assert compiled.figures != python.figures
    assert compiled.note or "division by zero" in compiled.figures
    assert cause in auto.note
    assert any(f": {line.strip()})" in auto.note for line in snippet.body.splitlines())
    assert auto.figures == python.figures or "random" in snippet.body


@pytest.mark.parametrize("name", COMMON)
def test_a_difference_is_noticed_at_its_line(name):
    assert_noticed(quick_bench(), len(QUICK) + [*COMMON].index(name), *COMMON[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", RELATIVES)
def test_a_rarer_difference_is_noticed_too(name):
    assert_noticed(slow_bench(), len(INNOCENT) + [*RELATIVES].index(name), *RELATIVES[name])


@pytest.mark.slow
@pytest.mark.parametrize("number", range(len(INNOCENT)))
def test_ordinary_code_stays_compiled(number):
    inputs = {"a": 5, "b": 4, "c": 3, "x": 0.3}
    auto = slow_bench().answer("auto", number, inputs)
    assert auto == slow_bench().answer("python", number, inputs)
    assert not isinstance(auto.figures, str)


def compare(bench, snippets, tries):
    """Count the runs that stayed compiled, and list those in which `auto` and Python differ."""
    dice, outcomes, differences = random.Random(1), Counter(), []
    for number, snippet in enumerate(snippets):
        for inputs in (random_inputs(dice) for _ in range(tries)):
            auto, python = (bench.answer(each, number, inputs) for each in ("auto", "python"))
            outcomes["python" if auto.note else "compiled"] += 1
            if auto.figures != python.figures:
                differences.append((snippet.body, inputs))
    return outcomes, differences


def assert_no_difference(bench, snippets, tries):
    outcomes, differences = compare(bench, snippets, tries)
    assert not differences
    assert outcomes["compiled"] > 0.5 * outcomes.total() and outcomes["python"] > 0.1 * outcomes.total()


def test_random_protocols_get_pythons_answer():
    assert_no_difference(quick_bench(), QUICK, 12)


def test_random_protocols_differ_if_divergences_are_ignored():
    bench = quick_bench()
    with bench.ignoring_divergences():
        assert len({body for body, _ in compare(bench, QUICK, 12)[1]}) >= 3


@pytest.mark.slow
def test_many_random_protocols_get_pythons_answer():
    snippets = random_snippets(1, 40)
    assert_no_difference(Bench(snippets), snippets, 25)
