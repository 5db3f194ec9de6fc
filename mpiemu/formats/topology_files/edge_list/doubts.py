"""Tables that can be read as an edge list, but are something else."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from mpiemu.errors import InputError
from mpiemu.formats.topology_files.edge_list.cables import may_be_cables
from mpiemu.formats.topology_files.edge_list.header import Header
from mpiemu.formats.topology_files.edge_list.rows import NUMBER, Row
from mpiemu.formats.topology_files.foreign import no_edge_list

_LINK_BY_LINK = "Write each link on a line of its own, as networkx.write_edgelist does."
_VALUE = re.compile(r"[-+./~]*[0-9]|[.~]*/|(?:yes|no|true|false|on|off)$", re.IGNORECASE)


def refuse_other_tables(rows: Sequence[Row], header: Header | None) -> None:
    if header and header.ends:
        return
    if header and _are_no_ends(header, rows):
        raise InputError(
            f"The header {', '.join(header.cells)[:80]!r} does not say which two columns are the ends of a"
            " link. Call them source and target. Or give --format edges if they are the first two, and"
            " --format cables for device, port, device, port."
        )
    if may_be_cables(rows) and not _ends_share_a_name(rows):
        raise no_edge_list("a cable list", "If a row is device, port, device, port, give --format cables.")
    if _lists_neighbors_by_line(rows):
        raise no_edge_list("a graph as for METIS, whose line n lists node n's neighbours", _LINK_BY_LINK)
    if _is_inet(rows):
        raise no_edge_list("a file of Inet", "Keep only its links, which are its last rows.")
    if _is_adjacency_list(rows):
        raise no_edge_list("an adjacency list", _LINK_BY_LINK)
    if not header and (_has_nodes_in_later_cells(rows) or _has_tags(rows)):
        raise InputError(
            "The first two columns do not seem to be the ends of links, as later ones name nodes too. Write"
            " one link on a line, below a header that calls its ends source and target. If the first two"
            " are the ends, give --format edges."
        )
    if _is_names_with_values(rows):
        raise no_edge_list("a list of names with their values")


def _are_no_ends(header: Header, rows: Sequence[Row]) -> bool:
    """Of the first two columns, where the header names no ends."""
    if header.denies_first_columns() and len(header.cells) > 2:
        return True
    are_numbers = all(name.isdecimal() for row in rows for name in row.cells[:2])
    return not (header.describes_links() or are_numbers or _ends_share_a_name(rows))


def _ends_share_a_name(rows: Sequence[Row]) -> bool:
    links = [row.cells for row in rows if len(row.cells) > 1]
    return not {cells[0] for cells in links}.isdisjoint(cells[1] for cells in links)


def has_text_columns(rows: Sequence[Row]) -> bool:
    """Whether the words after the second are columns, and neither neighbours nor the rest of a name."""
    if len({len(row.cells) for row in rows}) > 1 or not _ends_share_a_name(rows):
        return False
    names = {name for row in rows for name in row.cells[:2] if not name.isdecimal()}
    return all(names.isdisjoint(row.cells[2:]) for row in rows)


def _has_nodes_in_later_cells(rows: Sequence[Row]) -> bool:
    """As with several neighbours in a row, or a relation between the ends. spine2 is a node if spine1 is."""

    def stem(name: str) -> str:
        return "" if NUMBER.fullmatch(name) else name.rstrip("0123456789")

    wide = [row for row in rows if len(row.cells) > 2 and not row.complaint]
    stems = {stem(name) for row in rows for name in row.cells[:2]} - {""} if wide else set()
    return bool(wide) and 3 * sum(not stems.isdisjoint(map(stem, row.cells[2:])) for row in wide) >= len(rows)


def _has_tags(rows: Sequence[Row]) -> bool:
    """Whether one of the first two columns holds a word or two, as in "link 0 1", beside the ends."""
    if any(len(row.cells) < 3 for row in rows):
        return False
    first, second, third = ({row.cells[place] for row in rows} for place in range(3))
    return any(
        len(tags) <= 2 and all(map(str.isalpha, tags)) and 1 < len(third) <= 2 * len(ends & third)
        for tags, ends in ((first, second), (second, first))
    )


def _lists_neighbors_by_line(rows: Sequence[Row]) -> bool:
    """Each link then stands in two lines, and the first line may count nodes and links."""
    if len(rows) < 4:
        return False
    first, cells = rows[0].cells, sum(len(row.cells) for row in rows[1:])
    is_counted = first[:1] == [str(len(rows) - 1)]
    if is_counted and len(first) > 2 and re.fullmatch("0*1[01]?", first[2]):  # with weights among the nodes
        links = [str((cells - weights) // each) for weights in (0, len(rows) - 1) for each in (2, 4)]
        return first[1] in links and len(rows[1].cells) != len(first)
    if is_counted and first[1:2] == [str(cells // 2)]:
        rows = rows[1:]
    elif len(first) < 3:
        return False
    return any(_is_symmetric(enumerate((row.cells for row in rows), start)) for start in (0, 1))


def _is_symmetric(neighbors: Iterable[tuple[object, Sequence[str]]]) -> bool:
    arcs = {(str(node), other) for node, others in neighbors for other in others}
    return all(a != b and (b, a) in arcs for a, b in arcs)


def _is_inet(rows: Sequence[Row]) -> bool:
    """Counts of nodes and links, a row for each node with its place, and a row for each link."""
    counts = rows[0].cells if rows else []
    if len(counts) != 2 or not all(re.fullmatch("[1-9][0-9]{0,8}", count) for count in counts):
        return False
    nodes, links = map(int, counts)
    return len(rows) == 1 + nodes + links and all(len(row.cells) == 3 for row in rows[1:])


def _is_adjacency_list(rows: Sequence[Row]) -> bool:
    """Each node starts one row, and the rows are of many lengths or list each link from both ends."""
    widths = {len(row.cells) for row in rows}
    if max(widths, default=0) < 3 or 0 in widths:
        return False
    firsts = {row.cells[0] for row in rows}
    if len(firsts) < len(rows) or not all(firsts.issuperset(row.cells) for row in rows):
        return False
    return 1 in widths or len(widths) > 2 or _is_symmetric((row.cells[0], row.cells[1:]) for row in rows)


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
