"""Graphviz's DOT. pydot parses it, and leaves to us what the statements mean."""

import re
from collections.abc import Iterable, Mapping
from itertools import accumulate, product
from typing import Any

from mpiemu.errors import InputError
from mpiemu.formats.text_files import MEGABYTE
from mpiemu.formats.topology_files.builder import GraphBuilder, check_link_count, check_size
from mpiemu.formats.topology_files.records import Record, fill, note_on_both_ways

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_GAP = r"(?:\s|//.*+|/\*[^*]*+\*/)*+"
SIGNATURE = re.compile(
    rf"(?:^|\*/)[ \t]*+(?:strict\s+)?(?:di)?graph\b{_GAP}(?:{_STRING}|[\w.]+)?{_GAP}\{{(?![}}'])",
    re.MULTILINE | re.IGNORECASE,
)
# pydot takes a millisecond for an edge, and twice as long for each pair of braces round it.
MAX_BYTES, MAX_NESTING = MEGABYTE, 6

_BRACE = re.compile(rf"{_STRING}?|{_COMMENT}|([{{}}])")
# What Graphviz takes and pydot does not: keys that pydot uses itself, ; after a value, and , between nodes.
_SPELLING = re.compile(
    rf"(?P<value>=\s*+(?:{_STRING}|[\w.-]++)\s*+);(?=[^\[\]{{}}\n]*+\])|(?P<key>\b(?:name|src|dst|obj_dict|self)(?=\s*=))"
    rf"|(?P<nodes>\{{(?:{_STRING}|[\w.\s,])*+\}})|{_STRING}?|{_COMMENT}"
)
_NODE_ID = re.compile(rf"({_STRING}|<.*>|[^:]*)(?::({_STRING}|[^:]*))?", re.DOTALL)
_COMPASS = {"n", "ne", "e", "se", "s", "sw", "w", "nw", "c", "_"}  # sides of the drawn node

_Attributes = dict[str, str]
_End = tuple[str, str]  # a node, and its port


def read(text: str, builder: GraphBuilder) -> None:
    top = _parse(text, builder)
    graph = _Graph(top["type"] == "digraph")
    graph.take(top, {"node": {}, "edge": {}})
    edges = [edge for edge in graph.edges if "invis" not in edge.attributes.get("style", "")]
    if unseen := len(graph.edges) - len(edges):
        builder.notes.append(f"Invisible edges only guide the drawing, and are ignored: {unseen:,}.")
    if top["strict"]:
        edges = list({edge.ids if edge.directed else frozenset(edge.ids): edge for edge in edges}.values())
    fill(builder, (Record(0, (name,), attributes) for name, attributes in graph.nodes.items()), edges)
    plain = (edge.ids for edge in edges if not edge.directed and "source_port" not in edge.attributes)
    builder.notes += note_on_both_ways(plain)


def _parse(text: str, builder: GraphBuilder) -> Any:
    from pydot.dot_parser import GraphParser  # pydot's own function prints its errors, and ignores the rest
    from pyparsing import ParseBaseException

    check_size(text, MAX_BYTES, "DOT")
    depths = accumulate({"{": 1, "}": -1}.get(brace, 0) for brace in _BRACE.findall(text))
    if max(depths, default=0) > MAX_NESTING:
        raise InputError(f"Braces are nested more than {MAX_NESTING} deep. Flatten the subgraphs.")
    try:
        graphs = GraphParser.parser.parse_string(_SPELLING.sub(_respelt, text), parse_all=True)
    except ParseBaseException as error:
        builder.line = error.lineno
        raise InputError(
            f"The DOT is broken at or after column {error.column}. Put names with signs in double quotes,"
            " or let Graphviz write the file again: dot -Tcanon."
        ) from None
    if len(graphs) > 1:
        raise InputError(f"The file holds {len(graphs)} graphs. Put each in a file of its own.")
    return graphs[0].obj_dict


