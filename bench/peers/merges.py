"""keyseat.dask.merge against dask.dataframe, on the same two worker processes of one thread.

The workload is dask-cuda's: two frames of int64 key and payload, unique keys in one, 30% of the
other's rows matching, and all of them shuffled. Both start as persisted pandas frames, and each
result is persisted on the workers.
"""

import argparse
from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise, product

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import wait

import cluster
import keyseat
from bars import Limit, SpeedUp
from harness import Case, Comparison, Outcome

SUITE = "A merge on Dask"
MATCHING = 0.3


def _chunk(number: int, *, count: int, rows: int, is_base: bool) -> pd.DataFrame:
    random = np.random.default_rng([number, is_base])
    keys = np.arange(number, rows, count)
    if not is_base:
        keys = random.integers(0, rows, len(keys)) + rows * (random.random(len(keys)) >= MATCHING)
    return pd.DataFrame({"key": random.permutation(keys), "payload": random.permutation(len(keys))})


def _inputs(rows: int) -> list[dd.DataFrame]:
    count = cluster.partition_count(rows)
    meta = {"key": "int64", "payload": "int64"}
    sides = [
        dd.from_map(
            _chunk, range(count), meta=meta, count=count, rows=rows, is_base=is_base
        ).persist()
        for is_base in (True, False)
    ]
    wait(sides)
    return sides


def _dasks(left: dd.DataFrame, right: dd.DataFrame, method: str, sort: bool) -> dd.DataFrame:
    merged = left.merge(right, on="key", suffixes=("", "_right"), shuffle_method=method)
    if not sort:
        return merged
    # Unless the merge is persisted, it is computed once for the quantiles and again for the sort.
    return merged.persist().sort_values("key", shuffle_method=method)


def _summary(part: pd.DataFrame) -> tuple[int, int, list[int]]:
    key, left, right = (part[name].to_numpy("uint64") for name in part.columns)
    checksum = int(((key + 1) * (left + 1) * (right + 2)).sum())
    in_order = bool((key[1:] >= key[:-1]).all())
    return len(part), checksum, [*map(int, key[:1]), *map(int, key[-1:])] if in_order else [1, 0]


def _fingerprint(result: dd.DataFrame, sort: bool) -> tuple[int, int, bool]:
    parts = dask.compute(*map(dask.delayed(_summary), result.to_delayed()))
    ends = [key for _, _, keys in parts for key in keys]
    in_order = not sort or all(a <= b for a, b in pairwise(ends))
    return sum(part[0] for part in parts), sum(part[1] for part in parts) % 2**64, in_order


def _merges(rows: int, sort: bool) -> Comparison:
    left, right = _inputs(rows)
    ours = partial(cluster.persisted, partial(keyseat.dask.merge, left, right, "key", sort=sort))
    return Comparison(
        ours,
        [
            (
                f"Dask, {method}",
                partial(cluster.persisted, partial(_dasks, left, right, method, sort)),
            )
            for method in ("p2p", "tasks")
        ],
        digest=partial(_fingerprint, sort=sort),
        reset=partial(cluster.wait_for_release, cluster.task_count()),
    )


@cache
def _warm_up_workers() -> None:
    """They import what they need."""
    cluster.client()
    small = _merges(1000, sort=True)
    for run in (small.keyseat, *dict(small.peers).values()):
        run()


def _prepare(rows: int, sort: bool, _threads: int) -> Comparison:
    _warm_up_workers()
    cluster.wait_for_release(0)
    return _merges(rows, sort)


def _growth(timed: list[Outcome]) -> float | None:
    """A name ends in the number of rows, so one more zero names the case of ten times as many."""
    seconds = {outcome.case.name: outcome.seconds for outcome in timed}
    growths = [seconds[f"{name}0"] / seconds[name] for name in seconds if f"{name}0" in seconds]
    return max(growths, default=None)


BARS = (
    SpeedUp("every size", SUITE, "", 2, 2),
    Limit("ten times the rows", SUITE, _growth, 13, "times as long"),  # still about linear
)


def cases(arguments: argparse.Namespace) -> Iterator[Case]:
    sizes = arguments.rows or [2_000_000, 20_000_000]
    for rows, sort in product(sizes, (answer == "yes" for answer in arguments.sort)):
        yield Case(SUITE, f"merge{' sorted' * sort} {rows}", partial(_prepare, rows, sort))
