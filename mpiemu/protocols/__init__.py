"""The built-in protocols: a folder for each family of networks. They import only what `mpiemu` exports."""

from mpiemu import Protocol
from mpiemu.protocols.dualcube.probe import DualCubeAdaptive, DualCubeFixed
from mpiemu.protocols.fabrics.forwarding_tables import ForwardingTables
from mpiemu.protocols.fabrics.ugal import Ugal
from mpiemu.protocols.fabrics.updown import UpDown
from mpiemu.protocols.general.detour import Detour
from mpiemu.protocols.general.dfs import DepthFirst
from mpiemu.protocols.general.flood import Flood
from mpiemu.protocols.general.minimal import Minimal
from mpiemu.protocols.general.reliable_routing import ReliableRouting
from mpiemu.protocols.hyperbus.takeover import Takeover
from mpiemu.protocols.hypercube.ecube import Ecube
from mpiemu.protocols.hypercube.f_broadcast import FBroadcast
from mpiemu.protocols.hypercube.f_partition import FPartition
from mpiemu.protocols.hypercube.f_routing import FRouting
from mpiemu.protocols.hypercube.naive_broadcast import NaiveBroadcast
from mpiemu.protocols.hypercube.safety_level import SafetyLevel
from mpiemu.protocols.mesh.dimension_order import DimensionOrder
from mpiemu.protocols.mesh.fault_ring import FaultRing
from mpiemu.protocols.mesh.xy_routing import XYRouting
from mpiemu.protocols.rail import Rail
from mpiemu.protocols.subcubes.subcube_jobs import SubcubeJobs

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
    "f-partition": FPartition,
    "minimal": Minimal,
    "ugal": Ugal,
    "detour": Detour,
    "forwarding-tables": ForwardingTables,
}
