"""Which columns of each side a merge needs, and what its tasks call them."""

from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from keyseat import _arguments
from keyseat._error import Error
from keyseat._join_columns import LEFT, RIGHT, JoinColumns, Origin
from keyseat._join_options import JoinOptions
from keyseat.dask._joining import Join
from keyseat.dask._payloads import no_rows, ordered_among
from keyseat.dask._sorting import Order


class Narrowed(NamedTuple):
    join: Join  # It returns the result's columns, and then any others that the sort needs.
    left: pa.Schema
    right: pa.Schema
    order: Order | None


def _sort_keys(join: JoinOptions) -> list[list[Origin]]:
    """The keys of the side that is never missing, or of both sides."""
    left = [Origin(LEFT, name) for name in join.left_keys]
    right = [Origin(LEFT if name in join.merged_keys else RIGHT, name) for name in join.right_keys]
    return {"full": [left, right], "right": [right]}.get(join.how, [left])


def narrow(join: Join, left: pa.Schema, right: pa.Schema, sort: bool) -> Narrowed:
    """The same join, already checked, of sides that have no needless column."""
    options, chosen = join.options, join.columns or []
    if repeated := [name for name in chosen if chosen.count(name) > 1]:
        raise Error(f'columns names "{repeated[0]}" twice')
    sides = no_rows(left)._handle, no_rows(right)._handle
    columns = JoinColumns(options, sides, _arguments.settings(threads=1))
    sort_keys = _sort_keys(options) if sort else []
    returned = [columns.origins[name] for name in columns.chosen()]
    wanted = [*returned, *(key for keys in sort_keys for key in keys)]
    # Arrow and Dask lose the length of a table that has no columns.
    carried = list(dict.fromkeys(wanted)) or [Origin(LEFT, options.left_keys[0])]

    columns = columns.narrowed(LEFT, carried).narrowed(RIGHT, carried)
    left = pa.schema(map(left.field, columns.of_side(LEFT)))
    right = pa.schema(map(right.field, columns.of_side(RIGHT)))
    # A right column loses its suffix when its namesake on the left is gone.
    names = columns.names
    by = [[names[key] for key in keys] for keys in sort_keys]
    order = Order(by[0], by[1] if len(by) > 1 else None) if sort else None
    tested = _arguments.columns_of(options.where)
    ordered = ordered_among(left, tested), ordered_among(right, tested)
    narrowed = replace(join, columns=[names[origin] for origin in carried], ordered=ordered)
    return Narrowed(narrowed, left, right, order)
