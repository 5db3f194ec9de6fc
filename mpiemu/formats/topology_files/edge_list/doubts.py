"""Tables that can be read as an edge list, but are something else."""

import re
from collections import Counter
from collections.abc import Sequence

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.edge_list.header import Header
from mpiemu.formats.topology_files.edge_list.rows import Row
from mpiemu.formats.topology_files.foreign import no_edge_list

_LINK_BY_LINK = "Write each link on a line of its own, as networkx.write_edgelist does."
_VALUE = re.compile(r"[-+./~]*[0-9]|[.~]*/|(?:yes|no|true|false|on|off)$", re.IGNORECASE)


def refuse_other_tables(rows: Sequence[Row], header: Header | None) -> None:
    if header and header.ends:
        return
    if header and (header.denies_first_columns() or not (header.describes_links() or _may_be_ends(rows))):
        raise InputError(
            f"The header {', '.join(header.cells)[:80]!r} does not say which two columns are the ends of a"
            " link. Call them source and target. If they are the first two, you may give --format edges."
        )
    if _is_metis(rows):
        raise no_edge_list("a graph for METIS, whose line n lists node n's neighbours", _LINK_BY_LINK)
    if _is_adjacency_list(rows):
        raise no_edge_list("an adjacency list", _LINK_BY_LINK)
    if _is_names_with_values(rows):
        raise no_edge_list("a list of names with their values")


def _may_be_ends(rows: Sequence[Row]) -> bool:
    return _ends_share_a_name(rows) or all(name.isdecimal() for row in rows for name in row.cells[:2])


def _ends_share_a_name(rows: Sequence[Row]) -> bool:
    links = [row.cells for row in rows if len(row.cells) > 1]
    return not {cells[0] for cells in links}.isdisjoint(cells[1] for cells in links)


def has_text_columns(rows: Sequence[Row]) -> bool:
    """Whether the words after the second are columns, and neither neighbours nor the rest of a name."""
    if len({len(row.cells) for row in rows}) > 1 or not _ends_share_a_name(rows):
        return False
    names = {name for row in rows for name in row.cells[:2] if not name.isdecimal()}
    return all(names.isdisjoint(row.cells[2:]) for row in rows)


def _is_metis(rows: Sequence[Row]) -> bool:
    """The first line counts nodes and links, and each link stands in two lines."""
    if len(rows) < 4 or rows[0].cells[:2] != [
        str(len(rows) - 1),
        str(sum(len(r.cells) for r in rows[1:]) // 2),
    ]:
        return False
    arcs = {(str(node), other) for node, row in enumerate(rows[1:], 1) for other in row.cells}
    return all((b, a) in arcs for a, b in arcs)


def _is_adjacency_list(rows: Sequence[Row]) -> bool:
    """Each node starts one row, and the rows are of many lengths or list each link from both ends."""
    widths = {len(row.cells) for row in rows}
    if max(widths, default=0) < 3 or 0 in widths:
        return False
    firsts = {row.cells[0] for row in rows}
    if len(firsts) < len(rows) or not all(firsts.issuperset(row.cells) for row in rows):
        return False
    arcs = {(row.cells[0], other) for row in rows for other in row.cells[1:]}
    return 1 in widths or len(widths) > 2 or all(a != b and (b, a) in arcs for a, b in arcs)


def _is_names_with_values(rows: Sequence[Row]) -> bool:
    """Most rows pair a word with a number or a path, and they hang together in small pieces only."""
    pairs = [row.cells[:2] for row in rows if len(row.cells) > 1]
    mixed = sum(bool(_VALUE.match(a)) != bool(_VALUE.match(b)) for a, b in pairs)
    if len(pairs) < 2 or 2 * mixed <= len(pairs) or _ends_share_a_name(rows):
        return False
    from scipy.cluster.hierarchy import DisjointSet

    pieces = DisjointSet(name for pair in pairs for name in pair)
    for pair in pairs:
        pieces.merge(*pair)
    return 3 * max(Counter(pieces[a] for a, _ in pairs).values()) <= 2 * len(pairs)
