"""Where each field lies in a record. Queues, MPI and both backends share these layouts."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from mpiemu.model.fields import Field, Kind

WORD_BYTES = 8

# Every event starts with this. `at` is the processor that will handle it, and `replica` the copy of the
# network: the trials of a batch run side by side, each on its own. Only an arrival has a `port`, so the same
# bytes also go by the name `kind`, and hold an Event.
ENVELOPE = (
    ("at", "i4"),
    ("port", "i2"),
    ("replica", "u2"),
    ("hops", "i4"),
    ("source", "i4"),
    ("dest", "i4"),
    ("index", "i4"),
)
VISIBLE = ("port", "hops", "source", "dest", "index")  # what a handler may read of it
MAX_REPLICAS = 1 << 16

# The items of a list lie in a pool of words beside the records. So does an object, as a pickle.
SPAN = np.dtype([("start", "i8"), ("length", "i4"), ("room", "i4")])


class Event(IntEnum):
    """An event's `kind`."""

    ARRIVAL = 0  # and all above it, by the port
    PACKET = -1
    TIMER = -2
    START = -3
    PORT_CHANGE = -4  # of the port in `index`


class Layout:
    """A record of whole words: the engine's own columns, then the protocol's fields."""

    def __init__(self, fields: Sequence[Field], own: Sequence[tuple[str, str]] = ()) -> None:
        self.fields = tuple(fields)
        self.has_envelope = bool(own)
        self.spans = tuple(field for field in fields if field.kind in (Kind.LIST, Kind.OBJECT))
        head = np.dtype(list(own))
        self.columns = {name: (item, offset) for name, (item, offset, *_) in (head.fields or {}).items()}
        if "port" in self.columns:
            self.columns["kind"] = self.columns["port"]
        end = head.itemsize
        for field in fields:
            column = SPAN if field in self.spans else np.dtype((field.item, field.shape))
            self.columns[column_of(field)] = column, end
            end += padded(column.itemsize)
        self.words = max(1, end // WORD_BYTES)
        self.offsets: dict[str, int] = {name: offset for name, (_, offset) in self.columns.items()}
        formats, offsets = [item for item, _ in self.columns.values()], [*self.offsets.values()]
        self.dtype = np.dtype(
            {
                "names": [*self.columns],
                "formats": formats,
                "offsets": offsets,
                "itemsize": self.words * WORD_BYTES,
            }
        )
        self.blank = np.zeros(self.words, np.uint64)
        for field in fields:
            if field not in self.spans:
                self.blank.view(self.dtype)[column_of(field)] = field.default

    @property
    def channel_field(self) -> Field | None:
        """The one by which a message picks its buffer class."""
        return next((each for each in self.fields if each.name == "channel" and each.item.kind == "i"), None)

    def word_of(self, field: Field) -> int:
        return self.offsets[column_of(field)] // WORD_BYTES

    def __repr__(self) -> str:
        return f"Layout({self.dtype}, {[field.item.str for field in self.fields]}, {self.blank.tolist()})"


def column_of(field: Field) -> str:
    """A protocol may call a field `at` or `replica`, so its columns have names that ours cannot have."""
    return "." + field.name


def padded(size: int) -> int:
    return -(-size // WORD_BYTES) * WORD_BYTES


def item_words(field: Field) -> int:
    return int(field.item.itemsize // WORD_BYTES)


# How a copy of a message ended: delivered (reason 0), or lost with the code of a reason.
PATH = Field("path", Kind.LIST, np.dtype("i8"))
ENDING_HEAD = (ENVELOPE[0], ("has_path", "i2"), *ENVELOPE[2:], ("round", "i4"), ("reason", "u4"))
ENDING = Layout([PATH], ENDING_HEAD)
# One more than the port by which it was to leave, or else 0. It lies in the room of the path, which an ending
# does not use and the digest does not cover.
ENDING.columns["way_out"] = np.dtype("i4"), ENDING.offsets[column_of(PATH)] + SPAN.itemsize - 4
