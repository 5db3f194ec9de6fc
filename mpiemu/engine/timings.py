"""The timing models, by the names that users type."""

from mpiemu.engine.bus_timing import BusTiming
from mpiemu.engine.timing import LinkTiming, OnePortTiming, Timing
from mpiemu.engine.wormhole import WormholeTiming

TIMINGS: dict[str, type[Timing]] = {
    "free": Timing,
    "link": LinkTiming,
    "one-port": OnePortTiming,
    "bus": BusTiming,
    "wormhole": WormholeTiming,
}
