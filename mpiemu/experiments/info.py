"""`info`: what is this network?"""

from collections.abc import Iterable

from mpiemu.analysis.local_connectivity import LocalConnectivity
from mpiemu.experiments.shared_options import read_scenario
from mpiemu.experiments.summary import list_faults
from mpiemu.network.catalog import TopologySource, load_topology
from mpiemu.network.connectivity import component_sizes
from mpiemu.network.dualcube import DualCube
from mpiemu.network.fault_text import parse_faults
from mpiemu.network.faults import FaultSet
from mpiemu.network.graph import Graph
from mpiemu.network.hyperbus import Hyperbus
from mpiemu.network.hypercube import Hypercube
from mpiemu.network.text_files import FilePath
from mpiemu.report.info import InfoResult, SubcubeTest

_LARGEST_MEASURED = 4096  # of the files whose diameter is worth finding
_MOST_LINKS_SEARCHED = 30_000_000


def info(
    topology: TopologySource,
    *,
    faults: str | Iterable[str | int] = (),
    faults_file: FilePath | None = None,
    node_faults: int | str | None = None,
    link_faults: int | str | None = None,
    fault_shape: str = "uniform",
    seed: int = 0,
    export: FilePath | None = None,
) -> InfoResult:
    """Describe a network, and what the faults that it has at round 0 leave of it."""
    shape = load_topology(topology)
    listed = parse_faults(shape, faults, faults_file)
    scenario = read_scenario(listed, node_faults, link_faults, fault_shape, seed)
    drawn = scenario.trial(0).faults
    sizes = _component_sizes(drawn.at(0))
    if export is not None:
        from mpiemu.network.files.export import export_topology

        export_topology(shape, export)
    return InfoResult(
        topology=shape.name,
        processors=shape.size,
        switches=shape.switches,
        links=shape.buses if isinstance(shape, Hyperbus) else shape.links,
        degree=shape.degree,
        diameter=None if isinstance(shape, Graph) and shape.size > _LARGEST_MEASURED else shape.diameter,
        first_address=shape.format_address(0),
        last_address=shape.format_address(shape.size - 1),
        notes=list(shape.notes),
        faults=list_faults(drawn),
        healthy=None if sizes is None else sum(sizes),
        components=None if sizes is None else len(sizes),
        locally_connected=_local_connectivity(drawn.at(0)),
        largest_component=None if sizes is None else max(sizes, default=0),
    )


def _local_connectivity(faults: FaultSet) -> list[SubcubeTest] | None:
    if not isinstance(shape := faults.shape, Hypercube | DualCube):
        return None
    test = LocalConnectivity(faults)
    return [
        SubcubeTest(k, test.in_every_subcube(k), test.in_lowest_dimensions(k))
        for k in range(1, shape.cluster_dimensions + 1)
    ]


def _component_sizes(faults: FaultSet) -> list[int] | None:
    """None if it would take a search of too large a network."""
    shape, links = faults.shape, {faults.shape.link_id(*arc) for arc in faults.arcs}
    if not (faults.node_rate or faults.link_rate) and len(faults.nodes) + len(links) < shape.connectivity:
        return [shape.size - len(faults.nodes)]
    return component_sizes(faults) if shape.links <= _MOST_LINKS_SEARCHED else None
