"""Holding a protocol to its own promise."""

import inspect
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.program import Program, running
from mpiemu.errors import ProtocolError
from mpiemu.model import Case
from mpiemu.model.protocol import overrides
from mpiemu.network.topology import Flags, Ints

DELIVERY = "Whatever is connected gets through."
Columns = Mapping[str, NDArray[Any]]


class Promise:
    def __init__(self, program: Program) -> None:
        self.name, self.protocol = program.name, program.protocol
        self.exists = overrides(self.protocol, "check")
        described = inspect.cleandoc(self.protocol.check.__doc__ or "").partition("\n")[0]
        self.text = described or f"The promise in {type(self.protocol).__name__}.check."

    def applies(self, case: Case) -> bool:
        with running(self.name, "assumes"):
            return self.exists and self._answer("assumes", self.protocol.assumes(case))

    def holds(self, outcome: Any) -> bool:
        with running(self.name, "check"):
            return self._answer("check", self.protocol.check(outcome))

    def holds_for_each(self, columns: Columns, cases: Sequence[Case]) -> Flags:
        """`holds` for millions of packets: outcomes that agree in all that it reads share one call."""
        read: list[str] = []
        self.holds(_Outcome(columns, 0, cases, read))  # a first guess at what it reads
        while True:
            known = len(read)
            group, examples = _group([columns[name] for name in read], len(columns["case"]))
            answers = np.ones(len(examples), bool)
            for number in np.flatnonzero(examples >= 0).tolist():
                answers[number] = self.holds(_Outcome(columns, int(examples[number]), cases, read))
                if len(read) > known:
                    break
            else:
                return answers[group]

    def _answer(self, method: str, answer: object) -> bool:
        if answer is None or isinstance(answer, str):
            raise ProtocolError(f"{self.name}'s {method} returned {answer!r}. Make it return True or False.")
        return bool(answer)


class _Outcome:
    """One row of the columns, as a PacketOutcome that notes what is read."""

    def __init__(self, columns: Columns, row: int, cases: Sequence[Case], read: list[str]) -> None:
        self._columns, self._row, self._cases, self._read = columns, row, cases, read

    def __getattr__(self, name: str) -> Any:
        if name not in self._columns:
            raise AttributeError(f"a packet's outcome has no {name}; it has {', '.join(self._columns)}")
        if name not in self._read:
            self._read.append(name)
        value = self._columns[name][self._row].item()
        return self._cases[value] if name == "case" else value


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
