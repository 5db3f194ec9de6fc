"""Choosing cases that exercise a protocol, wherever the user has left the choice open."""

from dataclasses import replace
from typing import Any

from mpiemu.engine.timing.link import LinkTiming
from mpiemu.formats.fault_text import format_faults
from mpiemu.model import Protocol
from mpiemu.network.faults import NO_PORT, FaultSet, Outage
from mpiemu.network.topology import Topology
from mpiemu.runner.options import EmulationOptions
from mpiemu.runner.plan import Plan

_FAULT_COUNTS = ((0, 0), (1, 0), (3, 0), (1, 1))  # dead processors and dead links
_MOST_FOR_ALL_PAIRS, _MOST_FOR_UNIFORM = 16, 512
_MOST_CROWDED, _CROWD = 64, 4  # endpoints, and packets from each, to fill queues
# A protocol that was not made for such trouble may never settle.
_BRIEFLY: dict[str, Any] = {"round_limit": 1000, "message_limit": 50_000}


def gives_faults(options: EmulationOptions) -> bool:
    amounts = (options.faults_file, options.node_faults, options.link_faults)
    return bool(options.faults) or any(amount is not None for amount in amounts)


def choose_cases(options: EmulationOptions, plan: Plan) -> list[EmulationOptions]:
    """The first keeps the user's seed and faults. The protocol is free to refuse the others."""
    if not gives_faults(options):
        cases = [replace(options, node_faults=nodes, link_faults=links) for nodes, links in _FAULT_COUNTS]
    else:
        cases = [options] * (1 if options.node_faults is None and options.link_faults is None else 3)
    cases = [reseeded(case, number) for number, case in enumerate(cases)]
    if not _takes_traffic(plan) or options.source is not None or options.dest is not None:
        return cases
    # Crowds meet every branch. Lone packets leave most faults unseen, which non-interference needs.
    lone = [replace(case, traffic=None, packets=None) for case in cases]
    if options.traffic is not None or options.packets is not None:
        return cases + lone
    if len(plan.shape.endpoints) > _MOST_FOR_UNIFORM:
        return lone + [reseeded(case, len(cases)) for case in lone]
    traffic = "all-pairs" if len(plan.shape.endpoints) <= _MOST_FOR_ALL_PAIRS else "uniform"
    return [replace(case, traffic=traffic) for case in cases] + lone


def choose_trouble(
    options: EmulationOptions, first: EmulationOptions, plan: Plan
) -> dict[str, EmulationOptions]:
    """Cases for code that lasting faults in a quiet network never reach, by what they add to the first."""
    case = replace(first, **_BRIEFLY)
    trouble = {}
    if not gives_faults(options):
        trouble["faults that come and go"] = replace(
            case, faults=[*format_faults(_outages(options, plan.shape))]
        )
    if options.timing is None and not plan.timing.has_queues:
        trouble["queues"] = replace(case, timing=LinkTiming.name)
        has_own_workload = (options.source, options.dest, options.traffic, options.packets) != (None,) * 4
        if _takes_traffic(plan) and not has_own_workload and len(plan.shape.endpoints) <= _MOST_CROWDED:
            trouble["queues"] = replace(
                trouble["queues"], traffic="hotspot", packets=_CROWD * plan.shape.degree
            )
    if (
        not (gives_faults(options) or options.loss or options.delay)
        and plan.program.kind.on_timer is not Protocol.on_timer
    ):
        trouble["loss and delay"] = replace(case, loss="20%", delay=2)
    return trouble


def _takes_traffic(plan: Plan) -> bool:
    return "traffic" in plan.workload.takes.declared()


def _outages(options: EmulationOptions, shape: Topology) -> FaultSet:
    """While the first packets are under way, a processor and a link die, and later they come back."""
    ends = {0, *(shape.address(end) for end in (options.source, options.dest) if end is not None)}
    victims = [address for address in shape.fallible[-4:] if address not in ends]
    outages = [Outage(address, NO_PORT, 1, 4) for address in victims[-1:]]
    for port in shape.ports(0)[:1]:
        outages += [Outage(*arc, 2, 6) for arc in ((0, port), FaultSet(shape).reverse(0, port))]
    return FaultSet(shape, outages=tuple(outages))


def reseeded(options: EmulationOptions, step: int) -> EmulationOptions:
    return replace(options, seed=(options.seed + step) % (1 << 64)) if step else options
