"""Group-by and distinct. Keyseat is timed up to a pyarrow table.

Each engine has its table loaded beforehand, with strings as its own Parquet reader gives them. For
Keyseat, as for Polars, those are views. Acero gets offsets.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import engines
import keys
import keyseat
from harness import Case, Comparison, Outcome, services

SUITE = "Group-by"
VARIANTS_SUITE = "Group-by on other data"
DISTINCT_SUITE = "Distinct"
GROWTH_SUITE = "Group-by at ten times the rows and groups"

ROWS = 10**7
NULL_SHARE = 0.05
ALL_IDS = ("id1", "id2", "id3", "id4", "id5", "id6")


@dataclass(frozen=True)
class DbData:
    """db-benchmark's table. id3 and id6 have `rows / few` values, and the other ids `few`."""

    rows: int = ROWS
    few: int = 100
    is_sorted: bool = False
    has_nulls: bool = False

    def table(self) -> pa.Table:
        random = keys.generator()
        sizes = (self.few, self.few, self.rows // self.few)
        ids = [random.integers(1, size + 1, self.rows, np.int32) for size in sizes * 2]
        frame = pl.DataFrame(dict(zip(ALL_IDS, ids, strict=True))).with_columns(
            v1=random.integers(1, 6, self.rows, np.int32),
            v2=random.integers(1, 16, self.rows, np.int32),
            v3=(random.random(self.rows) * 100).round(6),
        )
        if self.is_sorted:
            frame = frame.sort(ALL_IDS)
        columns = {}
        for series in frame:
            mask = random.random(self.rows) < NULL_SHARE if self.has_nulls else None
            columns[series.name] = pa.array(series.to_numpy(), mask=mask)
        for name, digits in (("id1", 3), ("id2", 3), ("id3", 10)):
            columns[name] = _id_texts(columns[name], digits)
        return pa.table(columns)


@dataclass(frozen=True)
class DistinctData:
    """Every one of the values appears, in random order. The integers use all their bits."""

    values: int

    def table(self) -> pa.Table:
        random = keys.generator()
        ids = random.permutation(ROWS) % self.values
        numbers = random.integers(-(2**63), 2**63, self.values)[ids]
        return pa.table({"int64": numbers, "string": _id_texts(pa.array(ids), 10)})


Data = DbData | DistinctData

VARIANTS = {
    "10 values": DbData(few=10),
    "2 values": DbData(few=2),
    "sorted": DbData(is_sorted=True),
    "5% nulls": DbData(has_nulls=True),
}

# The keys, and each aggregate's function and column.
Query = tuple[Sequence[str], Sequence[tuple[str, str]]]
QUERIES: dict[str, Query] = {
    "sum by id1": (["id1"], [("sum", "v1")]),
    "sum by id1, id2": (["id1", "id2"], [("sum", "v1")]),
    "sum, avg by id3": (["id3"], [("sum", "v1"), ("avg", "v3")]),
    "three avgs by id4": (["id4"], [("avg", "v1"), ("avg", "v2"), ("avg", "v3")]),
    "three sums by id6": (["id6"], [("sum", "v1"), ("sum", "v2"), ("sum", "v3")]),
    "max, min by id3": (["id3"], [("max", "v1"), ("min", "v2")]),
    "sum, count by id1 to id6": (ALL_IDS, [("sum", "v3"), ("count", "*")]),
}
GROWING_QUERIES = ("sum, avg by id3", "three sums by id6", "sum, count by id1 to id6")
GROWING_ROWS = {"1M": ROWS // 10, "10M": ROWS}
DISTINCT_VALUES = {"1,000": 1000, "5M": 5_000_000}


def _id_texts(numbers: pa.Array, digits: int) -> pa.Array:
    padded = pc.ascii_lpad(numbers.cast(pa.string()), digits, "0")
    return pc.binary_join_element_wise("id", padded, "")


@dataclass(frozen=True)
class _Loaded:
    arrow: pa.Table
    ours: keyseat.Table
    database: duckdb.DuckDBPyConnection
    frame: pl.LazyFrame


@lru_cache(maxsize=1)
def _load(data: Data, threads: int) -> _Loaded:
    """Loading takes longer than most queries, so the cases of one table share it."""
    services.callback(_load.cache_clear)
    table = data.table()
    database = engines.duckdb_with(threads, x=table)
    database.execute("SET preserve_insertion_order = false")
    ours = keyseat.table(engines.with_text_as(pa.string_view(), table))
    return _Loaded(table, ours, database, engines.polars_frame(table).lazy())


Digest = tuple[int, int, list[float]]


def _digest(by: Sequence[str], result: Any) -> Digest:
    """The number of groups, a sum of the keys' hashes, and for each aggregate a sum that is
    weighted by those hashes. Nulls count as 0, which is Polars' sum of no values."""
    frame = pl.DataFrame(result)
    hashes = frame.select(by).hash_rows().to_numpy()
    weights = hashes / 2.0**64
    values = frame.drop(by).cast(pl.Float64).fill_null(0)
    return len(frame), int(hashes.sum()), [(column.to_numpy() * weights).sum() for column in values]


def _agree(ours: Digest, theirs: Digest) -> bool:
    return ours[:2] == theirs[:2] and np.allclose(ours[2], theirs[2], rtol=1e-11, atol=0)


def _comparison(
    loaded: _Loaded, query: Query, ours: Callable[[], keyseat.Table], threads: int
) -> Comparison:
    by, aggregates = query
    listed = ", ".join(by)
    calls = [f"{function}({column})" for function, column in aggregates]
    named = [({"avg": "mean"}.get(function, function), column) for function, column in aggregates]
    in_polars = [pl.len() if name == "*" else getattr(pl, call)(name) for call, name in named]
    in_acero = [([], "count_all") if name == "*" else (name, call) for call, name in named]

    def acero() -> pa.Table:
        return loaded.arrow.group_by(by, use_threads=threads > 1).aggregate(in_acero)

    sql = f"SELECT {', '.join([listed, *calls])} FROM x GROUP BY {listed}"
    frame = loaded.frame
    peers = [
        engines.duckdb_query(loaded.database, sql),
        *engines.polars_query(
            frame.group_by(by).agg(in_polars) if aggregates else frame.select(by).unique()
        ),
        ("Acero", acero),
    ]
    if not aggregates:
        (key,) = by
        peers += engines.polars_query(frame.select(pl.col(key).unique()))
        peers.append(("Acero", lambda: pa.table({key: pc.unique(loaded.arrow[key])})))
    return Comparison(lambda: pa.table(ours()), peers, _agree, digest=partial(_digest, by))


def _prepare_group_by(data: DbData, query: Query, threads: int) -> Comparison:
    loaded = _load(data, threads)
    by, aggregates = query
    texts = {f"a{i}": f"{function}({column})" for i, (function, column) in enumerate(aggregates)}
    ours = partial(keyseat.group_by, loaded.ours, list(by), texts, threads=threads)
    comparison = _comparison(loaded, query, ours, threads)
    if by != ALL_IDS or data == DbData():
        return comparison
    # On six keys Acero is several times slower than the others, and would take most of the run.
    return replace(comparison, peers=[peer for peer in comparison.peers if peer[0] != "Acero"])


def _prepare_distinct(data: DistinctData, column: str, threads: int) -> Comparison:
    loaded = _load(data, threads)
    ours = partial(keyseat.distinct, loaded.ours.select([column]), threads=threads)
    return _comparison(loaded, ([column], []), ours, threads)


def _growth_name(query: str, rows: str) -> str:
    return f"group growth {query}, {rows} rows"


def greatest_growth(timed: list[Outcome]) -> float | None:
    """Keyseat's time on the larger table over that on the smaller, for the worst query."""
    seconds = {outcome.case.name: outcome.seconds for outcome in timed}
    pairs = [[seconds.get(_growth_name(q, rows)) for rows in GROWING_ROWS] for q in GROWING_QUERIES]
    return max((large / small for small, large in pairs if small and large), default=None)


def cases() -> Iterator[Case]:
    for name, query in QUERIES.items():
        yield Case(SUITE, f"group db-benchmark {name}", partial(_prepare_group_by, DbData(), query))
    for variant, data in VARIANTS.items():
        for name, query in QUERIES.items():
            prepare = partial(_prepare_group_by, data, query)
            yield Case(VARIANTS_SUITE, f"group {variant}: {name}", prepare)
    for label, values in DISTINCT_VALUES.items():
        for column in ("int64", "string"):
            prepare = partial(_prepare_distinct, DistinctData(values), column)
            yield Case(DISTINCT_SUITE, f"distinct {column}, {label} values", prepare)
    for label, rows in GROWING_ROWS.items():
        for name in GROWING_QUERIES:
            prepare = partial(_prepare_group_by, DbData(rows), QUERIES[name])
            yield Case(GROWTH_SUITE, _growth_name(name, label), prepare)
