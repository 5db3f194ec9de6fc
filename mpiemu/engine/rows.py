"""A batch of records as plain words, which is how messages wait, travel and get sorted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.engine.arrays import count_up_to
from mpiemu.engine.layout import Event, Layout, column_of, item_words
from mpiemu.model.fields import Field
from mpiemu.network.topology import Flags, Ints

Words = NDArray[np.uint64]
_NO_WORDS = np.empty(0, np.uint64)
_MANY = 256


@dataclass(slots=True)
class Rows:
    layout: Layout
    words: Words  # one row for each record
    pool: Words = field(default_factory=lambda: _NO_WORDS)  # the items of their lists, and maybe of others

    @classmethod
    def blank(cls, layout: Layout, count: int = 0, /, **columns: Any) -> "Rows":
        rows = cls(layout, np.zeros((count, layout.words), np.uint64))
        for word in layout.blank.nonzero()[0]:  # numpy is slow to repeat a short row
            rows.words[:, word] = layout.blank[word]
        for name, values in columns.items():
            rows[name][:] = values
        return rows

    @classmethod
    def join(cls, layout: Layout, parts: Sequence["Rows"]) -> "Rows":
        """A copy of the parts, one after another."""
        if not parts:
            return cls.blank(layout)
        words = [part.words for part in parts]
        joined = cls(layout, np.concatenate(words) if len(words) > 1 else words[0].copy())
        if layout.spans and any(len(part.pool) for part in parts):
            joined.pool = np.concatenate([part.pool for part in parts])
            shifts = np.cumsum([0, *(len(part.pool) for part in parts[:-1])])
            joined.shift_spans(np.repeat(shifts, [len(part) for part in parts]))
        return joined

    @classmethod
    def from_parcel(cls, layout: Layout, parcel: Sequence[Words]) -> "Rows":
        return cls(layout, parcel[0].reshape(-1, layout.words), *parcel[1:])

    def parcel(self) -> list[Words]:
        """The rows as MPI carries them."""
        return [self.words, self.pool] if self.layout.spans else [self.words]

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, column: str) -> NDArray[Any]:
        # Several times quicker than a view of all columns, and small rounds do little else.
        item, offset = self.layout.columns[column]
        words = self.words
        if not item.shape:
            return (
                np.ndarray(len(words), item, words, offset, words.strides[:1])
                if len(words)
                else np.empty(0, item)
            )
        return words.view(self.layout.dtype)[:, 0][column]

    @property
    def is_arrival(self) -> Flags:
        """For each event, whether it is a message that has come over a link."""
        return self["kind"] >= Event.ARRIVAL.value

    def ints(self, column: str) -> Ints:
        """A column as 64-bit numbers, which arithmetic on addresses needs."""
        return self[column].astype(np.int64)

    def span(self, of: Field) -> Any:
        return self[column_of(of)]

    def shift_spans(self, by: Any) -> None:
        for listed in self.layout.spans:
            self.span(listed)["start"] += by

    def items(self, listed: Field) -> tuple[Words, Ints, Ints]:
        """The words of one list field, row after row; each word's place in its list; each row's count."""
        span = self.span(listed)
        counts = span["length"].astype(np.int64) * item_words(listed)
        places = count_up_to(counts)
        return self.pool[np.repeat(span["start"], counts) + places], places, counts

    def copy(self) -> "Rows":
        return self._with_own_pool(self.words.copy())

    def take(self, chosen: NDArray[Any]) -> "Rows":
        """A copy of some rows, given by index or mask, with just their own items in its pool."""
        indices = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return self._with_own_pool(self.words.take(indices, axis=0))

    def _with_own_pool(self, words: Words) -> "Rows":
        if not (self.layout.spans and len(self.pool)):
            return Rows(self.layout, words)
        taken, pools = Rows(self.layout, words, self.pool), list[Words]()
        for listed in self.layout.spans:
            items, _, counts = taken.items(listed)
            taken.span(listed)["start"] = np.cumsum(counts) - counts + sum(map(len, pools))
            pools.append(items)
        taken.pool = np.concatenate(pools)
        return taken

    def split(self, keys: NDArray[Any]) -> Iterator[tuple[int, "Rows"]]:
        """Copies of the rows of each key, in their order."""
        if not len(keys):
            return
        if len(keys) < _MANY:
            order = keys.argsort(kind="stable")
        elif (least := keys.min()) < (most := keys.max()):  # numpy sorts narrow numbers by radix
            order = (keys - least).astype(np.min_scalar_type(most - least)).argsort(kind="stable")
        else:
            yield int(least), self.copy()
            return
        words, keys = self.words.take(order, axis=0), keys[order]
        edges = [0, *((keys[1:] != keys[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
        for start, stop in pairwise(edges):
            yield int(keys[start]), self._with_own_pool(words[start:stop])
