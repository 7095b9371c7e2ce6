"""Between pandas and Arrow. Schemas are fixed by the plan, and partitions obey them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.dataframe.dask_expr._accessor import FunctionMap
from dask.dataframe.dask_expr._expr import Apply, Assign, Map, MapPartitions, RenameFrame
from dask.dataframe.dask_expr.io import IO
from dask.dataframe.utils import has_known_categories

import keyseat
from keyseat._convert import convert
from keyseat._error import Error
from keyseat.dask._payloads import Payload

_NAME, _METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
_CONVERSION_ERRORS = (
    pa.ArrowInvalid,
    pa.ArrowTypeError,
    pa.ArrowNotImplementedError,
    OverflowError,
)


@cache
def _extension_class(name: str) -> Callable[[pa.DataType, bytes], pa.DataType]:
    """A class for each name, because pyarrow rebuilds a type from its class and metadata alone."""

    class Extension(pa.ExtensionType):  # type: ignore[misc]
        def __init__(self, storage: pa.DataType, metadata: bytes) -> None:
            self._metadata = metadata
            super().__init__(storage, name)

        def __arrow_ext_serialize__(self) -> bytes:
            return self._metadata

        @classmethod
        def __arrow_ext_deserialize__(cls, storage: pa.DataType, metadata: bytes) -> "Extension":
            return cls(storage, metadata)

        def __reduce__(self) -> tuple[Any, ...]:
            return _extension_type, (name, self.storage_type, self._metadata)

        def __hash__(self) -> int:
            return hash(name)

    return Extension


def _extension_type(name: str, storage: pa.DataType, metadata: bytes) -> pa.DataType:
    return _extension_class(name)(storage, metadata)


def extension_dtype(name: str, storage: pa.DataType, metadata: bytes = b"") -> pd.ArrowDtype:
    """The pandas dtype for an Arrow extension type that pyarrow has no class for."""
    return pd.ArrowDtype(_extension_type(name, storage, metadata))


def _for_pandas(field: pa.Field) -> pa.Field:
    """A dtype cannot hold a field's metadata, and pandas cannot compute on views."""
    layouts = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    type_ = next((new for old, new in layouts.items() if field.type == old), field.type)
    metadata = field.metadata or {}
    if _NAME in metadata:
        type_ = _extension_type(metadata[_NAME].decode(), type_, metadata.get(_METADATA, b""))
    return pa.field(field.name, type_)


