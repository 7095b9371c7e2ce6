"""A side of a merge, or the source of a group-by, divided into partitions without reading a row."""

import os
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import dask.dataframe as dd
import pyarrow as pa
from dask.dataframe.dask_expr._expr import Literal
from dask.dataframe.dask_expr._reductions import Len
from dask.dataframe.dask_expr.io import FromGraph
from dask.task_spec import Task, TaskRef

import keyseat
from keyseat import _arguments, _pandas
from keyseat._arguments import Path
from keyseat._error import Error
from keyseat.dask import _frames
from keyseat.dask._graph import Graph
from keyseat.dask._reading import (
    Condition,
    File,
    ParquetPartition,
    Part,
    ReadOptions,
    footer_checksum,
)

Source: TypeAlias = Path | list[Path] | tuple[Path, ...] | dd.DataFrame

# Guesses at decoded sizes that a footer does not give.
_BYTES_A_VARIABLE_VALUE = 16
_COMPRESSION_RATIO = 3


class _RowGroup(NamedTuple):
    file: int  # its place in the list, which may have a file twice
    number: int
    rows: int
    stored_bytes: int


def _statistics(scan: keyseat.Scan, column: str | None) -> pa.Table:
    return pa.table(keyseat.Table(scan._reader.native.statistics(column, scan._settings)))


def _width(type_: pa.DataType) -> float | None:
    try:
        return float(type_.bit_width / 8)
    except ValueError:
        return None


def _with_wide_codes(field: pa.Field) -> pa.Field:
    """The merged categories of several files may be more than each file's codes can number."""
    if not pa.types.is_dictionary(field.type) or not field.type.ordered:
        return field
    return field.with_type(pa.dictionary(pa.int32(), field.type.value_type, ordered=True))


class ParquetSide:
    def __init__(self, path: Path | Iterable[Path], where: str, options: ReadOptions) -> None:
        scan = keyseat.scan_parquet(
            path, where=where or None, strings="offsets", threads=1, **options
        )
        schema, index = pa.schema(scan), scan._reader.index_name
        unnamed = _pandas.unnamed_index(_pandas.describe(scan._reader.no_rows().signature()))
        if index is not None and index not in schema.names:
            schema = schema.append(pa.field(index, pa.int64()))
        self.schema = pa.schema(
            _with_wide_codes(field) for field in schema if field.name not in unnamed
        )
        named = _arguments.columns_of(where)
        tested = [field for field in schema if field.name in named]
        self._where = Condition(where, list(map(_with_wide_codes, tested))) if where else None
        self._options = options
        self._files: list[File] = []
        self._groups: list[_RowGroup] = []

        @cache
        def bounds(column: str) -> pa.ChunkedArray:
            return _statistics(scan, column)["min"]

        # For each row group that the condition may need, its row in the statistics.
        needed = {group: row for row, group in enumerate(scan._reader.native.group_numbers())}
        n_groups = 0
        for name in scan._reader.native.file_names():
            # Workers have working directories of their own.
            file = os.path.join(os.getcwd(), os.fsdecode(name))
            checksum = footer_checksum(file)
            own = keyseat.scan_parquet(file, strings="offsets", threads=1, **options)
            groups = _statistics(own, None).to_pylist()
            if filled := [
                group
                for group in groups
                if group["rows"] and n_groups + group["row_group"] in needed
            ]:
                # The bound of a column that a file lacks is the value of all its rows.
                stored = {field.name: field.type for field in pa.schema(own)}
                wanted = {field.name: field.type for field in (*self.schema, *tested)}
                lacking = wanted.keys() - {*stored, own._reader.index_name}
                first = needed[n_groups + filled[0]["row_group"]]
                constants = {column: bounds(column)[first] for column in sorted(lacking)}
                place = len(self._files)
                self._groups += (
                    _RowGroup(place, g["row_group"], g["rows"], g["bytes"]) for g in filled
                )
                differing = [name for name in wanted if stored.get(name) != wanted[name]]
                has_range = own._reader.index_name is not None
                self._files.append(
                    File(file, checksum, len(groups), constants, differing, has_range)
                )
            n_groups += len(groups)

    def __dask_tokenize__(self) -> Any:
        return repr(self._files), repr(self._where), self._options, str(self.schema)

    def _sizes(self) -> list[float]:
        widths = list(map(_width, self.schema.types))
        row = sum(width or _BYTES_A_VARIABLE_VALUE for width in widths)
        ratio = _COMPRESSION_RATIO if None in widths else 0
        return [group.rows * row + group.stored_bytes * ratio for group in self._groups]

    @property
    def size(self) -> float:
        """About how many bytes it takes once decoded, if every row of the needed groups passes."""
        return sum(self._sizes())

    @property
    def n_rows(self) -> int:
        """In the needed groups."""
        return sum(group.rows for group in self._groups)

    def is_small(self, limit: int, n_partitions: int) -> bool:
        return limit > 0 and self.size <= limit

    def row_groups(self) -> list[ParquetPartition]:
        return [self._partition([group]) for group in self._groups]

    def partitions(self, wanted: int) -> list[ParquetPartition]:
        """Runs of row groups of about equal size: as many as wanted, if there are enough groups."""
        runs: list[list[_RowGroup]] = [[]]
        sizes = self._sizes()
        share, done = sum(sizes) / wanted, 0.0
        for index, (group, size) in enumerate(zip(self._groups, sizes, strict=True)):
            is_full = done + size / 2 > share * len(runs)
            all_are_needed = len(sizes) - index <= wanted - len(runs)
            if runs[-1] and len(runs) < wanted and (is_full or all_are_needed):
                runs.append([])
            runs[-1].append(group)
            done += size
        return list(map(self._partition, runs))

    def _partition(self, run: list[_RowGroup]) -> ParquetPartition:
        parts = []
        for file, members in groupby(run, attrgetter("file")):
            groups = list(members)
            numbers, rows = [g.number for g in groups], sum(g.rows for g in groups)
            parts.append(Part(self._files[file], numbers, rows))
        return ParquetPartition(parts, self.schema, self._where, self._options)


