"""What a run of `subcube-jobs` did, read from its processors' final states."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mpiemu.analysis.allocation.pieces import Piece
from mpiemu.model import RunOutcome

NONE = -1  # for a port, a piece or a round
_MOST_LINES = 12  # of pieces in the summary


def report_pieces(pieces: Sequence[Piece], outcome: RunOutcome) -> dict[str, Any]:
    observed = [_observe(piece, outcome) for piece in pieces]
    shared = count_shared_links(outcome)
    summary = {f"piece {index}": _describe(piece) for index, piece in enumerate(observed[:_MOST_LINES], 1)}
    if rest := observed[_MOST_LINES:]:
        summary["more pieces"] = f"{len(rest):,}, of dimension {rest[0]['dimension']} or less; see --json"
    summary["shared links"] = f"{shared:,}"
    return {"pieces": observed, "shared_links": shared, "summary": summary}


def count_shared_links(outcome: RunOutcome) -> int:
    """The links on which messages of more than one piece were sent, in either direction."""
    users: dict[tuple[int, int], set[int]] = defaultdict(set)
    shared = set()
    for address, state in outcome.states.items():
        for port, piece in enumerate(state.piece_on):
            if piece != NONE:
                link = min(address, outcome.case.shape.neighbor(address, port)), port
                users[link].add(piece)
                if state.is_shared[port] or len(users[link]) > 1:
                    shared.add(link)
    return len(shared)


def _observe(piece: Piece, outcome: RunOutcome) -> dict[str, Any]:
    """The sum and the rounds are None unless all members finished with the same total."""
    states = [outcome.states[member] for member in piece.nodes()]
    is_done = all(state.finished_in != NONE and state.total == states[0].total for state in states)
    return {
        "dimension": piece.dimension,
        "mask": piece.mask(outcome.case.shape.dimensions),
        "regular": piece.is_regular,
        "sum": int(states[0].total) if is_done else None,
        "rounds": max(int(state.finished_in) for state in states) if is_done else None,
        "regular_rounds": piece.dimension,
        "link_load": piece.link_load,
    }


def _describe(piece: Mapping[str, Any]) -> str:
    if piece["sum"] is None:
        return f"{piece['mask']}: no common sum"
    text = f"{piece['mask']}: sum {piece['sum']:,}"
    if piece["dimension"]:
        text += f" in round {piece['rounds']}"
    if not piece["regular"]:
        text += f" (irregular; {piece['regular_rounds']} if regular), link load {piece['link_load']}"
    return text
