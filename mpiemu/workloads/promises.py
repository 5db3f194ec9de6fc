"""Holding a protocol to its own promise."""

import inspect
import traceback
from collections.abc import Callable, Mapping
from math import prod
from types import NoneType, NotImplementedType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.program import Program
from mpiemu.errors import ProtocolError
from mpiemu.model import Case
from mpiemu.model.misuse import running
from mpiemu.model.protocol import overrides
from mpiemu.network.topology import Flags, Ints

Columns = Mapping[str, NDArray[Any]]  # the fields of PacketOutcome

_HINTS: dict[type, str] = {
    tuple: ' To give a reason, write: assert condition, "reason".',
    int: " For a negation, write not in place of ~.",
    NoneType: " After the last assert, write: return True.",
}


class Promise:
    def __init__(self, program: Program) -> None:
        self.name, self.protocol = program.name, program.protocol
        self.exists = overrides(self.protocol, "check")
        documented = inspect.cleandoc(self.protocol.check.__doc__ or "")
        described = documented.partition("\n")[0]
        self.text = described or f"The promise in {type(self.protocol).__name__}.check."
        # The second paragraph, which says what the promise needs of the network.
        self.terms = " ".join([*documented.split("\n\n"), ""][1].split()) if self.exists else ""

    def applies(self, case: Case) -> bool:
        try:
            return self.exists and self._answer("assumes", self.protocol.assumes(case))
        except BaseException:
            with running(self.name, "assumes"):  # only now, as it costs more than most hooks do
                raise

    def objection(self, outcome: Any) -> str | None:
        """None if the promise holds. Otherwise what to add to the example: a failed assert's message."""
        try:
            return None if self._answer("check", self.protocol.check(outcome)) else ""
        except BaseException as error:
            with running(self.name, "check"):
                if not isinstance(error, AssertionError):
                    raise
                said = str(error) or traceback.extract_tb(error.__traceback__)[-1].line
                return f": {said.rstrip('.')}" if said else ""

    def objection_to_packet(self, columns: Columns, row: int, case_of: Callable[[int], Case]) -> str:
        return self.objection(_Outcome(columns, row, case_of, [])) or ""

    def holds_for_each(self, columns: Columns, case_of: Callable[[int], Case]) -> Flags:
        """For millions of packets: outcomes that agree in all that `check` reads share one call."""

        def ask(row: int) -> tuple[bool, list[str]]:
            read: list[str] = []
            return self.objection(_Outcome(columns, row, case_of, read)) is None, read

        count = len(columns["case"])
        samples = [ask(row)[1] for row in {0, count // 2, count - 1}]
        grouped_by, verdicts = min(samples, key=len), np.ones(count, bool)
        rows: Any = slice(None)  # those that are still open
        while count:
            group, examples = _group([columns[name][rows] for name in grouped_by], count)
            answers, is_open, wanted = np.ones(len(examples), bool), np.zeros(len(examples), bool), set()
            for number in np.flatnonzero(examples >= 0).tolist():
                row = int(examples[number] if isinstance(rows, slice) else rows[examples[number]])
                answers[number], read = ask(row)
                if further := [name for name in read if name not in grouped_by]:
                    is_open[number] = True
                    wanted.add(further[0])
            verdicts[rows] = True if answers.all() else answers[group]
            if not wanted:
                break
            rows = np.arange(len(verdicts))[rows][is_open[group]]
            grouped_by, count = [*grouped_by, *wanted], len(rows)
        return verdicts

    def _answer(self, method: str, answer: object) -> bool:
        if type(answer) is not bool and not _is_truth_value(answer):
            shown = f"a {type(answer).__name__}" if repr(answer).startswith("<") else f"{answer!r:.60}"
            hint = _HINTS.get(type(answer), "") if method == "check" else ""
            raise ProtocolError(
                f"{self.name}'s {method} returned {shown}. Make it return True or False.{hint}"
            )
        return bool(answer)


def _is_truth_value(answer: Any) -> bool:
    """A tuple, a generator or an uncalled method would count as true. So would ~True, which is -2."""
    if isinstance(answer, int | np.integer):
        return bool(answer >= 0)
    return hasattr(answer, "__bool__") and not isinstance(answer, NoneType | NotImplementedType | range)


class _Outcome:
    """One row of the columns, as a PacketOutcome that notes what is read."""

    def __init__(self, columns: Columns, row: int, case_of: Callable[[int], Case], read: list[str]) -> None:
        self._columns, self._row, self._case_of, self._read = columns, row, case_of, read

    def __getattr__(self, name: str) -> Any:
        if name not in self._columns:
            raise AttributeError(f"a packet's outcome has no {name}; it has {', '.join(self._columns)}")
        if name not in self._read:
            self._read.append(name)
        value = self._columns[name][self._row].item()
        return self._case_of(value) if name == "case" else value


def _group(columns: list[NDArray[Any]], rows: int) -> tuple[Ints, Ints]:
    """Each row's group of equal rows, and a row of each group (-1 if it is empty). No value is negative."""
    sizes = [int(column.max(initial=0)) + 1 for column in columns]
    group = np.zeros(rows, np.int64)
    for column, size in zip(columns, sizes, strict=True):
        group *= size
        group += column
        if prod(sizes) > rows:
            group = np.unique(group, return_inverse=True)[1]
    examples = np.full(int(group.max(initial=0)) + 1, -1)
    examples[group] = np.arange(rows)
    return group, examples
