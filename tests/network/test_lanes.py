"""A function of two integers gives the same over arrays as it does item by item."""

import numpy as np
import pytest

from mpiemu import InputError
from mpiemu.network.lanes import is_arithmetic, over_arrays

TABLE, STEPS = np.arange(1000) ** 2, [3, -3, 7, -7, 11]
ROWS = np.array([(0, 0) if a == 321 else (9, 9) for a in range(1000)])


def branches(a, b):
    if a % 3 == 0 and b > 1:
        a += b
    elif not 100 < a < 700 or b == 4:
        return -1
    return max(a, 500) - min(b, 2)


def loops(a, b):
    count = 0
    while a > b:
        a //= 4
        count += 1
    for _ in range(b):
        count *= 2
    return count


def swallows(a, b):
    try:
        return 1 if a > 500 else 2
    except Exception:
        return 3


ARITHMETIC = {
    "branches": branches,
    "loops": loops,
    "swallows": swallows,
    "truths add up": lambda a, b: (a > 300) + (b > 1) - (a > 600) + ~(a > 5),
    "divmod": lambda a, b: sum(divmod(a - 500, b + 1)),
    "list by port": lambda a, b: a + STEPS[b],
    "table by port": lambda a, b: TABLE[b] + np.minimum(a, b) + np.where(a > 9, b, 1),
    "bits": lambda a, b: (a ^ b).bit_count(),
    "constant": lambda a, b: 7,
}
OTHERS = {
    "largest of a row": lambda a, b: np.minimum(ROWS[a], 1 + b).max(),
    "overflow in a few": lambda a, b: (a == 321) * a * (1 << 61) // (1 << 55),
    "long range": lambda a, b: a in range(-100_000, 500),
    "text": lambda a, b: len(str(a)) + b,
    "binary": lambda a, b: bin(a).count("1"),
    "dictionary": lambda a, b: {0: 5}.get(a, b),
    "sum of a table": lambda a, b: int(np.sum(TABLE[a])),
    "long integers": lambda a, b: ((a + 1) << 70) // 3**40 % 1000,
    "tuple": lambda a, b: sorted((a, 400, 600))[1] if isinstance(a, int) else 0,
}


@pytest.mark.parametrize("name", [*ARITHMETIC, *OTHERS])
def test_arrays_give_what_integers_do(name):
    function, random = (ARITHMETIC | OTHERS)[name], np.random.default_rng(1)
    a, b = random.permutation(1000)[:, None], np.arange(5)
    before = a.copy()
    expected = [[function(x, y) for y in range(5)] for x in a.ravel().tolist()]
    assert over_arrays(function, name, a, b).tolist() == expected
    assert (a == before).all()
    assert is_arithmetic(function, a.repeat(5), np.tile(b, len(a))) == (name in ARITHMETIC)


def test_a_failure_names_its_item():
    with pytest.raises(InputError, match=r"f\(321, 0\) fails: ZeroDivisionError"):
        over_arrays(lambda a, b: 9 // (a - 321), "f", np.arange(1000), 0)
