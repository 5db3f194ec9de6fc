"""What InfiniBand's diagnostic tools print of a fabric."""

from mpiemu.formats.topology_files.builder import Format
from mpiemu.formats.topology_files.infiniband import ibnetdiscover

FORMATS = (
    Format("ibnetdiscover", ibnetdiscover.TOPOLOGY_SIGNATURE.search, ibnetdiscover.read_topology),
    Format("ibnetdiscover-ports", ibnetdiscover.PORTS_SIGNATURE.search, ibnetdiscover.read_ports),
)
