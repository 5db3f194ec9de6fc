"""From the options of `run` to a checked plan. Bad input is refused here, before any work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mpiemu.checks.checker import Brief
from mpiemu.checks.load import Load
from mpiemu.checks.patterns import load_traffic
from mpiemu.checks.scenario import Scenario
from mpiemu.checks.traffic import MAX_PACKETS, Pair, Pattern, Traffic
from mpiemu.engine.choice import BACKENDS
from mpiemu.engine.layout import MAX_CASES
from mpiemu.engine.program import Program
from mpiemu.engine.rounds import Limits
from mpiemu.engine.timing import Flow
from mpiemu.engine.timings import TIMINGS
from mpiemu.errors import InputError
from mpiemu.experiments.options import choice, parse_settings, probability, require_memory, whole_number
from mpiemu.model import Broadcast, Protocol, Routing
from mpiemu.model.loading import load_class
from mpiemu.network.catalog import TopologySource, load_topology
from mpiemu.network.fault_draw import parse_amount
from mpiemu.network.fault_shapes import parse_fault_shape
from mpiemu.network.fault_text import parse_faults
from mpiemu.network.faults import Conditions
from mpiemu.network.hyperbus import Hyperbus
from mpiemu.network.text_files import FilePath
from mpiemu.network.topology import Topology
from mpiemu.protocols import BUILT_IN

_BYTES_OF_A_RANK, _BYTES_TO_CHECK_A_PACKET, _BYTES_TO_QUEUE_A_PACKET = 40e6, 100, 50
_MOST_LAG = 10_000
_BATCH_EVENTS = 1 << 17  # trials are run side by side until a round has about this many events


@dataclass(frozen=True)
class Request:
    """The arguments of `run`, as given."""

    protocol: str | type[Protocol]
    topology: TopologySource
    faults: str | Iterable[str | int] = ()
    faults_file: FilePath | None = None
    node_faults: int | str | None = None
    link_faults: int | str | None = None
    fault_shape: str = "uniform"
    loss: float | str = 0
    delay: int = 0
    detect_after: int = 0
    radius: int = 1
    source: int | str | None = None
    dest: int | str | None = None
    traffic: FilePath | None = None
    packets: int | None = None
    rate: float | None = None
    warmup: int | None = None
    measure: int | None = None
    packet_length: int | None = None
    channels: int | None = None
    buffer: int | None = None
    trials: int | None = None
    ceiling: bool = False
    settings: Mapping[str, Any] | Iterable[str] | None = None
    seed: int = 0
    timing: str | None = None
    backend: str = "auto"
    promise: str | None = None
    hop_limit: int | None = None
    round_limit: int | None = None
    message_limit: int | None = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Request":
        """From those of a command's arguments that `run` has too."""
        return cls(**{name: value for name, value in arguments.items() if name in cls.__dataclass_fields__})

    def program(self, shape: Topology) -> Program:
        kind, name = load_class(self.protocol, Protocol, BUILT_IN, "protocol")
        return Program(kind, name, parse_settings(self.settings), shape)


@dataclass(frozen=True)
class Plan:
    """What every rank may know of a run: all but its faults."""

    shape: Topology
    brief: Brief
    limits: Limits
    backend: str
    trials: int
    dense: bool
    events: float  # about how many handler calls one trial takes
    batch: int


