"""Planning a merge: which task joins which rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, TypeVar

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
from dask.task_spec import DataNode, List, Task
from dask.tokenize import tokenize

from keyseat import _arguments
from keyseat._arguments import Flags, Names
from keyseat._error import Error
from keyseat._join_options import On
from keyseat.dask import _frames, _payloads, _sizing, _sorting, _workers
from keyseat.dask._collection import MOST_PARTITIONS, checked_count, collection
from keyseat.dask._graph import Graph, Node
from keyseat.dask._joining import Join
from keyseat.dask._narrowing import narrow
from keyseat.dask._payloads import Payload, no_rows
from keyseat.dask._reading import ParquetPartition, ReadOptions
from keyseat.dask._routing import HashRouter, Spreader, hashed_type
from keyseat.dask._shuffle import shuffle
from keyseat.dask._sides import FrameSide, Side, Source, open_side, with_index_column

Item = TypeVar("Item")


@dataclass(frozen=True)
class _Input:
    side: Side
    partitions: list[Task]
    unread: list[ParquetPartition] | None = None  # the same, for a task to stream


def _witness(payloads: list[Payload]) -> Payload:
    """A null key if there is one, or else any key. NOT IN needs no more from other partitions."""
    keys = _payloads.whole(payloads)
    nulls = _payloads.null_keys(keys)
    return _payloads.take(keys, nulls[:1] if len(nulls) else np.arange(min(len(keys), 1)))


def _bundles(nodes: Sequence[Item], count: int) -> list[list[Item]]:
    ends = [len(nodes) * number // count for number in range(count + 1)]
    return [list(nodes[start:end]) for start, end in pairwise(ends)]


@dataclass(frozen=True)
class _MergePlan:
    step: ClassVar[str] = "merge"

    join: Join
    sides: tuple[Side, Side]
    routers: tuple[HashRouter, HashRouter]
    npartitions: int | None
    order: _sorting.Order | None
    spreader: Spreader  # of the result's rows
    sizing: _sizing.Sizing
    plugins: tuple[_workers.NeededPlugin, ...]
    schema: pa.Schema  # of the result: the first of the join's columns, with their final names

    def __dask_tokenize__(self) -> str:
        decisions = self.npartitions, self.order is None, self.sizing, self.plugins
        return str(tokenize(self.sides, repr(self.join), self.schema.names, decisions))

    def _inputs(self, graph: Graph, frames: Sequence[Any]) -> list[_Input]:
        return [self._input(graph, *pair) for pair in zip(self.sides, frames, strict=True)]

    def _input(self, graph: Graph, side: Side, frame: Any) -> _Input:
        if isinstance(side, FrameSide):
            return _Input(side, side.partitions(graph, frame))
        unread = side.partitions(max(self._wanted(side), self.npartitions or 1))
        return _Input(side, [graph.call(partition.read) for partition in unread], unread)

    def _wanted(self, side: Side) -> int:
        larger = max(each.size for each in self.sides)
        return max(1, math.ceil(side.size / self.sizing.partition_bytes(larger)))

    def _stationary_side(self, left: _Input, right: _Input, count: int) -> _Input | None:
        """A side that can stay where it is, since the other is small enough to broadcast."""
        choices = []
        if not self.join.keeps_right:
            choices.append((right, left))
        if self.join.how in ("inner", "right"):
            choices.append((left, right))
        choices.sort(key=lambda choice: (len(choice[0].partitions), choice[0].side.size))
        for small, large in choices:
            is_small = small.side.is_small(self.sizing.broadcast_bytes, len(small.partitions))
            if is_small and len(large.partitions) >= count:
                return large
        return None

    def default_count(self, graph: Graph, frames: Sequence[Any]) -> int:
        left, right = self._inputs(graph, frames)
        if large := self._stationary_side(left, right, 1):
            return len(large.partitions)
        counts = *map(self._wanted, self.sides), len(left.partitions), len(right.partitions)
        return min(max(counts), MOST_PARTITIONS)

    def calls(self, graph: Graph, frames: Sequence[Any], count: int) -> list[Task]:
        left, right = self._inputs(graph, frames)
        if large := self._stationary_side(left, right, count):
            calls = self._broadcast(
                graph, large, right if large is left else left, large is left, count
            )
        else:
            calls = self._shuffled(graph, left, right, count)
        return _sorting.sort(graph, calls, self.order, self.spreader) if self.order else calls

    def _broadcast(
        self, graph: Graph, large: _Input, small: _Input, is_left: bool, count: int
    ) -> list[Task]:
        shared = List(_shared(graph, small))
        if large.unread is not None:
            return [
                graph.call(self.join.stream, DataNode(None, bundle), shared, is_left)
                for bundle in _bundles(large.unread, count)
            ]
        bundles = (List(*bundle) for bundle in _bundles(large.partitions, count))
        pairs = ((own, shared) if is_left else (shared, own) for own in bundles)
        return [graph.call(self.join.run, *pair) for pair in pairs]

    def _shuffled(self, graph: Graph, left: _Input, right: _Input, count: int) -> list[Task]:
        lefts = _by_hash(graph, "left", left, self.routers[0], count)
        if self.join.needs_whole_right:
            shared = List(_shared(graph, right))
            return [graph.call(self.join.run, List(*own), shared) for own in lefts]
        rights = _by_hash(graph, "right", right, self.routers[1], count)
        if self.join.is_null_aware and count > 1:
            each = [graph.call(_witness, List(partition)) for partition in right.partitions]
            overall = graph.call(_witness, List(*graph.tasks("witnesses", each)))
            witness = graph.task("witness", 0, overall)
            rights = [[*bundle, witness] for bundle in rights]
        return [
            graph.call(self.join.run, List(*own), List(*other))
            for own, other in zip(lefts, rights, strict=True)
        ]


def _shared(graph: Graph, small: _Input) -> Node:
    return graph.task("broadcast", 0, graph.call(_payloads.detached, List(*small.partitions)))


def _by_hash(
    graph: Graph, name: str, source: _Input, router: HashRouter, count: int
) -> list[list[Node]]:
    if count == 1:
        return [list(source.partitions)]
    return shuffle(graph, name, source.partitions, replace(router, count=count), count)


def _router(join: Join, sides: tuple[Side, Side], is_left: bool) -> HashRouter:
    side, other = sides if is_left else sides[::-1]
    keys, other_keys = join.keys if is_left else join.keys[::-1]
    types = [side.schema.field(name).type for name in keys]
    casts = list(map(hashed_type, types, (other.schema.field(name).type for name in other_keys)))
    keeps_nulls = join.keeps_left if is_left else join.keeps_right
    spreader = Spreader.of(no_rows(side.schema)) if keeps_nulls else None
    strict = [key for key, is_equal in zip(keys, join.nulls_equal, strict=True) if not is_equal]
    return HashRouter(
        keys, list(dict.fromkeys(strict)), None if casts == types else casts, spreader
    )


def _settle_key_types(join: Join, sides: tuple[Side, Side], sources: list[Source]) -> None:
    """If the keys do not compare, retypes those of frames whose dtypes left the type to a guess."""
    try:
        replace(join, where=None, columns=None).run_on_no_rows(sides[0].schema, sides[1].schema)
        return
    except Error as error:
        if error.code != "unsupported":
            raise
    types = [
        [side.schema.field(name).type for name in own]
        for side, own in zip(sides, join.keys, strict=True)
    ]
    for side, source, own, others in zip(sides, sources, join.keys, reversed(types), strict=True):
        if isinstance(side, FrameSide):
            side.loosen_keys(source, dict(zip(own, others, strict=True)))


def _require_small_right(join: Join, side: Side, source: Source, sizing: _sizing.Sizing) -> None:
    n_partitions = source.npartitions if isinstance(source, dd.DataFrame) else 1
    if not side.is_small(sizing.broadcast_bytes, n_partitions):
        raise Error(
            f"a merge of the kind {join.how} with several keys or a `where` must broadcast its "
            "right side, since a row with a null key has to meet every row of the other side. "
            "Raise the Dask setting keyseat.broadcast-bytes, or give a DataFrame one partition",
            "unsupported",
        )


def merge(
    left: Source,
    right: Source,
    on: On,
    how: str = "inner",
    npartitions: int | None = None,
    sort: bool = False,
    *,
    where: str | None = None,
    nulls_equal: Flags = False,
    columns: Names | None = None,
    suffix: str = "_right",
    left_where: str | None = None,
    right_where: str | None = None,
    union_by_name: bool = False,
    int96_unit: str | None = None,
) -> dd.DataFrame:
    """The result of `keyseat.join` as a lazy Dask DataFrame, with Arrow-backed columns.

    It runs no task and reads only Parquet footers, and refuses bad arguments at once.

    Args:
        left, right: A Parquet file, folder or glob, a list of those, or a Dask DataFrame.
        on: A column name, a list of names, or a dict from left names to right names.
        how: "inner", "left", "right", "full", "semi", "anti", "not_in" or "mark". With several
            keys or `where`, the last two need a right side that is small enough to broadcast.
        npartitions: How many partitions the result has. By default it follows the inputs' sizes.
        sort: Whether the rows are in the order of their keys, nulls last, across all partitions.
        where, nulls_equal, columns, suffix: As for `keyseat.join`. Only the columns that the keys,
            `where` and `columns` need are read and moved.
        left_where, right_where: A condition on the rows of a Parquet side, as `where` is for
            `keyseat.read_parquet`. It applies before the join.
        union_by_name, int96_unit: As for `keyseat.read_parquet`, for both sides.
    """
    join = Join.checked(on, how, where, nulls_equal, columns, suffix)
    npartitions = checked_count(npartitions)
    sort = _arguments.flag("sort", sort)
    options = ReadOptions(int96_unit=int96_unit, union_by_name=union_by_name)
    sources = [
        with_index_column(source, keys) if isinstance(source, dd.DataFrame) else source
        for source, keys in zip((left, right), join.keys, strict=True)
    ]
    sides = (
        open_side("left", sources[0], _arguments.condition("left_where", left_where), options),
        open_side("right", sources[1], _arguments.condition("right_where", right_where), options),
    )
    _settle_key_types(join, sides, sources)
    schema = _frames.result_schema(join.run_on_no_rows(sides[0].schema, sides[1].schema))
    join, sides[0].schema, sides[1].schema, order = narrow(
        join, sides[0].schema, sides[1].schema, sort
    )
    empty = join.run_on_no_rows(sides[0].schema, sides[1].schema)
    if order:
        order = order.planned_for(empty)
        order.sort([Payload(empty)])
    sizing = _sizing.choose()
    if join.needs_whole_right and npartitions != 1:
        _require_small_right(join, sides[1], sources[1], sizing)

    plan = _MergePlan(
        join,
        sides,
        (_router(join, sides, is_left=True), _router(join, sides, is_left=False)),
        npartitions,
        order,
        Spreader.of(empty),
        sizing,
        _workers.loaded_plugins(),
        schema,
    )
    return collection(plan, npartitions, sources, sides)
