"""The timing models, by the names that users type."""

from mpiemu.engine.bus_timing import BusTiming
from mpiemu.engine.link_timing import LinkTiming, OnePortTiming
from mpiemu.engine.timing import Timing
from mpiemu.engine.wormhole import WormholeTiming

TIMINGS: dict[str, type[Timing]] = {
    "free": Timing,
    "link": LinkTiming,
    "one-port": OnePortTiming,
    "bus": BusTiming,
    "wormhole": WormholeTiming,
}
