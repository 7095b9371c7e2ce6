"""Planning a group-by: each input is aggregated where it is, and then the states are merged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import dask.dataframe as dd
import pyarrow as pa
from dask.task_spec import DataNode, List, Task
from dask.tokenize import tokenize

from keyseat import _arguments
from keyseat._arguments import Names
from keyseat._group import Grouping
from keyseat.dask import _frames, _sampling, _shuffle, _sizing, _workers
from keyseat.dask._collection import MOST_PARTITIONS, checked_count, collection
from keyseat.dask._graph import Graph
from keyseat.dask._grouping import Aggregation
from keyseat.dask._payloads import Payload, no_rows
from keyseat.dask._reading import ReadOptions
from keyseat.dask._routing import HashRouter
from keyseat.dask._sides import FrameSide, Side, Source, open_side, with_index_column

# With no estimate, the states are taken to be as large as the rows that they come from. A task can
# hold those of a few inputs, and fewer partitions make a smaller shuffle.
_INPUTS_A_PARTITION = 4


@dataclass(frozen=True)
class _GroupPlan:
    step: ClassVar[str] = "group"

    aggregation: Aggregation
    side: Side
    sizing: _sizing.Sizing
    plugins: tuple[_workers.NeededPlugin, ...]
    schema: pa.Schema  # of the result

    def __dask_tokenize__(self) -> str:
        work = repr(self.aggregation.grouping), self.aggregation.where
        return str(tokenize(self.side, work, self.sizing, self.plugins))

    def _inputs(self, graph: Graph, frame: Any, count: int) -> Sequence[Task | DataNode]:
        if isinstance(self.side, FrameSide):
            return self.side.partitions(graph, frame)
        # States can be many times as large as their rows, and `count` allows for that.
        partitions = self.side.partitions(max(self.sizing.count(self.side.size), count))
        return [DataNode(None, partition) for partition in partitions]

    def default_count(self, graph: Graph, frames: Sequence[Any]) -> int:
        n_inputs = len(self._inputs(graph, frames[0], 1))
        if n_inputs == 1:
            return 1
        if isinstance(self.side, FrameSide):
            estimate = _sampling.of_frame(self.aggregation, graph, frames[0])
        else:
            estimate = _sampling.of_files(self.aggregation, self.side, n_inputs)
        if estimate is None:
            count = max(self.sizing.threads, math.ceil(n_inputs / _INPUTS_A_PARTITION))
            return min(count, n_inputs, MOST_PARTITIONS)
        # A task may get a state of the same group from each task that it reads.
        senders = min(max(n_inputs, self.sizing.count(estimate.merged_bytes)), _shuffle.FAN_OUT)
        received = estimate.merged_bytes * senders
        return min(self.sizing.count(min(received, estimate.unmerged_bytes)), MOST_PARTITIONS)

    def calls(self, graph: Graph, frames: Sequence[Any], count: int) -> list[Task]:
        work, inputs = self.aggregation, self._inputs(graph, frames[0], count)
        if len(inputs) == count == 1:
            return [graph.call(work.of_rows, inputs[0], False)]
        states = [graph.call(work.of_rows, rows, True) for rows in inputs]
        if count == 1:
            bundles = [_shuffle.tree(graph, "states", states, work.merged_states)]
        else:
            router = HashRouter(list(work.grouping.by), [], None, None, count)
            bundles = _shuffle.shuffle(graph, "states", states, router, count, work.merged_states)
        return [graph.call(work.of_states, List(*bundle), False) for bundle in bundles]


def _open_frame(
    frame: dd.DataFrame, names: list[str], options: ReadOptions
) -> tuple[dd.DataFrame, Side]:
    """Looks only at these columns, so that the others' dtypes do not matter."""
    if not names:  # Arrow and Dask lose the length of a table that has no columns.
        names = ["row"]
        frame = frame.assign(row=False)
    frame = with_index_column(frame, names)
    # An error about an absent column lists those that there are.
    seen = frame[names] if set(names) <= set(frame.columns) else frame
    return frame, open_side("source", seen, "", options)


def group_by(
    source: Source,
    by: Names,
    aggregates: Mapping[str, str],
    where: str | None = None,
    *,
    npartitions: int | None = None,
    union_by_name: bool = False,
    int96_unit: str | None = None,
) -> dd.DataFrame:
    """The result of `keyseat.group_by` as a lazy Dask DataFrame, with Arrow-backed columns.

    It runs no task and reads only Parquet footers, and refuses bad arguments at once.

    Args:
        source: A Parquet file, folder or glob, a list of those, or a Dask DataFrame.
        by, aggregates: As for `keyseat.group_by`. Only the columns that they and `where` name are
            read.
        where: A condition, such as "price > 10". Only the rows for which it is true are grouped.
        npartitions: How many partitions the result has, if there are keys. With one, the workers'
            partial results are merged in a tree, and with more they are shuffled by key. By default
            it follows a sample of the rows, which is taken when the number is first needed.
        union_by_name, int96_unit: As for `keyseat.read_parquet`.
    """
    grouping = Grouping.checked(by, aggregates)
    condition = _arguments.condition("where", where)
    npartitions = checked_count(npartitions)
    options = ReadOptions(int96_unit=int96_unit, union_by_name=union_by_name)
    needed = grouping.columns()
    side: Side
    if isinstance(source, dd.DataFrame):
        needed = list(dict.fromkeys([*needed, *_arguments.columns_of(condition)]))
        source, side = _open_frame(source, needed, options)
        own_condition = condition
    else:
        side, own_condition = open_side("source", source, condition, options), ""

    empty = Payload(no_rows(side.schema))
    result = Aggregation(grouping, side.schema, own_condition).of_rows(empty, partial=False)
    side.schema = pa.schema([f for f in side.schema if f.name in needed] or list(side.schema)[:1])
    plan = _GroupPlan(
        Aggregation.checked(grouping, side.schema, own_condition),
        side,
        _sizing.choose(),
        _workers.loaded_plugins(),
        _frames.result_schema(result.table),
    )
    return collection(plan, npartitions if grouping.by else 1, [source], [side])
