"""What the engine counts. Totals from any ranks and batches add up."""

from collections import Counter
from dataclasses import dataclass, field

from mpiemu.engine.figures import ENGINE_REASONS, Figure, name_code
from mpiemu.network.hashing import WORD


@dataclass
class Totals:
    rounds: int = 0  # of the last arrival
    messages: int = 0
    setup_rounds: int = 0
    setup_messages: int = 0
    advice_bits: int = 0
    digest: int = 0
    lost: Counter[int] = field(default_factory=Counter)  # copies, by the code of the reason
    figures: dict[str, Figure] = field(default_factory=dict)

    def __add__(self, other: "Totals") -> "Totals":
        names = {**self.figures, **other.figures}
        return Totals(
            rounds=max(self.rounds, other.rounds),
            messages=self.messages + other.messages,
            setup_rounds=max(self.setup_rounds, other.setup_rounds),
            setup_messages=self.setup_messages + other.setup_messages,
            advice_bits=max(self.advice_bits, other.advice_bits),
            digest=self.digest + other.digest & WORD,
            lost=self.lost + other.lost,
            figures={
                name: self.figures.get(name, Figure()) + other.figures.get(name, Figure()) for name in names
            },
        )

    def reason_names(self) -> dict[int, str]:
        return {name_code(name): name for name in self.figures} | ENGINE_REASONS
