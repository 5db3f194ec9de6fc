"""The built-in protocols: one short file each, on the same API that users have."""

from mpiemu.model import Protocol
from mpiemu.protocols.dfs import DepthFirst
from mpiemu.protocols.dimension_order import DimensionOrder
from mpiemu.protocols.dualcube_probe import DualCubeAdaptive, DualCubeFixed
from mpiemu.protocols.ecube import Ecube
from mpiemu.protocols.f_broadcast import FBroadcast
from mpiemu.protocols.f_routing import FRouting
from mpiemu.protocols.fault_ring import FaultRing
from mpiemu.protocols.flood import Flood
from mpiemu.protocols.naive_broadcast import NaiveBroadcast
from mpiemu.protocols.rail import Rail
from mpiemu.protocols.reliable_routing import ReliableRouting
from mpiemu.protocols.safety_level import SafetyLevel
from mpiemu.protocols.subcube_jobs import SubcubeJobs
from mpiemu.protocols.takeover import Takeover
from mpiemu.protocols.updown import UpDown
from mpiemu.protocols.xy_routing import XYRouting

BUILT_IN: dict[str, type[Protocol]] = {
    "ecube": Ecube,
    "naive-broadcast": NaiveBroadcast,
    "f-routing": FRouting,
    "f-broadcast": FBroadcast,
    "dualcube-adaptive": DualCubeAdaptive,
    "dualcube-fixed": DualCubeFixed,
    "xy-routing": XYRouting,
    "dimension-order": DimensionOrder,
    "safety-level": SafetyLevel,
    "fault-ring": FaultRing,
    "updown": UpDown,
    "dfs": DepthFirst,
    "reliable-routing": ReliableRouting,
    "flood": Flood,
    "rail": Rail,
    "takeover": Takeover,
    "subcube-jobs": SubcubeJobs,
}
