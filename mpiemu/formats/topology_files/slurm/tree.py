"""Slurm's tree: each switch says what hangs below it."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from mpiemu.errors import InputError
from mpiemu.formats.text_files import FilePath
from mpiemu.formats.topology_files.builder import GraphBuilder, check_link_count
from mpiemu.formats.topology_files.hostlist import count_hostlist, expand_hostlist
from mpiemu.network.graph import Cable, Device

# What Slurm's other plugins lack. They tell the scheduler which nodes to keep together, and no more.
_NO_CABLES = {
    "block": "Blocks say which nodes are close, but not which switches and cables join them.",
    "ring": "Rings put nodes in order, but give no cables. One ring of 8 nodes is the built-in torus:8.",
    "torus3d": "A torus3d gives nodes coordinates, but no cables. The built-in torus:4x4x2 has them.",
    "flat": "A flat topology has no switches and no cables.",
}
OTHER_PLUGINS = tuple(_NO_CABLES)


class Switch(NamedTuple):
    path: FilePath
    line: int
    name: str
    nodes: str  # hostlists
    children: str
    level: int | None = None  # only scontrol gives it


def no_cables(plugin: str) -> InputError:
    return InputError(f"{_NO_CABLES[plugin]} Give the tree form, or the output of ibnetdiscover.")


def grow_tree(entries: Iterable[Switch], builder: GraphBuilder) -> None:
    switches: dict[str, Switch] = {}
    upper_lists: set[str] = set()  # scontrol repeats the same one for every spine
    links = 0
    for switch in entries:
        builder.declare(Device(switch.name, kind="switch"))
        switches[switch.name] = switch
        if not (switch.children and switch.nodes in upper_lists):
            links += count_hostlist(switch.nodes)
        if switch.children:
            upper_lists.add(switch.nodes)
            links += count_hostlist(switch.children)
        check_link_count(links)  # before any name is made
    summaries = _find_summaries(switches, builder)
    for switch in switches.values():
        builder.path, builder.line = switch.path, switch.line
        _connect(switch._replace(nodes="") if switch.name in summaries else switch, builder)
    remarks = {
        "Switches with nothing below them: {}.": [
            name for name, switch in switches.items() if not switch.nodes and not switch.children
        ],
        "Switches whose nodes are those of their children, so that no cable is added: {}.": [
            name for name, switch in switches.items() if name in summaries and switch.level is None
        ],
        "Switches with cables to both nodes and switches, which Slurm does not allow: {}.": [
            name
            for name, switch in switches.items()
            if switch.nodes and switch.children
            if name not in summaries
        ],
    }
    builder.notes += [
        remark.format(", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3))
        for remark, names in remarks.items()
        if names
    ]


def _find_summaries(switches: Mapping[str, Switch], builder: GraphBuilder) -> set[str]:
    """The upper switches whose nodes are all those further down, as scontrol lists them."""

    @cache
    def names(hostlist: str) -> frozenset[str]:
        return frozenset(expand_hostlist(hostlist))

    @cache
    def compare(nodes: str, children: str) -> tuple[bool, str]:
        """Whether the children list just these nodes; and one of them that is certainly below no child."""
        below = [switches[name] for name in names(children) if name in switches]
        theirs = frozenset[str]().union(*map(names, {child.nodes for child in below}))
        is_complete = len(below) == len(names(children)) and all(c.nodes or not c.children for c in below)
        return names(nodes) == theirs, min(names(nodes) - theirs, default="") if is_complete else ""

    summaries, links = set(), 0
    for switch in switches.values():
        builder.path, builder.line = switch.path, switch.line
        if switch.nodes and (switch.children or switch.level):
            is_same, stray = compare(switch.nodes, switch.children)
            if stray and switch.level is not None:
                raise InputError(
                    f"{stray} is below {switch.name}, but below none of its Switches=. Save the whole output"
                    " of scontrol show topology, with SLURM_TOPO_LEN unset."
                )
            if is_same or switch.level is not None:
                summaries.add(switch.name)
            else:
                check_link_count(links := links + len(names(switch.nodes)))
    return summaries


def _connect(switch: Switch, builder: GraphBuilder) -> None:
    place = builder.place(switch.name)
    for name in expand_hostlist(switch.nodes):
        node = builder.mention(Device(name, kind="adapter", host=name))
        if builder.devices[node].kind == "switch":
            raise InputError(f"{name} is a switch, but is listed as a node. Move it to the child switches.")
        builder.connect(Cable(place, node))
    for name in expand_hostlist(switch.children):
        child = builder.place(name)
        if builder.devices[child].kind != "switch":
            raise InputError(f"{name} is a node, but is listed as a child switch. Move it to the nodes.")
        builder.connect(Cable(place, child))