def plan_run(request: Request, ranks: int, per_packet: bool = False) -> tuple[Program, Plan, Scenario]:
    shape = load_topology(request.topology)
    program = request.program(shape)
    scenario = _scenario(request, program)
    trials = whole_number("--trials", 1 if request.trials is None else request.trials, 1, 1 << 40)
    if trials == 1 and ranks > shape.size:
        raise InputError(
            f"{ranks} ranks are more than the {shape.size} processors of {shape}. Use at most {shape.size}."
        )
    traffic, protocol = scenario.traffic, program.protocol
    timing = choice(
        "--timing", request.timing or ("link" if request.rate is not None else protocol.timing), TIMINGS
    )
    flow = _flow(request, program, scenario, timing)
    load = _load(request, traffic, flow)
    brief = Brief(
        traffic,
        timing=timing,
        load=load,
        is_single=trials == 1,
        must_deliver=request.promise is not None and bool(choice("--promise", request.promise, ["delivery"])),
        wants_ceiling=request.ceiling,
        wants_packets=per_packet,
    )
    if per_packet and not traffic:
        raise InputError(f"{program.name} routes no packets, so --per-packet does not apply. Leave it out.")
    if brief.timing == "bus" and not isinstance(shape, Hyperbus):
        raise InputError(f"{shape} has no buses, so --timing bus does not apply. Use free, link or one-port.")
    packets = traffic.expected(shape) if traffic else 0
    if load:
        packets = int(packets * load.packets_per_round * load.until) + 1
    dense = timing == "wormhole" or program.visits_everyone or not traffic or traffic.is_from_everyone
    # A set-up or a job is taken to use every link a few times, and a broadcast a tree of them.
    arcs = shape.size * shape.degree
    events = (
        packets * (shape.diameter / 2 + 1) + 3 * arcs * program.visits_everyone + shape.size * (not traffic)
    )
    if timing == "wormhole":
        events *= flow.length * 4
        require_memory(
            arcs * flow.channels * 100 / ranks, f"The channels of {shape}", "Use a smaller network."
        )
    at_once = packets + arcs * program.visits_everyone + shape.size * dense
    message = 64 if program.is_job else max(phase.message.dtype.itemsize for phase in program.phases)
    each = _BYTES_TO_CHECK_A_PACKET + (timing != "free") * (_BYTES_TO_QUEUE_A_PACKET + message)
    require_memory(
        _BYTES_OF_A_RANK + (at_once * message * 2 + packets * each) / (ranks if trials == 1 else 1),
        f"Each rank's share of {program.name} on {shape}",
        "Use a smaller network or workload, or more machines."
        + (" Its set-up visits every processor, so try a setting that needs none." if protocol.setup else ""),
    )
    # A limit that the user gives is meant for one trial.
    batch = (
        1
        if request.message_limit or program.is_job or timing == "wormhole"
        else max(1, min(_BATCH_EVENTS // max(1, at_once), MAX_CASES // 16))
    )
    limits = _limits(request, program, packets, batch * max(at_once, arcs * dense))
    rounds = limits.rounds + (packets * flow.length + (load.until if load else 0)) * (
        request.round_limit is None
    )
    limits = replace(
        limits, rounds=min(rounds, (1 << 31) - 1), flow=flow, feed_until=load.until if load else None
    )
    scenario.trial(0)  # this refuses more faults than the network has room for
    return (
        program,
        Plan(
            shape, brief, limits, choice("--backend", request.backend, BACKENDS), trials, dense, events, batch
        ),
        scenario,
    )


def _flow(request: Request, program: Program, scenario: Scenario, timing: str) -> Flow:
    if timing != "wormhole":
        if (request.packet_length, request.channels, request.buffer) != (None, None, None):
            raise InputError(
                "--packet-length, --channels and --buffer belong to wormhole switching. Add"
                " --timing wormhole."
            )
        return Flow()
    if scenario.listed.outages or scenario.listed.conditions.is_noisy:
        raise InputError("Wormhole timing cannot cut a packet in two. Leave out @ times, --loss and --delay.")
    classes, usual_length = program.protocol.channel_classes, 1 if program.is_job else 4
    return Flow(
        whole_number(
            "--packet-length",
            usual_length if request.packet_length is None else request.packet_length,
            1,
            1 << 20,
        ),
        whole_number("--channels", classes if request.channels is None else request.channels, 1, 256),
        whole_number("--buffer", 8 if request.buffer is None else request.buffer, 1, 60_000),
        classes,
    )


def _load(request: Request, traffic: Traffic | None, flow: Flow) -> Load | None:
    if request.rate is None:
        if (request.warmup, request.measure) != (None, None):
            raise InputError("--warmup and --measure belong to steady traffic. Add --rate R.")
        return None
    if not isinstance(traffic, Pattern) or request.packets is not None:
        raise InputError(
            "--rate needs a routing protocol and a pattern other than all-pairs. Leave out --from,"
            " --to and --packets."
        )
    if not isinstance(request.rate, int | float) or not 0 < request.rate <= 1000:
        raise InputError(
            f"--rate cannot be {request.rate!r}. Give flits per processor and round, above 0, such as 0.2."
        )
    return Load(
        request.rate / flow.length,
        whole_number("--warmup", 500 if request.warmup is None else request.warmup, 0, 1 << 28),
        whole_number("--measure", 1000 if request.measure is None else request.measure, 1, 1 << 28),
    )


def _limits(request: Request, program: Program, packets: int, at_once: int) -> Limits:
    def given(option: str, value: int | None, default: int) -> int:
        return min(default, (1 << 31) - 1) if value is None else whole_number(option, value, 0)

    own, usual = program.protocol.hop_limit, max(1000, 16 * program.shape.diameter)
    hops = given("--hop-limit", request.hop_limit, usual if own is None else own)
    return Limits(
        hops=hops,
        rounds=given("--round-limit", request.round_limit, 100_000 + packets + hops * (1 + request.delay)),
        messages=given("--message-limit", request.message_limit, max(1 << 22, 8 * at_once)),
    )


def _scenario(request: Request, program: Program) -> Scenario:
    shape, protocol = program.shape, program.protocol
    conditions = Conditions(
        probability("--loss", request.loss),
        whole_number("--delay", request.delay, 0, _MOST_LAG),
        whole_number("--detect-after", request.detect_after, 0, _MOST_LAG),
        whole_number("--radius", request.radius, 1),
    )
    listed = replace(parse_faults(shape, request.faults or (), request.faults_file), conditions=conditions)
    source, dest = (None if end is None else shape.address(end) for end in (request.source, request.dest))
    routes, broadcasts = isinstance(protocol, Routing), isinstance(protocol, Broadcast)
    for option, is_given, is_allowed in (
        ("--to", dest is not None, routes),
        ("--traffic", request.traffic is not None, routes),
        ("--packets", request.packets is not None, routes),
        ("--from", source is not None, routes or broadcasts),
        ("--promise", request.promise is not None, routes or broadcasts),
        ("--ceiling", request.ceiling, routes or broadcasts),
    ):
        if is_given and not is_allowed:
            kind = "is a broadcast" if broadcasts else "has no workload"
            raise InputError(f"{program.name} {kind}, so {option} does not apply. Leave it out.")
    if source is not None and not listed.at(0).is_healthy(source):
        raise InputError(
            f"The source {shape.format_address(source)} is among the faults. Start from a healthy processor."
        )
    traffic = _traffic(request, shape) if routes else None
    return Scenario(
        listed,
        parse_amount(request.node_faults, "--node-faults"),
        parse_amount(request.link_faults, "--link-faults"),
        whole_number("--seed", request.seed, -(1 << 63), (1 << 64) - 1),
        traffic,
        source,
        dest,
        needs_source=broadcasts,
        needs_dest=isinstance(traffic, Pair),
        fault_shape=parse_fault_shape(request.fault_shape, shape),
    )


def _traffic(request: Request, shape: Topology) -> Traffic:
    each = whole_number("--packets", 1 if request.packets is None else request.packets, 1, MAX_PACKETS)
    has_ends = request.source is not None or request.dest is not None
    if has_ends and request.traffic is not None:
        raise InputError(
            "--traffic draws its own sources and destinations. Leave out either it, or --from and --to."
        )
    if has_ends or (request.traffic is None and request.packets is None and request.rate is None):
        return Pair(each)
    return load_traffic("uniform" if request.traffic is None else request.traffic, each, shape)
