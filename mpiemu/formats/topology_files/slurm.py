"""Slurm's topology.conf for the tree plugin: each line names a switch and what hangs below it."""

import re

from mpiemu.errors import InputError, suggest
from mpiemu.formats.topology_files.builder import Format, GraphBuilder, check_link_count
from mpiemu.formats.topology_files.hostlist import count_hostlist, expand_hostlist
from mpiemu.network.graph import Cable, Device

SIGNATURE = re.compile(r"^[ \t]*(?:Switch|Block|Ring)Name[ \t]*=", re.MULTILINE | re.IGNORECASE)

_SETTING = re.compile(r'\s*(\w+)\s*=\s*+(?:"([^"]*)"|((?:\[[^\[\]]*\]|,\s*+|[^\s"=])++)(?!=))')
_KEYS = ("switchname", "switches", "nodes", "linkspeed")


def read(text: str, builder: GraphBuilder) -> None:
    switches, links = [], 0
    for line in builder.lines(_join_continued(text)):
        switches.append((builder.line, settings := _declare(line, builder)))
        links += count_hostlist(settings.get("nodes", "")) + count_hostlist(settings.get("switches", ""))
        check_link_count(links)  # before any name is made
    for builder.line, settings in switches:
        switch = builder.place(settings["switchname"])
        for name in expand_hostlist(settings.get("nodes", "")):
            node = builder.mention(Device(name, kind="adapter", host=name))
            if builder.devices[node].kind == "switch":
                raise InputError(f"{name} is a switch, but stands in Nodes=. Move it to Switches=.")
            builder.connect(Cable(switch, node))
        for name in expand_hostlist(settings.get("switches", "")):
            child = builder.place(name)
            if builder.devices[child].kind != "switch":
                raise InputError(f"{name} is a node, but stands in Switches=. Move it to Nodes=.")
            builder.connect(Cable(switch, child))
    if any("linkspeed" in settings for _, settings in switches):
        builder.notes.append("LinkSpeed has no unit in Slurm, and is ignored.")


def _join_continued(text: str) -> str:
    """Drop comments, and join lines that end in a backslash. Later lines keep their numbers."""
    lines: list[str] = []
    parts: list[str] = []
    for line in [*text.split("\n"), ""]:
        content = line.partition("#")[0].rstrip()
        parts.append(content.removesuffix("\\"))
        if not content.endswith("\\"):
            lines += ["".join(parts)] + [""] * (len(parts) - 1)
            parts = []
    return "\n".join(lines)


def _declare(line: str, builder: GraphBuilder) -> dict[str, str]:
    settings = _settings(line)
    if not settings.get("switchname"):
        raise InputError("This line names no switch. Start it with SwitchName=.")
    if not settings.get("nodes") and not settings.get("switches"):
        raise InputError(f"Nothing hangs below {settings['switchname']}. Add Nodes= or Switches=.")
    builder.declare(Device(settings["switchname"], kind="switch"))
    return settings


def _settings(line: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    position = 0
    while position < len(line):
        setting = _SETTING.match(line, position)
        if setting is None:
            raise InputError(
                f"Cannot read {line[position:].strip()[:40]!r}. Write a line like SwitchName=s0 Nodes=n[0-7]."
            )
        key, position = setting[1].lower(), setting.end()
        if key in ("blockname", "blocksizes", "ringname"):
            raise InputError(
                "Blocks and rings describe no switches. Give the tree form (SwitchName=...),"
                " or the output of ibnetdiscover."
            )
        if key not in _KEYS:
            raise InputError(f"Unknown setting {setting[1]!r}. {suggest(key, _KEYS)}")
        if key in settings:
            raise InputError(f"{setting[1]}= is given twice. Keep one.")
        settings[key] = (setting[2] or setting[3] or "").strip()
    return settings


FORMATS = (Format("slurm", SIGNATURE.search, read),)
