"""Running `advise`, cutting its answer into the shares of single processors, and counting its bits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mpiemu.engine.block import Block
from mpiemu.engine.layout import Layout, column_of
from mpiemu.engine.program import Program
from mpiemu.engine.records import Codec
from mpiemu.engine.rows import Rows
from mpiemu.errors import ProtocolError, suggest
from mpiemu.model import Case
from mpiemu.model.fields import Each, Field, Kind
from mpiemu.model.misuse import running
from mpiemu.model.protocol import overrides

Answers = Sequence[Mapping[str, Any]]  # what `advise` returned for each trial; none if there is no `advise`

_INTEGERS = {bool, int, np.int8, np.int16, np.int32, np.int64}
_PLAIN_TYPES = {  # by the kind of a field
    "b": {bool, np.bool_},
    "i": _INTEGERS,
    "f": {*_INTEGERS, float, np.float64},
    "c": {float, complex, np.float64, np.complex128},
}


@dataclass(frozen=True)
class Advice:
    """A row for each replica and processor of a block, where a stride of 0 means that they share one."""

    rows: Rows
    replica_stride: int = 0
    node_stride: int = 0
    bits: int = 0  # of the largest share
    input_bits: int = 0  # likewise, of a job's input

    def share(self, block: Block) -> "Advice":
        """What one rank is handed."""
        if not self.node_stride or len(block) == self.replica_stride:
            return self
        starts = np.arange(0, len(self.rows), self.replica_stride or len(self.rows))
        chosen = starts[:, None] + block.address(np.arange(len(block)))
        stride = len(block) if self.replica_stride else 0
        return replace(self, rows=self.rows.take(chosen.ravel()), replica_stride=stride)


def ask_for_advice(program: Program, cases: Iterable[Case]) -> Answers:
    if not overrides(program.protocol, "advise"):
        return []
    with running(program.name, "advise"):
        return [dict(program.protocol.advise(case) or {}) for case in cases]


def encode_advice(program: Program, given: Answers, inputs: set[str]) -> Advice:
    """The bits of the fields in `inputs` are counted apart."""
    if not any(given):
        return Advice(Rows.blank(program.advice, 1))
    fields = {field.name: field for field in program.advice.fields}
    named = {name for values in given for name in values}
    for name in named - set(fields):
        raise ProtocolError(
            f"{program.name} advises {name!r}, which its class Advice lacks. {suggest(name, fields)}"
        )
    is_personal = any(isinstance(value, Each) for values in given for value in values.values())
    shares = program.shape.size if is_personal else 1
    # Tables that were made once, whatever the faults, are encoded once. Not objects: a trial may change one.
    may_share = is_personal and len(given) > 1 and all(f.kind is not Kind.OBJECT for f in fields.values())
    is_repeated = may_share and all(_is_same(values, given[0]) for values in given)
    given = given[:1] if is_repeated else given
    with running(program.name, "advise"):
        rows = _by_column(program.advice, given, named, shares) or _by_row(program.advice, given, shares)
    bits = (int(np.max(sum(_bits(rows, fields[name]) for name in part))) for part in (named - inputs, inputs))
    return Advice(rows, 0 if is_repeated else shares, int(is_personal), *bits)


def _is_same(values: Mapping[str, Any], others: Mapping[str, Any]) -> bool:
    return values.keys() == others.keys() and all(values[name] is others[name] for name in values)


def _by_column(layout: Layout, given: Answers, named: set[str], shares: int) -> Rows | None:
    """The quick way, if all values are single numbers that plainly fit their fields."""
    fields = [field for field in layout.fields if field.name in named]
    if any(field.kind is not Kind.NUMBER for field in fields) or Kind.OBJECT in {
        f.kind for f in layout.spans
    }:
        return None
    rows = Rows.blank(layout, len(given) * shares)
    for field in fields:
        column = [values.get(field.name, field.default) for values in given]
        if Each in map(type, column):
            column = [share for value in column for share in _shares_of(value, shares, field.default)]
        if not {*map(type, column)} <= _PLAIN_TYPES[field.item.kind]:
            return None
        try:
            numbers = np.array(column, field.item)
        except OverflowError:
            return None
        rows[column_of(field)][:] = numbers.repeat(len(rows) // len(numbers))
    return rows


def _shares_of(value: Any, size: int, default: Any) -> Sequence[Any]:
    if not isinstance(value, Each):
        return [value] * size
    shares = value.shares
    if isinstance(shares, Mapping):
        return [shares[address] if address in shares else default for address in range(size)]  # noqa: SIM401
    return [*map(shares.__getitem__, range(min(size, len(shares)))), *[default] * (size - len(shares))]


def _by_row(layout: Layout, given: Answers, shares: int) -> Rows:
    codec, records, pool = Codec(layout, "Advice"), bytearray(), bytearray()
    for values in given:
        for address in range(shares):
            records += _encode(codec, values, address, pool)
    return codec.rows(records, pool)


def _encode(codec: Codec, values: Mapping[str, Any], address: int, pool: bytearray) -> bytes:
    share = codec.new()
    for name, value in values.items():
        if not isinstance(value, Each):
            setattr(share, name, value)
        elif value.names(address):
            setattr(share, name, value.shares[address])
    try:
        return bytes(share._encode(pool))
    except Exception:
        raise codec.misfit(share) from None


def _bits(rows: Rows, field: Field) -> Any:
    """Each row's bits, if every integer of the field is as wide as its widest value needs."""
    if field in rows.layout.spans:
        values, count = rows.items(field)[0].view(field.item), rows.span(field)["length"].astype(np.int64)
    else:
        values, count = rows[column_of(field)], np.prod(field.shape, dtype=np.int64)
    if field.kind is Kind.OBJECT or field.item.kind in "fc":
        return count * 8 * field.item.itemsize
    least, most = int(values.min(initial=0)), int(values.max(initial=0))
    return count * max(1, max(most, -least - 1).bit_length() + (least < 0))
