"""topology.conf with the files that it includes, and `scontrol show topology`, which prints the like."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mpiemu.errors import InputError, suggest
from mpiemu.formats.text_files import MEGABYTE, FilePath, read_text
from mpiemu.formats.topology_files.builder import MAX_BYTES, MAX_NESTING, GraphBuilder
from mpiemu.formats.topology_files.slurm.tree import Switch, grow_tree, no_cables

_KEYS = ("switchname", "switches", "nodes", "linkspeed", "level")
_OTHER_PLUGINS = {"blockname": "block", "blocksizes": "block", "aggregatedblock": "block", "ringname": "ring"}
_OF_SLURM_CONF = "clustername|slurmctldhost|controlmachine|nodename|partitionname"

_LINE_SETTING = r"(?im)^[ \t]*({})[ \t]*="
_SIGNATURE = re.compile(_LINE_SETTING.format("|".join(["switchname", *_OTHER_PLUGINS, _OF_SLURM_CONF])))
_SLURM_CONF = re.compile(_LINE_SETTING.format(_OF_SLURM_CONF))
# Beside other lines, "include x" may be a link of an edge list.
_ONLY_INCLUDES = re.compile(r"(?:(?:\s|#.*)*+include[ \t].*)++(?:\s|#.*)*+", re.IGNORECASE)
_INCLUDE = re.compile(r'include\s+(?:"([^"]+)"|(.+))', re.IGNORECASE)
_PROMPT = re.compile(r"[^=]*\bscontrol show topo|[^=@]*@[^=]*$")  # root's # starts a comment
_SETTING = re.compile(
    r'\s*(\w+)\s*=\s*+(?:"([^"]*)"|((?:\[[^\[\]]*\]|,\s*+|[^\s"=])++)(?!=)|(?=$|(?<=\s)\w+=))'
)


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text) or _ONLY_INCLUDES.fullmatch(text))


def read(text: str, builder: GraphBuilder) -> None:
    grow_tree(_switches(text, builder), builder)


def included_files(path: FilePath) -> list[Path]:
    """What a topology.conf includes, however deeply, up to its first fault. Other files include nothing."""
    files = _Files(GraphBuilder(path))
    with suppress(InputError):  # whoever reads the topology is told
        if os.path.isfile(os.path.expanduser(path)) and recognises(text := read_text(path, MAX_BYTES)):
            for _ in files.lines(text):
                pass
    return list(files.included.values())


class _Files:
    """A file's lines, with those of each included file in its place. The builder knows where they are."""

    def __init__(self, builder: GraphBuilder) -> None:
        self.builder = builder
        self.included: dict[str, Path] = {}  # by real path
        self._top = os.path.realpath(os.path.expanduser(builder.path))
        self._room = MAX_BYTES

    def lines(self, text: str, depth: int = 0) -> Iterator[str]:
        builder, path = self.builder, self.builder.path
        self._room -= len(text)
        if setting := _SLURM_CONF.search(text):
            builder.line = text.count("\n", 0, setting.start()) + 1
            raise InputError(
                f"{setting[1]}= is among the settings of slurm.conf, which describes no switches. Give the"
                " topology.conf or topology.yaml beside it, or the output of scontrol show topology."
            )
        for line in builder.lines(_join_continued(text)):
            if include := _INCLUDE.fullmatch(line):
                target = self._find(include[1] or include[2], depth)
                inner, builder.path = read_text(target, self._room), target
                yield from self.lines(inner, depth + 1)
                builder.path = path
            else:
                yield line

    def _find(self, name: str, depth: int) -> Path:
        path = Path(os.path.expanduser(self.builder.path)).parent / name
        if "%c" in name:
            raise InputError("%c stands for a ClusterName, which only slurm.conf has. Write the name out.")
        if "*" in name:
            raise InputError(f"Slurm skips patterns such as {name[:60]}. Give each file an Include line.")
        if not os.path.isfile(path):
            raise InputError(
                f"There is no file {str(path)[:200]} to include. Copy it there, or mend the path."
            )
        real = os.path.realpath(path)
        if real == self._top or real in self.included:
            raise InputError(f"{path} is included twice, or by itself. Remove this line.")
        if depth == MAX_NESTING:
            raise InputError(f"Includes are nested more than {MAX_NESTING} deep. Join the files.")
        if path.stat().st_size > self._room:
            raise InputError(
                f"With {path}, the files are over the limit of {MAX_BYTES // MEGABYTE:,} MB. Use a part."
            )
        self.included[real] = path
        return path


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


def _switches(text: str, builder: GraphBuilder) -> Iterator[Switch]:
    has_speeds = False
    for line in _Files(builder).lines(text):
        if _PROMPT.match(line):
            continue
        settings = _settings(line)
        if not settings.get("switchname"):
            raise InputError("This line names no switch. Start it with SwitchName=.")
        if "=" in settings["switchname"] and len(settings) == 1:
            raise InputError("The quotes hold more than the switch's name. Close them after the name.")
        if not re.fullmatch("[0-9]{1,5}", level := settings.get("level", "0")):
            raise InputError(f"The level {level[:20]!r} is no number. Mend it, or remove Level=.")
        has_speeds |= settings.get("linkspeed", "1") != "1"  # Slurm's default
        name, nodes, children = (settings.get(key, "") for key in ("switchname", "nodes", "switches"))
        yield Switch(
            builder.path, builder.line, name, nodes, children, int(level) if "level" in settings else None
        )
    if has_speeds:
        builder.notes.append("LinkSpeed has no unit in Slurm, and is ignored.")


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
        if key in _OTHER_PLUGINS:
            raise no_cables(_OTHER_PLUGINS[key])
        if key not in _KEYS:
            raise InputError(f"Unknown setting {setting[1][:40]!r}. {suggest(key, _KEYS)}")
        if key in settings:
            raise InputError(f"{setting[1]}= is given twice. Keep one.")
        settings[key] = (setting[2] or setting[3] or "").strip().removeprefix("(null)")
    return settings
