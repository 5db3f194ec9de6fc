"""A rule's file under the emulator's own `verify`, which shares no code with the search."""

import linecache
import os
import shlex
from typing import Any

from mpiemu.errors import MpiemuError
from mpiemu.formats.fault_text import format_faults
from mpiemu.formats.options import option_name
from mpiemu.formats.topology_code import topology_as_typed
from mpiemu.model import Protocol
from mpiemu.mpi import jobs_going_to
from mpiemu.mpi.world import World
from mpiemu.tools.synthesize.budget import Budget, Exhausted
from mpiemu.tools.synthesize.options import SynthesizeOptions
from mpiemu.tools.synthesize.question import Question
from mpiemu.tools.synthesize.rule_file import CLASS_NAME
from mpiemu.tools.verify.command import verify
from mpiemu.tools.verify.result import VerifyResult

_SECONDS_TO_COMPILE = 4.0  # nothing can interrupt that, so it is not begun without them
_FILE_NAME = "<synthesized rule>"  # always the same, so that the code cache knows the handlers again


def verify_rule(
    text: str, most_hops: int, question: Question, options: SynthesizeOptions, world: World, budget: Budget
) -> VerifyResult | None:
    """Every rank calls this, and the driver gets the result. If the budget ends, it does so on all."""

    def between_batches(doing: str, done: int, total: int) -> None:
        budget.progress(f"verifying the rule: {doing}", done, total)
        if total or doing == "compiling":  # all ranks come here together, which lets them vote
            lacks = budget.lacks(seconds_ahead=0 if total else _SECONDS_TO_COMPILE)
            for lacking in filter(None, world.all_to_all([lacks] * world.size)):
                raise Exhausted(lacking)

    with jobs_going_to(lambda job: job(world, between_batches)):
        result: VerifyResult | None = verify(
            _loaded(text),
            question.shape,
            **_verify_options(question, options),
            promise="delivery",  # so that the rule's own check is not all that judges it
            hop_limit=most_hops,  # stricter than the file's, and packets that are cut off circle less
            exhaustive=True,
        )
    if result and (flaw := _flaw(result)):
        raise MpiemuError(
            f"The solver's rule fails verify: {flaw}. This is a bug in mpiemu. Please report it with your"
            " command."
        )
    return result


def _flaw(result: VerifyResult) -> str | None:
    if found := result.counterexample:
        return f"with the faults {' '.join(found.faults) or 'none'}, {found.example}"
    # A set that leaves nobody to send is skipped, though the promise applies to it.
    if result.sampled or result.promised != result.fault_sets + result.skipped:
        return "its promise was not tried in every fault set"
    return None


def _loaded(text: str) -> type[Protocol]:
    """As a notebook runs a cell: the compiler reads the source from linecache."""
    linecache.cache[_FILE_NAME] = len(text), None, text.splitlines(keepends=True), _FILE_NAME
    names: dict[str, Any] = {"__name__": "synthesized_rule"}
    exec(compile(text, _FILE_NAME, "exec"), names)
    rule: type[Protocol] = names[CLASS_NAME]
    return rule


def verify_command(question: Question, options: SynthesizeOptions) -> str:
    """What repeats the check, once the rule is in its file."""
    path = os.fspath(options.out or "rule.py")
    protocol = f"{'./' if path.startswith('-') else ''}{path}:{CLASS_NAME}"
    words = ["mpiemu", "verify", protocol, topology_as_typed(options.topology)[0]]
    for keyword, value in _verify_options(question, options).items():
        words += [f"--{option_name(keyword)}", str(value)]
    return shlex.join([*words, "--exhaustive"])


def _verify_options(question: Question, options: SynthesizeOptions) -> dict[str, Any]:
    shape, space = question.shape, question.space
    given = {
        "faults": ",".join(format_faults(space.listed)) or None,
        "node_faults": space.most_nodes or None,
        "link_faults": space.most_links or None,
        "dest": None if question.dest is None else shape.format_address(question.dest),
        "radius": question.radius if question.radius > 1 else None,
        "faults_on": "all" if shape.faults_on_all else None,
        "endpoints_forward": options.endpoints_forward,
        "format": options.format,
    }
    return {keyword: value for keyword, value in given.items() if value is not None}
