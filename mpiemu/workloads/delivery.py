"""What routing and broadcast share: a source, and the rules of delivery."""

from mpiemu.errors import InputError, choice
from mpiemu.formats.options import WORKLOAD, Options, flag, option
from mpiemu.network.faults import FaultSet
from mpiemu.workloads.trials import EVERYONE

DELIVERY = "Whatever is connected gets through."
ONCE = "Each packet is delivered at most once on a processor."
ONCE_EVER = "A processor that restarts does not deliver a packet again."
_PROMISES = {"delivery": DELIVERY, "once": ONCE_EVER}


class SourceOptions(Options):
    source: int | str | None = option(None, "A", "The source.", WORKLOAD)

    def source_address(self, listed: FaultSet) -> int:
        if self.source is None:
            return EVERYONE
        if not listed.at(0).is_healthy(source := listed.shape.address(self.source)):
            name = listed.shape.format_address(source)
            raise InputError(f"The source {name} is among the faults. Start from a healthy processor.")
        return source


class PromiseOptions(Options):
    promise: str | None = option(
        None,
        "delivery,once",
        "Either or both: whatever is connected gets through; no restart leads to a second delivery.",
    )

    def requirements(self) -> list[str]:
        words = [] if self.promise is None else str(self.promise).split(",")
        return [*{_PROMISES[choice("--promise", word, _PROMISES)]: None for word in words}]


class DeliveryOptions(PromiseOptions, SourceOptions):
    ceiling: bool = flag("Add the share that is connected at all.", WORKLOAD)
