"""Node-link JSON, as networkx and D3 write it.

networkx's reader is not used: it makes new nodes of D3's links by position, and turns ports round.
"""

import json
import re
from typing import Any

from mpiemu.errors import InputError
from mpiemu.formats.text_files import MEGABYTE
from mpiemu.formats.topology_files.builder import GraphBuilder, check_link_count, check_size
from mpiemu.formats.topology_files.records import Record, as_text, fill, note_on_both_ways

_REMARKS = re.compile(r"\A(?:\s*(?:#|//).*)*+")
SIGNATURE = re.compile(_REMARKS.pattern + r"""\s*(?:\{\s*["}]|\[\s*(?:[{"\]]|\[(?!\s*\d+ +\d)))""")
MAX_BYTES = 250 * MEGABYTE

_END_KEYS = (("source", "target"), ("from", "to"))


def read(text: str, builder: GraphBuilder) -> None:
    check_size(text, MAX_BYTES, "JSON")
    document = _parse(text, builder)
    nodes, links = document.get("nodes"), document.get("links", document.get("edges"))
    if not isinstance(nodes, list) or not isinstance(links, list):
        raise InputError(
            'This is JSON, but it has no lists "nodes" and "links" (or "edges"). Write it with'
            " networkx.node_link_data, or export the network as GraphML."
        )
    check_link_count(len(links))
    nodes = [node if isinstance(node, dict) else {"id": node} for node in nodes]
    ids = [node.get("id", node.get("name", place)) for place, node in enumerate(nodes)]
    has_ids = all("id" in node for node in nodes)
    pairs = [_ends(link, count) for count, link in enumerate(links, 1)]
    # In D3, a number is a position in the list of nodes, unless it is some node's own id.
    are_positions = all(0 <= end < len(nodes) for pair in pairs for end in pair if type(end) is int)
    by_position = are_positions and not (has_ids and any(str(each).isdecimal() for each in ids))
    names = list(map(_name, ids)) if has_ids or len(set(map(_name, ids))) == len(ids) else range(len(ids))
    edges = [
        Record(
            0,
            tuple(str(names[end]) if by_position and type(end) is int else _name(end) for end in pair),
            as_text(link) if isinstance(link, dict) else {},
            document.get("directed") is True,
        )
        for pair, link in zip(pairs, links, strict=True)
    ]
    fill(
        builder,
        (Record(0, (str(name),), as_text(node)) for name, node in zip(names, nodes, strict=True)),
        edges,
    )
    builder.notes += note_on_both_ways(edge.ids for edge in edges if not edge.directed)


def _parse(text: str, builder: GraphBuilder) -> dict[str, Any]:
    try:
        document = json.loads(_REMARKS.sub(lambda remarks: "\n" * remarks[0].count("\n"), text))
    except json.JSONDecodeError as error:
        builder.line = error.lineno
        raise InputError(
            f"The JSON is broken at column {error.colno} ({error.msg}). Mend it, or export it again."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            "The JSON is nested too deeply, or holds too long a number. Export it again."
        ) from None
    return document if isinstance(document, dict) else {}


def _ends(link: Any, count: int) -> list[Any]:
    if isinstance(link, list) and len(link) == 2:
        return link
    for keys in _END_KEYS if isinstance(link, dict) else ():
        if all(link.get(key) is not None for key in keys):
            return [link[key] for key in keys]
    raise InputError(f'Link {count:,} lacks an end. Give it a "source" and a "target".')


def _name(value: Any) -> str:
    """A list was a tuple in networkx. D3 replaces a link's end by the whole node."""
    if isinstance(value, dict):
        value = value.get("id", value.get("name"))
    return "" if value is None else str(tuple(value) if isinstance(value, list) else value)
