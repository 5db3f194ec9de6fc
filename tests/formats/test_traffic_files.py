"""What a traffic file's headings, cells and numbers mean, and when they are refused."""

import random
import re
from contextlib import suppress

import networkx as nx
import pytest
from test_parsers import mutations

import mpiemu
from mpiemu import InputError
from mpiemu.formats.tables import plain_row
from mpiemu.formats.text_files import is_comment, split_cells
from mpiemu.formats.topologies import load_topology
from mpiemu.workloads.routing.timetable import Timetable
from mpiemu.workloads.routing.traffic_file import load_pairs

RING = nx.cycle_graph(8)


@pytest.fixture
def read(tmp_path):
    def read_for(text, topology=RING):
        (tmp_path / "traffic").write_text(text, encoding="utf-8")
        return load_pairs(tmp_path / "traffic", 1, load_topology(topology))

    return read_for


def meaning(traffic):
    """Source, destination, count, start and rate, with None for no count."""
    if not isinstance(traffic, Timetable):
        return [(*row, 0, 0) for row in traffic.rows.tolist()]
    rates = [0] * len(traffic.rows) if traffic.rates is None else traffic.rates.tolist()
    rows = [(*row, *more) for row, *more in zip(traffic.rows.tolist(), traffic.starts, rates, strict=True)]
    return rows + [(a, b, None, *more) for a, b, *more in zip(*traffic.flows or (), strict=True)]


@pytest.mark.parametrize(
    "header",
    [
        "source,dest,count,time",
        "Src,Dst,Size,Start",
        "start,end,packets,round",
        "start,dest,n,Start Time",
        "src_rank,dst_rank,size (packets),start",
        "from,to,flow_size,start_cycle",
        "u,v,num_pkts,timestamp",
        "from to count start round",
        "from to count time (cycles)",
        "# src dst size t",
        "sender\treceiver\tsize_packets\tinjectionTime",
    ],
)
def test_headings_of_a_size_and_a_start(header, read):
    separator = next((mark for mark in ",\t" if mark in header), " ")
    traffic = read(f"{header}\n{separator.join('1234')}")
    assert (meaning(traffic), traffic.notes) == ([(1, 2, 3, 4, 0)], ())


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("start,end\n1,2", [(1, 2, 1, 0, 0)]),
        ("stop start\n1 2", [(2, 1, 1, 0, 0)]),
        ("end,start,count\n1,2,3", [(2, 1, 3, 0, 0)]),
        ("from,to,start\n1,2,9\n1,3,\n1,4,5.0", [(1, 3, 1, 0, 0), (1, 4, 1, 5, 0), (1, 2, 1, 9, 0)]),
        ("from;to;Injection rate\n1;2;0,25\n1;3;5%\n1;4;0", [(1, 2, None, 0, 0.25), (1, 3, None, 0, 0.05)]),
        ("from,to,rate (flits/cycle),count\n1,2,.5,7\n1,3,,", [(1, 2, 7, 0, 0.5), (1, 3, 1, 0, 0)]),
        ("Traffic per round\n1 2 3", [(1, 2, 3, 0, 0)]),
        ("Load from Oslo\n1 2 3", [(1, 2, 3, 0, 0)]),
    ],
)
def test_particular_files(text, rows, read):
    assert meaning(read(text)) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("from,to,time_ns\n1,2,3", "'time_ns' may be the start.*whole rounds: divide"),
        ("from,to,count,Start (µs)\n1,2,3,4", "may be the start"),
        ("from to time [s]\n1 2 3", "may be the start"),
        ("# src dst start_us\n1 2 3", "may be the start"),
        ("from,to,time\n1,2,3\n1,2,0.5", "line 3: The start cannot be '0.5'.*round off"),
        ("from,to,time\n1,2,500ns", "Starts are rounds"),
        ("from,to,time\n1,2,-1", "from 0 to 2,000,000,000"),
        ("from,to,time\n1,2,1700000000000", "subtract the first"),
        ("from,to,time,start\n1,2,3,4", "Two columns may be the start"),
        ("id,from,to,size_bytes\n0,1,2,4096", "Sizes are in packets: divide"),
        ("time,from,to,size (KB)\n0,1,2,4", "Sizes are in packets"),
        ("left,right,bytes\n1,2,4096", "Sizes are in packets"),
        ("time,from,to,msg_size\n0,1,2,4", "Sizes are in packets"),
        ("from,to,size\n1,2,4KB", "packets, not bytes"),
        ("from,to,rate (Gb/s)\n1,2,10", "Rates are in flits a round"),
        ("from,to,rate (bytes/s)\n1,2,10", "Rates are in flits a round"),
        ("from,to,rate_mbps\n1,2,10", "Rates are in flits a round"),
        ("from,to,rate\n1,2,10Gbps", "line 2: The rate cannot be"),
        ("from,to,rate\n1,2,nan", "The rate cannot be"),
        ("from,to,count,rate\n1,2,1,1\n1,2,5,0", "line 3: .*nothing or no limit"),
        ("source,time\n1,2", "names no destination"),
        ("1,2,0.5", "a rate needs the heading"),
        ("1,2,3,4", "needs a header"),
    ],
)
def test_other_units_are_refused_with_the_fix(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("from,to,count,tag\n1,2,3,x", "column 'tag' of the traffic file is not used"),
        ("from,to,count,size,bytes\n1,2,3,4,5", "columns 'size', 'bytes' of"),
        ("from,to,count,start,end\n1,2,3,0,5", "column 'end'"),
        ("from,to,count,round,time_ns\n1,2,3,0,5", "column 'time_ns'"),
        (",from,to,count,\n0,1,2,3,", "column number 1 of"),
        ("from_a from_b when\n1 2 3", "Line 1 .* is skipped as a title"),
    ],
)
def test_what_is_passed_over_gets_a_note(text, note, read):
    traffic = read(text, "mesh:8")
    assert meaning(traffic) == [(1, 2, 3, 0, 0)]
    assert len(traffic.notes) == 1 and re.search(note, traffic.notes[0])