def partition_keys(frame: Any) -> list[Any]:
    """A persisted frame's own keys are aliases of these, and each alias would be a task."""
    return list(frame.operand("keys") if isinstance(frame, FromGraph) else frame.__dask_keys__())


class FrameSide:
    """Does not hold the frame, which is left for Dask to optimise and lower when it computes."""

    size = 0.0  # unknown until it is computed

    def __init__(self, name: str, frame: dd.DataFrame) -> None:
        self.schema = _frames.frame_schema(name, frame)

    def __dask_tokenize__(self) -> Any:
        return str(self.schema)

    def is_small(self, limit: int, n_partitions: int) -> bool:
        return limit > 0 and n_partitions == 1

    def expression(self, frame: dd.DataFrame) -> Any:
        """Asks for the needed columns, unless the frame is persisted and that only adds tasks."""
        return frame.expr if isinstance(frame.expr, FromGraph) else frame[self.schema.names].expr

    def partitions(self, graph: Graph, frame: Any) -> list[Task]:
        """One for each partition of the frame's expression."""
        keys = partition_keys(frame)
        return [graph.call(_frames.from_frame, TaskRef(key), self.schema) for key in keys]

    def loosen_keys(self, frame: dd.DataFrame, others: dict[str, pa.DataType]) -> None:
        """Retypes the keys whose dtypes do not determine a type, to match the other side's keys."""
        length = Len(frame.expr).simplify()
        is_empty = isinstance(length, Literal) and length.value == 0
        for name in set(others) & set(self.schema.names):
            if is_empty or frame._meta[name].dtype == object:
                type_ = pa.null()
            elif _frames.has_unknown_categories(frame._meta[name]):
                type_ = pa.dictionary(pa.int32(), _frames.value_type(others[name]))
            else:
                continue
            self.schema = self.schema.set(self.schema.get_field_index(name), pa.field(name, type_))


Side: TypeAlias = ParquetSide | FrameSide


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or (
        isinstance(source, bytes) and b"\0" not in source
    )


def with_index_column(frame: dd.DataFrame, names: Iterable[str]) -> dd.DataFrame:
    """A frame's index counts only if it is among these names."""
    is_named = frame._meta.index.name in set(names) - set(frame.columns)
    return frame.reset_index() if is_named else frame


def open_side(name: str, source: Source, condition: str, options: ReadOptions) -> Side:
    side: Side
    if isinstance(source, dd.DataFrame):
        if condition:
            message = f"{name}_where is only for Parquet files; filter a DataFrame before the merge"
            raise Error(message, "unsupported")
        side = FrameSide(name, source)
    elif _is_path(source) or (isinstance(source, list | tuple) and all(map(_is_path, source))):
        side = ParquetSide(source, condition, options)
    else:
        kind = f"{type(source).__module__.partition('.')[0]}.{type(source).__name__}"
        raise Error(
            f"{name} must be a Parquet path, folder or glob, or a Dask DataFrame, not {kind}"
        )
    names = side.schema.names
    if len(set(names)) < len(names):
        repeated = next(column for column in names if names.count(column) > 1)
        raise Error(f'`{name}` has several columns named "{repeated}"')
    return side
