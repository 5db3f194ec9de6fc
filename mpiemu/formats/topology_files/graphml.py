"""GraphML. It is read with expat, as networkx's reader gives no line numbers and expands entities."""

import re
from xml.parsers import expat

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import MAX_NESTING, GraphBuilder
from mpiemu.formats.topology_files.records import Record, fill, without_groups

SIGNATURE = re.compile(r"\A\s*<(?:[?!]|(?:\w+:)?graphml|html|\w+ |(\w+)>[\s\S]*</\1>)")

_OTHER_XML = {
    "gexf": "It is GEXF: convert it with networkx.read_gexf and write_graphml, or with Gephi.",
    "platform": "It is a SimGrid platform: list its links, two names on a line.",
    "html": "It is a web page: download the raw file.",
}


def read(text: str, builder: GraphBuilder) -> None:
    document = _Document(builder)
    try:
        document.parser.Parse(text, True)
    except expat.ExpatError as error:
        builder.line = error.lineno
        raise InputError(
            f"The XML is broken at column {error.offset + 1} ({expat.ErrorString(error.code)})."
            " Mend it there, or export the file again."
        ) from None
    fill(builder, without_groups(document.nodes, document.edges, builder), document.edges)


class _Document:
    """Gathers nodes and edges while expat walks through the elements."""

    def __init__(self, builder: GraphBuilder) -> None:
        self.builder = builder
        self.nodes: list[Record] = []
        self.edges: list[Record] = []
        self.key_names: dict[str, str] = {}
        self.defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
        self.open: list[tuple[str, dict[str, str], Record | None]] = []
        self.texts: list[list[str]] = []  # of each open element, without that of its children
        self.has_graph = False
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = lambda text: self.texts[-1].append(text)
        self.parser.EntityDeclHandler = self.parser.AttlistDeclHandler = self._refuse_declaration

    def _refuse_declaration(self, *_: object) -> None:
        self.builder.line = self.parser.CurrentLineNumber
        raise InputError("The DOCTYPE declares entities or attributes, which can fill all memory. Remove it.")

    def _start(self, name: str, given: dict[str, str]) -> None:
        self.builder.line, tag = self.parser.CurrentLineNumber, name.rpartition(":")[2]
        self._check(tag)
        record = None
        if tag == "key":
            self.key_names[given.get("id", "")] = given.get("attr.name", given.get("id", ""))
        elif tag in self.defaults and self.open[-1][0] == "graph":
            record = self._record(tag, given)
        elif tag == "graph" and (outer := self.open[-1][2]):
            outer.is_group = True
        self.open.append((tag, given, record))
        self.texts.append([])

    def _check(self, tag: str) -> None:
        if not self.open and tag != "graphml":
            fix = _OTHER_XML.get(tag, "Export the network as GraphML.")
            raise InputError(f"This is XML, but <{tag}> is not <graphml>. {fix}")
        if len(self.open) == MAX_NESTING:
            raise InputError(f"Elements are nested more than {MAX_NESTING} deep. Flatten the file.")
        if tag == "hyperedge":
            raise InputError("A hyperedge is no link. Replace it by a node with an edge to each end.")
        if tag == "graph" and len(self.open) == 1:
            if self.has_graph:
                raise InputError("A second graph starts here. Put each in a file of its own.")
            self.has_graph = True

    def _record(self, tag: str, given: dict[str, str]) -> Record:
        needed = ("id",) if tag == "node" else ("source", "target")
        for key in needed:
            if key not in given:
                raise InputError(f'This <{tag}> has no {key}. Add {key}="...".')
        by_default = self.open[-1][1].get("edgedefault") == "directed"
        directed = given["directed"] in ("true", "1") if "directed" in given else by_default
        record = Record(
            self.builder.line, tuple(given[k] for k in needed), dict(self.defaults[tag]), directed
        )
        (self.nodes if tag == "node" else self.edges).append(record)
        return record

    def _end(self, _: str) -> None:
        (tag, given, _record), text = self.open.pop(), "".join(self.texts.pop())
        if tag == "data" and (owner := self.open[-1][2]):
            key = given.get("key", "")
            owner.attributes[self.key_names.get(key, key)] = text
        elif tag == "default" and self.open[-1][0] == "key":
            declared = self.open[-1][1]
            for domain, defaults in self.defaults.items():
                if declared.get("for", "all") in (domain, "all"):
                    defaults[self.key_names[declared.get("id", "")]] = text
        elif tag == "NodeLabel":  # where yEd keeps the name that it draws
            nodes = [record for outer, _given, record in self.open if record and outer == "node"]
            if nodes and not nodes[-1].attributes.get("label", "").strip():
                nodes[-1].attributes["label"] = text