def test_notes_reach_the_results(tmp_path):
    (path := tmp_path / "table").write_text("from,to,size,owner,dim,duration\n0,3,64,me,1,5")
    routed = mpiemu.run("ecube", "hypercube:2", traffic=path)
    unused, numbers, size = routed.to_dict()["notes"]
    assert "'owner'" in unused and "3 is 11" in numbers and "If it holds bytes" in size
    allocated = mpiemu.allocate("hypercube:2", tasks=path)
    assert "'owner' of the task file" in allocated.to_dict()["notes"][0]
    assert "'owner'" in str(routed) and "'owner'" in str(allocated)


def path_of(*names):
    return nx.path_graph(names)


@pytest.mark.parametrize(
    ("topology", "text", "names"),
    [
        ("hypercube:4", "0,15\n10,11", ["0000", "1111", "1010", "1011"]),
        ("hypercube:4", "0,1", ["0000", "0001"]),
        ("hypercube:4", "1,5", ["0001", "0101"]),
        ("mesh:4x4", "src dst\n6 15", ["(1,2)", "(3,3)"]),
        ("fattree:2,2", "0,3", ["n0", "n3"]),
        (path_of("oak", "elm", "ash"), "2,0", ["ash", "oak"]),
        (path_of("h1", "h2", "h10"), "0,2", ["h1", "h10"]),
    ],
)
def test_numbers_count_the_endpoints_and_a_note_says_so(topology, text, names, read):
    traffic, name = read(text, topology), load_topology(topology).format_address
    assert [*map(name, traffic.rows[:, :2].ravel().tolist())] == names
    assert f"from 0{' in the order' * (not isinstance(topology, str))}" in traffic.notes[0]


@pytest.mark.parametrize(
    ("topology", "text", "names"),
    [("hypercube:2", "10,11", ["10", "11"]), (path_of(2, 1, 0), "0,1", ["0", "1"])],
)
def test_names_go_before_numbers(topology, text, names, read):
    traffic, name = read(text, topology), load_topology(topology).format_address
    assert ([*map(name, traffic.rows[0, :2].tolist())], traffic.notes) == (names, ())


@pytest.mark.parametrize(
    ("topology", "text", "cause"),
    [
        ("hypercube:4", "0,1\n10,11", "line 1: .*leading zeros.*a digit above 1"),
        ("hypercube:4", "1111,1000\n110,1111", "line 2: .*write 0110"),
        ("hypercube:4", "0000,0011\n0001,5", "line 2: .*write 0101.*beside names such as 0000"),
        ("hypercube:4", "1000,5", "write 0101.*Use one kind"),
        ("hypercube:4", "0,1\n2,16", "line 2: .*0 to 15"),
        ("hypercube:4", "1,2\n2,16", "line 2: .*count from 1.*subtract 1"),
        ("mesh:4x4", "1,2\n3,4", "may count from 1"),
        ("mesh:4x4", '"(0,1)",5', "beside names"),
        ("fattree:2,2", "0,4", "endpoints are 0 to 3"),
        (path_of(1, 2, 3), "0,1", "numbers for names"),
        (path_of(10, 20, 30), "0,1", "numbers for names"),
        (path_of("h1", "h2", "h3"), "1,2", "may count from 1"),
        (path_of("h0", "h2", "h1"), "0,1", "h2 before h1"),
    ],
)
def test_doubtful_numbers_are_refused(topology, text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text, topology)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", None])
def test_the_quick_path_splits_as_the_slow_one(separator):
    chance, pattern, matched = random.Random(str(separator)), plain_row(separator, 3), 0
    pieces = ["", "a", "0.5", "é", " ", '"(1,2)"', "(1,2)", '""', '"a"', "-1", "a", "7", *"\"'#,;\t("]
    for _ in range(2000):
        line = (separator or " ").join(
            "".join(chance.choices(pieces, k=chance.choice([1, 1, 2]))) for _ in "abc"
        )
        if (match := pattern.fullmatch(line)) and not is_comment(line):
            assert [cell.strip('"') for cell in match.groups()] == split_cells(line), line
            matched += 1
    assert matched > 50


@pytest.mark.slow
def test_a_damaged_file_gives_traffic_or_our_own_error(tmp_path):
    shape, path = load_topology("mesh:3x3"), tmp_path / "traffic"
    for text in mutations("src,dst,size,start,rate,tag\n0,8,3,5,0.5,a\n4,2,,0,0.1,b\n7,1,2,9,,c\n", 250):
        path.write_text(text, encoding="utf-8")
        with suppress(InputError):
            assert all(0 <= end < 9 for row in meaning(load_pairs(path, 1, shape)) for end in row[:2])
