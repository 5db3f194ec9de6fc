"""For a job that keeps to a clock: how much of its slowdown is waiting, as the engine saw it."""

from typing import Any

from mpiemu.model import RunOutcome


def idle_keys(outcome: RunOutcome) -> dict[str, Any]:
    assert outcome.reference is not None
    return {
        "idle_rounds": outcome.idle_rounds,
        "fault_free_idle_rounds": outcome.reference.idle_rounds,
        "busy_slowdown": _busy_slowdown(outcome, outcome.reference),
    }


def describe_idle_rounds(outcome: RunOutcome) -> str:
    assert outcome.reference is not None
    return (
        f"{outcome.idle_rounds:,} observed, and {outcome.reference.idle_rounds:,} without faults;"
        f" the busy rounds alone give a slowdown of {_busy_slowdown(outcome, outcome.reference):.3f}"
    )


def _busy_slowdown(outcome: RunOutcome, reference: RunOutcome) -> float:
    return outcome.busy_rounds / reference.busy_rounds if reference.busy_rounds else 1.0
