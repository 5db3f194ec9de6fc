"""The trials that went wrong among many, each with the command that runs it alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from mpiemu.errors import MpiemuError, ProtocolError
from mpiemu.runner.command_line import command_line, saving_notes
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import Plan
from mpiemu.workloads.findings import Findings
from mpiemu.workloads.result import RunResult


def with_replays(result: RunResult, options: EmulationOptions, plan: Plan, findings: Findings) -> RunResult:
    """`replay` is for the first trial that broke a rule, or else had a deadlock, or else fell short."""
    by_rule = {rule: each.first[0] for rule, each in findings.violations.items() if each.first}
    failures = [*_failures(by_rule, findings)] if plan.trials > 1 else []
    if not failures:
        return result.with_keys(replay=None)
    commands = {trial: _command(options, plan, trial, bool(findings.totals.notes)) for trial, _ in failures}
    headings = dict(reversed(failures))
    return replace(
        result.with_keys(replay=commands[failures[0][0]]),
        broken=[replace(each, replay=commands.get(by_rule.get(each.rule, -1))) for each in result.broken],
        notes=[*result.notes, *saving_notes(options)],
        _replays=tuple((f"To replay trial {n}, {headings[n]}:", line) for n, line in commands.items()),
    )


def name_the_crash(
    error: ProtocolError,
    numbers: range,
    run: Callable[[range], object],
    options: EmulationOptions,
    plan: Plan,
) -> ProtocolError:
    """Halve a batch that crashed, to find its first trial that crashes alone too."""

    def crash_in(part: range) -> ProtocolError | None:
        try:
            run(part)
        except MpiemuError as again:
            return again if isinstance(again, ProtocolError) else None
        return None

    own: ProtocolError | None = error
    while len(numbers) > 1:
        half = len(numbers) // 2
        numbers = numbers[:half] if (own := crash_in(numbers[:half])) else numbers[half:]
    if not (own := own or crash_in(numbers)):
        return error
    heading = " ".join([*saving_notes(options), f"To replay trial {numbers[0]}, in which it happened:"])
    return ProtocolError(f"{own}\n{heading}\n{_command(options, plan, numbers[0], may_differ=True)}")


def _failures(by_rule: dict[str, int], findings: Findings) -> Iterator[tuple[int, str]]:
    for trial in sorted(by_rule.values()):
        yield trial, "the first to break a rule" if trial == min(by_rule.values()) else "which broke another"
    if findings.first_deadlock is not None:
        yield findings.first_deadlock, "the first with a deadlock"
    elif findings.first_undelivered is not None and not by_rule:
        yield findings.first_undelivered, "the first that did not deliver everything"


def _command(options: EmulationOptions, plan: Plan, trial: int, may_differ: bool) -> str:
    """The backend matters only where compiled code may have gone its own way."""
    left_out = () if may_differ and plan.backend == "compiled" else ("backend",)
    return f"{command_line('run', options, plan.shape, ('trials', *left_out))} --trial {trial}"
