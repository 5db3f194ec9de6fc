"""The keys and the summary of a `rail` result. What was predicted is kept apart from what was observed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpiemu.analysis.rail.planner import Option
from mpiemu.model import RunOutcome


def report_run(options: Sequence[Option], outcome: RunOutcome, output: Any) -> dict[str, Any]:
    """The first option is the one that ran."""
    assert outcome.reference is not None
    chosen = options[0]
    subarray = chosen.subarray
    fault_free = outcome.reference.rounds
    stages = outcome.stage_rounds
    keys: dict[str, Any] = {
        "technique": chosen.technique,
        "restarts": outcome.restarts,
        "subarray": subarray.kind,
        "virtual_shape": list(subarray.sides),
        "width_overhead": list(subarray.width_overhead),
        "dilation": list(subarray.dilation),
        "congestion": subarray.congestion,
        "fault_free_rounds": fault_free,
        "slowdown": outcome.rounds / fault_free if fault_free else 1.0,
        "retained": len(subarray.hosts) / subarray.shape.size,
        "load": int(np.bincount(chosen.redistribution.inward.receivers).max()),
        "mapping": chosen.redistribution.mapping,
        "redistribution_rounds": sum(stages.values()),
        "stage_rounds": {"in": stages.get("prologue", 0), "out": stages.get("epilogue", 0)},
        "predictions": [
            {
                "subarray": option.subarray.kind,
                "technique": option.technique,
                "rounds": option.rounds,
                "redistribution_rounds": option.moving_rounds,
                "observed_rounds": outcome.rounds if option is chosen else None,
            }
            for option in options
        ],
        "output": [_plain_number(word) for word in output.tolist()],
    }
    return {**keys, "summary": _summary(keys, outcome.rounds)}


def _summary(keys: dict[str, Any], rounds: int) -> dict[str, Any]:
    shape = "x".join(map(str, keys["virtual_shape"]))
    lines = {
        "Output": keys["output"],
        "Virtual array": f"{shape}, {keys['subarray']}: width overhead {max(keys['width_overhead'])},"
        f" dilation {max(keys['dilation'])}, congestion {keys['congestion']}",
        "Slowdown": f"{keys['slowdown']:.3f} by {keys['technique']} ({rounds:,} rounds against"
        f" {keys['fault_free_rounds']:,} without faults), on {keys['retained']:.1%} of the"
        f" processors at load {keys['load']}",
    }
    if keys["restarts"]:
        lines["Restarts"] = keys["restarts"]
    stages = keys["stage_rounds"]
    moved = f"{stages['in']:,} rounds in and {stages['out']:,} out, by the {keys['mapping']} mapping"
    lines["Redistribution"] = "off" if keys["mapping"] == "none" else moved
    lines["Predicted"] = "\n".join(map(_describe_prediction, keys["predictions"]))
    return lines


def _describe_prediction(prediction: dict[str, Any]) -> str:
    text = f"{prediction['subarray']} {prediction['technique']}: {prediction['rounds']:,} rounds"
    if prediction["redistribution_rounds"]:
        text += f", and {prediction['redistribution_rounds']:,} to move data"
    if prediction["observed_rounds"] is not None:
        text += f" (chosen; {prediction['observed_rounds']:,} observed)"
    return text


def _plain_number(word: float | complex) -> Any:
    """For JSON: a whole number as such, a complex one as [real, imaginary], and an infinity as text."""
    if isinstance(word, complex):
        return [_plain_number(word.real), _plain_number(word.imag)]
    if not np.isfinite(word):
        return str(word)
    if float(word).is_integer() and abs(word) < 2**53:
        return int(word)
    return word
