"""Sorting rows, and searching sorted ones."""

from keyseat import _arguments, _inputs, _native, _pandas
from keyseat._arguments import Flags, Names
from keyseat._call import call
from keyseat._inputs import ArrowData
from keyseat._results import Column, Table
from keyseat._scan import Scan

_SIDES = ("left", "right")  # in the order of kst_bound


def _order(n_keys: int, descending: Flags, nulls_first: Flags) -> _native.SortOrder:
    return _native.SortOrder(
        _arguments.key_flags("descending", descending, n_keys),
        _arguments.key_flags("nulls_first", nulls_first, n_keys),
    )


def sort_indices(
    table: ArrowData,
    by: Names | None = None,
    *,
    descending: Flags = False,
    nulls_first: Flags = False,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Column:
    """The uint32 row numbers in the order of the keys, for `take`. Ties keep the table's order.

    Args:
        by: The key columns, the most significant first. By default, all columns.
        descending: One flag, or one for each key. NaN is the greatest number.
        nulls_first: The same. Nulls go first or last whatever the direction.
    """
    settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
    names = None if by is None else _arguments.names("by", by)
    keys = _inputs.table("table", table, settings)
    keys = _pandas.without_index(keys) if names is None else keys.select(names)
    return Column(
        _native.sort_indices(keys, _order(keys.column_count(), descending, nulls_first), settings)
    )


def top_k(
    data: ArrowData,
    by: Names | None,
    k: int,
    *,
    descending: Flags = False,
    nulls_first: Flags = False,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Table:
    """The first `k` rows of the stable sort, with all their columns. See `sort_indices`.

    A Scan is streamed, so that memory follows `k` and not the rows.
    """
    if isinstance(data, Scan) and data._can_stream():
        settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
        keys = _pandas.key_names("by", by, data._result)
        order = _order(len(keys) or data._result.column_count(), descending, nulls_first)
        count = _arguments.integer("k", k, 0, 2**64 - 1)
        return Table(data._labelled(data._open(settings).top_k(keys, count, order, settings)))
    return call(
        "top_k",
        data,
        by=by,
        k=k,
        descending=descending,
        nulls_first=nulls_first,
        extensions=extensions,
        threads=threads,
        device=device,
        plugin=plugin,
        memory_limit=memory_limit,
    )


def search_sorted(
    table: ArrowData,
    needles: ArrowData,
    *,
    side: str = "left",
    descending: Flags = False,
    nulls_first: Flags = False,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Column:
    """For each row of `needles`, the uint32 place in `table` where it would keep it sorted.

    Args:
        table: Sorted by all of its columns, as `descending` and `nulls_first` say. That is not
            checked.
        needles: As many columns, which pair up by position. Their types need only compare.
        side: "left" for the place before any equal rows, and "right" for that after them.
    """
    settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
    which = _arguments.choice("side", side, _SIDES)
    keys, sought = map(
        _pandas.without_index, _inputs.tables({"table": table, "needles": needles}, settings)
    )
    order = _order(keys.column_count(), descending, nulls_first)
    return Column(_native.search_sorted(keys, sought, which, order, settings))
