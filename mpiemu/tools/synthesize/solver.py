"""python-sat's solvers, run in short slices so that the time limit and Ctrl-C get their turn.

CaDiCaL cannot be interrupted from outside, but stops after a number of conflicts. That also repeats exactly.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np

from mpiemu.network.topology import Flags

SolverName = Literal["CaDiCaL", "Glucose"]
_IN_PYSAT = {"CaDiCaL": "cadical195", "Glucose": "glucose4"}
_CONFLICTS_IN_A_SLICE = 1000


class Solver:
    def __init__(self, name: SolverName) -> None:
        from pysat import solvers

        self._solver = solvers.Solver(name=_IN_PYSAT[name])
        self._variables = 0

    def new_variable(self, preferred: bool = False) -> int:
        self._variables += 1
        self._solver.add_clause([self._variables, -self._variables])  # a phase needs a known variable
        self._solver.set_phases([self._variables if preferred else -self._variables])
        return self._variables

    def add(self, clause: Iterable[int]) -> None:
        self._solver.add_clause(list(clause))

    def solve(self, assumptions: list[int]) -> bool | None:
        """None if the slice has ended without an answer. Another call goes on with what was learnt."""
        self._solver.conf_budget(_CONFLICTS_IN_A_SLICE)
        # On the main thread, python-sat answers Ctrl-C by jumping out of the solver, wherever it is.
        with ThreadPoolExecutor(1) as thread:
            answer: bool | None = thread.submit(self._solver.solve_limited, assumptions).result()
        return answer

    def model(self) -> Flags:
        """By variable."""
        literals = np.array(self._solver.get_model(), np.int64)
        values = np.zeros(self._variables + 1, bool)
        values[literals[literals > 0]] = True
        return values

    def core(self) -> set[int]:
        """Assumptions that cannot all hold."""
        return set(self._solver.get_core() or ())
