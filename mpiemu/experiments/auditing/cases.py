"""Choosing cases that exercise a protocol, wherever the user has left the choice open."""

from dataclasses import replace

from mpiemu.experiments.request import Request
from mpiemu.model import Protocol, Routing
from mpiemu.network.topology import Topology

_FAULT_COUNTS = ((0, 0), (1, 0), (3, 0), (1, 1))  # dead processors and dead links
_MOST_FOR_ALL_PAIRS, _MOST_FOR_UNIFORM = 16, 512


def gives_faults(request: Request) -> bool:
    amounts = (request.faults_file, request.node_faults, request.link_faults)
    return bool(request.faults) or any(amount is not None for amount in amounts)


def choose_cases(request: Request, kind: type[Protocol], shape: Topology) -> list[Request]:
    """The first keeps the user's seed and faults. The protocol is free to refuse the others."""
    if not gives_faults(request):
        cases = [replace(request, node_faults=nodes, link_faults=links) for nodes, links in _FAULT_COUNTS]
    else:
        cases = [request] * (1 if request.node_faults is None and request.link_faults is None else 3)
    cases = [_reseeded(case, number) for number, case in enumerate(cases)]
    if not issubclass(kind, Routing) or request.source is not None or request.dest is not None:
        return cases
    # Crowds meet every branch. Lone packets leave most faults unseen, which non-interference needs.
    lone = [replace(case, traffic=None, packets=None) for case in cases]
    if request.traffic is not None or request.packets is not None:
        return cases + lone
    if len(shape.endpoints) > _MOST_FOR_UNIFORM:
        return lone + [_reseeded(case, len(cases)) for case in lone]
    traffic = "all-pairs" if len(shape.endpoints) <= _MOST_FOR_ALL_PAIRS else "uniform"
    return [replace(case, traffic=traffic) for case in cases] + lone


def _reseeded(request: Request, step: int) -> Request:
    return replace(request, seed=(request.seed + step) % (1 << 64)) if step else request
