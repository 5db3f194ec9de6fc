"""Reading a user's own traffic: each row's source and destination, and perhaps its count, start and rate."""

from collections.abc import Iterator
from functools import lru_cache, partial
from math import nan
from typing import Any

import numpy as np

from mpiemu.errors import InputError
from mpiemu.formats.numerals import parse_decimal, parse_whole
from mpiemu.formats.tables import DESTINATION, SOURCE, Column, Sheet, Table, is_prose
from mpiemu.formats.text_files import FilePath
from mpiemu.network.topology import Topology
from mpiemu.workloads.routing.numbering import Ends
from mpiemu.workloads.routing.timetable import Flows, Timetable
from mpiemu.workloads.routing.traffic import LAST_START, MAX_PACKETS, MAX_RATE, Listed

_ = "[ _-]?"  # between the words of a heading
_OF_AN_END = rf"{_}(node|rank|host|endpoint|proc(essor)?)?{_}(id|name|address)?"
_ROUND = "(round|cycle|tick|(time)?step)"
_BEGIN = f"((flow|packet){_})?(start|begin|inject(ion)?|send|release|creation|birth)"
_TIME = rf"({_BEGIN}{_}(time|at)?|time({_}stamp)?|created|at|ts?)"
_SIZE = f"((flow{_})?size)"
_RATE = f"(((flow|inject(ion)?|send(ing)?|offered){_})?(rate|load))"


def _in_units(name: str, units: str) -> str:
    """As in time_ns, time/ns and time in ns."""
    return rf"{name}[ _/-]?(in{_})?({units})"


def _in_other_units(name: str, usable: str) -> str:
    """As in time (ns) and time [ns]."""
    return rf"{name}\s*[(\[](?!\s*(in )?({usable})\s*[)\]]).*"


# `start` and `end` are a row's two ends unless the header has other names for those.
_SOURCE = Column(
    "source", rf"(?!start\b){SOURCE.heading}", None, (f"(source|src|from|sender){_OF_AN_END}", SOURCE.heading)
)
_DESTINATION = Column(
    "destination",
    rf"(?!end\b){DESTINATION.heading}",
    None,
    (f"(destination|dest|dst|to|target|receiver){_OF_AN_END}", DESTINATION.heading),
)
_COUNT = Column(
    "count",
    r"((packet|message)[ _]?)?count|(n|num|number)?[ _]?(packets|messages)|n|number",
    "",
    (_in_units(_SIZE, "packets|pkts") + f"|(n|num)?{_}(pkts|msgs)", _SIZE),
    misfit=rf"[^/]*bytes?[)\]]?|(n|num)?{_}flits|(message|msg){_}(size|length|len)|"
    + _in_units(_SIZE, "[kmg]?i?b|bits|flits")
    + "|"
    + _in_other_units(_SIZE, "packets?|pkts|messages"),
    fix="Sizes are in packets: divide by a packet's size, round up, and call it count. Or remove it.",
)
_START = Column(
    "start",
    rf"({_BEGIN}{_})?{_ROUND}|" + _in_units(_TIME, f"{_ROUND}s?"),
    "",
    (_TIME,),
    misfit=_in_units(f"(?!ts$){_TIME}", "[pnuµμm]?s(ecs?)?|(pico|nano|micro|milli)?seconds")
    + "|"
    + _in_other_units(_TIME, f"{_ROUND}s?"),
    fix="Starts are whole rounds: divide by the time of a hop, round off, and call it round. Or remove it.",
)
_FLITS_A_ROUND = f"flits?{_}(/|per|a){_}{_ROUND}"
_PACE = Column(
    "rate",
    f"{_RATE}|{_FLITS_A_ROUND}",
    "",
    misfit=_in_units(_RATE, "[kmgt]?(bps|b(its?|ytes?)?/s|pps)|pct|percent")
    + f"|[kmgt]?bps|packet{_}rate|"
    + _in_other_units(_RATE, _FLITS_A_ROUND),
    fix="Rates are in flits a round, of which a link carries 1: convert it, and call it rate. Or remove it.",
)
_ADVICE = (
    "Write a source, a destination and, if not 1, a count on each line, or name them in a header."
    " A start or a rate needs a header, such as source,dest,count,start,rate."
)
_ROW = np.dtype([("ends", "i8", 2), ("count", "i4"), ("start", "i4"), ("rate", "f8")])
_NO_COUNT = -1
_LIKE_BYTES = 64  # a size from which the file may mean those


