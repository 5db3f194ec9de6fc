"""What InfiniBand's diagnostic tools print of a fabric."""

from mpiemu.formats.topology_files.builder import Format
from mpiemu.formats.topology_files.infiniband import iblinkinfo, ibnetdiscover

FORMATS = (
    Format("ibnetdiscover", ibnetdiscover.TOPOLOGY_SIGNATURE.search, ibnetdiscover.read_topology),
    Format("iblinkinfo", iblinkinfo.recognises, iblinkinfo.read),
    Format("ibnetdiscover-ports", ibnetdiscover.PORTS_SIGNATURE.search, ibnetdiscover.read_ports),
)
