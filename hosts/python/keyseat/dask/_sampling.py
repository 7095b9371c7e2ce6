"""How much partial state a group-by will have, judged by a few blocks of its rows.

A graph is fixed before it runs, and a shuffle takes many more tasks than a tree. The estimate only
chooses between them, so a wrong one costs time or memory and never changes the result.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import dask.base
import dask.threaded
import pandas as pd
import pyarrow as pa
from dask.dataframe.dask_expr._expr import Blockwise
from dask.dataframe.dask_expr.io import IO, FromGraph, FromPandas
from dask.optimization import cull
from dask.task_spec import TaskRef
from distributed import futures_of

from keyseat.dask import _frames
from keyseat.dask._graph import Graph
from keyseat.dask._grouping import Aggregation
from keyseat.dask._payloads import Payload
from keyseat.dask._profile import is_asynchronous
from keyseat.dask._sides import ParquetSide, partition_keys

_BLOCK_ROWS = 16_384
_LEAST_BLOCKS, _MOST_BLOCKS = 2, 8
# A sampled partition that is not in memory is computed twice, so sample only one in so many.
_PARTITIONS_A_BLOCK = 8

Item = TypeVar("Item")


class _Block(NamedTuple):
    """The first rows of a row group or of a partition."""

    states: Payload
    rows: int  # before `where`


class Estimate(NamedTuple):
    merged_bytes: float  # of every group's state, once
    unmerged_bytes: float  # if no two blocks had a group in common


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    return [items[len(items) * (2 * number + 1) // (2 * count)] for number in range(count)]


def _bytes(states: Payload) -> int:
    return int(pa.table(states.table).nbytes)


def _estimate(aggregation: Aggregation, blocks: list[_Block], rows: float) -> Estimate | None:
    """The states grow ever more slowly, so to go on at the rate of the last blocks errs high."""
    half = len(blocks) // 2
    if not all(any(len(b.states.table) for b in part) for part in (blocks[:half], blocks[half:])):
        return None
    first = aggregation.of_states([block.states for block in blocks[:half]], True)
    whole = aggregation.of_states([first, *(block.states for block in blocks[half:])], True)
    growth = max(_bytes(whole) - _bytes(first), 0) / sum(block.rows for block in blocks[half:])
    sampled = sum(block.rows for block in blocks)
    return Estimate(
        _bytes(whole) + growth * (rows - sampled),
        sum(_bytes(block.states) for block in blocks) * rows / sampled,
    )


def of_files(aggregation: Aggregation, side: ParquetSide, n_inputs: int) -> Estimate | None:
    """Reads in this process. There are at least as many row groups as inputs, and two of those."""
    blocks = []
    for group in _spread(side.row_groups(), min(n_inputs, _MOST_BLOCKS)):
        matches, rows = group.head(_BLOCK_ROWS)
        blocks.append(_Block(aggregation.of_rows(matches, partial=True), rows))
    return _estimate(aggregation, blocks, side.n_rows)


def _head(aggregation: Aggregation, partition: pd.DataFrame) -> tuple[_Block, int]:
    rows = _frames.from_frame(partition.iloc[:_BLOCK_ROWS], aggregation.schema)
    return _Block(aggregation.of_rows(rows, partial=True), len(rows.table)), len(partition)


def of_frame(aggregation: Aggregation, graph: Graph, frame: Any) -> Estimate | None:
    """Runs tasks, unless they would repeat much of the frame's work."""
    if is_asynchronous() or not all(isinstance(step, Blockwise | IO) for step in frame.walk()):
        return None
    frame = frame.optimize()
    partitions = partition_keys(frame)
    count = min(len(partitions) // _PARTITIONS_A_BLOCK, _MOST_BLOCKS)
    if count < _LEAST_BLOCKS and not isinstance(frame, FromGraph | FromPandas):
        return None
    chosen = _spread(partitions, max(count, _LEAST_BLOCKS))
    heads = [graph.call(_head, aggregation, TaskRef(key)) for key in chosen]
    wanted = [head.key for head in graph.tasks("sample", heads)]
    tasks, _ = cull({**frame.__dask_graph__(), **graph}, wanted)
    holder = next((future.client for future in futures_of(tasks)), None)
    get = dask.base.get_scheduler(scheduler=holder) or dask.threaded.get
    blocks, lengths = zip(*get(tasks, wanted), strict=True)
    return _estimate(aggregation, list(blocks), sum(lengths) / len(chosen) * len(partitions))
