"""Forwarding tables are read as their tools print them, and whatever does not fit the fabric is said."""

import os
import random
import re

import pytest
from table_dumps import FORMS, TREE, TREE_TABLES, random_subnet

import mpiemu
from mpiemu import InputError
from mpiemu.formats.route_files import dumps, fabric
from mpiemu.formats.topologies import load_topology

MULTICAST = """\
Multicast mlids [0xc000-0xc3ff] of switch Lid 3 guid 0x00000000abc10000 (s0):
 MLid       Port Mask
0xc000      0012
1 valid mlids dumped
"""


@pytest.fixture
def subnet():
    return random_subnet(1)


@pytest.fixture
def read(tmp_path):
    """By name and destination, the number on the hardware of the port that is used; and the notes."""

    def read(topology, tables, exported=False):
        path, routes = tmp_path / "fabric", tmp_path / ("folder" if isinstance(tables, dict) else "routes")
        path.write_text(topology)
        if exported:
            mpiemu.info(path, export=(path := tmp_path / "fabric.graphml"))
        if isinstance(tables, dict):
            routes.mkdir(exist_ok=True)
        for name, text in tables.items() if isinstance(tables, dict) else [("", tables)]:
            (routes / name).write_text(text)
        shape = load_topology(path)
        found, names, numbers = mpiemu.read_routes(routes, shape), shape.names, {}
        for cable, (a, b) in zip(shape.cables, shape.cable_ports.tolist(), strict=True):
            numbers[cable.a, a], numbers[cable.b, b] = cable.a_port, cable.b_port
        assert (found.ports.dtype, found.ports.shape) == ("int16", (shape.size, shape.size))
        ports = {
            (names[at], names[dest]): numbers[at, port]
            for at, row in enumerate(found.ports.tolist())
            for dest, port in enumerate(row)
            if port != -1
        }
        return ports, " ".join(found.notes)

    return read


def expected(subnet):
    firsts = {name: lid for (name, port), lid in subnet.lids.items() if port < 2}
    ports = {(host, dest): 1 for host in subnet.hosts for dest in firsts if dest != host}
    entries = (
        (at, dest, table.get(lid)) for at, table in subnet.tables.items() for dest, lid in firsts.items()
    )
    return ports | {(at, dest): port for at, dest, port in entries if (at, port) in subnet.far}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lmc", [0, 2])
def test_every_form_gives_the_tables_for_every_form_of_the_fabric(read, form, lmc):
    subnet = random_subnet(FORMS.index(form), lmc=lmc)
    for topology in subnet.topology(), subnet.port_list():
        ports, notes = read(topology, subnet.dump(form))
        assert ports == expected(subnet)
        assert re.fullmatch(r"Nodes with several LIDs \(LMC\): 5 .* first are used\." if lmc else "", notes)
        assert read(topology, subnet.dump(form), exported=True)[0] == ports


def test_the_example_that_the_real_tools_printed():
    shape = load_topology(TREE)
    routes, at = mpiemu.read_routes(TREE_TABLES["routes"], shape), shape.address("leaf3")
    ways = [shape.neighbor(at, routes.ports[at, shape.address(f"node{n}")]) for n in (1, 2, 7)]
    assert ([shape.names[way] for way in ways], routes.notes) == (["spine1", "spine2", "node7"], ())


@pytest.mark.parametrize("form", ["ibroute", "ibroute -n"])
def test_a_two_port_card_uses_its_first_port_unless_the_ports_are_listed(read, form):
    subnet = random_subnet(2, two_ports=True)
    ports, notes = read(subnet.topology(), subnet.dump(form))
    assert ports == expected(subnet)
    assert "Adapters with several ports: 1 (h0)" in notes
    ports, notes = read(subnet.port_list(), subnet.dump(form))
    for port in (1, 2):
        name = f"H-{subnet.guid('h0', port)}"
        assert (ports[name, "h1"], ports["s2", name]) == (port, subnet.tables["s2"][subnet.lids["h0", port]])
    assert not notes


def test_a_port_list_knows_a_switch_by_the_guid_of_its_port(read, subnet):
    node, port = subnet.guid("s1"), "00000000fff00001"
    tables = subnet.dump().replace(f"portguid 0x{node}", f"portguid 0x{port}")
    assert read(subnet.port_list().replace(node, port), tables) == (expected(subnet), "")


def test_an_export_says_that_its_lids_were_inferred(read, subnet):
    assert "without a LID in the fabric's file: 5" in read(subnet.topology(), subnet.dump(), exported=True)[1]


