"""GML: keys with values, in nested brackets. networkx's reader refuses undeclared parallel links."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import MAX_NESTING, GraphBuilder
from mpiemu.formats.topology_files.records import Record, fill, without_groups

SIGNATURE = re.compile(r"(?:^[ \t]*|\" )graph\s*\[", re.MULTILINE)

_TOKEN = re.compile(r'\n|#.*|"[^"]*"?|[\[\]]|[^\s\[\]"]+')
_KEY = re.compile(r"[A-Za-z_][\w.-]*")
_ENTITY = re.compile(r"&#?\w{1,10};")


@dataclass
class _Block:
    key: str
    line: int
    values: dict[str, str] = field(default_factory=dict)
    blocks: list["_Block"] = field(default_factory=list)


def read(text: str, builder: GraphBuilder) -> None:
    graphs = [block for block in _parse(text, builder).blocks if block.key == "graph"]
    if len(graphs) != 1:
        builder.line = graphs[1].line if graphs else 1
        raise InputError(f"The file holds {len(graphs)} graphs. Give it exactly one graph [ ... ].")
    directed = graphs[0].values.get("directed") == "1"

    def records(key: str, *needed: str) -> Iterator[Record]:
        for block in graphs[0].blocks:
            if block.key == key:
                builder.line = block.line
                if missing := [name for name in needed if name not in block.values]:
                    raise InputError(f"This {key} has no {missing[0]}. Add one.")
                ids, is_group = (
                    tuple(block.values[name] for name in needed),
                    block.values.get("isGroup") == "1",
                )
                yield Record(block.line, ids, block.values, directed, is_group)

    nodes, edges = list(records("node", "id")), list(records("edge", "source", "target"))
    fill(builder, without_groups(nodes, edges, builder), edges)


def _parse(text: str, builder: GraphBuilder) -> _Block:
    stack, tokens = [_Block("", 1)], _tokens(text, builder)
    for key in tokens:
        if key == "]" and len(stack) > 1:
            stack.pop()
            continue
        if not _KEY.fullmatch(key):
            raise InputError(f"{key[:40]!r} stands where a key belongs. Check the quotes and brackets above.")
        line, value = builder.line, next(tokens, "]")
        if value == "]":
            builder.line = line
            raise InputError(f"The key {key[:40]!r} has no value. Give it one, in quotes if it is text.")
        if value != "[":
            stack[-1].values[key] = _ENTITY.sub(lambda entity: html.unescape(entity[0]), value.strip('"'))
            continue
        if key in ("node", "edge") and stack[-1].key in ("", "node", "edge"):
            raise InputError(f"This {key} is not directly inside the graph. Add or remove a ] above it.")
        if len(stack) > MAX_NESTING:
            raise InputError(f"Brackets are nested more than {MAX_NESTING} deep. Flatten the file.")
        stack[-1].blocks.append(block := _Block(key, line))
        stack.append(block)
    if len(stack) > 1:
        builder.line = stack[-1].line
        raise InputError(f"The [ of this {stack[-1].key} is never closed. Add a ], or copy the file again.")
    return stack[0]


def _tokens(text: str, builder: GraphBuilder) -> Iterator[str]:
    builder.line = 1
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] == '"' and token.count('"') == 1:
            raise InputError('A " here or above has no partner. Add or remove one.')
        if token[0] not in "\n#":
            yield token
        builder.line += token.count("\n")
