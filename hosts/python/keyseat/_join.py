"""Joins."""

from dataclasses import replace

from keyseat import _arguments, _inputs, _native
from keyseat._arguments import Flags, Names
from keyseat._inputs import ArrowData
from keyseat._join_columns import RIGHT
from keyseat._join_options import JoinOptions
from keyseat._join_options import On as On
from keyseat._results import Table
from keyseat._scan import Scan

_SMALL_ROWS = 100_000


def _sides(
    left: ArrowData, right: ArrowData, settings: _native.Settings
) -> tuple[_native.Table, _native.Table]:
    tables = _inputs.tables({"left": left, "right": right}, settings)
    return tables[0], tables[1]


def _streamed_or_sides(
    left: ArrowData, right: ArrowData, options: JoinOptions, settings: _native.Settings
) -> Scan | tuple[_native.Table, _native.Table]:
    """A Scan on the left streams, unless it is so much the smaller side that it is best built."""
    if not (isinstance(left, Scan) and left._can_stream()):
        return _sides(left, right, settings)
    if isinstance(right, Scan):
        right = right._selected(left._join_columns(right._result, options, settings).needed(RIGHT))
    built = _inputs.table("right", right, settings)
    # Counting reads the footers again, which a small right side would not repay.
    most_rows = left._most_rows() if built.row_count() > _SMALL_ROWS else None
    if most_rows is not None and 2 * most_rows < built.row_count():
        return _inputs.table("left", left, settings), built
    return left._joined(Table(built), options, settings)


def join_indices(
    left: ArrowData,
    right: ArrowData,
    on: On,
    how: str = "inner",
    *,
    nulls_equal: Flags = False,
    where: str | None = None,
    unique: bool = False,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Table:
    """The row numbers of each matching pair, in any order, as uint32 columns "left" and "right".

    An unmatched row is paired with null. Semi, anti and not_in give "left" alone, and mark
    gives the three-valued bool column "mark", in the order of the left rows.

    Args:
        on: A column name, a list of names, or a dict from left names to right names.
        how: "inner", "left", "right", "full", "semi", "anti", "not_in" or "mark".
        nulls_equal: Whether null keys match each other: one flag, or a list with one for each key.
        where: A residual predicate, such as "left.v > right.v and right.w is not null".
        unique: Set it if the right keys are distinct. If they are not, the join fails.
    """
    settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
    options = JoinOptions.checked(on, how, nulls_equal, where, unique)
    return Table(options.native().indices(*_sides(left, right, settings), settings))


def join_count(
    left: ArrowData,
    right: ArrowData,
    on: On,
    how: str = "inner",
    *,
    nulls_equal: Flags = False,
    where: str | None = None,
    unique: bool = False,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> int:
    """The number of rows that `join_indices` would give, without writing them."""
    settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
    options = JoinOptions.checked(on, how, nulls_equal, where, unique)
    sides = _streamed_or_sides(left, right, replace(options, columns=[]), settings)
    if isinstance(sides, Scan):
        return sides._open(settings).count()
    return options.native().count(*sides, settings)


def join(
    left: ArrowData,
    right: ArrowData,
    on: On,
    how: str = "inner",
    *,
    columns: Names | None = None,
    suffix: str = "_right",
    nulls_equal: Flags = False,
    where: str | None = None,
    unique: bool = False,
    extensions: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Table:
    """The left columns and then the right ones, for each pair that `join_indices` would give.

    Semi, anti and not_in give the left columns alone, and mark adds "mark" to them. A key with one
    name on both sides comes once, except in a full join. Any other column whose name is taken gets
    the suffix. A Scan on the left is streamed, and skips the rows that cannot match.

    Args:
        columns: The result's columns to return, in this order. By default, all.
    """
    settings = _arguments.settings(threads, device, plugin, memory_limit, extensions)
    options = JoinOptions.checked(on, how, nulls_equal, where, unique, columns, suffix)
    sides = _streamed_or_sides(left, right, options, settings)
    if isinstance(sides, Scan):
        return Table(sides._read(settings))
    return Table(options.labelled(options.native().columns(*sides, settings), *sides, settings))
