"""pandas' metadata: which columns are an index, and which dtypes the columns had.

pyarrow puts it on every table that it makes of a DataFrame, and in Parquet files. A RangeIndex
exists only in that metadata, so it would label the wrong rows once any have moved.
"""

import json
import re
import struct
from collections.abc import Iterable
from typing import Any, TypeAlias

from keyseat import _arguments, _native
from keyseat._error import Error

Description: TypeAlias = dict[str, Any]

_KEY = b"pandas"
_NO_NAMES = (None, "__null_dask_index__")
_INTEGER = re.compile(r"(u?)int(\d+)\??")
_MASKED = re.compile(r"U?Int\d+")
# pyarrow writes these names of nested and parameterised types, but pandas cannot parse them.
_UNPARSED = re.compile(r"(.*[<(]|fixed_size).*\[pyarrow\]", re.DOTALL)


def _pairs(signature: _native.Signature) -> dict[bytes, bytes]:
    encoded, texts, at = signature.metadata(), [], 4
    while at < len(encoded):
        (size,) = struct.unpack_from("i", encoded, at)
        texts.append(encoded[at + 4 : at + 4 + size])
        at += 4 + size
    return dict(zip(texts[::2], texts[1::2], strict=True))


def stored_description(signature: _native.Signature) -> bytes | None:
    return _pairs(signature).get(_KEY)


def describe(signature: _native.Signature) -> Description | None:
    """pandas' metadata, or None if it is absent or malformed."""
    if (text := stored_description(signature)) is None:
        return None
    try:
        found: Description = json.loads(text)
        for column in found["columns"]:
            column.setdefault("field_name", column["name"])
            if _UNPARSED.fullmatch(str(column.get("numpy_type"))):
                set_dtype(column, "object")
        for level in found["index_columns"]:
            if not isinstance(level, str):
                _range_of(level), level["name"]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    return found


def set_dtype(column: Description, dtype: str) -> None:
    """With "object", pandas chooses the dtype from the Arrow type."""
    column.update(_entry(column["name"], column["field_name"], dtype))


def label(handle: _native.Table, description: Description) -> _native.Table:
    pairs = _pairs(handle.signature()) | {_KEY: json.dumps(description).encode()}
    texts = (struct.pack("i", len(text)) + text for pair in pairs.items() for text in pair)
    return _native.with_metadata(handle, struct.pack("i", len(pairs)) + b"".join(texts))


def _names(handle: _native.Table) -> list[str]:
    return handle.signature().names()


def _range_of(level: Description) -> range:
    return range(level["start"], level["stop"], level["step"])


def _range_level(description: Description | None) -> Description | None:
    levels = [] if description is None else description["index_columns"]
    return levels[0] if len(levels) == 1 and not isinstance(levels[0], str) else None


def _entry(name: Any, field_name: str, dtype: str) -> Description:
    kinds = {"pandas_type": dtype.lower(), "numpy_type": dtype, "metadata": None}
    return {"name": name, "field_name": field_name, **kinds}


def only_columns(description: Description, names: Iterable[str], index: list[Any]) -> Description:
    kept = set(names)
    columns = [column for column in description["columns"] if column["field_name"] in kept]
    return description | {"index_columns": index, "columns": columns}


def named_range(description: Description | None) -> tuple[Any, range] | None:
    level = _range_level(description)
    return (
        None if level is None or level["name"] in _NO_NAMES else (level["name"], _range_of(level))
    )


def unnamed_index(description: Description | None) -> set[str]:
    """The columns that hold an unnamed index."""
    if description is None:
        return set()
    return {
        column["field_name"]
        for column in description["columns"]
        if column["field_name"] in description["index_columns"]
        # Older pyarrow repeats the name that it made up.
        and (column["name"] in _NO_NAMES or str(column["name"]).startswith("__index_level_"))
    }


def with_index(
    handle: _native.Table, name: Any, parts: list[range | _native.Table]
) -> _native.Table:
    """Gives a table that has pandas' metadata the int64 index that is these parts concatenated."""
    field_name = "__index_level_0__" if str(name) in _names(handle) else str(name)
    on_host = _arguments.settings()
    tables = [
        _native.import_range(field_name, part.start, part.step, len(part), on_host)
        if isinstance(part, range)
        else part
        for part in [range(0), *parts]
    ]
    column = _native.concatenate(tables, on_host)
    if (device := _arguments.DEVICES[handle.device()]) != "cpu":
        column = _native.move(column, _arguments.settings(device=device))
    description = only_columns(describe(handle.signature()) or {}, _names(handle), [field_name])
    description["columns"].append(_entry(name, field_name, "int64"))
    return label(_native.append_columns(handle, column), description)


def normalized(handle: _native.Table) -> _native.Table:
    """Drops an input's unnamed index, and makes a named one a column that moves with its rows."""
    description = describe(handle.signature())
    if description is None or not description["index_columns"]:
        return handle
    found = named_range(description)
    if found is not None and len(found[1]) == handle.row_count():
        return with_index(handle, found[0], [found[1]])
    unnamed = unnamed_index(description)
    names = [name for name in _names(handle) if name not in unnamed]
    index = [level for level in description["index_columns"] if level in names]
    return label(_select(handle, names), only_columns(description, names, index))


def _select(handle: _native.Table, names: list[str]) -> _native.Table:
    if names == _names(handle):
        return handle
    return _native.with_metadata(handle.select(names), handle.signature().metadata())


