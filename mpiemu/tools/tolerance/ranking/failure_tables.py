"""The failures of a ranking as tables of text, with alike ones folded into a row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from mpiemu.report.result import Line, Renderable, counted, sheet, shortened, styled
from mpiemu.tools.tolerance.ranking.records import Failure

MOST_ROWS = 8
_ROOM = 40  # characters for a list of names


def failure_tables(failures: Sequence[Failure]) -> Iterator[Renderable]:
    cutting = [f for f in failures if f.hosts_lost or f.hosts_degraded or f.unrouted_pairs]
    cutting.sort(key=lambda f: (-len(f.hosts_lost), -(f.unrouted_pairs or 0), -len(f.hosts_degraded)))
    slowing = [f for f in failures if f.only_slows]
    breaking = sorted((f for f in failures if f.pairs_cut), key=_pairs, reverse=True)
    yield _table("Failures that cut hosts or adapters off", cutting, describe_loss, _same_loss)
    if is_rerouted := all(failure.is_rerouted for failure in failures):
        yield _table("Failures that lose no host, but raise the worst load", slowing, _rise, _same_rise)
    if any(failure.pairs_cut is not None for failure in failures):
        yield _table("Failures that cut most pairs on the installed routes", breaking, _cut, _same_cut)
    ending = f"--json lists all {counted(len(failures), 'failure')}."
    if is_rerouted and (others := len(failures) - len({f.fault for f in (*cutting, *slowing, *breaking)})):
        ending += f" Those that neither cut anything off nor raise the worst load: {others:,}."
    if any(failure.hosts_degraded for failure in cutting):
        ending = f"A degraded host loses some of its adapters.\n{ending}"
    yield styled(f"\n{ending}")


def _table(
    title: str,
    failures: Sequence[Failure],
    cost: Callable[[Sequence[Failure]], str],
    likeness: Callable[[Failure], Hashable],
) -> Renderable:
    """One row for each set of alike failures, which names the worst of them."""
    if not failures:
        return styled(f"\n{title}: none", "bold")
    folded = defaultdict[Hashable, list[Failure]](list)
    for failure in failures:
        folded[failure.kind, likeness(failure)].append(failure)
    rows = list(folded.values())
    lines: list[Line] = [(cost(alike), _describe(alike)) for alike in rows[:MOST_ROWS]]
    if milder := [failure for alike in rows[MOST_ROWS:] for failure in alike]:
        lines.append(("milder", _kinds(milder)))
    return sheet(f"\n{title}", lines)


def _kinds(failures: Sequence[Failure]) -> str:
    counts = Counter(failure.kind for failure in failures)
    return ", ".join(counted(n, kind, "switches" if kind == "switch" else None) for kind, n in counts.items())


def _describe(alike: Sequence[Failure]) -> str:
    first, heading = alike[0], _kinds(alike) + (", such as" if len(alike) > 1 else ":")
    if any(place.guid or place.port is not None for place in first.places):
        lines = [f"{heading}\n  " + "\n  to ".join(map(str, first.places))]
        if len(first.places) == 2:
            lines.append(f"  {first.fault}")
    else:
        lines = [f"{heading} {first.fault}"]
    if first.hosts_lost and first.hosts_lost != [first.fault]:
        lines.append(f"  loses {a_few(first.hosts_lost)}")
    if len(first.places) == 1 and (others := [failure.fault for failure in alike[1:]]):
        lines.append(f"  alike: {a_few(others)}")
    return "\n".join(lines)


def a_few(names: Sequence[str]) -> str:
    return shortened(names, max(1, _ROOM // (1 + max(map(len, names)))))


def _span(values: Iterable[float], form: str) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (ordered[0], ordered[-1])))


def describe_loss(alike: Sequence[Failure]) -> str:
    parts = [
        ("host", "lost", [len(failure.hosts_lost) for failure in alike]),
        ("pair", "unrouted", [failure.unrouted_pairs or 0 for failure in alike]),
        ("host", "degraded", [len(failure.hosts_degraded) for failure in alike]),
    ]
    return "\n".join(
        f"{_span(counts, ',')} {thing}{'s' * (max(counts) > 1)} {fate}"
        for thing, fate, counts in parts
        if any(counts)
    )


def _same_loss(failure: Failure) -> Hashable:
    return len(failure.hosts_lost), bool(failure.unrouted_pairs)


def _rise(alike: Sequence[Failure]) -> str:
    return (
        _span((f.worst_rise for f in alike), "+.1%") + "\non a host cable" * alike[0].is_worst_on_host_cable
    )


def _same_rise(failure: Failure) -> Hashable:
    return f"{failure.worst_rise:.0%}", failure.is_worst_on_host_cable


def _pairs(failure: Failure) -> tuple[int, int]:
    return failure.pairs_cut or 0, failure.pairs_to_reroute or 0


def _cut(alike: Sequence[Failure]) -> str:
    cut, to_reroute = zip(*map(_pairs, alike), strict=True)
    share = "" if cut == to_reroute else f"{_span(to_reroute, ',')} of them\n"
    fate = f"{share}until rerouting" if any(to_reroute) else "until repair"
    return f"{_span(cut, ',')} pair{'s' * (max(cut) > 1)} cut\n{fate}"


def _same_cut(failure: Failure) -> Hashable:
    """Counts differ from port to port, so a row for each would leave no room for the milder kinds."""
    cut, to_reroute = _pairs(failure)
    return bool(to_reroute), cut == to_reroute