def load_pairs(path: FilePath, each: int, shape: Topology) -> Listed:
    ends = Ends(shape)

    def parse(source: str, dest: str, count: str, start: str, rate: str) -> tuple[Any, ...]:
        return (ends.read(source), ends.read(dest)), _count(count), _start(start), _rate(rate)

    table = Table(
        (_SOURCE, _DESTINATION, _COUNT), parse, partial(is_prose, shape=shape), _ADVICE, (_START, _PACE)
    )
    rows = np.fromiter(sheet := table.open(path), _ROW)
    rows["ends"] = ends.settle(rows["ends"], sheet)
    has_both = (rows["count"] != _NO_COUNT) & ~np.isnan(rows["rate"])
    if (is_unclear := has_both & ((rows["count"] == 0) != (rows["rate"] == 0))).any():
        raise sheet.complaint(
            int(is_unclear.argmax()),
            "Beside each other, a count or a rate of 0 may mean nothing or no limit."
            " Leave the cell empty for no limit, or remove the row.",
        )
    notes = *sheet.notes("the traffic file"), *ends.notes(), *_notes_on_sizes(rows, sheet)
    return _traffic(rows[np.lexsort((rows["start"], rows["ends"][:, 0]))], each, notes)


def _traffic(rows: Any, each: int, notes: tuple[str, ...]) -> Listed:
    """Every rank gets a copy, so its columns are narrow."""
    is_endless = (rows["count"] == _NO_COUNT) & ~np.isnan(rows["rate"])
    endless, rows = rows[is_endless & (rows["rate"] > 0)], rows[~is_endless]
    listed = np.column_stack([rows["ends"].astype(np.int32), np.abs(rows["count"])])  # no count means 1
    rates = np.nan_to_num(rows["rate"])
    if not (len(endless) or rates.any() or rows["start"].any()):
        return Listed(each, listed, notes)
    source, dest = endless["ends"].T.copy()
    flows = Flows(source, dest, endless["start"].astype(np.int64), endless["rate"].copy())
    return Timetable(
        each,
        listed,
        notes,
        starts=rows["start"].copy(),
        rates=rates if rates.any() else None,
        flows=flows if len(endless) else None,
    )


def _notes_on_sizes(rows: Any, sheet: Sheet[Any]) -> Iterator[str]:
    heading = sheet.heading(_COUNT)
    if heading.lower().endswith("size") and rows["count"].max() >= _LIKE_BYTES:
        yield f"The column {heading!r} is read as packets. If it holds bytes, divide by a packet's size."


@lru_cache(1 << 10)
def _count(cell: str) -> int:
    try:
        return parse_whole(cell, "count", 0, MAX_PACKETS) if cell else _NO_COUNT
    except InputError as error:
        raise InputError(f"{error} It counts packets, not bytes; a rate needs the heading rate.") from None


def _start(cell: str) -> int:
    try:
        return parse_whole(cell, "start", 0, LAST_START) if cell else 0
    except InputError as error:
        raise InputError(
            f"{error} Starts are rounds: subtract the first time, divide by the time of a hop, and round off."
        ) from None


@lru_cache(1 << 10)
def _rate(cell: str) -> float:
    rate = parse_decimal(cell) if cell else nan
    if rate is None or rate > MAX_RATE:
        raise InputError(
            f"The rate cannot be {cell[:40]!r}. Give flits a round, of which a link carries 1, such as 0.2."
        )
    return rate
