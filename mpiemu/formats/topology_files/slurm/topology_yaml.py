"""topology.yaml: a list of topologies, each for one of Slurm's plugins.

It is read as PyYAML's nodes, which know their lines and keep their text: 010, no and 1:2 are names here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mpiemu.errors import InputError, suggest
from mpiemu.formats.text_files import MEGABYTE
from mpiemu.formats.topology_files.builder import MAX_NESTING, GraphBuilder
from mpiemu.formats.topology_files.slurm.tree import OTHER_PLUGINS, Switch, grow_tree, no_cables

if TYPE_CHECKING:
    from yaml import Node

MAX_YAML_BYTES = 10 * MEGABYTE
MAX_YAML_ITEMS = 1_000_000

# A list, in either style, whose first entry starts with one of a topology's keys.
_FILLER = r"\s|#.*|!\S*"  # Slurm's own output has tags
SIGNATURE = re.compile(
    rf"(?:{_FILLER}|%.*|---)*+(?:-\s|\[)(?:{_FILLER}|{{)*+"
    rf"""["']?(?:topology|cluster_default|tree|{"|".join(OTHER_PLUGINS)})["']?\s*:"""
)
_SWITCH_KEYS = ("switch", "nodes", "children")
_SHAPES = {"scalar": "a name or a hostlist", "sequence": "a list", "mapping": "keys with values"}


def read(text: str, builder: GraphBuilder) -> None:
    document = _Document(builder)
    root = document.load(text.replace("\xa0", " "))  # as a copy from a web page is indented
    topologies = [document.mapping(entry, "A topology") for entry in document.entries(root)]
    grow_tree(document.switches(document.choose(topologies)), builder)


class _Document:
    """Takes nodes apart, and keeps the builder at the line of the last one."""

    def __init__(self, builder: GraphBuilder) -> None:
        self.builder = builder

    def load(self, text: str) -> Node | None:
        import yaml

        self.builder.line = 0
        if len(text) > MAX_YAML_BYTES:
            raise InputError(
                f"It is over the limit of {MAX_YAML_BYTES // MEGABYTE} MB for YAML. Give the output of"
                " scontrol show topology."
            )
        loader, depth = getattr(yaml, "CSafeLoader", yaml.SafeLoader), 0
        try:
            # First as a stream, since the composer recurses, in C, as deep as the file goes.
            for count, event in enumerate(yaml.parse(text, loader)):
                self.builder.line = event.start_mark.line + 1 if event.start_mark else 0
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                if isinstance(event, yaml.AliasEvent):
                    raise InputError("Slurm follows no YAML aliases. Write the value out.")
                if depth > MAX_NESTING or count > MAX_YAML_ITEMS:
                    raise InputError(
                        f"YAML may have {MAX_YAML_ITEMS:,} items, nested {MAX_NESTING} deep, and this has"
                        " more. Give the output of scontrol show topology."
                    )
            root: Node | None = yaml.compose(text, loader)
        except yaml.MarkedYAMLError as error:
            self.builder.line = error.problem_mark.line + 1 if error.problem_mark else 0
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise InputError(
                f"This is not valid YAML: {cause}. Check the indentation, and quote hostlists between braces."
            ) from None
        except yaml.reader.ReaderError as error:
            self.builder.line = text.count("\n", 0, text.find(chr(error.character))) + 1
            raise InputError(f"YAML cannot hold the character {chr(error.character)!r}. Remove it.") from None
        return root

    def choose(self, topologies: list[dict[str, Node]]) -> list[Node]:
        """The switches of the cluster's default tree, or of the only tree."""
        trees = [
            (topology, switches)
            for topology in topologies
            if (switches := self.entries(self.mapping(topology.get("tree"), "tree").get("switches")))
        ]
        defaults = [tree for tree in trees if self._is_set(tree[0].get("cluster_default"))]
        names = [self.text(topology.get("topology"))[:40] for topology, _ in defaults or trees]
        if not trees:
            plugins = [p for topology in topologies for p in OTHER_PLUGINS if self._is_set(topology.get(p))]
            self.builder.line = 0
            raise (
                no_cables(plugins[0])
                if plugins
                else InputError("No topology has switches. List them below tree: and switches:.")
            )
        if len(trees) > 1 and not defaults:
            self.builder.line = 0
            raise InputError(
                f"It has {len(trees):,} trees, such as {names[0]} and {names[1]}, and none is the default."
                " Give one of them cluster_default: true."
            )
        if len(topologies) > 1:
            why = "the cluster's default" if defaults else "the only tree"
            self.builder.notes.append(f"Of {len(topologies):,} topologies, {names[0]} is read: {why}.")
        return (defaults or trees)[0][1]

    def switches(self, entries: list[Node]) -> Iterator[Switch]:
        for entry in entries:
            settings = self.mapping(entry, "A switch")
            for key in sorted(settings.keys() - _SWITCH_KEYS):
                self.builder.line = settings[key].start_mark.line + 1
                raise InputError(f"A switch has no {key[:40]!r}. {suggest(key, _SWITCH_KEYS)}")
            name, nodes, children = (self.text(settings.get(key)) for key in _SWITCH_KEYS)
            self.builder.line = entry.start_mark.line + 1
            if not name:
                raise InputError("This entry names no switch. Start it with - switch: and a name.")
            yield Switch(self.builder.path, self.builder.line, name, nodes, children)

    def mapping(self, node: Node | None, what: str) -> dict[str, Node]:
        settings: dict[str, Node] = {}
        for key, value in node.value if node and self._has(node, "mapping") else ():
            if (name := self.text(key)) in settings:
                raise InputError(f"{what} has {name[:40]!r} twice. Keep one, or start a new entry with -.")
            settings[name] = value
        return settings

    def entries(self, node: Node | None) -> list[Node]:
        return list(node.value) if node and self._has(node, "sequence") else []

    def text(self, node: Node | None) -> str:
        return str(node.value).strip() if node and self._has(node, "scalar") else ""

    def _is_set(self, node: Node | None) -> bool:
        if node and not isinstance(node.value, str):
            return bool(node.value)
        return self.text(node).lower() in ("true", "yes", "y", "on", "1")

    def _has(self, node: Node, shape: str) -> bool:
        """False if the value is left out."""
        self.builder.line, found = node.start_mark.line + 1, node.id  # type: ignore[attr-defined]
        if found != shape and not node.tag.endswith(":null"):
            raise InputError(
                f"Slurm takes {_SHAPES[shape]} here, not {_SHAPES[found]}. Compare the file with"
                " the example in man topology.yaml."
            )
        return found == shape and not node.tag.endswith(":null")