@pytest.mark.parametrize(
    ("form", "change"),
    [
        (
            "dump_fts",
            lambda text: f"$ dump_lfts.sh\n{text}\n*** WARNING ***: this command has been replaced\n",
        ),
        ("ibroute", lambda text: text.replace("Info \n", "Info \nibwarn: [7] mad_rpc: failed\n\n# mine\n")),
        ("ibroute", lambda text: MULTICAST + text + MULTICAST),
        ("ibroute", lambda text: text.replace(" ", "\t").replace("\n", "\r\n")),
        ("ibroute", lambda text: re.sub(r"\(Channel.*", "(unknown node and type)", text, count=3)),
        ("ibroute", lambda text: text.replace("'h1'", "'portguid 0x0000000000000001 SubnGet'")),
        ("ibroute -n", lambda text: re.sub(r"(?m) 0+(\d+) $", r" \1", text)),
        ("opensm-lfts.dump", lambda text: re.sub(r"\[0-(\d+)", lambda top: f"[0x0-{int(top[1]):#x}", text)),
        ("opensm.fdbs", lambda text: text.replace("dump_", "osm_ucast_mgr_dump_")),
        ("opensm.fdbs", lambda text: text.replace("LID ", "PLFT_NUM: 0\nLID ")),
        ("opensm.fdbs", lambda text: text.replace("02   : yes", "HOPS UNKNOWN")),
    ],
)
def test_what_surrounds_the_entries_changes_nothing(read, subnet, form, change):
    assert change(subnet.dump(form)) != subnet.dump(form)
    assert read(subnet.topology(), change(subnet.dump(form))) == (expected(subnet), "")


def test_a_folder_may_hold_other_files_and_one_dump_twice(read, subnet, tmp_path):
    files = {f"{switch}.txt": subnet.dump(switches=[switch]) for switch in subnet.tables}
    files |= {"opensm.fdbs": subnet.dump("opensm.fdbs"), "groups": MULTICAST, "photo": "\0", ".hidden": "x"}
    (tmp_path / "folder" / "old").mkdir(parents=True)
    os.mkfifo(tmp_path / "folder" / "pipe")
    note = "Files without a unicast table: 2 (groups, photo). They are skipped."
    assert read(subnet.topology(), files) == (expected(subnet), note)


def test_two_ranges_of_one_table_add_up_but_must_not_disagree(read, subnet):
    whole, table, lid = expected(subnet), subnet.tables["s0"], subnet.lids["h2", 1]
    port = table.pop(lid)
    first = subnet.dump()
    subnet.tables["s0"] = {lid: port}
    second = subnet.dump(switches=["s0"])
    assert read(subnet.topology(), first + second) == (whole, "")
    subnet.tables["s0"] = {lid: 99}
    with pytest.raises(
        InputError, match=f"second table .* LID {lid} to port 99, and the first to port {port}"
    ):
        read(subnet.topology(), first + second + subnet.dump(switches=["s0"]))


@pytest.mark.parametrize("form", FORMS)
def test_a_dump_that_is_cut_off_is_never_misread(read, subnet, form):
    text = subnet.dump(form)
    for end in [*range(5, len(text), len(text) // 12), *range(len(text) - 24, len(text), 2)]:
        try:
            assert read(subnet.topology(), text[:end]) == (expected(subnet), "")
        except InputError as error:
            assert re.search("cut off|is no entry|without a table|holds no", str(error))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda text: "", "holds no forwarding table.*dump_fts > routes.txt"),
        (lambda text: MULTICAST, "multicast tables only"),
        (lambda text: {"notes": "hello"}, "no file with a unicast forwarding table"),
        (lambda text: text.replace("00abc", "00def"), "of another fabric"),
        (lambda text: text[: text.rindex("Unicast")], r"without a table in .*: 1 \(s3\)"),
        (lambda text: text.partition("\n")[2], "line 3: This entry belongs to no table"),
        (lambda text: re.sub("0x00.. .*\n", "", text, count=1), "line 12: This counts 9 entries, .* has 8"),
        (lambda text: re.sub("(0x00.. .*\n)", r"\1\1", text, count=1), "line 5: A table has one entry for"),
        (lambda text: re.sub("(0x00..) 0", r"\1 3", text, count=1), "line 4: .* a port up to 255"),
        (lambda text: re.sub("(0x00..) 0", r"\1 O", text, count=1), "line 4: .* is no entry"),
        (lambda text: text.replace("abc00011:", "abc00021:", 1), "belongs to .* dumped at one time"),
        (lambda text: "SubnGet(LFT) failed on switch 's0'\n" + text, "line 1: A switch did not answer"),
    ],
)
def test_a_bad_dump_is_refused_with_its_cause(read, subnet, change, complaint):
    with pytest.raises(InputError, match=complaint):
        read(subnet.topology(), change(subnet.dump()))


