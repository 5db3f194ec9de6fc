"""`info`: what is this network?"""

from collections.abc import Iterator

from mpiemu.formats.fault_text import list_faults
from mpiemu.formats.options import command, option
from mpiemu.formats.text_files import FilePath
from mpiemu.network.faults import FaultSet
from mpiemu.network.graph import Graph
from mpiemu.network.hyperbus import Hyperbus
from mpiemu.network.topology import Topology
from mpiemu.runner.shared_options import NetworkOptions
from mpiemu.tools.info.local_connectivity import local_connectivity
from mpiemu.tools.info.result import InfoResult

_LARGEST_MEASURED = 4096  # of the files whose diameter is worth finding
_MOST_LINKS_SEARCHED = 30_000_000
_MOST_STEPS_FOR_PAIRS = 300_000_000


class InfoOptions(NetworkOptions):
    export: FilePath | None = option(
        None, "FILE", "Write the fault-free network as .graphml, or else an edge list."
    )


@command(InfoOptions)
def info(options: InfoOptions) -> InfoResult:
    """Describe a network, and what the faults that it has at round 0 leave of it."""
    shape = options.load_topology()
    drawn = options.fault_model(shape).trial(0).faults
    healthy, sizes, disconnected_pairs = _remains(drawn.at(0))
    notes = [*shape.notes, *_notes(drawn)]
    if options.export is not None:
        from mpiemu.formats.topology_files.export import export_topology

        notes += export_topology(shape, options.export)
    return InfoResult(
        topology=shape.name,
        processors=shape.size,
        switches=shape.switches,
        links=shape.buses if isinstance(shape, Hyperbus) else shape.links,
        degree=shape.degree,
        diameter=_diameter(shape),
        first_address=shape.format_address(0),
        last_address=shape.format_address(shape.size - 1),
        notes=notes,
        faults=list_faults(drawn),
        healthy=healthy,
        components=None if sizes is None else len(sizes),
        locally_connected=local_connectivity(drawn.at(0)),
        largest_component=None if sizes is None else max(sizes, default=0),
        disconnected_pairs=disconnected_pairs,
    )


def _diameter(shape: Topology) -> int | None:
    if isinstance(shape, Graph):
        return shape.diameter if shape.size <= _LARGEST_MEASURED else None
    return getattr(shape, "diameter", None)


def _notes(faults: FaultSet) -> Iterator[str]:
    if faults.shape.has_barriers:
        yield (
            f"Hosts that have several neighbours, but do not forward: {faults.shape.barriers.sum():,}. Each"
            " counts in all the components that it is on. See --endpoints-forward."
        )
    if faults.outages:
        yield "Faults that come and go are taken as they are in round 0."
    if faults.impairments:
        yield "Lossy and slow links count as alive."


def _remains(faults: FaultSet) -> tuple[int | None, list[int] | None, int | None]:
    """The healthy processors, the components' sizes and the disconnected pairs; None if slow to find."""
    shape, links = faults.shape, {faults.shape.link_id(*arc) for arc in faults.arcs}
    if not (faults.node_rate or faults.link_rate) and len(faults.nodes) + len(links) < shape.connectivity:
        healthy = shape.size - len(faults.nodes)
        return healthy, [healthy], 0
    if shape.links > _MOST_LINKS_SEARCHED:
        return None, None, None
    from mpiemu.network.components import Components  # scipy is slow to import

    components = Components(faults)
    sizes = components.sizes()
    pairs = components.count_cut_off(_MOST_STEPS_FOR_PAIRS) if len(sizes) > 1 else 0
    return int(components.is_healthy.sum()), sizes, pairs
