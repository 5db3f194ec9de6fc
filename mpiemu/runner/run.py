"""`run`: what happens in this case? Its options, and the choice of where it runs."""

from functools import partial

from mpiemu.errors import InputError
from mpiemu.formats.options import FILES, command, flag, option
from mpiemu.formats.text_files import FilePath
from mpiemu.mpi import launched_size
from mpiemu.runner.execution import execute, plan_for
from mpiemu.runner.live.options import LiveOptions
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.outputs import OutputOptions, Outputs
from mpiemu.runner.shared_options import RankOptions
from mpiemu.runner.storage.single_run import RunStore
from mpiemu.workloads.result import RunResult


class RunOptions(LiveOptions, RankOptions, OutputOptions, EmulationOptions):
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
    options.check_live()
    outputs, count = Outputs.of(options), options.rank_count(options)
    emulated = options.pick(EmulationOptions.complete())
    store = (
        None
        if options.out is None
        else RunStore(options.out, emulated, options.per_packet, options.live, options.per_link)
    )
    if options.live:
        from mpiemu.runner.live.run import LiveRun  # other runs need not load it

        live = LiveRun(emulated, options.pick(LiveOptions), store, outputs, options.states)
        return live.start(options, count)
    # Bad input should not have to wait for MPI to start. But a launcher's hosts may have more memory.
    if count and launched_size() == 1 and options.launcher is None:
        plan_for(emulated, count, store, outputs, options.states)
    job = partial(execute, emulated, store=store, outputs=outputs, keeps_states=options.states)
    result: RunResult = options.on_ranks(job, count)
    return result