def test_a_topology_has_to_have_guids_and_port_numbers(read, subnet, tmp_path):
    with pytest.raises(InputError, match=r"mesh:2x2 has no GUIDs .* ibnetdiscover"):
        mpiemu.read_routes(TREE_TABLES["routes"], load_topology("mesh:2x2"))
    with pytest.raises(InputError, match="has no GUIDs"):
        read("SwitchName=s0 Nodes=h[0-4]\n", subnet.dump())
    mpiemu.info(TREE, export=tmp_path / "tree.graphml")
    without = re.sub('<data key="source_port">.</data>', "", (tmp_path / "tree.graphml").read_text(), count=1)
    with pytest.raises(InputError, match="cables without port numbers"):
        read(without, subnet.dump())


@pytest.mark.parametrize("form", FORMS)
def test_lids_that_were_handed_out_anew(read, subnet, form):
    tables, before, lids = subnet.dump(form), expected(subnet), subnet.lids
    lids["h1", 1], lids["h2", 1] = lids["h2", 1], lids["h1", 1]
    if "portguid" in tables:
        ports, notes = read(subnet.topology(), tables)
        assert ports == before
        assert notes.startswith("Nodes with another LID than in the fabric's file: 2 (h")
    else:
        with pytest.raises(InputError, match=r"lead LID \d+ to h., but .* belongs to h.\. LIDs or cables"):
            read(subnet.topology(), tables)


def test_cables_that_were_moved_or_pulled(read, subnet):
    tables, one, other = subnet.dump(), subnet.far["h1", 1], subnet.far["h2", 1]
    subnet.connect(("h1", 1), other)
    subnet.connect(("h2", 1), one)
    pulled = "s0", subnet.tables["s0"][subnet.lids["h3", 1]]
    del subnet.far[subnet.far.pop(pulled)]
    ports, notes = read(subnet.topology(), tables)
    assert ports == expected(subnet)
    assert ("s0", "h3") not in ports
    assert "routes end at another node: 2" in notes
    assert f"port {pulled[1]} of s0" in notes


def test_a_card_that_was_replaced_does_not_inherit_the_routes(read, subnet):
    ports, notes = read(subnet.topology().replace("abc00011", "abc00099"), subnet.dump())
    assert ports == {
        pair: port for pair, port in expected(subnet).items() if pair[1] != "h1" or pair[0] < "s"
    }
    assert f"fabric lacks: 1 (LID {subnet.lids['h1', 1]})" in notes
    assert "in no table: 1 (h1)" in notes


@pytest.mark.parametrize("form", FORMS)
def test_missing_entries_and_a_switch_that_has_gone(read, subnet, form):
    del subnet.tables["s0"][subnet.lids["h2", 1]]
    gone = subnet.dump(form, ["s1"]).replace("guid 0x00000000abc10010 ", "guid 0x9 ")
    gone = gone.replace("Switch 0x00000000abc10010", "Switch 0x9")
    ports, notes = read(subnet.topology(), gone + subnet.dump(form))
    assert ports == expected(subnet)
    assert "lack an adapter that others have: 1 (s0)" in notes
    assert "switches that the fabric lacks: 1 (0x0000000000000009)" in notes


def test_the_limits(read, subnet, tmp_path, monkeypatch):
    (tmp_path / "large").mkdir()
    for name in "ab":
        with open(tmp_path / "large" / name, "wb") as file:
            file.truncate(dumps.MAX_BYTES // 2 + 1)
    with pytest.raises(InputError, match="over the limit of 1,000 MB together"):
        dumps.read_dump(tmp_path / "large")
    os.truncate(tmp_path / "large" / "a", dumps.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 1,000 MB"):
        dumps.read_dump(tmp_path / "large" / "a")
    for module, limit, complaint in (
        (dumps, "MAX_FILES", "more than 3 files"),
        (dumps, "MAX_TABLE", "more than 3 switches"),
        (fabric, "MAX_TABLE", "up to 3 nodes"),
    ):
        with monkeypatch.context() as patch, pytest.raises(InputError, match=complaint):
            patch.setattr(module, limit, 3)
            read(subnet.topology(), {switch: subnet.dump(switches=[switch]) for switch in subnet.tables})


@pytest.mark.parametrize("form", FORMS)
def test_a_mutated_dump_gives_routes_or_our_own_error(tmp_path, form):
    subnet, draw, outcomes = random_subnet(3, 3, 3, lmc=1, two_ports=True), random.Random(form), set()
    (tmp_path / "fabric").write_text(subnet.topology())
    shape, words = load_topology(tmp_path / "fabric"), re.split(r"(\s)", subnet.dump(form))
    odd = ["", "\n", "000", "255", "0x0000", "0xbfff", "0xffff", "9" * 5000, "٣", "²", "#", ":"]
    for _ in range(60):
        mutated = words.copy()
        for _ in range(draw.randint(1, 2)):
            mutated[draw.randrange(len(words))] = draw.choice(draw.choice([words, odd]))
        (tmp_path / "routes").write_text("".join(mutated), "utf-8")
        try:
            ports = mpiemu.read_routes(tmp_path / "routes", shape).ports
            assert ((ports >= -1) & (ports < shape.degrees[:, None])).all()
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
