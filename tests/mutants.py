"""A reader's sample, damaged at random."""

import random
import re

from mpiemu.errors import InputError

ODDITIES = [*"[](){}\"'#:=-&*!?|<>,%\\\n\t\x85²٣", "", "9" * 5000]


def outcomes_of_mutants(sample, load, count):
    """Any error but our own is raised, and ours has to say where."""
    draw, original, outcomes = random.Random(sample), re.findall(r"\w+|\s+|\W", sample), set()
    for _ in range(count):
        pieces, start = list(original), draw.randrange(len(original))
        pieces[start : start + draw.choice([0, 1, 6])] = [draw.choice(draw.choice([ODDITIES, original]))]
        try:
            outcomes.add("read" if load("".join(pieces)).size else "empty")
        except InputError as error:
            assert re.search(r"network(, line \d+)?: |, line \d+: |has no nodes", str(error))
            outcomes.add("refused")
    return outcomes
