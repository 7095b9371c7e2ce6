"""The data that tasks exchange: Arrow tables that Dask can measure, send and spill."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

import keyseat
from keyseat import _arguments, _native
from keyseat._error import Error


def trusted(table: pa.Table) -> keyseat.Table:
    """Imports data that Keyseat made or has checked, without reading it again."""
    stream, settings = table.__arrow_c_stream__(), _arguments.settings(threads=1)
    return keyseat.Table(_native.import_stream(stream, _native.IMPORT_TRUSTED, settings))


def no_rows(schema: pa.Schema) -> keyseat.Table:
    return trusted(pa.Table.from_batches([], schema))


def ordered_among(schema: pa.Schema, names: Collection[str]) -> tuple[str, ...]:
    """Those of the named columns that are ordered dictionaries."""
    return tuple(f.name for f in schema if f.name in names and getattr(f.type, "ordered", False))


def require_order(user: str, rows: keyseat.Table | keyseat.Scan, names: Sequence[str]) -> None:
    """Dictionaries whose orders conflict lose the ordered flag, and would compare by value."""
    for name in names:
        if not pa.schema(rows).field(name).type.ordered:
            raise Error(f'{user} needs "{name}", whose categories do not define one order')


class Payload:
    """A table. It must not be a slice, since all of each buffer is sent."""

    def __init__(self, table: keyseat.Table) -> None:
        self.table = table

    def __sizeof__(self) -> int:
        return int(pa.table(self.table).get_total_buffer_size())

    def __reduce__(self) -> tuple[Callable[[pa.Table], "Payload"], tuple[pa.Table]]:
        # pyarrow gives its buffers to pickle out of band, so neither end copies them.
        return _restore, (pa.table(self.table),)


def _restore(table: pa.Table) -> Payload:
    return Payload(trusted(table))


class PayloadList:
    """The partitions of one table. Dask would guess the size of a list from a few of its items."""

    def __init__(self, tables: Sequence[keyseat.Table]) -> None:
        self._payloads = [Payload(table) for table in tables]

    def __getitem__(self, index: int) -> Payload:
        return self._payloads[index]

    def __sizeof__(self) -> int:
        return sum(payload.__sizeof__() for payload in self._payloads)


def whole(payloads: Sequence[Payload]) -> keyseat.Table:
    if len(payloads) == 1:
        return payloads[0].table
    return keyseat.concatenate([payload.table for payload in payloads], threads=1)


def detached(payloads: Sequence[Payload]) -> Payload:
    """All of their rows. A DataFrame's partition may be a slice of something far larger."""
    return Payload(keyseat.detach(whole(payloads), threads=1))


def take(table: keyseat.Table, rows: npt.NDArray[np.integer[Any]]) -> Payload:
    """A few rows, which keep nothing else of the table alive."""
    return Payload(keyseat.detach(keyseat.take(table, rows, threads=1), threads=1))


def to_numpy(column: keyseat.Column) -> npt.NDArray[Any]:
    return np.asarray(pa.chunked_array(column))


def null_keys(keys: keyseat.Table) -> npt.NDArray[np.intp]:
    """The numbers of the rows that have a null in any column."""
    columns = pa.table(keys).columns
    if not any(column.null_count or _may_hide_nulls(column.type) for column in columns):
        return np.empty(0, np.intp)
    return np.flatnonzero(~to_numpy(keyseat.equal(keys, keys, threads=1)))


def _may_hide_nulls(type_: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(getattr(type_, "storage_type", type_)))