def index_names(handle: _native.Table) -> list[str]:
    """The index columns of a normalized table, or none if it has no other columns."""
    description = describe(handle.signature())
    index = [] if description is None else description["index_columns"]
    return list(index) if len(index) < handle.column_count() else []


def without_index(handle: _native.Table) -> _native.Table:
    """The columns of a normalized table that are keys by default."""
    index = index_names(handle)
    return (
        handle.select([name for name in _names(handle) if name not in index]) if index else handle
    )


def key_names(parameter: str, given: _arguments.Names | None, handle: _native.Table) -> list[str]:
    """By default a named index is no key. Empty for all columns, whose names may repeat."""
    if given is None:
        return _names(without_index(handle)) if index_names(handle) else []
    if not (names := _arguments.names(parameter, given)):
        raise Error(f"{parameter} must name at least one column")
    return names


def select(handle: _native.Table, names: list[str]) -> _native.Table:
    """The named columns, with their dtypes. An index that is named becomes an ordinary column."""
    description = describe(handle.signature())
    if description is None:
        return handle.select(names)
    if not set(names) <= set(_names(handle)):
        handle = normalized(handle)
    return label(handle.select(names), only_columns(description, names, []))


def sliced(handle: _native.Table, first: int, n_rows_in_all: int) -> _native.Table:
    """Rows from `first` on keep the labels that a RangeIndex gave them."""
    description = describe(handle.signature())
    level = _range_level(description)
    if description is None or level is None:
        return handle
    if len(_range_of(level)) != n_rows_in_all:
        return without_range(handle)
    part = _range_of(level)[first : first + handle.row_count()]
    level.update(start=part.start, stop=part.stop)
    return label(handle, description)


def without_range(handle: _native.Table) -> _native.Table:
    description = describe(handle.signature())
    if description is None or _range_level(description) is None:
        return handle
    return label(handle, description | {"index_columns": []})


def with_exact_integers(
    handle: _native.Table, description: Description | None = None, expect_nulls: bool = False
) -> _native.Table:
    """Gives integer columns with nulls a nullable dtype, so that they do not become floats."""
    description = description or describe(handle.signature())
    if description is None:
        return handle
    entries = {column["field_name"]: column for column in description["columns"]}
    settings = _arguments.settings(1, _arguments.DEVICES[handle.device()])
    columns = handle.signature().columns()
    distinct = len(dict(columns)) == len(columns)
    for name, type_ in columns if distinct else []:
        entry = entries.get(name, _entry(name, name, "object"))
        is_masked = bool(_MASKED.fullmatch(str(entry.get("numpy_type"))))
        integer = _INTEGER.fullmatch(type_)
        if integer is None:
            if is_masked:  # Another file has widened it to a float or a decimal.
                set_dtype(entry, "object")
        elif is_masked or (
            "[pyarrow]" not in str(entry.get("numpy_type"))
            and type_.endswith("?")
            and (expect_nulls or _native.null_count(handle.select([name]), settings)[0])
        ):
            entries[name] = _entry(entry["name"], name, f"{integer[1].upper()}Int{integer[2]}")
    return label(handle, description | {"columns": list(entries.values())})


def only_name(expression: str) -> str | None:
    """The column of an expression that does nothing but name it."""
    for name in _native.columns_of(expression):
        if expression.strip() in (name, _arguments.quoted(name)):
            return name
    return None


def projected(result: _native.Table, source: _native.Table, texts: list[str]) -> _native.Table:
    """A column that a projection only names keeps its dtype."""
    return with_dtypes_of(result, source, map(only_name, texts))


def with_dtypes_of(
    result: _native.Table, source: _native.Table, origins: Iterable[str | None]
) -> _native.Table:
    """Gives each column the dtype of its origin among the source's columns, if it has one."""
    description = describe(source.signature())
    if description is None:
        return result
    entries = {column["field_name"]: column for column in description["columns"]}
    described = [
        entries[origin] | {"name": name, "field_name": name}
        for name, origin in zip(_names(result), origins, strict=True)
        if origin in entries
    ]
    return with_exact_integers(result, empty_description() | {"columns": described})


def relabelled(handle: _native.Table, like: _native.Table) -> _native.Table:
    """Gives each column the dtype of the one with its name in another table."""
    description = describe(like.signature())
    if description is None:
        return handle
    index = description["index_columns"]
    return with_exact_integers(handle, only_columns(description, _names(handle), index))


def joined(
    result: _native.Table, left: _native.Table, right: _native.Table, left_out: set[str]
) -> _native.Table:
    """Gives a join's columns their sides' dtypes. An index becomes an ordinary column.

    Args:
        left_out: The right side's columns that do not follow the left side's in the result.
    """
    descriptions = describe(left.signature()), describe(right.signature())
    if descriptions == (None, None):
        return result
    lefts, rights = (
        {column["field_name"]: column for column in description["columns"]} if description else {}
        for description in descriptions
    )
    # A merged key has the type of the side that it comes from.
    types = [dict(table.signature().columns()) for table in (left, result)]
    origins = [
        (rights if types[0][name].rstrip("?") != types[1].get(name, "").rstrip("?") else lefts).get(
            name
        )
        for name in _names(left)
    ]
    origins += [rights.get(name) for name in _names(right) if name not in left_out]
    columns = [
        origin | {"name": name, "field_name": name}
        for name, origin in zip(_names(result), origins, strict=False)
        if origin is not None
    ]
    return with_exact_integers(result, empty_description() | {"columns": columns})


def empty_description() -> Description:
    return {"index_columns": [], "column_indexes": [], "columns": []}
