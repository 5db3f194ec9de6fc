"""The options of `verify`."""

import re
from functools import partial

from mpiemu.engine.timing.wormhole import ChannelOptions
from mpiemu.errors import InputError
from mpiemu.formats.numerals import parse_share
from mpiemu.formats.options import FAULTS, FILES, MOST, flag, option, whole_number
from mpiemu.formats.text_files import FilePath
from mpiemu.runner.options import HopLimitOptions, ProtocolOptions
from mpiemu.runner.outputs import COLOR_HELP
from mpiemu.runner.shared_options import NetworkOptions, RankOptions
from mpiemu.workloads.delivery import PromiseOptions

_SEARCH = "Search"


def _most_faults(name: str, given: int | str) -> int:
    text = str(given).strip()
    if parse_share(text) is not None and not text.isdecimal():
        raise InputError(
            f"verify tries sets of up to so many faults, so {name} cannot be the rate {text}. Give a count."
        )
    return whole_number(name, int(text) if re.fullmatch("[0-9]{1,9}", text) else given, 0, 1000)


class VerifyOptions(
    RankOptions, HopLimitOptions, ChannelOptions, PromiseOptions, NetworkOptions, ProtocolOptions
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
    deadlock: bool = flag("Look for a cycle of channel dependencies too.", _SEARCH)
    exhaustive: bool = flag("Try all, even if that is slow.", _SEARCH)
    samples: int | None = option(None, "N", "Try N random fault sets.", _SEARCH, within=(1, MOST))
    replay: FilePath | None = option(
        None, "FILE.html", "Write a page that replays the counterexample.", FILES
    )
    draw: FilePath | None = option(None, "FILE", "Write a picture of it: .png, .svg or .pdf.", FILES)
    color: str | None = option(None, "FIELD", COLOR_HELP, FILES)
