"""Fault lists as users type them: `A`, `A--B`, `A->B`, each with an optional `@5` or `@5..9`."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from mpiemu.errors import InputError
from mpiemu.formats.numerals import parse_share
from mpiemu.formats.tables import DESTINATION, SOURCE, Column, is_prose, read_rows
from mpiemu.formats.text_files import FilePath, content_lines, read_text, split_items, unquote
from mpiemu.network.fault_draw import MAX_COUNT, Amount
from mpiemu.network.faults import NEVER, NO_PORT, FaultSet, Outage
from mpiemu.network.topology import Topology

_END = r"""(?:"[^"]*"|'[^']*'|(?:(?!--|->)[^@])+?)"""
_FAULT = re.compile(
    rf"(?P<a>{_END})(?:(?P<arrow>--|->)(?P<b>{_END})(?:\[(?P<cable>[0-9]{{1,5}})\])?)?"
    r"(?:@(?P<start>[0-9]{1,9})(?:\.\.(?P<end>[0-9]{1,9}))?)?"
)
# Word processors turn -- into a dash, and -> into an arrow.
_SIGNS = {"–": "--", "—": "--", "<->": "--", "↔": "--", "→": "->", "…": ".."}
_JOINED = re.compile(rf"""("[^"]*"|'[^']*')|\s?(--|->|@|\.\.|{"|".join(_SIGNS)})\s?""")
_MOST_LISTED, _LARGEST_SCANNED = 1000, 1 << 20
_ROUND = Column("round", r"round|time|at")


def parse_faults(
    shape: Topology, listed: str | Iterable[str | int] = (), file: FilePath | None = None
) -> FaultSet:
    found: list[Outage] = []
    if isinstance(listed, str):
        listed = listed.splitlines()
    elif not isinstance(listed, Iterable):
        raise InputError(
            f"Faults cannot be {listed!r}. Give text or a list; a count goes in node_faults, and a path in"
            " faults_file."
        )
    for item in listed:
        if isinstance(item, str):
            found += _parse_typed(shape, item)
        else:
            found.append(Outage(shape.address(item), NO_PORT, 0, NEVER))
    if file is not None:
        found += _read_file(shape, file)
    return FaultSet(shape).with_outages(found)


def _parse_typed(shape: Topology, line: str) -> list[Outage]:
    try:
        return _parse_line(shape, line)
    except InputError:
        if os.path.isfile(line):
            raise InputError(f"{line} is a file, not a fault. Give it with --faults-file.") from None
        raise


def _read_file(shape: Topology, path: FilePath) -> Iterator[Outage]:
    def is_heading(line: str) -> bool:
        if is_title := is_prose(line, shape):
            _refuse_columns(path, line)
        return is_title

    for row in read_rows(path, content_lines(read_text(path)), partial(_parse_line, shape), is_heading):
        yield from row


def _refuse_columns(path: FilePath, header: str) -> None:
    """Every cell is a fault of its own, so a link's two ends would be read as two dead processors."""
    names = [unquote(cell.strip()) for cell in re.split(r"[,;|\t]", header)]
    if len(names) == 1 and len(header.split()) == 2:  # more words are a sentence
        names = header.split()
    if any(map(SOURCE.is_called, names)) and any(map(DESTINATION.is_called, names)):
        raise InputError(f"{path} has a link's ends in two columns. Write each link in one cell, as A--B.")
    if any(map(_ROUND.is_called, names[1:])):
        raise InputError(f"{path} has the rounds in a column. Write each fault in one cell, as A@5.")


def _parse_line(shape: Topology, line: str) -> list[Outage]:
    return [fault for item in split_faults(line) for fault in parse_fault(shape, item)]


def split_faults(line: str) -> list[str]:
    return [item for item in split_items(_tidied(line)) if unquote(item)]


def _tidied(text: str) -> str:
    """With plain signs, and no spaces round them."""
    return _JOINED.sub(lambda match: match[1] or _SIGNS.get(match[2], match[2]), " ".join(text.split()))


