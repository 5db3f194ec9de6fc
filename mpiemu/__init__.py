"""Emulate faulty interconnection networks on MPI, with protocols that are local by construction."""

from mpiemu.errors import InputError, MpiemuError, ProtocolError
from mpiemu.experiments.allocate import allocate
from mpiemu.experiments.auditing import audit
from mpiemu.experiments.doctor import doctor
from mpiemu.experiments.info import info
from mpiemu.experiments.listing import catalog
from mpiemu.experiments.papers import reproduce
from mpiemu.experiments.plotting import plot
from mpiemu.experiments.run import run
from mpiemu.experiments.scale import scale
from mpiemu.experiments.sweeping import sweep
from mpiemu.experiments.tolerance import tolerance
from mpiemu.experiments.verifying import verify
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
from mpiemu.report.allocate import AllocateResult
from mpiemu.report.audit import AuditResult
from mpiemu.report.run import BroadcastResult, RoutingResult, RunResult
from mpiemu.report.scale import ScaleResult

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
    "Gather",
    "InputError",
    "Message",
    "MpiemuError",
    "Node",
    "PacketOutcome",
    "Protocol",
    "ProtocolError",
    "Route",
    "Routing",
    "RoutingResult",
    "RunOutcome",
    "RunResult",
    "ScaleResult",
    "Setup",
    "Stage",
    "Steps",
    "allocate",
    "array",
    "audit",
    "catalog",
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
