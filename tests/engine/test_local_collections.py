"""The lists and sets that compiled handlers make for themselves behave as Python's, and are all let go."""

import os
import subprocess
import sys

import pytest
from support import on_both_backends

from mpiemu import Routing


def filled(node, most):
    items = []
    for _ in range(node.random_below(most)):
        items.append(node.random_below(30))
    return items


class Hoarder(Routing):
    """Makes more lists than are kept as spares, some too large for that, and looks for numbers in them."""

    class Header:
        items: list[int]

    def on_message(self, node, message):
        rows = []
        for _ in range(node.random_below(150)):
            rows.append(filled(node, 20))
        large, seen = filled(node, 5000), {0}
        for row in rows:
            kept = row
            row = filled(node, 20)
            message.items.clear()
            message.items.extend(row)
            if row:  # what was popped still lies behind the end
                seen.add(100 * len(kept) + row.pop() + message.items.pop())
            for wanted in range(30):
                is_there = row.count(wanted) > 0
                node.count("wrong", ((wanted in row) != is_there) + ((wanted in message.items) != is_there))
                node.count("found", wanted * (wanted in kept))
        del large[node.random_below(5000) :]
        rows.append(large)
        for row in rows:
            for item in row:
                node.count("sum", item + len(seen))
        node.drop(message, "done")


def test_they_hold_what_pythons_hold():
    figures = on_both_backends(Hoarder, "hypercube:3", packets=5).figures
    assert figures["wrong"] == 0 < min(figures["found"], figures["sum"])


@pytest.mark.slow
def test_no_more_than_the_spares_outlive_a_run():
    script = """
import mpiemu
from numba.core.runtime import rtsys
from test_local_collections import Hoarder
mpiemu.run(Hoarder, "hypercube:3", packets=5, backend="compiled")
stats = rtsys.get_allocation_stats()
print(stats.mi_alloc, stats.mi_alloc - stats.mi_free)
"""
    environment = os.environ | {"NUMBA_NRT_STATS": "1"}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True, timeout=300)
    made, left = map(int, output.split())
    assert made > 500
    assert left == 64
