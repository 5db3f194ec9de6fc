"""Emulate faulty interconnection networks on MPI, with protocols that are local by construction."""

import importlib
import typing

from mpiemu.errors import InputError, MpiemuError, ProtocolError
from mpiemu.model import (
    ArrayProgram,
    Broadcast,
    BroadcastOutcome,
    BusJob,
    Case,
    Design,
    Gather,
    Message,
    Node,
    PacketOutcome,
    Protocol,
    Route,
    Routing,
    RunOutcome,
    Setup,
    Stage,
    Steps,
    array,
    each,
)

__all__ = [
    "AllocateResult",
    "ArrayProgram",
    "AuditResult",
    "Broadcast",
    "BroadcastOutcome",
    "BroadcastResult",
    "BusJob",
    "Case",
    "Design",
    "DoctorResult",
    "Gather",
    "InfoResult",
    "InputError",
    "Message",
    "MpiemuError",
    "Node",
    "PacketOutcome",
    "PlotResult",
    "Protocol",
    "ProtocolError",
    "RankingResult",
    "ReproduceResult",
    "Route",
    "Routing",
    "RoutingResult",
    "RunOutcome",
    "RunResult",
    "ScaleResult",
    "Setup",
    "Stage",
    "Steps",
    "SweepResult",
    "ToleranceResult",
    "VerifyResult",
    "allocate",
    "array",
    "audit",
    "doctor",
    "each",
    "info",
    "plot",
    "reproduce",
    "run",
    "scale",
    "sweep",
    "tolerance",
    "verify",
]

# The commands and their results load when they are first used, so a rank pays only for its own job.
if typing.TYPE_CHECKING:
    from mpiemu.experiments.allocate import allocate
    from mpiemu.experiments.auditing import audit
    from mpiemu.experiments.doctor import doctor
    from mpiemu.experiments.info import info
    from mpiemu.experiments.papers import reproduce
    from mpiemu.experiments.plotting import plot
    from mpiemu.experiments.run import run
    from mpiemu.experiments.scale import scale
    from mpiemu.experiments.sweeping import sweep
    from mpiemu.experiments.tolerance import tolerance
    from mpiemu.experiments.verifying import verify
    from mpiemu.report.allocate import AllocateResult
    from mpiemu.report.audit import AuditResult
    from mpiemu.report.doctor import DoctorResult
    from mpiemu.report.info import InfoResult
    from mpiemu.report.ranking import RankingResult
    from mpiemu.report.reproduce import ReproduceResult
    from mpiemu.report.run import BroadcastResult, RoutingResult, RunResult
    from mpiemu.report.scale import ScaleResult
    from mpiemu.report.sweep import PlotResult, SweepResult
    from mpiemu.report.tolerance import ToleranceResult
    from mpiemu.report.verify import VerifyResult
else:
    _HOMES = {
        "allocate": "experiments.allocate",
        "audit": "experiments.auditing",
        "doctor": "experiments.doctor",
        "info": "experiments.info",
        "plot": "experiments.plotting",
        "reproduce": "experiments.papers",
        "run": "experiments.run",
        "scale": "experiments.scale",
        "sweep": "experiments.sweeping",
        "tolerance": "experiments.tolerance",
        "verify": "experiments.verifying",
        "AllocateResult": "report.allocate",
        "AuditResult": "report.audit",
        "BroadcastResult": "report.run",
        "DoctorResult": "report.doctor",
        "InfoResult": "report.info",
        "PlotResult": "report.sweep",
        "RankingResult": "report.ranking",
        "ReproduceResult": "report.reproduce",
        "RoutingResult": "report.run",
        "RunResult": "report.run",
        "ScaleResult": "report.scale",
        "SweepResult": "report.sweep",
        "ToleranceResult": "report.tolerance",
        "VerifyResult": "report.verify",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'mpiemu' has no attribute {name!r}")
        return getattr(importlib.import_module(f"mpiemu.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
