"""Pajek's .net files.

networkx's reader is not used: it joins vertices that share a label, and takes *Edgeslist for *Edges.
"""

import re
from collections.abc import Iterator

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import GraphBuilder, check_link_count, check_node_count
from mpiemu.formats.topology_files.records import Record, fill

SIGNATURE = re.compile(r"^[ \t]*\*vertices[ \t]+\d", re.MULTILINE | re.IGNORECASE)

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_SECTIONS = ("*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
_ZERO = re.compile(r"0+\.?0*")


def read(text: str, builder: GraphBuilder) -> None:
    nodes: dict[str, Record] = {}
    edges: list[Record] = []
    for section, row, words in _rows(text, builder):
        if words[0].lower() == "*vertices":
            if nodes:
                raise InputError(
                    "A second list of vertices starts here. Put each network in a file of its own."
                )
            check_node_count(count := _count(words))
            nodes = {str(number): Record(builder.line, (str(number),)) for number in range(1, count + 1)}
        elif section == "*vertices":
            nodes[_vertex(words[0], nodes)].attributes["label"] = "".join(words[1:2])
        else:
            ends = _ends(section, row, words, len(nodes))
            tail, *heads = (_vertex(end, nodes) for end in ends)
            is_directed = not section.startswith("*edges")
            edges += (Record(builder.line, (tail, head), {}, is_directed) for head in heads)
            check_link_count(len(edges))
    labels = {number: node.attributes.get("label") or number for number, node in nodes.items()}
    if len(set(labels.values())) == len(labels):  # else the label 1 would mean the vertex with that number
        for record in *nodes.values(), *edges:
            record.ids = tuple(labels[number] for number in record.ids)
    fill(builder, nodes.values(), edges)


def _rows(text: str, builder: GraphBuilder) -> Iterator[tuple[str, int, list[str]]]:
    """Each with its section, and its number there. Of the sections' own lines, only *Vertices is a row."""
    section, row = "", 0
    for line in builder.lines(text):
        words, row = [quoted or plain for quoted, plain in _WORD.findall(line)], row + 1
        if line.startswith("%") or words[0].lower() == "*network":
            row -= 1
            continue
        if line.startswith("*"):
            section, row = words[0].lower(), 0
            if section not in _SECTIONS:
                raise InputError(f"{words[0][:40]} is no part of a network. Save the network alone, as .net.")
        if section and (row or section == "*vertices"):
            yield section, row, words


def _count(words: list[str]) -> int:
    if len(words) < 2 or not re.fullmatch("[0-9]{1,18}", words[1]):
        raise InputError("*Vertices lacks their number. Write a line like *Vertices 12.")
    return int(words[1])


def _ends(section: str, row: int, words: list[str], size: int) -> list[str]:
    """A vertex, and then those that the row links it with."""
    if section == "*matrix":
        if len(words) != size:
            raise InputError(f"This row has {len(words):,} entries for {size:,} vertices. Save it as *Edges.")
        return [
            str(row),
            *(str(column) for column, entry in enumerate(words, 1) if not _ZERO.fullmatch(entry)),
        ]
    if section.endswith("list"):
        return words
    if len(words) < 2:
        raise InputError(f"{words[0][:40]!r} has no other end. Write two vertices' numbers on a line.")
    return words[:2]


def _vertex(word: str, nodes: dict[str, Record]) -> str:
    if word not in nodes:
        raise InputError(f"{word[:40]!r} is no vertex. They are numbered from 1 to {len(nodes):,}.")
    return word
