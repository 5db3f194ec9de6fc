"""A Graph from a file, whose format is told by what it holds, or from a networkx graph of any class."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mpiemu.errors import InputError
from mpiemu.formats.text_files import FilePath, read_text
from mpiemu.formats.topology_files import anynet, edge_list, gml, graphml, infiniband, slurm
from mpiemu.formats.topology_files.builder import MAX_BYTES, Format, GraphBuilder
from mpiemu.formats.topology_files.records import Record, fill
from mpiemu.network.graph import Graph

# The first format that recognises a file reads it.
FORMATS = (
    Format("edges", edge_list.SIGNATURE.search, edge_list.read),
    Format("graphml", graphml.SIGNATURE.search, graphml.read),
    Format("gml", gml.SIGNATURE.search, gml.read),
    *infiniband.FORMATS,
    *slurm.FORMATS,
    Format("anynet", anynet.SIGNATURE.search, anynet.read),
)


def read_topology(path: FilePath) -> Graph:
    text, builder = read_text(path, MAX_BYTES), GraphBuilder(path)
    read = next((each.read for each in FORMATS if each.recognises(text)), edge_list.read)
    try:
        read(text, builder)
    except InputError as error:
        where = f"{builder.path}, line {builder.line}" if builder.line else builder.path
        raise InputError(f"{where}: {error}") from None
    return builder.graph(Path(path).name)


def from_networkx(graph: Any) -> Graph:
    for name, count in Counter(map(str, graph)).items():
        if count > 1:
            raise InputError(f"{count} nodes of the graph are all written {name!r}. Relabel them.")
    nodes = (Record(0, (str(node),), _as_text(data)) for node, data in graph.nodes(data=True))
    # networkx may turn an edge round, so port numbers could land on the wrong ends: only speeds are taken.
    edges = (
        Record(0, (str(a), str(b)), _as_text({"speed": speed}), graph.is_directed())
        for a, b, speed in graph.edges(data="speed")
    )
    fill(builder := GraphBuilder(), nodes, edges)
    return builder.graph(str(graph.name or "networkx graph"))


def _as_text(attributes: Mapping[Any, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in attributes.items() if value is not None}