def result_schema(table: keyseat.Table) -> pa.Schema:
    return pa.schema(map(_for_pandas, pa.schema(table)))


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Copies only the columns whose layout changes."""
    return pa.Table.from_arrays(list(map(cast, table.columns, schema.types)), schema=schema)


def cast(column: pa.ChunkedArray, type_: pa.DataType) -> pa.ChunkedArray:
    if not column.num_chunks:  # Some of pyarrow's functions abort on a column of no chunks.
        return pa.chunked_array([pa.nulls(0, type_)])
    if column.type == type_ and not pa.types.is_dictionary(type_):
        return column
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([c.storage for c in column.chunks], column.type.storage_type)
    if isinstance(type_, pa.BaseExtensionType):
        return type_.wrap_array(cast(column, type_.storage_type))
    return pa.chunked_array([convert(chunk, type_) for chunk in column.chunks], type_)


def to_frame(payload: Payload, schema: pa.Schema) -> pd.DataFrame:
    return frame_of(pa.table(payload.table), schema)


def _actual_type(found: pa.DataType, planned: pa.DataType) -> pa.DataType:
    """Categories whose orders conflict have lost the ordered flag, and must not get it back."""
    if pa.types.is_dictionary(found) and pa.types.is_dictionary(planned) and not found.ordered:
        return pa.dictionary(planned.index_type, planned.value_type)
    return planned


def frame_of(table: pa.Table, schema: pa.Schema) -> pd.DataFrame:
    """The table's first columns, under the schema's names."""
    columns = map(cast, table.columns, map(_actual_type, table.schema.types, schema.types))
    arrays = map(pd.arrays.ArrowExtensionArray, columns)
    named = dict(zip(schema.names, arrays, strict=True))
    return pd.DataFrame(named, pd.RangeIndex(len(table)), copy=False)


def has_unknown_categories(column: "pd.Series[Any]") -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and not has_known_categories(column)


def _before_categories(frame: dd.DataFrame, name: Any) -> "pd.Series[Any] | None":
    """The column as it was before its categories became unknown, which hides their dtype too."""

    def column_in(meta: Any) -> Any:
        return meta.get(name) if isinstance(meta, pd.DataFrame) else meta

    step = frame.expr
    while isinstance(column := column_in(step._meta), pd.Series):
        if not has_unknown_categories(column):
            return column
        if isinstance(step, IO | MapPartitions | Map | Apply | FunctionMap):  # may yield any values
            break
        name = column.name
        if isinstance(step, RenameFrame):
            name = step.frame.columns[step.columns.index(name)]
        assigned = dict(zip(step.keys, step.vals, strict=True)) if isinstance(step, Assign) else {}
        sources = [assigned[name]] if name in assigned else step.dependencies()
        step = next((source for source in sources if column_in(source._meta) is not None), None)
        if step is None:
            break
    return None


def _arrow_type(column: "pd.Series[Any]") -> pa.DataType:
    if isinstance(column.dtype, pd.CategoricalDtype):  # The codes' width differs by partition.
        values = _arrow_type(column.dtype.categories.to_series())
        return pa.dictionary(pa.int32(), values, bool(column.dtype.ordered))
    if column.dtype == object:  # Nothing says what it holds, so take the commonest case.
        return pa.large_string()
    return pa.array(column).type


def _column_type(frame: dd.DataFrame, column: "pd.Series[Any]") -> pa.DataType:
    type_ = _arrow_type(column)
    before = _before_categories(frame, column.name) if has_unknown_categories(column) else None
    if before is None:
        return type_
    return pa.dictionary(pa.int32(), value_type(_arrow_type(before)), type_.ordered)


def value_type(type_: pa.DataType) -> pa.DataType:
    return type_.value_type if pa.types.is_dictionary(type_) else type_


def frame_schema(parameter: str, frame: dd.DataFrame) -> pa.Schema:
    fields = []
    for name, column in frame._meta.items():
        if not isinstance(name, str):
            raise Error(f"the column names of `{parameter}` must be strings, and {name!r} is not")
        try:
            fields.append(pa.field(name, _column_type(frame, column)))
        except (*_CONVERSION_ERRORS, TypeError):
            message = f'the column "{name}" of `{parameter}` is {column.dtype}, which Arrow lacks'
            raise Error(message, "unsupported") from None
    return pa.schema(fields)


def _is_text(type_: pa.DataType) -> bool:
    return value_type(type_) in (pa.string(), pa.large_string(), pa.string_view())


def _may_have_nulls(column: "pd.Series[Any]") -> bool:
    """NumPy rules out NaN several times as fast as pyarrow would make a bitmap of it."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        return bool(np.isnan(column.to_numpy().min(initial=0)))
    return True


def _to_arrow(column: "pd.Series[Any]", field: pa.Field) -> pa.ChunkedArray:
    try:
        array = pa.array(
            column,
            field.type if column.dtype == object and _is_text(field.type) else None,
            from_pandas=_may_have_nulls(column),
        )
        if array.null_count == len(array):  # Such a partition often has a dtype of its own.
            array = pa.nulls(len(array), field.type) if array.type != field.type else array
        # A cast would print or parse the values.
        if _is_text(array.type) != _is_text(field.type):
            raise pa.ArrowTypeError(f"it holds {array.type}")
        return cast(pa.chunked_array([array]) if isinstance(array, pa.Array) else array, field.type)
    except _CONVERSION_ERRORS as cause:
        raise Error(
            f'column "{field.name}" of a partition is {column.dtype}, and does not convert to '
            f"{field.type}: {cause}. Give the column a dtype that says what it holds, such as a "
            "pandas.ArrowDtype, or make its categories known with categorize()"
        ) from None


def from_frame(frame: pd.DataFrame, schema: pa.Schema) -> Payload:
    columns = [_to_arrow(frame[field.name], field) for field in schema]
    return Payload(keyseat.table(pa.Table.from_arrays(columns, schema=schema), threads=1))
