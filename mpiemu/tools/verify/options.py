"""The options of `verify`."""

import re
from functools import partial

from mpiemu.engine.timing.wormhole import ChannelOptions
from mpiemu.errors import InputError
from mpiemu.formats.numerals import parse_share
from mpiemu.formats.options import FAULTS, FILES, MOST, flag, option, whole_number
from mpiemu.formats.text_files import FilePath
from mpiemu.network.schedule import MOST_LATE
from mpiemu.runner.options import DetectionOptions, LimitOptions, ProtocolOptions
from mpiemu.runner.outputs import COLOR_HELP
from mpiemu.runner.shared_options import NetworkOptions, RankOptions
from mpiemu.workloads.delivery import PromiseOptions

_SEARCH, _TIME = "Search", "Adversary for time"


def _most_faults(name: str, given: int | str) -> int:
    text = str(given).strip()
    if parse_share(text) is not None and not text.isdecimal():
        raise InputError(
            f"verify tries sets of up to so many faults, so {name} cannot be the rate {text}. Give a count."
        )
    return whole_number(name, int(text) if re.fullmatch("[0-9]{1,9}", text) else given, 0, 1000)


class VerifyOptions(
    RankOptions,
    LimitOptions,
    ChannelOptions,
    PromiseOptions,
    DetectionOptions,
    NetworkOptions,
    ProtocolOptions,
):
    node_faults: int | str = option(
        0, "K", "Up to K dead processors.", _SEARCH, read=partial(_most_faults, "--node-faults")
    )
    link_faults: int | str = option(
        0, "L", "Up to L dead links.", _SEARCH, read=partial(_most_faults, "--link-faults")
    )
    source: int | str | None = option(None, "A", "Try only this source.", _SEARCH)
    dest: int | str | None = option(None, "B", "Try only this destination.", _SEARCH)
    fault_shape: str = option(
        "clustered", "NAME", "How sampled faults lie: uniform, clustered or blocks.", FAULTS
    )
    crashes: int = option(
        0, "K", "Up to K processors die in any round, perhaps in mid-send.", _TIME, within=(0, 1000)
    )
    restarts: bool = flag("They may come back, with empty state.", _TIME)
    delay: int = option(0, "D", "Each message may be up to D rounds late.", _TIME, within=(0, MOST_LATE))
    reorder: bool = flag("A processor's arrivals may come in any order.", _TIME)
    losses: int = option(0, "K", "Up to K messages vanish.", _TIME, within=(0, 1000))
    deadlock: bool = flag("Look for a cycle of channel dependencies too.", _SEARCH)
    exhaustive: bool = flag("Try all, even if that is slow.", _SEARCH)
    samples: int | None = option(
        None, "N", "Try N random fault sets, or schedules.", _SEARCH, within=(1, MOST)
    )
    replay: FilePath | None = option(
        None, "FILE.html", "Write a page that replays the counterexample.", FILES
    )
    draw: FilePath | None = option(None, "FILE", "Write a picture of it: .png, .svg or .pdf.", FILES)
    color: str | None = option(None, "FIELD", COLOR_HELP, FILES)
    out: FilePath | None = option(
        None, "DIR", "Store the result here; a second call resumes the search.", FILES
    )

    @property
    def has_adversary(self) -> bool:
        return bool(self.crashes or self.delay or self.reorder or self.losses)

    def refuse_clashes(self) -> None:
        if self.exhaustive and self.samples is not None:
            raise InputError("--exhaustive and --samples exclude each other. Give one.")
        if self.restarts and not self.crashes:
            raise InputError("--restarts lets crashed processors come back. Add --crashes 1.")
        if self.deadlock and self.has_adversary:
            raise InputError(
                "--deadlock is about the routes of lasting faults. Verify it apart from --crashes, --delay,"
                " --reorder and --losses."
            )
        if self.deadlock and (self.source, self.dest) != (None, None):
            raise InputError(
                "A cycle takes the routes of many pairs. With --deadlock, leave out --from and --to."
            )