def parse_fault(shape: Topology, item: str) -> Iterator[Outage]:
    # In quotes stands either a name, whatever is in it, or a spreadsheet's cell, arrow and all.
    if (inside := unquote(item)) != item and shape.has_address(inside):
        yield Outage(shape.address(inside), NO_PORT, 0, NEVER)
        return
    match = _FAULT.fullmatch(inside if inside == item else _tidied(inside))
    if match is None:
        raise InputError(
            f"Cannot read the fault {item[:60]!r}. Write A for a processor, A--B for a link, A->B for one"
            " direction, and add @5 or @5..9 for the rounds in which it is dead."
        )
    start, end = int(match["start"] or 0), int(match["end"] or NEVER)
    if end <= start:
        raise InputError(f"The fault {item!r} ends before it starts. Write the earlier round first.")
    one, hyphen, other = match["a"].partition("-")
    if hyphen and not shape.has_address(match["a"]) and shape.has_address(one) and shape.has_address(other):
        raise InputError(f"{match['a']} has one hyphen. For the link between the two, write {one}--{other}.")
    a = shape.address(unquote(match["a"]))
    if not match["arrow"]:
        yield Outage(a, NO_PORT, start, end)
        return
    ports = _links_between(shape, a, shape.address(unquote(match["b"])))
    if not ports:
        neighbors = ", ".join(shape.format_address(shape.neighbor(a, port)) for port in shape.ports(a)[:8])
        raise InputError(f"{shape} has no link {item}. Among the neighbours of {match['a']} are {neighbors}.")
    if match["cable"]:
        if not 1 <= int(match["cable"]) <= len(ports):
            raise InputError(
                f"{shape} has no link {item}. Number the links between those two from 1 to {len(ports)}."
            )
        ports = [ports[int(match["cable"]) - 1]]
    for port in ports:
        yield Outage(a, port, start, end)
        if match["arrow"] == "--":
            yield Outage(int(shape.neighbor(a, port)), int(shape.arrival_port(a, port)), start, end)


def _links_between(shape: Topology, a: int, b: int) -> list[int]:
    """The ports of a, in an order that makes A--B[2] and B--A[2] the same link."""
    return sorted(shape.ports_between(a, b), key=lambda port: int(shape.link_id(a, port)))


def format_link(shape: Topology, address: int, port: int, both_ways: bool) -> str:
    there = int(shape.neighbor(address, port))
    parallel = _links_between(shape, address, there) if shape.has_parallel_links else [port]
    which = f"[{parallel.index(port) + 1}]" if len(parallel) > 1 else ""
    return f"{shape.quote_address(address)}{'--' if both_ways else '->'}{shape.quote_address(there)}{which}"


def format_faults(faults: FaultSet) -> Iterator[str]:
    """Every fault, written so that `parse_faults` reads it back."""
    name, link = faults.shape.quote_address, partial(format_link, faults.shape)
    yield from map(name, faults.dead_nodes())
    for arc in faults.dead_links():
        yield link(*arc, faults.arc_is_dead(*faults.reverse(*arc)))
    outages = set(faults.outages)
    for address, port, start, end in faults.outages:
        when = f"@{start}" if end == NEVER else f"@{start}..{end}"
        if port == NO_PORT:
            yield name(address) + when
            continue
        back = faults.reverse(address, port)
        both_ways = Outage(*back, start, end) in outages
        if not both_ways or (address, port) < back:
            yield link(address, port, both_ways) + when


def parse_amount(given: int | float | str | None, option: str) -> Amount:
    text = str(given or 0).strip()
    if re.fullmatch("[0-9]{1,18}", text):
        if int(text) > MAX_COUNT:
            raise InputError(
                f"{option} {text} is above the limit of {MAX_COUNT:,}. Give a rate, such as 20%."
            )
        return Amount(count=int(text))
    if (share := parse_share(text)) is not None:
        if text.endswith("%"):
            return Amount(rate=share)
        raise InputError(f"{option} {text} is no whole count. Did you mean {share * 100:g}%?")
    raise InputError(f"{option} takes a count such as 7, or a rate from 0% to 100%, not {given!r}.")


def list_faults(faults: FaultSet) -> list[str] | None:
    """For a result. None if they are too many to list, or to look for."""
    if (faults.node_rate or faults.link_rate) and faults.shape.size > _LARGEST_SCANNED:
        return None
    listed = list(islice(format_faults(faults), _MOST_LISTED + 1))
    return listed if len(listed) <= _MOST_LISTED else None
