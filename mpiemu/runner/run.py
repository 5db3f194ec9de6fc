"""`run`: what happens in this case? Options become a plan, the plan an emulation, and that a result."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from mpiemu.errors import InputError
from mpiemu.formats.options import FILES, command, flag, option
from mpiemu.formats.schedule_text import format_schedule
from mpiemu.formats.text_files import FilePath
from mpiemu.mpi import launched_size
from mpiemu.mpi.world import Progress, World, no_progress
from mpiemu.runner.emulation import Emulator
from mpiemu.runner.failures import with_replays
from mpiemu.runner.many_trials import deal_trials
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.outputs import OutputOptions, Outputs
from mpiemu.runner.plan import Plan, plan_run, share_plan
from mpiemu.runner.result import summarize
from mpiemu.runner.shared_options import RankOptions
from mpiemu.runner.storage.checkpoint import Checkpoint
from mpiemu.runner.storage.single_run import RunStore
from mpiemu.workloads.findings import Findings
from mpiemu.workloads.result import RunResult


class RunOptions(RankOptions, OutputOptions, EmulationOptions):
    out: FilePath | None = option(
        None, "DIR", "Store the result here; a second call resumes the trials.", FILES
    )
    states: bool = flag("Show each healthy processor's final state; with --out, also in states.csv.", FILES)
    per_packet: bool = flag("Add packets.csv to it, with a row for each packet.", FILES)


@command(RunOptions)
def run(options: RunOptions) -> RunResult:
    """Run a protocol on a faulty network, and judge it from outside.

    The arguments are the command's options; `source`, `dest` and `settings` stand for `--from`, `--to`
    and `--set`. Raises InputError for bad input, and ProtocolError if the protocol's code crashes.
    """
    if options.per_packet and options.out is None:
        raise InputError("--per-packet adds a file to the result folder. Add --out DIR.")
    outputs, count = Outputs.of(options), options.rank_count(options.topology)
    emulated = options.pick(EmulationOptions.complete())
    store = None if options.out is None else RunStore(options.out, emulated, options.per_packet)
    # Bad input should not have to wait for MPI to start. But a launcher's hosts may have more memory.
    if count and launched_size() == 1 and options.launcher is None:
        _plan(emulated, count, store, outputs, options.states)
    job = partial(execute, emulated, store=store, outputs=outputs, keeps_states=options.states)
    result: RunResult = options.on_ranks(job, count)
    return result


def execute(
    options: EmulationOptions,
    world: World,
    progress: Progress = no_progress,
    store: RunStore | None = None,
    outputs: Outputs | None = None,
    always_compiles: bool = False,
    keeps_states: bool = False,
) -> Any:
    """What each rank does. The driver returns the result."""
    start = perf_counter()
    planned = world.on_driver(lambda: _plan(options, world.size, store, outputs, keeps_states))
    plan = share_plan(world, options, planned)
    with (
        store.opened(world) if store else nullcontext(Checkpoint()) as checkpoint,
        outputs.recorder(world, plan) if outputs else nullcontext() as recorder,
    ):
        emulator = Emulator(plan, world, progress, recorder, always_compiles)
        preparation = plan.workload.prepare(emulator, plan.events * plan.trials)
        is_single = plan.trials == 1
        findings = _spread_one_trial(emulator) if is_single else deal_trials(emulator, options, checkpoint)
        if world.rank != 0:
            return None
        findings.totals += preparation
        result = summarize(plan, findings, world.size, perf_counter() - start)
        name = plan.shape.format_address
        states = {name(at): each for at, each in sorted(findings.states.items())} if keeps_states else None
        schedule = format_schedule(plan.shape, plan.faults.listed.conditions.schedule)
        result = result.with_keys(trial=options.trial, states=states, schedule=schedule or None)
        result = with_replays(result, options, plan, findings).with_keys(resumed=checkpoint.resumed)
        result = replace(result, notes=[*result.notes, *checkpoint.notes("trials")])
        if store:
            store.save(result, plan.workload.packet_table(findings), states)
        return outputs.finish(recorder, result, plan.shape) if outputs and recorder else result


def _plan(
    options: EmulationOptions, ranks: int, store: RunStore | None, outputs: Outputs | None, keeps_states: bool
) -> Plan:
    plan = plan_run(options, ranks)
    if keeps_states and plan.trials > 1:
        raise InputError("--states shows the end of a single trial. Add --trial N to choose one.")
    plan = plan.showing(keeps_states=keeps_states)
    if store and store.has_packets:
        plan.workload.keep_packets()
    return outputs.fitted(plan) if outputs else plan


def _spread_one_trial(emulator: Emulator) -> Findings:
    """Each rank holds a block of the processors."""
    return emulator.run([emulator.plan.trial(emulator.plan.first)] if emulator.world.rank == 0 else [])
