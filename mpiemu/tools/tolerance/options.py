"""The options of `tolerance`, and which of them go together."""

import re
from itertools import product

from mpiemu.errors import InputError, choice
from mpiemu.formats.fault_text import refuse_impairments
from mpiemu.formats.options import FILES, flag, option
from mpiemu.formats.text_files import FilePath
from mpiemu.network.fattree import FatTree
from mpiemu.network.fault_draw import advice_on_room, count_fallible_links, fallible_noun, no_room
from mpiemu.network.faults import FaultSet
from mpiemu.network.topology import Topology
from mpiemu.runner.shared_options import NetworkOptions, RankOptions

Counts = list[tuple[int, int]]  # of node faults and link faults, for each row

_MOST_ROWS = 10_000
_COMBINATIONS, _RANKING = "Combinations", "Ranking"


class ToleranceOptions(RankOptions, NetworkOptions):
    node_faults: int | str | range | None = option(  # type: ignore[assignment]
        None, "K", "A count, or a range such as 1..16; of switches, if there are any.", _COMBINATIONS
    )
    link_faults: int | str | range | None = option(None, "K", "Likewise, of links.", _COMBINATIONS)  # type: ignore[assignment]
    exhaustive: bool = flag("Judge all. The default where that is cheap.", _COMBINATIONS)
    samples: int | None = option(None, "N", "Judge N random ones.", _COMBINATIONS, within=(1, 1 << 60))
    device: str = option(
        "cpu",
        "cpu|cuda",
        "Where to judge a fat-tree.",
        _COMBINATIONS,
        read=lambda given: choice("--device", given, ("cpu", "cuda")),
    )
    threads: int | None = option(
        None, "N", "For each process; without MPI, all cores.", _COMBINATIONS, within=(1, 4096)
    )
    rank: bool = flag("Rank every single switch and cable failure by its harm.", _RANKING)
    hosts: str | None = option(None, "LIST", "Only for a job on this Slurm hostlist.", _RANKING)
    routes: FilePath | None = option(
        None, "PATH", "Also follow the forwarding tables in this file or folder.", _RANKING
    )
    out: FilePath | None = option(
        None, "DIR", "Store the result here; a second call resumes the count.", FILES
    )

    @property
    def is_counted(self) -> bool:
        return self.node_faults is not None or self.link_faults is not None

    @property
    def is_shaped(self) -> bool:
        return self.fault_shape != "uniform"

    def check(self, listed: FaultSet) -> None:
        has_listed = bool(listed.nodes or listed.arcs) or self.faults_file is not None
        is_one_case = has_listed or isinstance(self.faults, str | list)  # an empty list is a case too
        is_sampled, on_gpu = self.samples is not None, self.device == "cuda"
        refuse_impairments(listed, "tolerance judges what is dead")
        if listed.outages:
            raise InputError("tolerance judges faults that last. Leave out the @ times.")
        if self.hosts is not None and not self.rank:
            raise InputError("--hosts asks about one job's share of the ranking. Add --rank.")
        if self.routes is not None and not self.rank:
            raise InputError(
                "--routes adds the installed routes to the ranking of single failures. Add --rank."
            )
        if self.is_counted and (self.rank or has_listed):
            raise InputError(
                "--node-faults and --link-faults go with neither --faults nor --rank. Give one kind."
            )
        if not self.is_counted and (self.exhaustive or self.is_shaped or is_sampled or on_gpu):
            raise InputError("Say how many faults to combine, with --link-faults or --node-faults.")
        if not (self.is_counted or self.rank or is_one_case):
            raise InputError("Say what to judge: --link-faults K, --node-faults K, --faults or --rank.")
        if self.exhaustive and (is_sampled or self.is_shaped):
            other = "--samples" if is_sampled else f"--fault-shape {self.fault_shape}"
            raise InputError(f"--exhaustive and {other} exclude each other. Give one.")
        if on_gpu and not isinstance(listed.shape, FatTree):
            raise InputError("--device cuda analyses fat-trees only. Leave it out.")
        if on_gpu and listed.shape.faults_on_all:
            raise InputError(
                "--device cuda fails only switches and the links between them. Leave out either it, or"
                " --faults-on all."
            )

    def counts(self, shape: Topology) -> Counts:
        nodes = _counts("--node-faults", self.node_faults, len(shape.fallible), fallible_noun(shape), shape)
        links = _counts("--link-faults", self.link_faults, count_fallible_links(shape), "links", shape)
        if len(nodes) * len(links) > _MOST_ROWS:
            raise InputError(f"That would be more than {_MOST_ROWS:,} rows. Give a shorter range.")
        return list(product(nodes, links))


def _counts(option: str, given: int | str | range | None, most: int, things: str, shape: Topology) -> range:
    if isinstance(given, range):
        counts = given
    elif ends := re.fullmatch(r"([0-9]{1,12})(?:\.\.([0-9]{1,12}))?", "".join(str(given or 0).split())):
        counts = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    else:
        counts = range(0)
    if not counts or counts[0] < 0 or counts.step < 0:
        raise InputError(
            f"{option} takes a count such as 4 here, or a rising range such as 1..16, not {given!r}."
        )
    if counts[-1] and not most:
        raise no_room(f"{option} {counts[-1]}", things, shape)
    if counts[-1] > most:
        raise InputError(
            f"{option} {counts[-1]} is more than the network's {most:,} {things} that can fail."
            f" {advice_on_room(shape, 'Ask for fewer')}"
        )
    return counts
