"""`list`: what can I run?"""

import inspect
from dataclasses import dataclass
from typing import Any

from mpiemu.engine.timing import TIMINGS
from mpiemu.formats.families import FAMILIES
from mpiemu.formats.options import Options, command
from mpiemu.model.settings import format_setting, setting_key, setting_types
from mpiemu.protocols import BUILT_IN
from mpiemu.report.result import Line, Renderable, Result, sheet, stacked, styled
from mpiemu.tools.sweep.experiment_file import shipped_experiments
from mpiemu.workloads.catalog import workload_of
from mpiemu.workloads.routing.patterns import PATTERNS


@dataclass(frozen=True)
class ProtocolEntry:
    name: str
    kind: str
    topologies: list[str]  # empty for all
    summary: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class TopologyEntry:
    name: str
    example: str
    summary: str


@dataclass(frozen=True, repr=False)
class Listing(Result):
    protocols: list[ProtocolEntry]
    topologies: list[TopologyEntry]
    timings: list[str]
    traffic: list[str]
    experiments: list[str]

    def __rich__(self) -> Renderable:
        protocols: list[Line] = []
        for entry in self.protocols:
            facts = f"{entry.kind} on {', '.join(entry.topologies) or 'any topology'}"
            settings = " ".join(f"{key}={format_setting(value)}" for key, value in entry.settings.items())
            protocols += [
                (entry.name, entry.summary),
                ("", styled(f"{facts}; {settings}".rstrip("; "), "dim")),
            ]
        topologies: list[Line] = [(entry.example, entry.summary) for entry in self.topologies]
        topologies.append(
            ("FILE", "Edge or cable list, matrix, GraphML, GML, JSON, DOT, InfiniBand, Slurm and others")
        )
        topologies.append(("file.py:Name:4,3", "Your own class, with its arguments"))
        options = [
            ("--timing", ", ".join(self.timings)),
            ("--traffic", ", ".join(self.traffic) + ", or a file"),
            ("sweep", ", ".join(self.experiments) + ", or a file"),
        ]
        protocols.append(("file.py:Class", "Your own."))
        return stacked(
            sheet("Protocols", protocols), "", sheet("Topologies", topologies), "", sheet("Options", options)
        )


@command(Options)
def list_built_ins(_: Options) -> Listing:
    """The built-in protocols, topologies, timings, traffic patterns and experiments."""
    protocols = [
        ProtocolEntry(
            name,
            workload_of(kind).name,
            list(kind.topologies),
            inspect.cleandoc(kind.__doc__ or "").partition("\n")[0],
            {setting_key(setting): getattr(kind, setting) for setting in setting_types(kind)},
        )
        for name, kind in BUILT_IN.items()
    ]
    topologies = [TopologyEntry(name, family.example, family.summary) for name, family in FAMILIES.items()]
    return Listing(protocols, topologies, list(TIMINGS), list(PATTERNS), list(shipped_experiments()))