def _respelt(match: re.Match[str]) -> str:
    if match["nodes"]:
        return re.sub(f"({_STRING})|,", lambda part: part[1] or " ", match[0])
    return f'"{match[0]}"' if match["key"] else match["value"] + "," if match["value"] else match[0]


class _Graph:
    """Gathers nodes and edges, statement by statement."""

    def __init__(self, is_directed: bool) -> None:
        self.is_directed = is_directed
        self.nodes: dict[str, _Attributes] = {}
        self.edges: list[Record] = []
        self._members: dict[str, dict[str, None]] = {}  # of each subgraph with a name
        self._cables: set[frozenset[_End]] = set()
        self._last_head: tuple[object, list[_End]] = None, []

    def take(self, graph: Mapping[str, Any], inherited: Mapping[str, _Attributes]) -> list[str]:
        """The nodes of a graph or subgraph. Defaults hold from where they are set to its end."""
        defaults = {kind: dict(attributes) for kind, attributes in inherited.items()}
        members = self._members.setdefault(graph["name"], {}) if graph["name"] else {}
        groups = (group for kind in ("nodes", "edges", "subgraphs") for group in graph[kind].values())
        for statement in sorted(
            (each for group in groups for each in group), key=lambda each: each["sequence"]
        ):
            attributes = _attributes(statement["attributes"])
            if statement["type"] == "edge":
                names = self._link(statement["points"], defaults["edge"] | attributes, defaults)
            elif statement["type"] != "node":
                names = self.take(statement, defaults)
            elif (keyword := statement["name"].lower()) in ("node", "edge", "graph"):
                defaults.get(keyword, {}).update(attributes)
                continue
            else:
                names = [self._mention(statement["name"], defaults)[0]]
                self.nodes[names[0]] |= attributes
            members |= dict.fromkeys(names)
        return list(members)

    def _link(
        self, points: Iterable[Any], attributes: _Attributes, defaults: Mapping[str, _Attributes]
    ) -> list[str]:
        tails, heads = (self._ends(point, defaults) for point in points)
        check_link_count(len(self.edges) + len(tails) * len(heads))
        for tail, head in product(tails, heads):
            # Its two ports tell a cable from any other, in either direction.
            is_cable = bool(tail[1] and head[1])
            if not is_cable or frozenset((tail, head)) not in self._cables:
                ports = {"source_port": tail[1], "target_port": head[1]}
                known = attributes | {key: port for key, port in ports.items() if port}
                self.edges.append(Record(0, (tail[0], head[0]), known, self.is_directed and not is_cable))
            if is_cable:
                self._cables.add(frozenset((tail, head)))
        return [name for name, _ in tails + heads]

    def _ends(self, point: Any, defaults: Mapping[str, _Attributes]) -> list[_End]:
        """A subgraph in the middle of a chain stands in two edges, but its own edges count once."""
        if isinstance(point, str):
            return [self._mention(point, defaults)]
        if point is not self._last_head[0]:
            self._last_head = point, [(name, "") for name in self.take(point, defaults)]
        return self._last_head[1]

    def _mention(self, node_id: str, defaults: Mapping[str, _Attributes]) -> _End:
        name, port = map(_unquoted, _NODE_ID.findall(node_id)[0])
        self.nodes.setdefault(name, dict(defaults["node"]))
        return name, "" if port in _COMPASS else port


def _attributes(given: Mapping[str, str | None]) -> _Attributes:
    """A label with fields, markup or the node's own name in it is for the drawing alone."""
    attributes = {_unquoted(key): _unquoted(value or "") for key, value in given.items()}
    if "label" in attributes:
        label = re.sub(r"\\[nlr]", " ", attributes["label"])
        attributes["label"] = "" if re.search(r"[<|{\\]", label) else label
    return attributes


def _unquoted(text: str) -> str:
    return text[1:-1].replace('\\"', '"') if text.startswith('"') else text
