"""An edge list: two names on each line, or one for a node without links. With ports, it is a cable list."""

import re
import unicodedata
from functools import partial

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.builder import MAX_LINKS, MAX_NODES, Format, GraphBuilder
from mpiemu.formats.topology_files.edge_list import cables
from mpiemu.formats.topology_files.edge_list.notes import notes_on
from mpiemu.formats.topology_files.edge_list.table import EXPORT_MARK, Table
from mpiemu.formats.topology_files.foreign import refuse_foreign
from mpiemu.formats.topology_files.hardware import parse_speed, port_number
from mpiemu.formats.topology_files.records import note_on_both_ways, without_answers
from mpiemu.network.graph import Cable, Device

_DIRECTED = re.compile(r"\A(?:[#%].*\n)*?(?:# Directed graph|% asym)\b")  # as SNAP and KONECT say it


def read(text: str, builder: GraphBuilder, told: str = "") -> None:
    """`told` is the format that the user gave. Without one, the file has to look like an edge list."""
    if text.count("\n") > MAX_LINKS + MAX_NODES:  # refused before the rows fill the memory
        raise InputError(f"An edge list may have {MAX_LINKS + MAX_NODES:,} lines. Use a part of the network.")
    if not told:
        refuse_foreign(text)
    listed = Table(unicodedata.normalize("NFC", text), builder, told).links()
    if repeated := len(listed) - len(links := cables.listed_once(listed)):
        builder.notes.append(f"Rows that repeat a cable, with both of its ports, are ignored: {repeated:,}.")
    for builder.line in (link.line for link in links if "-" in link.ends):
        raise InputError("A dash is no node. Fill the cell, or remove the row.")
    names = list(dict.fromkeys(name for link in links for name in link.ends))
    if all(name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    for name in names:
        builder.mention(Device(name))
    builder.notes += notes_on(links, names)
    links = [link for link in links if len(link.ends) == 2]
    if told == "arcs" or (not told and _DIRECTED.match(text)):
        links = list(without_answers(links, lambda link: tuple(link.ends), builder))
    else:
        arcs = (tuple(link.ends) for link in links if not link.ports)
        builder.notes += note_on_both_ways(arcs, " With --format arcs, two opposite rows are one link.")
    for link in links:
        a, b = (builder.places[end] for end in link.ends)
        a_port, b_port = map(port_number, link.ports) if link.ports else (None, None)
        builder.connect(Cable(a, b, a_port, b_port, parse_speed(link.speed) if link.speed else None))


FORMATS = (
    Format("edges", lambda text: text.startswith(EXPORT_MARK), partial(read, told="edges")),
    Format("arcs", lambda _: False, partial(read, told="arcs")),
    Format("cables", lambda _: False, partial(read, told="cables")),
)
