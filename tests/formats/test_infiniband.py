"""InfiniBand's files. The samples are what infiniband-diags 44.0 printed of ibsim.net, run in ibsim 0.10."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest
from mutants import outcomes_of_mutants

from mpiemu.errors import InputError

SAMPLES = {
    path.name: path.read_text() for path in (Path(__file__).parents[1] / "samples/infiniband").iterdir()
}
TOPOLOGY, PORTS = SAMPLES["ibnetdiscover.txt"], SAMPLES["ibnetdiscover-ports.txt"]
HEADED, LINES = SAMPLES["iblinkinfo.txt"], SAMPLES["iblinkinfo-l.txt"]
SCANS = sorted(name for name in SAMPLES if name != "ibsim.net")
CABLES = {
    (("leaf: 1", 1), ("oak mlx5_0", 1)): 200,
    (("elm HCA-1", 1), ("leaf: 1", 2)): 20,
    (("leaf: 1", 3), ("top", 1)): 5,
    (("leaf: 1", 4), ("top", 2)): 300,
    (("elm HCA-1", 2), ("top", 3)): 5,
    (("gate", 1), ("top", 4)): 10,
    (("ash", 1), ("top", 5)): 10,
}
SWITCHES_ONLY = re.sub(r"(?m)^(CA|Router|  +0x).*\n", "", HEADED)
DOWN = '  3 6[  ] ==(   Down/ Polling)==>   [  ] "" ( )\n'


def cables(fabric):
    names = [device.label or device.id for device in fabric.devices]
    found = {tuple(sorted([(names[c.a], c.a_port), (names[c.b], c.b_port)])): c.speed for c in fabric.cables}
    assert len(found) == fabric.links
    return found


def hosts(fabric):
    return [device.host for device in fabric.devices[: fabric.endpoint_count]]


def star(*descriptions):
    """A port list of one switch, with an adapter for each description."""
    return "".join(
        f"CA {i} 1 0x{i:016x} 4x EDR - SW 99 {i} 0x{99:016x} ( '{description}' - 'edge' )\n"
        f"SW 99 {i} 0x{99:016x} 4x EDR - CA {i} 1 0x{i:016x} ( 'edge' - '{description}' )\n"
        for i, description in enumerate(descriptions, 1)
    )


@pytest.mark.parametrize("name", SCANS)
def test_every_tool_gives_the_same_fabric(name, load):
    fabric = load(SAMPLES[name])
    assert cables(fabric) == CABLES
    assert (fabric.switches, set(hosts(fabric))) == (2, {"oak", "elm", "gate", "ash"})
    assert fabric.endpoint_count == (4 if name in ("ibnetdiscover.txt", "iblinkinfo.txt") else 5)
    assert sorted(address for device in fabric.devices for address in device.addresses) == [
        (port, lid, 0, f"0x{guid:016x}")
        for port, lid, guid in [
            *[(0, 2, 0x200000), (0, 4, 0x200001), (1, 0, 1), (1, 1, 0x100007)],
            *[(1, 3, 0x100001), (1, 5, 0x100004), (2, 6, 0x100005)],
        ]
    ]
    inactive = ("Ports that are up, but not Active: 2. Their cables count as working.",)
    assert fabric.notes == (inactive if "iblinkinfo" in name else ())


def test_other_lids_make_no_other_network(load):
    before, after = load(TOPOLOGY), load(TOPOLOGY.replace("lid 1 lmc 0", "lid 8 lmc 2"))
    assert after.devices[after.address("ash")].addresses[0][:3] == (1, 8, 2)
    assert (before.devices, repr(before.devices)) == (after.devices, repr(after.devices))


@pytest.mark.parametrize("text", [HEADED, LINES, SWITCHES_ONLY], ids=["headed", "lines", "switches"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"\)==>", ") (HOQ:16 VL_Stall:7)==>"),  # -p
        ("Switch: ", "Switch "),  # older versions
        (r"\( +Down/ Polling", "( 4X 2.5 Gbps   Down/Disabled"),
        (r"\[  \](?= =)", "[17]"),
        (r"\d+(?= +\d+\[)", "0"),  # no subnet manager
        (r"\d+(?= +\d+\[)", "65535"),
        ("Active", " Armed"),
        (" +", " "),
        (" ", "\xa0"),
        (r"\A", "[root@oak ~]# iblinkinfo\nibwarn: [7] mad_rpc: _do_madrpc failed\n"),
    ],
)
def test_variations_of_iblinkinfo(text, old, new, load):
    fabric = load(re.sub(old, new, text))
    assert (cables(fabric), fabric.switches) == (CABLES, 2)


@pytest.mark.parametrize(
    ("rate", "speed"),
    [
        *[("10.0 Gbps", 40), ("10.0 Gbps (FDR10)", 40), ("14.0625 Gbps", 56), ("25.78125 Gbps", 100)],
        *[("106.25 Gbps", 400), ("212.5 Gbps", 800), ("undefined (16)", None), ("77 Gbps", None)],
    ],
)
def test_speeds_are_nominal(rate, speed, load):
    assert cables(load(HEADED.replace("53.125 Gbps", rate)))[("leaf: 1", 1), ("oak mlx5_0", 1)] == speed


@pytest.mark.parametrize("seed", range(20))
def test_repeated_names_give_the_right_cables_or_a_refusal(seed, load):
    draw = random.Random(seed)
    free = [(switch, port) for switch in range(4) for port in range(1, 5)]
    draw.shuffle(free)
    far = dict(zip(free, free[::-1], strict=True))
    names = [draw.choice(["Quantum", 'rack "2"']) for _ in range(4)]
    lids = [switch + 1 if seed % 2 else 0 for switch in range(4)]
    text = ""
    for (switch, port), (peer, peer_port) in sorted(far.items()):
        text += f"Switch: 0x{switch:016x} {names[switch]}:\n" * (port == 1)
        text += f"{lids[switch]} {port}[  ] ==( 4X 10.0 Gbps Active/ LinkUp)==> "
        text += f'{lids[peer]} {peer_port}[  ] "{names[peer]}" ( )\n'
    lines = Counter((names[a], p, names[b], q) for (a, p), (b, q) in far.items())
    if not any(lids) and max(lines.values()) > 1:
        with pytest.raises(InputError, match=r"line \d+: No LID tells .* iblinkinfo -l"):
            load(text)
    else:
        found = {((cable.a, cable.a_port), (cable.b, cable.b_port)) for cable in load(text).cables}
        assert found == {(a, b) for a, b in far.items() if a[0] < b[0]}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (SWITCHES_ONLY, "Adapters without lines of their own: 5"),
        (HEADED[HEADED.index("Switch: 0x0000000000200001") :], "Switches without lines of their own: 1"),
        (HEADED.replace("  Down/ Polling", "4X 2.5 Gbps Active/ LinkUp"), "far end did not answer: 1"),
        (TOPOLOGY[: TOPOLOGY.index("[1]")], "without a cable: 1. The file may be cut short"),
        ('# Initiated from node 00000000000000b1\nSwitch 2 "a"\n[1] "a"[2]\n[2] "a"[1]', "started from"),
        (SAMPLES["ibsim.net"], "options for width and speed are ignored"),
        (TOPOLOGY.replace('"ash" lid', '"fir" lid'), "the name map is not used: 1"),
        (star("pine MT4119 ConnectX5", "pine MT4119 ConnectX5"), "repeat a host's name and a model: 2"),
    ],
    ids=range(8),
)
def test_doubts_get_a_note(text, note, load):
    assert note in " ".join(load(text).notes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"Switch: 0x1 top:\n{DOWN}", "network: It lists no cable .* without --down"),
        (re.sub("(?m)^CA: ash.*\n", "", HEADED), "line 20: The heading .* is missing"),
        (re.sub("(?m)^Switch.*\n", "", SWITCHES_ONLY), "line 1: The heading .* is missing"),
        (re.sub("(?m)^Switch.*top.*\n", "", SWITCHES_ONLY), "line 6: The heading .* is missing"),
        (HEADED * 2, "line 23: 0x0000000000100001 is listed twice"),
        (f"Switch: 0x1 top:\n<{DOWN}", "line 2: .* is neither a heading"),  # --diff
        ('Ca\t : 0x0000000000100006 ports 1 devid 0x0 vendid 0x0 "ash"', "lists devices, but no cables"),
        ('Switch 2 "a"\n\ninclude "more.net"', "line 3: Only ibsim can follow 'include'"),
        ('Switch 2 "a"\n\ndo Unlink "a"', "line 3: Only ibsim can follow 'do'"),
        (TOPOLOGY[: TOPOLOGY.index("[2]")], "never defines. If it is cut short"),
    ],
    ids=range(10),
)
def test_refusals_name_the_cause(text, cause, load):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_an_ibsim_file_has_the_cables_that_ibsim_made_of_it(load):
    assert cables(load("width=3\nhcaguids=0x100\n" + SAMPLES["ibsim.net"])) == dict.fromkeys(CABLES)


@pytest.mark.parametrize("default", ["MT4123 ConnectX6 Mellanox Technologies", "ubuntu mlx5_0", ""])
def test_a_name_map_shows_only_at_the_far_end(default, load):
    text = 'Switch 4 "s" # "leaf"\n[1] "a"[1] # "oak HCA-1" lid 2\n[2] "b"[1] # "oak HCA-2" lid 3\n'
    text += f'Ca 1 "a" # "{default}"\n[1] "s"[1]\nCa 1 "b" # "{default}"\n[1] "s"[2]\n'
    fabric = load(text)
    assert (fabric.names, hosts(fabric), fabric.notes) == (
        ["oak HCA-1", "oak HCA-2", "leaf"],
        ["oak"] * 2,
        (),
    )


@pytest.mark.parametrize(
    ("description", "host"),
    [
        ("pine  MT4119 ConnectX5", "pine"),
        ("pine MT4119 ConnectX5   Mellanox Technologies", "pine"),
        ("pine mlx5_0 (ConnectX-6)", "pine"),
        ("lab-BlueField-2 mlx5_0", "lab-BlueField-2"),
        ("Intel mlx5_0", "Intel"),
        ("MT4119 ConnectX5   Mellanox Technologies", None),
        ("Mellanox Technologies ConnectX-4", None),
        ("ConnectX-6 VPI adapter", None),
        ("HPE InfiniBand ConnectX-6", None),
        ("localhost MT4119 ConnectX5", None),
    ],
)
def test_a_host_may_stand_before_the_model(description, host, load):
    assert hosts(load(star(description))) == [host or "H-0000000000000001"]


def test_only_a_repeated_card_name_proves_two_machines(load):
    fabric = load(star(*["pine MT4119 ConnectX5", "ubuntu mlx5_0"] * 2))
    assert hosts(fabric) == ["pine", "H-0000000000000002", "pine", "H-0000000000000004"]


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize(
    "places", ["\n", pytest.param(r"\w{1,9}|\S", marks=pytest.mark.slow)], ids=["lines", "words"]
)
def test_no_cut_opens_silently(name, places, load):
    text = SAMPLES[name]
    for place in re.finditer(places, text):
        try:
            fabric = load(text[: place.end()])
        except InputError:
            continue
        assert cables(fabric) == CABLES or re.search("cut short|is a part", " ".join(fabric.notes))


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_samples_give_a_network_or_our_error(name, load):
    assert outcomes_of_mutants(SAMPLES[name], load, 80) == {"read", "refused"}
