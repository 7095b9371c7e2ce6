"""Grouping rows by their keys."""

from collections.abc import Mapping
from dataclasses import dataclass

from keyseat import _arguments, _inputs, _native, _pandas
from keyseat._arguments import Names
from keyseat._inputs import ArrowData
from keyseat._results import Table
from keyseat._scan import Scan


@dataclass(frozen=True)
class Grouping:
    by: tuple[str, ...]
    names: tuple[str, ...]
    texts: tuple[str, ...]

    @classmethod
    def checked(cls, by: Names, aggregates: Mapping[str, str]) -> "Grouping":
        names, texts = _arguments.projection(aggregates, "aggregates")
        grouping = cls(tuple(_arguments.names("by", by)), tuple(names), tuple(texts))
        grouping._native()
        return grouping

    def columns(self) -> list[str]:
        """Those of the input that it reads."""
        return list(dict.fromkeys([*self.by, *self._native().columns()]))

    def run(
        self,
        data: Scan | _native.Table,
        settings: _native.Settings,
        *,
        partial: bool = False,
        merges: _native.Table | None = None,
    ) -> _native.Table:
        """With `merges`, which has the columns of the original rows, `data` has partial states."""
        grouping = self._native(partial, merges)
        if isinstance(data, Scan) and not data._can_stream(self.columns()):
            data = _inputs.in_place("data", data, settings)
        if isinstance(data, Scan):
            source, read = data._result, set(self.columns())
            # An error about a name should list all columns.
            is_known = merges is None and read <= set(source.signature().names())
            cursor = data._open(settings, wanted=read if is_known else None)
            result = cursor.group_by(grouping, settings)
        else:
            result, source = grouping.run(_inputs.on_device(data, settings), settings), data
        # A key has its column's dtype, and so has an aggregate that is one of a column's values.
        origins = [*self.by, *(None if partial else _chosen_column(text) for text in self.texts)]
        return _pandas.with_dtypes_of(result, source if merges is None else merges, origins)

    def _native(
        self, partial: bool = False, merges: _native.Table | None = None
    ) -> _native.Grouping:
        signature = None if merges is None else merges.signature()
        return _native.Grouping([*self.by], [*self.names], [*self.texts], partial, signature)


def _chosen_column(aggregate: str) -> str | None:
    function, _, rest = aggregate.strip().partition("(")
    is_choice = function.strip().lower() in ("min", "max", "any_value")
    return _pandas.only_name(rest[:-1]) if is_choice else None


def group_by(
    data: ArrowData,
    by: Names,
    aggregates: Mapping[str, str],
    *,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Table:
    """A row for each group, in no particular order: its keys, and then its aggregates.

    A Scan is streamed, so that memory follows the groups and not the rows.

    Args:
        by: The key columns. Nulls form one group. With no key there is exactly one row.
        aggregates: Such as {"total": "sum(price * n)", "rows": "count(*)"}. The functions are
            count, count(distinct ...), sum, avg, min, max, any_value, var_samp, stddev_samp and
            those of plugins.
    """
    settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
    grouping = Grouping.checked(by, aggregates)
    rows = data if isinstance(data, Scan) else _inputs.in_place("data", data, settings)
    return Table(grouping.run(rows, settings))


def distinct(
    data: ArrowData,
    on: Names | None = None,
    *,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Table:
    """One whole row for each distinct key, in no particular order. A Scan is streamed.

    Args:
        on: The key columns. By default, all columns.
    """
    settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
    if isinstance(data, Scan) and data._can_stream():
        keys = _pandas.key_names("on", on, data._result)
        return Table(data._labelled(data._open(settings).distinct(keys, settings)))
    table = _inputs.table("data", data, settings)
    return Table(_native.distinct(table, _pandas.key_names("on", on, table), settings))
