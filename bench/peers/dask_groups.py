"""keyseat.dask.group_by against dask.dataframe, on the same two worker processes of one thread.

The columns are db-benchmark's, and one more whose keys are nearly all distinct. The rows start as a
persisted pandas frame or as Parquet files, and each result is persisted on the workers. Keyseat
chooses its own plan, and Dask gets the best of its tree and its two shuffles.
"""

import argparse
import math
import tempfile
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import product
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

import cluster
import keyseat
from bars import SpeedUp
from harness import Case, Comparison, services

SUITE = "A group-by on Dask"
FEW, MANY = 100, 100_000


class Query(NamedTuple):
    key: str
    functions: dict[str, str]  # by column
    has_many_groups: bool


QUERIES = {
    "few strings": Query("id1", {"v1": "sum"}, False),
    "few integers": Query("id4", {"v1": "avg", "v2": "avg", "v3": "avg"}, False),
    "many strings": Query("id3", {"v1": "sum", "v3": "avg"}, True),
    "many integers": Query("id7", {"v1": "sum", "v2": "max", "v3": "sum"}, True),
}


def _chunk(number: int, *, length: int, rows: int) -> pd.DataFrame:
    draw = partial(np.random.default_rng(number).integers, 1, size=length, endpoint=True)

    def text(pattern: str, count: int) -> pd.Series:
        words = pa.array([pattern % word for word in range(count + 1)])
        return words.take(draw(count)).to_pandas()

    keys = {"id1": text("id%03d", FEW), "id3": text("id%010d", MANY), "id4": draw(FEW)}
    return pd.DataFrame(
        keys | {"id7": draw(rows), "v1": draw(5), "v2": draw(15), "v3": draw(10**8) / 10**6}
    )


def _frame(rows: int) -> dd.DataFrame:
    count = cluster.partition_count(rows)
    return dd.from_map(_chunk, range(count), length=math.ceil(rows / count), rows=rows)


@lru_cache(maxsize=1)
def _source(rows: int, form: str) -> dd.DataFrame | str:
    if form == "frame":
        return cluster.persisted(partial(_frame, rows))
    folder = services.enter_context(tempfile.TemporaryDirectory())
    _frame(rows).to_parquet(folder, write_index=False)
    return folder


def _dasks(source: dd.DataFrame | str, query: Query, method: str) -> dd.DataFrame:
    frame = dd.read_parquet(source) if isinstance(source, str) else source
    functions = {name: "mean" if f == "avg" else f for name, f in query.functions.items()}
    plan = {"split_out": 1} if method == "tree" else {"split_out": True, "shuffle_method": method}
    return frame.groupby(query.key, sort=False, dropna=False).agg(functions, **plan)


def _summary(part: pd.DataFrame, query: Query) -> np.ndarray:
    """The number of groups, and each aggregate's total, weighted by a hash of the key."""
    keys = part.get(query.key, part.index)
    weights = pd.util.hash_array(keys.to_numpy(), categorize=False) % 1000 + 1
    totals = (part[name].to_numpy("float64") @ weights for name in query.functions)
    return np.array([len(part), *totals])


def _fingerprint(result: dd.DataFrame, query: Query) -> np.ndarray:
    summaries = map(dask.delayed(partial(_summary, query=query)), result.to_delayed())
    return np.asarray(np.sum(dask.compute(*summaries), axis=0))


def _groupings(source: dd.DataFrame | str, query: Query) -> Comparison:
    aggregates = {name: f"{function}({name})" for name, function in query.functions.items()}
    ours = partial(keyseat.dask.group_by, source, query.key, aggregates)
    methods = ("tree", "p2p", "tasks") if query.has_many_groups else ("tree",)
    return Comparison(
        partial(cluster.persisted, ours),
        [
            (f"Dask, {method}", partial(cluster.persisted, partial(_dasks, source, query, method)))
            for method in methods
        ],
        agree=partial(np.allclose, rtol=1e-11),
        digest=partial(_fingerprint, query=query),
        reset=partial(cluster.wait_for_release, _held(source)),
    )


def _held(source: dd.DataFrame | str) -> int:
    """How many tasks the cluster keeps for it."""
    return 0 if isinstance(source, str) else 2 * source.npartitions


@cache
def _warm_up_workers() -> None:
    """They import what they need."""
    cluster.client()
    for form in ("frame", "parquet"):
        small = _groupings(_source(1000, form), QUERIES["many strings"])
        for run in (small.keyseat, *dict(small.peers).values()):
            run()


def _prepare(rows: int, form: str, query: Query, _threads: int) -> Comparison:
    _warm_up_workers()
    comparison = _groupings(source := _source(rows, form), query)
    cluster.wait_for_release(_held(source))
    return comparison


BARS = (SpeedUp("few groups and many", SUITE, "", 2, 2),)


def cases(arguments: argparse.Namespace) -> Iterator[Case]:
    sizes = arguments.rows or [20_000_000]
    for rows, form, (name, query) in product(sizes, ("frame", "parquet"), QUERIES.items()):
        yield Case(SUITE, f"{form} {name} {rows}", partial(_prepare, rows, form, query))
