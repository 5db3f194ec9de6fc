"""Emulate faulty interconnection networks on MPI, with protocols that are local by construction."""

from mpiemu.errors import InputError, MpiemuError, ProtocolError
from mpiemu.experiments.doctor import doctor
from mpiemu.experiments.info import info
from mpiemu.experiments.listing import catalog
from mpiemu.experiments.run import run
from mpiemu.model import (
    Broadcast,
    BroadcastOutcome,
    Case,
    JobOutcome,
    Message,
    Node,
    PacketOutcome,
    Protocol,
    Routing,
    Setup,
    array,
    each,
)
from mpiemu.report.run import BroadcastResult, RoutingResult, RunResult

__all__ = [
    "Broadcast",
    "BroadcastOutcome",
    "BroadcastResult",
    "Case",
    "InputError",
    "JobOutcome",
    "Message",
    "MpiemuError",
    "Node",
    "PacketOutcome",
    "Protocol",
    "ProtocolError",
    "Routing",
    "RoutingResult",
    "RunResult",
    "Setup",
    "array",
    "catalog",
    "doctor",
    "each",
    "info",
    "run",
]
