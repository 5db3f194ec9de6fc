"""All that a protocol may see."""

from mpiemu.model.case import BroadcastOutcome, Case, JobOutcome, PacketOutcome
from mpiemu.model.fields import array, each
from mpiemu.model.node import Message, Node
from mpiemu.model.protocol import Broadcast, Protocol, Routing, Setup

__all__ = [
    "Broadcast",
    "BroadcastOutcome",
    "Case",
    "JobOutcome",
    "Message",
    "Node",
    "PacketOutcome",
    "Protocol",
    "Routing",
    "Setup",
    "array",
    "each",
]
