"""Every benchmark beside its peer: .venv/bin/python benchmarks/run.py [WORD ...] [--repeats N]"""

import argparse

from measure import NotInstalled
from rich.console import Console
from rich.table import Table
from rows import ROWS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose name has one of these")
    parser.add_argument("--repeats", type=int, default=3)
    options, console = parser.parse_args(), Console(width=150)
    table = Table("Work", "Unit", "mpiemu", "Peer", "Its figure", "Ratio", "Target", box=None)
    for row in ROWS:
        if not options.words or any(word in row.work for word in options.words):
            with console.status(row.work):
                table.add_row(row.work, row.unit, *cells(row, options.repeats))
    console.print(table)


def cells(row, repeats):
    try:
        ours, peer, ratio = row.measure(repeats)
    except NotInstalled:
        return "", row.peer_name, "not installed"
    verdict = "met" if row.is_met(ratio) else "MISSED"
    target = "" if row.target is None else f"{'≤' if row.at_most else '≥'} {row.target}: {verdict}"
    return show(ours), row.peer_name, *((show(peer), show(ratio)) if row.peer else ("", "")), target


def show(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    main()
