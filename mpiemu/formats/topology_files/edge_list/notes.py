"""Whatever in an edge list may have been meant otherwise than it was read."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from mpiemu.formats.topology_files.edge_list.cables import Link, first_shared_port
from mpiemu.formats.topology_files.hardware import parse_speed


def notes_on(links: Sequence[Link], names: Iterable[str]) -> Iterator[str]:
    if alone := [link.line for link in links if len(link.ends) == 1]:
        yield f"A name that stands alone, as on line {alone[0]}, is read as a node without links."
    later = {name for link in links[1:] for name in link.ends}
    if later and len(links[0].ends) > 1 and later.isdisjoint(links[0].ends):
        yield f"Line {links[0].line} links two nodes that no other line names. If it is a title, remove it."
    if shared := first_shared_port(links):
        yield f"{shared} Both are kept."
    if odd := [link.speed for link in links if link.speed and not parse_speed(link.speed)]:
        yield f"Speeds that are not like 100G or 25 Gb/s, such as {odd[0][:20]!r}, are ignored: {len(odd):,}."
    spellings: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).lower().lstrip("0").rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name:
            yield f"{other!r} and {name!r} are read as two nodes. If they are one, spell them alike."
            break
