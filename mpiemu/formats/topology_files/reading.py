"""A Graph from a file, whose format is told by what it holds, or from a networkx graph of any class."""

from collections import Counter
from pathlib import Path
from typing import Any

from mpiemu.errors import InputError, choice
from mpiemu.formats.text_files import FilePath, read_text
from mpiemu.formats.topology_files import (
    anynet,
    dot,
    edge_list,
    gml,
    graphml,
    infiniband,
    matrix,
    node_link,
    ns3,
    pajek,
    slurm,
)
from mpiemu.formats.topology_files.builder import MAX_BYTES, Format, GraphBuilder
from mpiemu.formats.topology_files.records import Record, as_text, fill
from mpiemu.network.graph import Graph

# The first format that recognises a file reads it. A file that none does has to look like an edge list.
FORMATS = (
    *edge_list.FORMATS,
    Format("graphml", graphml.SIGNATURE.match, graphml.read),
    Format("dot", dot.SIGNATURE.search, dot.read),
    Format("gml", gml.SIGNATURE.search, gml.read),
    *infiniband.FORMATS,
    *slurm.FORMATS,
    Format("anynet", anynet.SIGNATURE.search, anynet.read),
    Format("pajek", pajek.SIGNATURE.search, pajek.read),
    Format("ns3", ns3.recognises, ns3.read),
    Format("matrix-market", matrix.MARKET_SIGNATURE.match, matrix.read_market),
    Format("matrix", matrix.recognises, matrix.read),
    Format("json", node_link.SIGNATURE.match, node_link.read),
)


def read_topology(path: FilePath, format: str | None = None) -> Graph:
    readers = {each.name: each.read for each in FORMATS}
    told = None if format is None else readers[choice("--format", format, readers)]
    text, builder = read_text(path, MAX_BYTES), GraphBuilder(path)
    try:
        read = told or next((each.read for each in FORMATS if each.recognises(text)), edge_list.read)
        read(text, builder)
    except InputError as error:
        where = f"{builder.path}, line {builder.line}" if builder.line else builder.path
        raise InputError(f"{where}: {error}") from None
    return builder.graph(Path(path).name)


def from_networkx(graph: Any) -> Graph:
    for name, count in Counter(map(str, graph)).items():
        if count > 1:
            raise InputError(f"{count} nodes of the graph are all written {name!r}. Relabel them.")
    nodes = (Record(0, (str(node),), as_text(data)) for node, data in graph.nodes(data=True))
    # networkx may turn an edge round, so port numbers could land on the wrong ends: only speeds are taken.
    edges = (
        Record(0, (str(a), str(b)), as_text({"speed": speed}), graph.is_directed())
        for a, b, speed in graph.edges(data="speed")
    )
    fill(builder := GraphBuilder(), nodes, edges)
    return builder.graph(str(graph.name or "networkx graph"))
