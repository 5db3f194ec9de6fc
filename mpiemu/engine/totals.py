"""What the engine counts. Totals from any ranks and batches add up."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from mpiemu.engine.figures import ENGINE_REASONS, Figure, name_code
from mpiemu.network.hashing import WORD


@dataclass
class Totals:
    rounds: int = 0  # of the last arrival
    messages: int = 0
    flits: int = 0  # link crossings, under wormhole timing
    deadlocks: int = 0
    cycle: list[dict[str, Any]] = field(default_factory=list)  # of a deadlock
    waited: int = 0  # for a bus
    setup_rounds: int = 0
    setup_messages: int = 0
    stage_rounds: Counter[str] = field(default_factory=Counter)
    advice_bits: int = 0
    input_bits: int = 0
    digest: int = 0
    lost: Counter[int] = field(default_factory=Counter)  # copies, by the code of the reason
    figures: dict[str, Figure] = field(default_factory=dict)

    def __add__(self, other: "Totals") -> "Totals":
        names = {**self.figures, **other.figures}
        return Totals(
            rounds=max(self.rounds, other.rounds),
            messages=self.messages + other.messages,
            flits=self.flits + other.flits,
            deadlocks=self.deadlocks + other.deadlocks,
            cycle=self.cycle or other.cycle,
            waited=self.waited + other.waited,
            setup_rounds=max(self.setup_rounds, other.setup_rounds),
            setup_messages=self.setup_messages + other.setup_messages,
            stage_rounds=self.stage_rounds | other.stage_rounds,
            advice_bits=max(self.advice_bits, other.advice_bits),
            input_bits=max(self.input_bits, other.input_bits),
            digest=self.digest + other.digest & WORD,
            lost=self.lost + other.lost,
            figures={
                name: self.figures.get(name, Figure()) + other.figures.get(name, Figure()) for name in names
            },
        )

    def figure_values(self) -> dict[str, Any]:
        return {
            name: {"mean": figure.total / figure.samples, "max": figure.largest}
            if figure.samples
            else figure.total
            for name, figure in sorted(self.figures.items())
            if figure.counts or figure.samples
        }

    def reason_names(self) -> dict[int, str]:
        return {name_code(name): name for name in self.figures} | ENGINE_REASONS
