"""A worker's reads of a Parquet side. It opens only its own files, and so sees no folders."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import pyarrow as pa

import keyseat
from keyseat._error import Error
from keyseat.dask import _frames
from keyseat.dask._payloads import Payload, trusted

# Testing a file's keys takes a hash table of its own, which must cost little beside the read.
_ROWS_PER_WANTED_KEY = 4


class File(NamedTuple):
    path: str
    footer_checksum: int  # Unlike the modification time, it is the same for a copy of the file.
    n_groups: int
    constants: dict[str, pa.Scalar]  # for columns that it lacks: a folder's value, or null
    differing: list[str]  # the columns that it does not store with the type of the whole side
    has_range_index: bool  # which labels rows by position, so it needs whole row groups

    def stores(self, names: Iterable[str]) -> bool:
        return set(self.differing).isdisjoint(names)

    def stored_among(self, schema: pa.Schema) -> list[str]:
        return [name for name in schema.names if name not in self.constants]

    def completed(self, stored: keyseat.Table, schema: pa.Schema) -> pa.Table:
        """Its rows with the constants added, and with the side's types."""
        table = pa.table(stored)
        columns = [
            pa.repeat(self.constants[name], len(stored)) if name in self.constants else table[name]
            for name in schema.names
        ]
        return _frames.conform(pa.table(columns, names=schema.names), schema)


class Part(NamedTuple):
    file: File
    groups: list[int]
    rows: int


class ReadOptions(TypedDict):
    int96_unit: str | None
    union_by_name: bool


class Condition(NamedTuple):
    text: str
    fields: list[pa.Field]  # the columns that it names


class WantedKeys(NamedTuple):
    """A read may leave out the rows that match no row of `table`."""

    table: keyseat.Table
    on: dict[str, str]
    nulls_equal: list[bool]

    def matches_in(self, scan: keyseat.Scan) -> keyseat.Scan:
        return scan.join(self.table, self.on, "semi", nulls_equal=self.nulls_equal)


def footer_checksum(path: str) -> int:
    try:
        with open(path, "rb") as file:
            end = file.seek(max(os.fstat(file.fileno()).st_size - 8, 0))
            file.seek(max(end - int.from_bytes(file.read(4), "little"), 0))
            return zlib.crc32(file.read())
    except OSError as cause:
        raise Error(f"{path}: cannot open: {cause.strerror}", "I/O") from None


@dataclass(frozen=True)
class ParquetPartition:
    """Consecutive row groups of a side."""

    parts: list[Part]
    schema: pa.Schema
    where: Condition | None
    options: ReadOptions

    def _can_filter(self, file: File) -> bool:
        return self.where is None or file.stores(field.name for field in self.where.fields)

    @property
    def can_scan(self) -> bool:
        """Whether a scan of the files gives the side's rows and columns as they are."""
        return bool(self.parts) and all(
            part.file.stores(self.schema.names) and self._can_filter(part.file)
            for part in self.parts
        )

    def scan(self) -> AbstractContextManager[keyseat.Scan]:
        return self._scan(self.parts, self.schema.names, self.where)

    @contextmanager
    def _scan(
        self,
        parts: Sequence[Part],
        columns: list[str],
        where: Condition | None,
        batch_rows: int | None = None,
    ) -> Iterator[keyseat.Scan]:
        groups: list[int] = []
        first = 0
        for part in parts:
            groups += (first + group for group in part.groups)
            first += part.file.n_groups
        try:
            yield keyseat.scan_parquet(
                [part.file.path for part in parts],
                columns,
                where=where.text if where else None,
                strings="offsets",
                row_groups=groups,
                batch_rows=batch_rows,
                threads=1,
                **self.options,
            )
        finally:  # Afterwards, so that it covers the read, and explains a failure of it.
            for file, _, _ in parts:
                if footer_checksum(file.path) != file.footer_checksum:
                    raise Error(f"{file.path} has changed since its read was planned", "I/O")

    def _read_file(
        self, part: Part, schema: pa.Schema, where: Condition | None, wanted: WantedKeys | None
    ) -> pa.Table:
        with self._scan([part], part.file.stored_among(schema), where) as scan:
            if (
                wanted is not None
                and len(wanted.table) * _ROWS_PER_WANTED_KEY <= part.rows
                and part.file.stores(wanted.on)
                and not part.file.has_range_index
            ):
                scan = wanted.matches_in(scan)
            return part.file.completed(scan.read(), schema)

    def _with_tested(self) -> pa.Schema:
        tested = self.where.fields if self.where else []
        return pa.schema([*self.schema, *(f for f in tested if f.name not in self.schema.names)])

    def _matches_in(self, table: pa.Table) -> pa.Table:
        if self.where is None:
            return table
        kept = keyseat.filter(trusted(table), self.where.text, threads=1)
        return _frames.conform(pa.table(kept.select(self.schema.names)), self.schema)

    def _read_matches(self, part: Part, wanted: WantedKeys | None) -> pa.Table:
        if self._can_filter(part.file):
            return self._read_file(part, self.schema, self.where, wanted)
        # Alone, the file has no folder columns, and a narrower type could change the outcome.
        return self._matches_in(self._read_file(part, self._with_tested(), None, wanted))

    def head(self, most_rows: int) -> tuple[Payload, int]:
        """The matches among the first rows, and how many rows were tested."""
        part, schema = self.parts[0], self._with_tested()
        with self._scan([part], part.file.stored_among(schema), None, most_rows) as scan:
            rows = scan.read().head(most_rows) if part.file.has_range_index else next(iter(scan))
        return Payload(trusted(self._matches_in(part.file.completed(rows, schema)))), len(rows)

    def read(self, wanted: WantedKeys | None = None) -> Payload:
        tables = [self._read_matches(part, wanted) for part in self.parts]
        return Payload(
            trusted(pa.concat_tables(tables) if tables else pa.Table.from_batches([], self.schema))
        )
